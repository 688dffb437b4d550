"""The targets of speed. Each names its figures as `RUN: FIGURE`, and those runs are made when it is chosen."""

from typing import NamedTuple


class Target(NamedTuple):
    # Chooses it on the command line, after `speed.`.
    name: str
    title: str
    figure: str
    unit: str
    # Without one, the bound is on the figure itself.
    yardstick: str | None = None
    least: float | None = None
    most: float | None = None
    # The yardstick is another system's, so its best round is the one that counts.
    of_peer: bool = False


def _to_peer(name: str, title: str, run: str, peer: str, least: float | None) -> Target:
    return Target(name, title, f"{run}: rate", "/s", f"{peer}: rate", least, of_peer=True)


def _jms(title: str, load: str, least: float) -> Target:
    return _to_peer("jms", f"JMS {title}, to ActiveMQ", f"JMS {load}", f"ActiveMQ JMS {load}", least)


def _to_own(name: str, title: str, run: str, other: str, least: float) -> Target:
    return Target(name, title, f"{run}: rate", "/s", f"{other}: rate", least)


def _within(run: str, title: str, figure: str, yardstick: str, unit: str = "/s", **bound: float) -> Target:
    return Target(run, title, f"{run}: {figure}", unit, f"{run}: {yardstick}", **bound)


def _memory(name: str, load: str, run: str) -> Target:
    return Target(name, f"Peak memory under {load}", f"{run}: memory", " MB", most=64)


LATENCY = "Median latency of correlate with one client, to DBOS"
# What `peers` stands for on the command line.
WITH_PEERS = ["straight", "correlate", "through-queues", "queue", "jms", "latency"]
TARGETS = [
    _to_peer("straight", "straight, to Restate", "straight", "Restate straight", 15),
    _to_peer("plain", "straight, to Restate with no step recorded", "straight", "Restate plain", None),
    _to_peer("straight", "straight, to DBOS", "straight", "DBOS straight", 10),
    _to_peer("correlate", "correlate, to Restate", "correlate", "Restate correlate", 9),
    _to_peer("correlate", "correlate, to DBOS", "correlate", "DBOS correlate", 16),
    _to_peer("correlate", "correlate, to the floor", "correlate", "floor", 0.33),
    _to_peer("through-queues", "correlate through queues, to the floor", "through queues", "floor", 0.6),
    _to_peer("queue", "queue, to RabbitMQ", "queue", "RabbitMQ", 2),
    _to_peer("queue", "queue, to ActiveMQ", "queue", "ActiveMQ", 2),
    _jms("with one producer", "one producer", 0.8),
    _jms("with 64 producers", "many producers", 2),
    _jms("in transactions of 100", "transactions", 0.8),
    _jms("to 10 durable subscribers", "topic", 0.8),
    Target("latency", LATENCY, "one client: latency", " ms", "DBOS one client: latency", most=0.3, of_peer=True),
    _memory("straight", "straight", "straight"),
    _memory("correlate", "correlate", "correlate"),
    _memory("through-queues", "correlate through queues", "through queues"),
    _memory("queue", "queue", "queue"),
    _memory("latency", "one client", "one client"),
    _to_own("soap", "correlate in WS-BPEL over SOAP, to compact", "SOAP correlate", "correlate", 0.7),
    _to_own("soap", "straight in WS-BPEL over SOAP, to compact", "SOAP straight", "straight", 0.7),
    _to_own("two-nodes", "Two nodes, to one", "two nodes", "correlate", 0.85),
    _within("waiting", "correlate with 1,000,000 waiting, to none", "many", "none", least=0.8),
    _within("waiting", "Peak memory with 1,000,000 waiting, to none", "memory, many", "memory, none", " MB", most=1.1),
    _within("ready", "queue with 1,000,000 ready, to none", "many", "none", least=0.85),
    _within("delayed", "queue with 1,000,000 delayed, to none", "many", "none", least=0.8),
    _within("skipped", "queue with 1,000,000 skipped, to none", "many", "none", least=0.8),
    _within("steady", "The tenth minute of correlate, to the first", "last", "first", least=0.9),
    _within("timers", "100,000 timers due at once, to correlate", "timers", "correlate", least=1),
    _within("wal", "WAL per step with a 1 MB variable, to a small one", "1 MB", "small", " B", most=2),
    Target("idle", "Idle with 1,000 queues and 100 processes, with PostgreSQL", "idle: share", "% of a core", most=1),
    Target("upgrade", "The migrations, on 1,000,000 instances of format 1", "upgrade: migrations", " s"),
    Target("upgrade", "The whole of that start", "upgrade: ready", " s"),
]
