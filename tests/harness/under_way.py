"""A database whose node was killed in the middle of every connector's work: how to make one, and how to finish it.

`python -m harness.under_way FILE` dumps one, as a fixture that every later build has to open.
"""

import hashlib
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack, closing
from pathlib import Path

from .bridging import route, running, write_config
from .brokers import Baton
from .client import Client
from .folders import FORWARD, bodies, count, drop, exporter, faulty_disk, importer, names
from .node import Node
from .partner import Partner, Reply
from .postgres import Postgres
from .scenario import process, wait_for_counts
from .unfinished import dump
from .waiting import eventually

LINES = "1\n2\n3\n"
ROUTES = {"in.a": {"from": "/topic/news", "to": "/queue/news"}, "out.b": {"from": "leaving", "to": "/queue/sent"}}
CALLER = """<receive operation="go" variable="n" createInstance="yes"/>
    <invoke endpoint="bank" timeout="1h" variable="answer"><body>$n</body></invoke>"""
# Its write has a number that takes more than one byte to store.
LATE_WRITER = """<receive operation="go" createInstance="yes"/>
    <forEach in="[range(300)]" variable="n"><wait for="0s"/></forEach>
    <write file="out/late"><body>"late"</body></write>"""


def flags(folder: Path, partner: Partner, peer: Baton) -> list[str | Path]:
    config = write_config(folder / "baton.toml", peer.address, ROUTES, heart_beat="1500ms")
    config.write_text(f'{config.read_text()}[endpoints.bank]\nurl = "{partner.url}/bank"\n')
    return ["--files", folder / "files", "--config", config]


def _begin(api: Client, folder: Path, partner: Partner, peer: Baton) -> None:
    partner.on("/bank", Reply(after=threading.Event()))
    api.deploy(process("caller", CALLER))
    api.call("caller", "go", 7)
    partner.wait_for("/bank")

    api.deploy(importer('records="lines" maxAhead="1"', FORWARD + '<wait for="P200Y"/>'))
    drop(folder / "files/in", "lines", LINES)
    eventually(lambda: api.browse("records"))

    (folder / "faults/hold-files").touch()
    api.deploy(exporter('file="log" mode="append"'))
    api.call("export", "go", {"body": "begun"})
    eventually((folder / "faults/held").exists)
    api.call("export", "go", {"body": "waiting"})
    api.deploy(process("late", LATE_WRITER))
    late = api.call("late", "go")["instanceId"]
    eventually(lambda: "out/late" in str(api.instance(late)["waitingFor"]))

    api.send("leaving", "first")
    route(api, "b", lambda found: found["counts"]["forwarded"] == 1)
    route(api, "a", running)
    peer.node.signal(signal.SIGSTOP)
    api.send("leaving", "leased")
    eventually(lambda: api.browse("leaving")[0]["state"] == "leased")


def restore_files(root: Path, file_id: str) -> None:
    """As the node left them."""
    parts = b"".join(len(part).to_bytes(8, "big") + part for part in (b"queue", b"files.import"))
    drop(root / f"in/reading/{hashlib.sha256(parts).hexdigest()[:16]}.{file_id}", "lines", LINES)
    drop(root, "log", "begun\n")


def finish(api: Client, root: Path, partner: Partner, peer: Baton) -> None:
    api.send("leaving", "last")
    wait_for_counts(api, "caller", completed=1)
    assert [request.json() for request in partner.requests()] == [7]

    wait_for_counts(api, "export", completed=2)
    wait_for_counts(api, "late", completed=1)
    assert ((root / "log").read_text(), (root / "out/late").read_text()) == ("begun\nwaiting\n", "late")

    for read in (1, 2):
        [instance] = eventually(lambda: api.instances(process="import", status="running"))
        assert count(api, "import", "terminated") == read - 1
        api.act(instance["id"], "terminate")
    eventually(lambda: names(root / "in/done") == ["lines"])
    assert bodies(api.take("records", 3)) == LINES.split()

    assert route(api, "b", lambda found: found["counts"]["forwarded"] == 3)
    assert bodies(peer.node.api.browse("sent")) == ["leased", "last"]
    assert route(api, "a", lambda found: running(found) and found["subscription"])["subscription"] == "baton.erp.a"


def main(target: str) -> None:
    with ExitStack() as stack:
        postgres, partner = stack.enter_context(Postgres()), stack.enter_context(Partner())
        folder, peers_folder = (Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in range(2))
        peer = stack.enter_context(closing(Baton(peers_folder, postgres.create_database().url)))
        peer.start()
        database = postgres.create_database()
        args = ["--database-url", database.url, *flags(folder, partner, peer)]
        with closing(Node(folder, args, faulty_disk(folder / "faults"))) as node:
            _begin(node.start().api, folder, partner, peer)
        Path(target).write_text(dump(database))


if __name__ == "__main__":
    main(*sys.argv[1:])
