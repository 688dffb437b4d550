"""The faults. Each returns once it is over, and raises `AssertionError` if Baton did not get over it."""

import signal
import time
from collections.abc import Callable
from random import Random
from typing import Any

from harness import eventually
from harness.proxy import Mishap, Trap

from .board import NODES, PULSES
from .cluster import PROXIED, Cluster

# Longer than the other nodes wait before they take over, and than a node asks what became of a commit.
TAKEN_FOR_DEAD, IN_DOUBT = 7, 4.5
# Far above the turn timeout that the nodes are given, and below the default.
LONGEST_LOCK = 15
# Seconds in which the nodes must get over a fault.
RECOVERY = 60
# A transaction that sends one of these names writes to that queue or takes from it.
MARKERS = ("results", "entries", "payments", "finishes", "jobs")
LOCKERS = """
    select distinct pid, xact_start from pg_locks join pg_stat_activity using (pid)
    where application_name = %s and locktype = 'advisory' and mode = 'ExclusiveLock' and granted
      and state = 'idle in transaction'"""


class Nemesis:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        # For each frozen node, the seconds until its locks were gone.
        self.lock_times: list[float] = []
        self._failovers = 0

    def schedule(self, seed: int, count: int) -> list[Callable[[Random], None]]:
        """Every kind comes once before any comes again."""
        weights = {
            self.kill_a_node: 6,
            self.kill_a_node_at_its_commit: 2,
            self.freeze_a_node: 3,
            self.cut_before_the_commit: 4,
            self.cut_after_the_commit: 4,
            self.cut_and_stay_away: 1,
            self.crash_postgresql: 3,
            self.leave_connections_unanswered: 1,
            self.silence_a_connection: 3,
            self.fail_over: 1,
        }
        dice = Random(f"{seed} faults")
        return (dice.sample(list(weights), len(weights)) + dice.choices(list(weights), weights.values(), k=count))[
            :count
        ]

    def kill_a_node(self, dice: Random) -> None:
        number = dice.randrange(NODES)
        self.cluster.kill(number)
        time.sleep(dice.random())
        self.cluster.start(number)

    def kill_a_node_at_its_commit(self, dice: Random) -> None:
        """PostgreSQL gets the commit of a node that is already dead."""
        trap = self.spring(dice.choice(MARKERS), "delay")
        self.cluster.kill(PROXIED)
        trap.release.set()
        self.cluster.start(PROXIED)

    def freeze_a_node(self, dice: Random) -> None:
        """Catches it with locks. While it is still frozen those must go, and every kind of work must go on."""
        number, least = dice.randrange(NODES), 0 if len(self.lock_times) % 2 else TAKEN_FOR_DEAD
        node, pulses = self.cluster.nodes[number], self.cluster.board.pulses
        with self.cluster.database.connect() as connection:

            def lockers() -> set[tuple]:
                return set(connection.execute(LOCKERS, [f"node-{number}"]))

            def catch() -> set[tuple]:
                node.signal(signal.SIGSTOP)
                # Seen twice, so that it is not a transaction whose commit was already on its way.
                if first := lockers():
                    time.sleep(0.2)
                if not (caught := first and first & lockers()):
                    node.signal(signal.SIGCONT)
                return caught

            try:
                caught, began = self.wait("catch a node with locks", catch), time.monotonic() - 0.2
                self.wait("see a frozen node's locks go", lambda: not caught & lockers())
                self.lock_times.append(time.monotonic() - began)
                assert self.lock_times[-1] < LONGEST_LOCK, "a frozen node's locks outlasted its turn timeout"
                before = list(pulses)

                def halted() -> list[str]:
                    return [name for name, now, then in zip(PULSES, pulses, before, strict=True) if now < then + 2]

                self.wait("see the others carry on beside a frozen node", halted, lambda names: not names)
                time.sleep(max(0, began + least - time.monotonic()))
            finally:
                node.signal(signal.SIGCONT)

    def cut_before_the_commit(self, dice: Random) -> None:
        self.spring(dice.choice(MARKERS), "lose_commit")

    def cut_after_the_commit(self, dice: Random) -> None:
        self.spring(dice.choice(MARKERS), "lose_answer")

    def cut_and_stay_away(self, dice: Random) -> None:
        """The node cannot find out what became of its commit."""
        self.spring(dice.choice(MARKERS), dice.choice(["lose_commit", "lose_answer"]), then_outage=True)
        time.sleep(IN_DOUBT)
        self.cluster.proxy.come_up()
        self.wait_until_ready()

    def crash_postgresql(self, dice: Random) -> None:
        self.cluster.databases.primary.crash()
        time.sleep(dice.random())
        self.cluster.databases.primary.start()
        self.wait_until_ready()

    def leave_connections_unanswered(self, _: Random) -> None:
        """As after a failover: old connections hear nothing more, and new ones work."""
        node = self.cluster.nodes[PROXIED]
        before = node.log.count("The database is back")
        self.cluster.proxy.vanish()
        self.wait("see a node give up dead connections", lambda: node.log.count("The database is back") > before)

    def silence_a_connection(self, dice: Random) -> None:
        """One that is about to commit, one that has, or any. The node must give it up once it has written to it."""
        if mishap := dice.choice(["silence", "silence_answer", None, None]):
            silence = self.spring(dice.choice(MARKERS), mishap).silence
        else:
            silence = self.cluster.proxy.silence_one(dice)
        # One that stays unused is left as it is, for the node to come upon during a later fault.
        if silence.written_to.wait(2):
            self.wait("see a node give up a silent connection", silence.closed.is_set)
        self.wait_until_ready()

    def fail_over(self, dice: Random) -> None:
        """Two times in three the primary takes commits with it. Nobody may have been told of those."""
        databases = self.cluster.databases
        databases.add_standby()
        if self._failovers % 3 < 2:
            databases.cut_standby_off(IN_DOUBT if self._failovers % 3 else dice.random())
        self._failovers += 1
        databases.fail_over()
        self.cluster.proxy.lead_to(databases.primary.port)
        self.wait_until_ready()

    def spring(self, marker: str, mishap: Mishap, *, then_outage: bool = False) -> Trap:
        trap = self.cluster.proxy.trap(marker, mishap, then_outage=then_outage)
        self.wait(f"see a commit for {marker} on the node behind the proxy", trap.sprung.is_set)
        return trap

    def wait_until_ready(self) -> None:
        apis = [node.api for node in self.cluster.nodes]
        self.wait("see every node ready", lambda: all(api.request("GET", "/health/ready").is_success for api in apis))

    def wait(self, aim: str, probe: Callable, until: Callable = bool) -> Any:
        try:
            return eventually(probe, until, timeout=RECOVERY)
        except AssertionError as error:
            raise AssertionError(f"failed to {aim}: {error}") from None
