"""Shows that a loaded server's database and memory level off: `python -m harness.soak [MINUTES]`.

Orders come through journalled queues as fast as the server takes them, and are kept for ten seconds. It fails if the
last third of the run peaks a fifth above the middle third, or if deleting falls behind.
"""

import sys
import tempfile
import threading
import time
import uuid
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .client import Client
from .node import Node
from .postgres import TUNING, Database, Postgres
from .scenario import in_background, process
from .waiting import eventually

KEPT_SECONDS = 10
BURST = 500
QUEUES = ("orders", "payments")
ORDER = process(
    "order",
    """<receive queue="orders" variable="order" createInstance="yes">
      <correlation set="order" key=".body.id" initiate="yes"/></receive>
    <pick>
      <onMessage queue="payments" variable="payment"><correlation set="order" key=".body.id"/></onMessage>
      <onAlarm for="1h"><throw faultName="unpaid"/></onAlarm>
    </pick>""",
)
BURSTS = process(
    "burst",
    f"""<receive operation="send" variable="prefix" createInstance="yes"/>
    <forEach in="[range({BURST})]" variable="n">
      <send queue="orders"><body>{{id: "\\($prefix)-\\($n)"}}</body></send>
      <send queue="payments"><body>{{id: "\\($prefix)-\\($n)"}}</body></send>
    </forEach>""",
)


class Sample(NamedTuple):
    orders: int
    stored: int
    database_mb: float
    resident_mb: float


def load(api: Client, stop: threading.Event) -> None:
    while not stop.is_set():
        prefix = uuid.uuid4().hex[:12]
        api.call("burst", "send", prefix, headers={"idempotency-key": prefix})
        eventually(lambda: sum(api.queue(name)["counts"]["waiting"] for name in QUEUES) < 4 * BURST, timeout=120)


def sample(node: Node, database: Database) -> Sample:
    [(size, orders)] = database.query(
        """select pg_database_size(current_database()), coalesce(sum(amount), 0) from baton.counters
           where (kind, name, counter) = ('queue', 'orders', 'consumed')"""
    )
    return Sample(int(orders), sum(node.api.process("order")["counts"].values()), size / 1e6, node.resident_mb())


def run(node: Node, database: Database, minutes: float) -> bool:
    api = node.api
    api.deploy_files({"order.xml": ORDER, "burst.xml": BURSTS})
    api.put("retention", {"endedInstances": f"{KEPT_SECONDS}s"})
    for queue in QUEUES:
        api.put(f"queues/{queue}", {"journal": f"{KEPT_SECONDS}s"})
    stop, began, samples = threading.Event(), time.monotonic(), []
    loading = in_background(load, api, stop)
    print("minute     orders  stored  database  resident")
    try:
        while (elapsed := time.monotonic() - began) < minutes * 60 and not loading.done():
            time.sleep(20)
            samples.append(last := sample(node, database))
            sizes = f"{last.database_mb:6.0f} MB {last.resident_mb:6.0f} MB"
            print(f"{(elapsed + 20) / 60:6.1f} {last.orders:10,} {last.stored:7,} {sizes}", flush=True)
    finally:
        stop.set()
    loading.result()
    rate = samples[-1].orders / (time.monotonic() - began)
    third = len(samples) // 3
    middle, end = (Sample(*map(max, zip(*part, strict=True))) for part in (samples[third:-third], samples[-third:]))
    print(f"{rate:,.0f} orders a second. Peaks of the middle and last thirds:\n{middle}\n{end}")
    levels_off = end.database_mb < 1.2 * middle.database_mb and end.resident_mb < 1.2 * middle.resident_mb
    return levels_off and end.stored < 3 * KEPT_SECONDS * rate


def main(minutes: str = "12") -> int:
    with Postgres(**TUNING) as postgres, tempfile.TemporaryDirectory() as folder:
        database = postgres.create_database()
        flags = ["--database-url", database.url, "--keep-results", f"{KEPT_SECONDS}s", "--hold", "1m"]
        with closing(Node(Path(folder), flags)) as node:
            return 0 if run(node.start(), database, float(minutes)) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
