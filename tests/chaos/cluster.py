"""Three nodes on one PostgreSQL, the first of them by way of a proxy, and the reading of what they have done."""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness import Database, Node, Proxy
from harness.system import reserve_port

from .board import NODES, SLOW_RATE, Board
from .databases import Databases
from .ledger import Effect, Results

TURN_TIMEOUT = 2
PROXIED = 0


class Cluster:
    """Runs until `cleanup` is closed. The nodes' logs stay in `folder`."""

    def __init__(self, cleanup: ExitStack, folder: Path, board: Board) -> None:
        self.board = board
        self.databases = Databases(cleanup)
        self.proxy = cleanup.enter_context(Proxy(self.database))
        self.nodes: list[Node] = []
        for number in range(NODES):
            # A failover moves the first node's address to the standby. The others have to find it themselves.
            url = self.proxy.url if number == PROXIED else self.databases.url_of_both
            url += f"?target_session_attrs=read-write&application_name=node-{number}"
            (folder / f"node-{number}").mkdir(parents=True)
            # Each order names its bank, which is on loopback.
            flags = ["--database-url", url, "--turn-timeout", f"{TURN_TIMEOUT}s", "--allow-hosts", "127.0.0.1"]
            board.openwire[number], board.amqp[number] = reserve_port(cleanup), reserve_port(cleanup)
            flags += ["--openwire", f"127.0.0.1:{board.openwire[number]}", "--amqp", f"127.0.0.1:{board.amqp[number]}"]
            node = Node(folder / f"node-{number}", flags)
            self.nodes.append(cleanup.enter_context(closing(node)))
            self.start(number)
        self.api = self.nodes[-1].api
        self.api.deploy_files({file.name: file.read_text() for file in Path(__file__).parent.glob("processes/*")})
        self.api.put("subscriptions/audit", {"topic": "orders.>"})
        for queue in ("audit", "tasks"):
            self.api.put(f"queues/{queue}", {"maxDeliveries": 1000, "redeliveryDelays": ["0s", "50ms"]})
        self.api.put("queues/slow", {"rate": SLOW_RATE})

    @property
    def database(self) -> Database:
        return self.databases.database

    def start(self, number: int) -> None:
        node = self.nodes[number].start()
        self.board.stomp[number], self.board.http[number] = node.stomp[1], urlsplit(node.url).port

    def kill(self, number: int) -> None:
        self.board.http[number] = self.board.stomp[number] = 0
        self.nodes[number].kill()

    def settle(self, patience: float) -> None:
        """Waits until no work is left, or until nothing has moved for `patience` seconds."""
        last, since, deadline = None, time.monotonic(), time.monotonic() + 5 * patience + 60
        while time.monotonic() < deadline:
            counts = self._counts()
            if counts != last:
                last, since = counts, time.monotonic()
            is_busy = (
                any(statuses["running"] for statuses in counts.instances.values())
                or any(n["waiting"] + n["leased"] for name, n in counts.queues.items() if not _is_an_end(name))
                # No counter shows a topic's message on its way to a process.
                or self.database.query("select 1 from baton.mail limit 1")
            )
            if time.monotonic() - since >= (patience if is_busy else 1):
                return
            time.sleep(0.25)

    def results(self) -> Results:
        """Reads by the public API alone."""
        results = self._counts()
        for queue in filter(_is_an_end, results.queues):
            while messages := self.api.receive(queue, max=1000, ack="auto"):
                results.effects += (_effect(queue, message) for message in messages)
        held = {one["id"]: one for name in results.instances for one in self.api.items(f"processes/{name}/messages")}
        results.effects += (Effect("held", one["body"]["id"], one["body"]["key"]) for one in held.values())
        return results

    def _counts(self) -> Results:
        lists = (self.api.items(path) for path in ("processes", "queues"))
        return Results([], *({item["name"]: item["counts"] for item in items} for items in lists))


def _is_an_end(queue: str) -> bool:
    return queue == "results" or queue.startswith("DLQ.")


def _effect(queue: str, message: Any) -> Effect:
    if queue != "results":
        body, reason = message["body"], message["properties"]["deadLetterReason"]
        what = "late" if reason.startswith("it is late") else "dead"
        return Effect(what, body["id"], body["key"], queue.removeprefix("DLQ."), detail=reason)
    what, act, key, instance, detail = message["body"]
    return Effect(what, act, key, instance.get("process"), instance.get("id"), detail)
