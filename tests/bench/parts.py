"""The three parts that are made of cases: how a case of each is run, and the target that it is held to."""

from collections.abc import Callable
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from .cases import Case
from .probes import KINDS
from .rig import Rig
from .stage import Cost, Stage
from .tables import Row, number

MOST_GROWTH = 12
# Work that writes next to nothing has no ratio: a few whole pages after a checkpoint come to this much.
LEAST_WAL = 64_000
MOST_MB = 400
MOST_LATE, MOST_LATE_AT_MEDIAN = 1, 0.2


def _cost(rig: Rig, case: Case, *size: int) -> Cost:
    with ExitStack() as cleanup:
        stage = Stage(rig, cleanup, with_neighbour=case.part == "neighbours")
        case.run(stage, *size)
        assert stage.cost, "the case has no `with stage.measured():`"
        return stage.cost


def _growth(rig: Rig, case: Case) -> Row:
    size = rig.scaled(case.size)
    small, large = _cost(rig, case, size), _cost(rig, case, 10 * size)
    time = large.seconds / small.seconds
    others = [large.peak_mb / small.peak_mb, large.wal_bytes / max(small.wal_bytes, LEAST_WAL)]
    cells = [
        f"{size:,}",
        *(f"{cost.node_seconds:.3f} + {cost.postgres_seconds:.3f}" for cost in (small, large)),
        number(time) + ", as it copies" * case.copies,
        f"{small.peak_mb:.0f} to {large.peak_mb:.0f}",
        f"{number(small.wal_bytes / 1e6)} to {number(large.wal_bytes / 1e6)}",
    ]
    return Row(cells, max(others if case.copies else [time, *others]) <= MOST_GROWTH)


def _memory(rig: Rig, case: Case) -> Row:
    cost = _cost(rig, case)
    return Row([f"{cost.peak_mb:.0f}", number(cost.elapsed)], cost.peak_mb < MOST_MB)


def _neighbours(rig: Rig, case: Case) -> Row:
    cost = _cost(rig, case)
    late = [(median(cost.lateness[kind]), max(cost.lateness[kind])) for kind in KINDS]
    cells = [*(f"{middle:.3f}, {worst:.3f}" for middle, worst in late), f"{100 * cost.seconds / cost.elapsed:.0f}%"]
    met = all(middle < MOST_LATE_AT_MEDIAN and worst < MOST_LATE for middle, worst in late)
    return Row([*cells, number(cost.elapsed)], met)


class Part(NamedTuple):
    title: str
    # Those after the case's title and name.
    columns: list[str]
    measure: Callable[[Rig, Case], Row]


PARTS = {
    "growth": Part(
        f"Growth: ten times the work costs at most {MOST_GROWTH} times the processor time, memory and WAL",
        ["N", "Seconds at N, node + PostgreSQL", "At 10 N", "Ratio", "Peak MB", "WAL MB"],
        _growth,
    ),
    "memory": Part(f"Memory: the node's peak stays under {MOST_MB} MB", ["Peak MB", "Seconds"], _memory),
    "neighbours": Part(
        f"Neighbours: seconds late, under {MOST_LATE_AT_MEDIAN} at the median and under {MOST_LATE} at worst",
        [*(kind.capitalize() for kind in KINDS), "Share of a core", "Seconds"],
        _neighbours,
    ),
}
