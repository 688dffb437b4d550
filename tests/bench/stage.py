"""What a case is given: a node on a new database, and the means to measure one stretch of its work."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass

from harness import Client, Database, Node, Partner
from harness.client import Json
from harness.scenario import process

from . import probes, usage
from .rig import Rig

# The memory of the container that a restarted node is taken to be in.
CAP_MB = 512
# Any other node is ended here, before it harms the machine.
RUNAWAY_MB = 4000


@dataclass(frozen=True)
class Cost:
    node_seconds: float
    postgres_seconds: float
    # By the clock.
    elapsed: float
    peak_mb: float
    wal_bytes: float
    lateness: probes.Lateness

    @property
    def seconds(self) -> float:
        return self.node_seconds + self.postgres_seconds


class Stopped(Exception):
    """The node was killed for the memory or the time that it took."""


class Stage:
    """Use `api`, `node` and `database` as in a test. Whatever is entered on `cleanup` is closed after the case."""

    def __init__(self, rig: Rig, cleanup: ExitStack, *, with_neighbour: bool = False) -> None:
        self.rig, self.cleanup = rig, cleanup
        self.database: Database = cleanup.enter_context(rig.database())
        self.node: Node = cleanup.enter_context(rig.node(self.database))
        self.api: Client = self.node.api
        self.cost: Cost | None = None
        self._cap_mb = RUNAWAY_MB
        # Connecting and preparing statements would add the same to both sizes, and so hide their ratio.
        self.api.deploy(process("warm-up", '<receive operation="go" createInstance="yes"/><reply operation="go"/>'))
        for _ in range(5):
            self.api.call("warm-up", "go")
        self._neighbour = probes.Neighbour(cleanup, self.node.url) if with_neighbour else None

    def partner(self) -> Partner:
        """A new HTTP server for processes to call. Write its URL in the definition: a computed host is refused."""
        return self.cleanup.enter_context(Partner())

    def second_node(self) -> Node:
        """Another node on the same database. What it uses is not measured."""
        return self.cleanup.enter_context(self.rig.node(self.database))

    def answer(self, process: str, operation: str, body: Json = None, **options: Json) -> Json:
        """The reply of a request-reply operation, however long it takes."""
        response = self.api.try_call(process, operation, body, **options)
        while response.status_code == 202:
            response = self.api.request("GET", response.headers["location"], wait="30s")
        assert response.is_success, f"{response.status_code} {response.text[:2000]}"
        return response.json() if "json" in response.headers.get("content-type", "") else response.text

    def restart(self) -> None:
        """Starts the node again, after a crash if it is running. It is killed if it passes `CAP_MB` while measured."""
        if self.node.running:
            self.node.kill()
        self._cap_mb = CAP_MB
        self.node.start()

    @contextmanager
    def measured(self) -> Iterator[None]:
        """Once in a case. If the node is restarted in the block, its processor time is that since the restart."""
        assert self.cost is None, "a case measures one block"
        pid, node_before = self.node.pid, 0.0
        if self.node.running:
            usage.forget_peak(pid)
            node_before = usage.cpu_seconds(pid)
        # One connection for both readings, as opening one costs PostgreSQL more than some cases do.
        with self.database.connect() as connection:
            [(wal_before,)] = connection.execute("select pg_current_wal_insert_lsn()")
            neighbour = self._neighbour.probing(self.node.url) if self._neighbour else nullcontext({})
            with neighbour as lateness, self._watched() as peaks:
                postgres_before, began = usage.cpu_seconds(self.rig.postgres.pid), time.monotonic()
                yield
                elapsed = time.monotonic() - began
                assert self.node.running, f"the node has ended:\n{self.node.log}"
                node = usage.cpu_seconds(self.node.pid) - node_before * (self.node.pid == pid)
                postgres = usage.cpu_seconds(self.rig.postgres.pid) - postgres_before
                peak = max([*peaks, usage.peak_mb(self.node.pid)])
            [(wal,)] = connection.execute("select pg_current_wal_insert_lsn() - %s::pg_lsn", [wal_before])
        self.cost = Cost(node, postgres, elapsed, peak, float(wal), lateness)

    @contextmanager
    def _watched(self) -> Iterator[list[float]]:
        """Kills the node past its memory or its time, as a container's limit would, and with no need for root."""
        peaks, reasons, ended = [0.0], [], threading.Event()
        deadline = time.monotonic() + self.rig.patience

        def watch() -> None:
            while not reasons and not ended.wait(0.02):
                peaks.append(usage.peak_mb(self.node.pid))
                if peaks[-1] > self._cap_mb:
                    reasons.append(f"killed at the cap of {self._cap_mb} MB")
                elif time.monotonic() > deadline:
                    reasons.append(f"not done in {self.rig.patience:g} s, with a peak of {max(peaks):.0f} MB")
            if reasons:
                self.node.signal(signal.SIGKILL)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            yield peaks
        finally:
            ended.set()
            watcher.join()
            if reasons:
                raise Stopped(reasons[0]) from None
