"""One run from start to verdict."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from random import Random

from . import load
from .board import PROCESSES, Board
from .checker import check
from .cluster import Cluster
from .faults import Nemesis
from .plan import Plan
from .summary import Summary

# The standby is there for this many faults before each failover, so that those meet a database with one and without.
STANDBY_LEAD = 3


def run(
    plan: Plan,
    folder: Path,
    plant: Callable[[Nemesis], object] = lambda _: None,
    tell: Callable[[str], object] = lambda _: None,
) -> Summary:
    """`plant` may do harm of its own once the load has begun. `tell` hears of each fault."""
    report, board, began, complaints = Summary([plan.seed]), Board(), time.monotonic(), []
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
            schedule = nemesis.schedule(plan.seed, plan.faults)
            for number, fault in enumerate(schedule, start=1):
                if nemesis.fail_over in schedule[number : number + STANDBY_LEAD]:
                    cluster.databases.add_standby()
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
        ledger, results = ledgers.recv(), cluster.results()
        for node in cluster.nodes:
            if not node.running or " panicked at " in node.all_logs:
                complaints.append(f"a node ended or panicked; its log is in {node.folder}")
            # Over STOMP, a bug's ERROR frame looks like that of an outage.
            if "A request failed" in node.all_logs:
                complaints.append(f"a node met an internal error; its log is in {node.folder}")
    ledger.complaints += complaints
    report.count(ledger, results)
    report.findings, report.lock_times = check(ledger, results), nemesis.lock_times
    report.counts["seconds"] = round(time.monotonic() - began)
    return report


def run_and_tell(plan: Plan) -> Summary:
    """Tells its progress on standard error, and keeps the nodes' logs only if something was wrong."""

    def tell(line: str) -> None:
        print(f"Seed {plan.seed}: {line}", file=sys.stderr)

    folder = Path(tempfile.mkdtemp(prefix="baton-chaos-"))
    tell(f"the nodes' logs are in {folder}")
    report = run(plan, folder, tell=tell)
    if not report.findings:
        shutil.rmtree(folder)
    return report
