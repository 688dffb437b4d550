"""Follows a page of the manual as a reader would: every fenced block, in order, in one folder and on one server.

A new page in docs/ is found by itself. Its folder has a copy of process-defs/, `baton` and the tests' `python` are on
the PATH, and BATON_URL and BATON_DATABASE_URL lead to its server, on which nothing is deployed.

| Block | What happens |
| --- | --- |
| After a line that ends like "as `order.xml`:" | It is written to that file, and run unless a later block names it |
| `sh` | Each command must succeed, and curl must not get a 4xx or 5xx |
| `console` | Each `$ ` command must print what follows it, where `…` is any text. A curl that only reads is repeated |
|           | until it does, and `curl -N` is followed until it has |
| `xml` | It must deploy without a warning, with the files that it names. A fragment is wrapped in a process |
| `toml` | The server restarts with it as its configuration, and with its secrets made up |
| `python`, `js` | It must run, as a program of its own |
| `json` or `text`, next after one that printed | It must be what that block printed last |
| Any other | The test fails |

The command `baton serve` replaces the page's server, and one that ends in `&` runs until the page ends. The usual
addresses are rewritten to that server or to a mock partner, and a block with any other address is refused.

A page that needs a set-up, or has a block that only its prose explains, gets a function in manual_walks.py. That names
a block by some text in it, as in `page.run("pg_dump")` or `page.take("endedInstances")`. Blocks that it does not name
are run as above, so none can be left out. What cannot run in a test gets a row in manual_exempt.py.
"""

import json
import re
import shlex
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from .client import Client, Json
from .manual_exempt import exemption
from .manual_shell import Shell
from .manual_text import Block, Command, blocks, commands, fits, prints, streams
from .node import EXAMPLES, Node
from .partner import Partner
from .postgres import Database
from .waiting import eventually

SECRET = "c2VjcmV0IG9mIHRoZSBtYW51YWwncyB0ZXN0cw=="
LOOPBACK = r"(?:127\.0\.0\.1|localhost)"
NAMESPACE = re.compile(r"""(xmlns(:\w+)?|[nN]amespace|importType|"\$schema")\s*[=:]\s*["'][^"']*""")
ADDRESS = re.compile(r"://(?:[^/@\s]*@)?([\w.:\[\]-]+)|(?<![\w*.-])((?:localhost|[\w-]+(?:\.[\w-]+)+):\d+)")
CURL_THAT_WRITES = re.compile(r" (-[a-zA-Z]*[dXFT]|--(data|json|form|request|upload))")


class Page:
    def __init__(
        self,
        path: Path,
        scratch: Path,
        new_node: Callable[..., Node],
        new_database: Callable[..., Database],
        partner: Partner,
    ) -> None:
        self.new_node = new_node
        self.new_database = new_database
        self.partner = partner
        self.folder = scratch / "work"
        # Text in the blocks, and what the test puts in its place.
        self.replace: dict[str, str] = {}
        # What the latest block printed last.
        self.printed = ""
        self.where = path.name
        self._name = path.name
        self._ahead = blocks(path)
        self._node: Node | None = None
        self._saved: list[Path] = []
        shutil.copytree(EXAMPLES, self.folder / "process-defs")
        endpoints = self.folder / "process-defs/endpoints.toml"
        endpoints.write_text(self._to_partner(endpoints.read_text()))
        self.shell = Shell(self.folder, scratch)

    @cached_property
    def database(self) -> Database:
        return self.new_database()

    @property
    def node(self) -> Node:
        return self._node or self.serve()

    @property
    def api(self) -> Client:
        return self.node.api

    def serve(self, *flags: str | Path) -> Node:
        """Starts the page's server, in place of the one before."""
        old = self._node
        if old:
            old.stop()
        env = self.shell.env
        env["BATON_DATABASE_URL"] = self.database.url
        self._node = node = self.new_node(*flags, env=env | {"BATON_STOMP": "127.0.0.1:0"}, cwd=env["PWD"]).start()
        if old:
            env.update({name: value.replace(old.url, node.url) for name, value in env.items()})
            for file in self._saved:
                file.write_text(file.read_text().replace(old.url, node.url))
        env.update(BATON_URL=node.url, BATON_STOMP="{}:{}".format(*node.stomp))
        return node

    def write(self, name: str, text: str) -> Path:
        file = Path(self.shell.env["PWD"], name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def run(self, marker: str, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Runs the blocks up to and including the next that has `marker`. A stream repeats `meanwhile` as it waits."""
        self._run(self._reach(marker), meanwhile)

    def take(self, marker: str) -> str:
        """Runs the blocks before the next that has `marker`, and returns that one for the caller to run."""
        return self._localise(self._reach(marker).text)

    def shows(self, marker: str, actual: Json) -> None:
        """The next block that has `marker` is this text or JSON."""
        self._compare(self._reach(marker), actual)

    def finish(self) -> None:
        while self._ahead:
            self._run(self._next())

    def deploy(self, xml: str, name: str = "example") -> None:
        """A fragment becomes the process `name`. Unless it creates the instance itself, the operation `start` does."""
        named = [file for file in self.folder.iterdir() if file.is_file() and f'"{file.name}"' in xml]
        source = xml if "<process " in xml else _wrapped(xml, name)
        deployed = self.api.deploy_files({f"{name}.xml": source} | {file.name: file.read_text() for file in named})
        assert not deployed["warnings"]

    def start(self, marker: str, **variables: Json) -> Json:
        """Runs the next fragment that has `marker` with these variables. Returns them as they are at its end."""
        self.deploy(self.take(marker))
        return self.api.wait_for_status(self.api.call("example", "start", variables)["instanceId"])["variables"]

    def _next(self) -> Block:
        block = self._ahead.pop(0)
        self.where = f"{self._name}:{block.line}"
        print(f"Reached {self.where}")
        return block

    def _reach(self, marker: str) -> Block:
        assert any(marker in block.text for block in self._ahead), f"no block after {self.where} has {marker!r}"
        while marker not in (block := self._next()).text:
            self._run(block)
        self.printed = ""
        return block

    def _run(self, block: Block, meanwhile: Callable[[], object] = lambda: None) -> None:
        printed, self.printed = self.printed, ""
        if block.file:
            self._saved.append(self.write(block.file, self._localise(block.text)))
            if any(Path(block.file).name in later.text for later in self._ahead):
                return
        match block.language:
            case "sh" | "console":
                for command in commands(block):
                    self._command(command, meanwhile)
            case "xml":
                self.deploy(self._localise(block.text), f"line-{block.line}")
            case "toml":
                self._configure(self._localise(block.text))
            case "python" | "js" | "javascript":
                program, suffix = ("python", "py") if block.language == "python" else ("node", "mjs")
                file = self.write(f"line_{block.line}.{suffix}", self._localise(block.text))
                self._command(Command(f"{program} '{file}'", None), meanwhile)
            case "json" | "text" if printed:
                self._compare(block, json.loads(printed) if block.language == "json" else printed)
            case _:
                exempt = exemption(block.text)
                assert exempt, f"no test runs the block at {self.where}; tests/harness/manual.py says how to add one"
                exempt.check(block.text)

    def _compare(self, block: Block, actual: Json) -> None:
        if block.language == "json":
            assert fits(actual, json.loads(block.text)), f"{self.where} does not show {actual!r}"
        else:
            assert prints(actual, list(filter(None, block.text.splitlines()))), f"{self.where} is not {actual!r}"

    def _command(self, command: Command, meanwhile: Callable[[], object]) -> None:
        if exempt := exemption(command.text):
            exempt.check(command.text)
            return
        assert not re.match(r"(make|cargo|npm|pip|docker|sudo)\b", command.text), (
            f"no test runs `{command.text}` at {self.where}: it builds or installs, so it needs an exemption"
        )
        text = self._localise(command.text)
        if text.startswith("baton serve"):
            words = shlex.split(text.replace("\\\n", ""), comments=True)
            node = self.serve(*(word for word in words[2:] if word != "&"))
            assert all(streams(node.log, [self._to_ours(line)]) for line in command.shown or [])
            return
        shown = [self._to_ours(line) for line in command.shown or []]
        if not self._node:
            self.serve()
        if text.endswith("&"):
            self.shell.start(text[:-1])
        elif command.shown is None:
            self.printed = self.shell.run(text)
        elif text.startswith("curl -N"):
            job = self.shell.start(text)
            eventually(lambda: streams(job.output, shown[:1]))
            eventually(lambda: (meanwhile(), job.output)[1], lambda output: streams(output, shown))
            job.close()
        else:
            reads = text.startswith("curl ") and not CURL_THAT_WRITES.search(text)
            eventually(
                lambda: self.shell.run(text, strict=not shown),
                lambda output: prints(output, shown),
                timeout=30 if reads else 0,
            )

    def _configure(self, toml: str) -> None:
        self.shell.env = dict.fromkeys(re.findall(r'env = "(\w+)"', toml), SECRET) | self.shell.env
        toml = re.sub(r'(?<=file = ")/run/secrets/\w+', lambda _: str(self.write("secret", SECRET)), toml)
        self.serve("--config", self.write("baton.toml", toml))

    def _to_partner(self, text: str) -> str:
        return re.sub(rf"http://{LOOPBACK}:(9000|4318)\b|https?://[\w.-]+\.example\.com\b", self.partner.url, text)

    def _to_ours(self, text: str) -> str:
        for written, replacement in self.replace.items():
            text = text.replace(written, replacement)
        text = re.sub(rf"{LOOPBACK}:8080\b", lambda _: self.node.url.partition("://")[2], text)
        text = re.sub(rf"""({LOOPBACK}(?::|", ))61613\b""", lambda found: f"{found[1]}{self.node.stomp[1]}", text)
        return self._to_partner(text)

    def _localise(self, text: str) -> str:
        text = self._to_ours(text)
        ours = [self.partner.url, *self.replace.values()]
        if self._node:
            ours += [self._node.url, "127.0.0.1:{1} localhost:{1}".format(*self._node.stomp)]
        foreign = _addresses(NAMESPACE.sub("", text)) - _addresses(" ".join(ours))
        assert not foreign, f"{self.where} names {foreign}, which is not the test's own: add it to `page.replace`"
        return text


def _addresses(text: str) -> set[str]:
    return {in_url or bare for in_url, bare in ADDRESS.findall(text)}


def _wrapped(fragment: str, name: str) -> str:
    start = ""
    if "createInstance" not in fragment:
        given = set(re.findall(r"\$(\w+)", fragment)) - set(re.findall(r'(?:variable|into)="(\w+)"', fragment))
        start = '<receive operation="start" variable="given" createInstance="yes"/>'
        for variable in sorted(given - {"settings", "instance", "fault"}):
            start += f'<assign variable="{variable}">$given.{variable}</assign>'
    return f'<process name="{name}" xmlns="urn:baton:process">{start}\n{fragment}</process>'
