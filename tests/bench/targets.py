"""The targets, and the table that holds a run's figures against them. A ratio is taken within one round."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from .rates import Figures
from .tables import Row, spread


class Target(NamedTuple):
    measure: str
    figure: str
    unit: str
    # Without one, the bound is on the figure itself.
    yardstick: str | None
    least: float | None = None
    most: float | None = None


TARGETS = [
    Target("correlate, to DBOS", "correlate", "/s", "DBOS correlate", 16),
    Target("correlate, to the floor", "correlate", "/s", "floor", 0.2),
    Target("correlate through queues, to the floor", "fed", "/s", "floor", 0.35),
    Target("straight, to DBOS", "straight", "/s", "DBOS straight", 10),
    Target("queue, to RabbitMQ", "queue", "/s", "RabbitMQ", 1),
    Target("queue, to ActiveMQ", "queue", "/s", "ActiveMQ", 2),
    Target("Median latency of correlate with one client, to DBOS", "latency", " ms", "DBOS latency", most=1 / 3),
    Target("correlate in WS-BPEL over SOAP, to compact", "SOAP correlate", "/s", "correlate", 0.7),
    Target("straight in WS-BPEL over SOAP, to compact", "SOAP straight", "/s", "straight", 0.7),
    Target("Two nodes, to one", "two nodes", "/s", "correlate", 0.85),
    Target("correlate with 1,000,000 waiting, to none", "many waiting", "/s", "none waiting", 0.8),
    *(
        Target(f"queue with 1,000,000 {kind}, to none", f"backlog {kind}", "/s", f"none, before {kind}", 0.8)
        for kind in ("ready", "delayed", "skipped")
    ),
    Target("The tenth minute of correlate, to the first", "last minute", "/s", "first minute", 0.85),
    Target("100,000 timers due at once, to correlate", "timers", "/s", "correlate, before timers", 1),
    Target("WAL per step with a 1 MB variable, to a small one", "WAL, 1 MB", " B", "WAL, small", most=2),
    Target("Baton's peak memory under correlate", "memory", " MB", None, most=64),
    Target("The same under straight", "memory, straight", " MB", None, most=64),
    Target("The same under queue", "memory, queue", " MB", None, most=64),
    Target("The same under correlate through queues", "memory, fed", " MB", None, most=64),
    Target("That under correlate with 1,000,000 waiting, to none", "memory, many", " MB", "memory, none", most=1.1),
    Target("Idle with 1,000 queues and 100 processes, PostgreSQL included", "idle", "% of a core", None, most=1),
]


COLUMNS = ["Measure", "Baton", "Against", "Ratio", "Target"]


def rows(rounds: list[Figures]) -> Iterator[Row]:
    for measure, figure, unit, yardstick, least, most in TARGETS:
        found = [one for one in rounds if figure in one]
        if not found:
            continue
        own = [one[figure] for one in found]
        judged = [one[figure] / one[yardstick] for one in found] if yardstick else own
        compared = [spread([one[yardstick] for one in found], unit), spread(judged)] if yardstick else ["", ""]
        bound, met = (f"≥ {least}", median(judged) >= least) if least else (f"≤ {most:.3g}", median(judged) <= most)
        yield Row([measure, spread(own, unit), *compared, bound], met)
