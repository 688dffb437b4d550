"""Orders and payments that come through queues, sent in batches."""

import itertools
import time
from collections.abc import Callable, Iterable

from harness import EXAMPLES, Client, eventually
from harness.client import Json
from harness.scenario import process

from .rig import Rig

BATCH = 500
NOTE = "x" * 200
PATIENCE = 900


def deploy(api: Client, alarm: str = 'for="PT1H"') -> None:
    """`order.xml`, with queues in place of its operations."""
    text = (EXAMPLES / "order.xml").read_text().replace("operation=", "queue=").replace('"order" xmlns', '"fed" xmlns')
    api.deploy(text.replace('for="PT1H"', alarm))


def deploy_idle(api: Client, processes: int) -> None:
    for number in range(processes):
        api.deploy(process(f"p{number}", f'<receive queue="q{number}" createInstance="yes"/>'))


def send(api: Client, queue: str, numbers: Iterable[int], message: Callable[[int], Json] | None = None) -> None:
    message = message or (lambda number: {"body": {"orderId": f"{number * 2654435761 % 2**32:08x}", "note": NOTE}})
    numbers = iter(numbers)
    while batch := list(map(message, itertools.islice(numbers, BATCH))):
        api.post(f"queues/{queue}/batch", {"messages": batch})


def count(api: Client, status: str, process: str = "fed") -> int:
    return api.process(process)["counts"][status]


def wait_for(api: Client, status: str, least: int, process: str = "fed") -> None:
    eventually(lambda: count(api, status, process), lambda found: found >= least, timeout=PATIENCE)


def correlate_on(rig: Rig, api: Client) -> float:
    """A few batches are in flight. Each batch of payments is sent once as many orders are waiting."""
    placed, paid = 0, 0
    deploy(api)
    opens, first = time.monotonic() + rig.warmup, None
    while True:
        counts, now = api.process("fed")["counts"], time.monotonic()
        if now >= opens:
            first = first or (now, counts["completed"])
            if now >= first[0] + rig.seconds:
                assert sum(counts.values()) == counts["running"] + counts["completed"], counts
                return (counts["completed"] - first[1]) / (now - first[0])
        if counts["running"] + counts["completed"] >= paid + BATCH:
            send(api, "pay", range(paid, paid := paid + BATCH))
        elif placed - counts["completed"] < 6 * BATCH:
            send(api, "place", range(placed, placed := placed + BATCH))
        else:
            time.sleep(0.02)


def leave_waiting(api: Client, orders: int, alarm: str = 'for="PT1H"') -> None:
    deploy(api, alarm)
    for start in range(0, orders, 10 * BATCH):
        send(api, "place", range(start, min(start + 10 * BATCH, orders)))
        wait_for(api, "running", start)
    wait_for(api, "running", orders)
