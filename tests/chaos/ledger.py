"""All that the checker knows: what the clients did and were told, and what could be read from Baton afterwards."""

import time
from dataclasses import dataclass, field
from enum import Enum
from typing import Any


def now_ms() -> float:
    return time.time() * 1000


class Outcome(Enum):
    ACKNOWLEDGED = "acknowledged"
    REFUSED = "refused"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return self.value


@dataclass(slots=True)
class Act:
    """One thing that a client asked for, however often it repeated the request with its Idempotency-Key."""

    # Acts are numbered in the order in which they began.
    id: int
    kind: str
    key: str
    outcome: Outcome = Outcome.UNKNOWN
    # Where it put a message, unless it called an operation.
    queue: str | None = None
    # How many acts had begun when it was acknowledged. All from that number on came after it.
    acknowledged_at: int = 0
    # The first of the acts that were written to one connection together, and whether as a transaction.
    burst: int | None = None
    atomic: bool = False
    # OpenWire or AMQP, if it was by one of those.
    protocol: str | None = None
    attempts: int = 1
    answer: Any = None
    # By the machine's clock, which is also PostgreSQL's: when it began, and when Baton said what had become of it.
    began_ms: float = field(default_factory=now_ms)
    answered_ms: float | None = None


@dataclass
class Ledger:
    acts: list[Act] = field(default_factory=list)
    # What the outside world got: the order's key and the Idempotency-Key of each call.
    calls: list[tuple[str, str]] = field(default_factory=list)
    # Answers that no fault excuses, and faults that Baton did not get over.
    complaints: list[str] = field(default_factory=list)

    def begin(self, kind: str, key: str, queue: str | None = None) -> Act:
        self.acts.append(Act(len(self.acts), kind, key, queue=queue))
        return self.acts[-1]

    def acknowledge(self, act: Act, answer: Any = None) -> None:
        act.outcome, act.acknowledged_at, act.answer = Outcome.ACKNOWLEDGED, len(self.acts), answer
        act.answered_ms = now_ms()


@dataclass(slots=True)
class Effect:
    """A message on the queue `results`, or one that ended as `dead`, `late` or `held`."""

    what: str
    # None if a timer caused it.
    act: int | None
    key: str
    process: str | None = None
    instance: str | None = None
    detail: Any = None


@dataclass
class Results:
    # Those of one key are in the order in which they happened.
    effects: list[Effect] = field(default_factory=list)
    # Baton's own counters, by process and by queue, from before the effects were read.
    instances: dict[str, dict[str, int]] = field(default_factory=dict)
    queues: dict[str, dict[str, int]] = field(default_factory=dict)
