"""One run from start to verdict, and its summary."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from . import load
from .board import PROCESSES, Board
from .checker import Finding, check
from .cluster import TURN_TIMEOUT, Cluster
from .faults import Nemesis
from .ledger import Ledger, Outcome, Results
from .plan import Plan

SHOWN_PER_RULE = 5


@dataclass
class Report:
    plan: Plan
    ledger: Ledger = field(default_factory=Ledger)
    results: Results = field(default_factory=Results)
    faults: Counter[str] = field(default_factory=Counter)
    lock_times: list[float] = field(default_factory=list)
    seconds: float = 0
    findings: list[Finding] = field(default_factory=list)

    @property
    def completed(self) -> int:
        return sum(counts["completed"] for counts in self.results.instances.values())

    def __str__(self) -> str:
        acts, calls = self.ledger.acts, self.ledger.calls
        outcomes, effects = Counter(act.outcome for act in acts), Counter(one.what for one in self.results.effects)
        applied = {effect.act for effect in self.results.effects}
        unknown = [act.id in applied for act in acts if act.outcome is Outcome.UNKNOWN and act.kind != "audit"]
        rules = Counter(finding.rule for finding in self.findings)
        rows = {
            "Seed": self.plan.seed,
            "Time": f"{self.seconds:.0f} s",
            "Instances completed": f"{self.completed:,}",
            "Faults": f"{self.faults.total()}: {_listed(self.faults) or 'none'}",
            "Clients' acts": f"{len(acts):,}: {_listed({one.value: outcomes[one] for one in Outcome})}",
            "Sends of unknown outcome": f"{len(unknown):,}, of which {sum(unknown):,} had been applied",
            "Requests repeated with their key": f"{sum(act.attempts > 1 for act in acts):,}",
            "Races": f"{effects['won']:,} won by the message, {effects['rang']:,} by the alarm",
            "Entries on the hot keys": f"{effects['entered']:,}",
            "HTTP calls": f"{len(calls):,} for {effects['charged']:,} orders",
            "A frozen node's locks were gone after": f"{max(self.lock_times, default=0):.1f} s at most, with a turn"
            f" timeout of {TURN_TIMEOUT} s",
            "Effects checked": f"{len(self.results.effects):,}",
            "Violations": _listed(rules) or "none",
        }
        lines = ["| Run | Result |", "| --- | --- |", *(f"| {name} | {value} |" for name, value in rows.items())]
        for rule in rules:
            lines += [str(finding) for finding in self.findings if finding.rule == rule][:SHOWN_PER_RULE]
        return "\n".join(lines)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counts.items())


def run(
    plan: Plan,
    folder: Path,
    plant: Callable[[Nemesis], object] = lambda _: None,
    tell: Callable[[str], object] = lambda _: None,
) -> Report:
    """`plant` may do harm of its own once the load has begun. `tell` hears of each fault."""
    report, board, began, complaints = Report(plan), Board(), time.monotonic(), []
    with ExitStack() as cleanup:
        cluster = Cluster(cleanup, folder, board)
        nemesis = Nemesis(cluster)
        ledgers, pipe = PROCESSES.Pipe(duplex=False)
        clients = PROCESSES.Process(target=load.main, args=(plan, board, pipe), daemon=True)
        clients.start()
        pipe.close()
        cleanup.callback(clients.join)
        cleanup.callback(clients.kill)

        def wait_for(instances: int) -> None:
            while (count := board.instances.value) < instances:
                nemesis.wait("see another instance start", lambda: board.instances.value > count)
                assert time.monotonic() - began < plan.time_limit, f"the limit of {plan.time_limit} s has passed"
                time.sleep(0.05)

        try:
            wait_for(1)
            plant(nemesis)
            for number, fault in enumerate(nemesis.schedule(plan.seed, plan.faults), start=1):
                wait_for(max(board.instances.value + 10, plan.instances * number // (plan.faults + 1)))
                name = fault.__name__.replace("_", " ").replace("postgresql", "PostgreSQL")
                tell(f"{time.monotonic() - began:5.0f} s {board.instances.value:9,} instances  fault {number}: {name}")
                fault(Random(f"{plan.seed} fault {number}"))
                report.faults[name] += 1
            wait_for(max(board.instances.value + 10, plan.instances))
        except AssertionError as error:
            complaints.append(str(error))
        board.enough.value = True
        while clients.is_alive() and not board.sent.value:
            time.sleep(0.05)
        cluster.settle(plan.patience)
        board.over.value = True
        report.ledger, report.results = ledgers.recv(), cluster.results()
        for node in cluster.nodes:
            if not node.running or " panicked at " in node.all_logs:
                complaints.append(f"a node ended or panicked; its log is in {node.folder}")
            # Over STOMP, a bug's ERROR frame looks like that of an outage.
            if "A request failed" in node.all_logs:
                complaints.append(f"a node met an internal error; its log is in {node.folder}")
    report.ledger.complaints += complaints
    report.findings = check(report.ledger, report.results)
    report.lock_times, report.seconds = nemesis.lock_times, time.monotonic() - began
    return report
