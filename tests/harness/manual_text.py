"""The manual as text: its fenced blocks, the commands in them, and whether output is what a page shows."""

import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FENCE = re.compile(r"^[ >]*(`{3,}|~{3,}) *(\w*).*\n((?:.*\n)*?) *\1 *$", re.MULTILINE)
FILE_NAME = re.compile(r"`(\w[\w./-]*\.\w+)`:\Z")


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    # The file that the line before it names.
    file: str | None


@dataclass
class Command:
    text: str
    # What a `console` block shows after it. An `sh` block shows nothing, which is not the same as an empty output.
    shown: list[str] | None


def blocks(page: Path) -> list[Block]:
    text = page.read_text()
    assert not re.search("```|~~~", FENCE.sub("", text)), f"{page.name} has a fence that is not understood"
    found = []
    for fence in FENCE.finditer(text):
        before = text[: fence.start()]
        named = FILE_NAME.search(before.rstrip())
        found.append(Block(before.count("\n") + 1, fence[2], textwrap.dedent(fence[3]), named and named[1]))
    return found


def commands(block: Block) -> list[Command]:
    found: list[Command] = []
    for line in block.text.splitlines():
        if found and not found[-1].shown and _is_unfinished(found[-1].text):
            found[-1].text += f"\n{line}"
        elif block.language == "sh":
            if line.strip() and not line.startswith("#"):
                found.append(Command(line, None))
        elif line.startswith("$ "):
            found.append(Command(line[2:], []))
        elif line.strip():
            assert found, "a console block starts with a command, after `$ `"
            found[-1].shown.append(line)
    return found


def _is_unfinished(command: str) -> bool:
    parsed = subprocess.run(["bash", "-n"], input=command, capture_output=True, text=True)
    return command.endswith("\\") or bool(parsed.stderr)


def fits(actual: Any, shown: Any) -> bool:
    """Compares text or JSON. In a string, `…` stands for any text."""
    if isinstance(shown, str):
        pattern = ".*".join(map(re.escape, shown.split("…")))
        return isinstance(actual, str) and bool(re.fullmatch(pattern, actual, re.DOTALL))
    if isinstance(shown, dict):
        return isinstance(actual, dict) and set(actual) == set(shown) and all(fits(actual[k], shown[k]) for k in shown)
    if isinstance(shown, list):
        return isinstance(actual, list) and len(actual) == len(shown) and all(map(fits, actual, shown))
    return actual == shown


def prints(output: str, shown: list[str]) -> bool:
    """Blank lines and spaces at the ends of lines do not count. A line that is only `…` stands for several."""
    actual = "\n".join(line.rstrip() for line in output.splitlines() if line.strip())
    lines = [r"[\s\S]*" if line.strip() == "…" else ".*".join(map(re.escape, line.split("…"))) for line in shown]
    return bool(re.fullmatch("\n".join(lines), actual))


def streams(output: str, shown: list[str]) -> bool:
    """Whether the lines have come in this order, with any others between them."""
    lines = iter(output.splitlines())
    return all(any(fits(line, expected) for line in lines) for expected in shown)
