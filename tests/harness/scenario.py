"""Steps that many scenarios share: writing a process, acting at the same time, and waiting for what a node does."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from .client import Client, Json
from .postgres import Database
from .waiting import eventually

T = TypeVar("T")
R = TypeVar("R")


def process(name: str, activities: str) -> str:
    return f'<process name="{name}" xmlns="urn:baton:process">{activities}</process>'


def together(action: Callable[[T], R], items: Iterable[T], threads: int = 50) -> list[R]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(action, items))


def in_background(action: Callable[..., R], *args: Any, **options: Any) -> "Future[R]":
    pool = ThreadPoolExecutor(1)
    future = pool.submit(action, *args, **options)
    pool.shutdown(wait=False)
    return future


def send_all(api: Client, queue: str, bodies: list[Json]) -> None:
    """Puts the messages on the queue in order, far faster than a request for each would."""
    activities = """
        <receive operation="send" variable="job" createInstance="yes"/>
        <forEach in="$job.bodies" variable="body"><send queue="{$job.queue}"><body>$body</body></send></forEach>"""
    api.deploy(process("bulk-sender", activities))
    api.wait_for_status(api.call("bulk-sender", "send", {"queue": queue, "bodies": bodies})["instanceId"])


def take_bodies(api: Client, queue: str, count: int = 1) -> list[Json]:
    """Waits for `count` messages, and checks that no more are behind them."""
    bodies = [message["body"] for message in api.take(queue, count, timeout=90)]
    assert api.receive(queue, wait="0s") == []
    return bodies


def dead_letter(api: Client, origin: str) -> tuple[Json, str]:
    """The body of the next dead letter from a queue or process, and the reason."""
    [letter] = api.take(f"DLQ.{origin}")
    return letter["body"], letter["properties"]["deadLetterReason"]


def wait_until_taken(api: Client, queue: str) -> None:
    eventually(lambda: api.get(f"queues/{queue}/messages", limit=1)["items"], lambda left: not left, timeout=90)


def wait_for_counts(api: Client, name: str, **expected: int) -> None:
    """Waits until the process has just these numbers of instances."""

    def counts() -> dict[str, int]:
        return {status: count for status, count in api.process(name)["counts"].items() if count}

    eventually(counts, lambda found: found == expected, timeout=90)


def clock(database: Database) -> float:
    """Seconds since 1970 by the database's clock, which is the one that timers follow."""
    return float(database.query("select extract(epoch from clock_timestamp())")[0][0])


def wait_until(database: Database, time: float) -> None:
    database.query("select pg_sleep_until(to_timestamp(%s))", time)
