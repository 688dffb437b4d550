"""The measurements of what size and time do to Baton. Each compares a server with itself."""

import os
import time
from collections.abc import Callable
from datetime import datetime, timezone

from harness.scenario import clock, process, wait_until

from . import feeding, stomp_load
from .rig import Figures, Rig
from .upgrade import upgrade
from .usage import cpu_seconds


def waiting(rig: Rig) -> Figures:
    with rig.server() as (node, database):
        empty, memory = rig.load(node, "correlate")["perSecond"], node.resident_mb(peak=True)
        feeding.leave_waiting(node.api, rig.scaled(1_000_000))
        database.query("checkpoint")
        # Started again, so that its peak is of this load and not of the filling.
        full = rig.load(node.restart(), "correlate")["perSecond"]
        return {
            "none": empty,
            "many": full,
            "memory, none": memory,
            "memory, many": node.resident_mb(peak=True),
        }


def backlog(rig: Rig, **kind: str) -> Figures:
    def rate(count: int, selector: str | None = None, **fields: str) -> float:
        with rig.server() as (node, database):
            feeding.send(node.api, "bench", range(count), lambda _: {"body": stomp_load.BODY, **fields})
            database.query("checkpoint")
            # A selector reads the backlog once.
            return stomp_load.rate(rig, node.stomp, "bench", selector, warmup=rig.warmup * (5 if selector else 1))

    # Each has its own baseline, as the machine's speed drifts within minutes.
    return {"none": rate(0), "many": rate(rig.scaled(1_000_000), **kind)}


def steady(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        rig.load(node, "correlate", seconds=rig.warmup)
        minutes = [rig.load(node, "correlate", seconds=rig.scaled(60))["perSecond"] for _ in range(10)]
        return {"first": minutes[0], "last": minutes[-1]}


def timers(rig: Rig) -> Figures:
    count = rig.scaled(100_000)
    with rig.server() as (node, database):
        rate = rig.load(node, "correlate")["perSecond"]
        due = round(clock(database) + 15 + count / rate)
        feeding.leave_waiting(node.api, count, f'until="{datetime.fromtimestamp(due, timezone.utc).isoformat()}"')
        assert clock(database) < due, "the timers fell due before all were set"
        wait_until(database, due)
        feeding.wait_for(node.api, "completed", count)
        return {"timers": count / (clock(database) - due), "correlate": rate}


def wal(rig: Rig) -> Figures:
    steps = 200
    counter = """<receive operation="start" variable="kept" createInstance="yes">
          <correlation set="s" key=".correlationId" initiate="yes"/></receive>
        <while><condition>true</condition>
          <receive operation="step" variable="n"><correlation set="s" key=".correlationId"/></receive></while>"""
    with rig.server() as (node, database):
        node.api.deploy(process("counter", counter))

        def per_step(key: str, size: int) -> float:
            node.api.call("counter", "start", os.urandom(size // 2).hex(), correlationId=key)
            [(before,)] = database.query("select pg_current_wal_insert_lsn()")
            for number in range(steps):
                node.api.call("counter", "step", number, correlationId=key)
            return float(database.query("select pg_current_wal_insert_lsn() - %s::pg_lsn", before)[0][0]) / steps

        per_step("warm-up", 100)
        return {"small": per_step("small", 100), "1 MB": per_step("large", 1 << 20)}


def idle(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        feeding.deploy_idle(node.api, 100)
        for number in range(1000):
            node.api.send(f"idle{number}", number)
        # Until the pools have settled and the statistics are saved.
        time.sleep(rig.scaled(20))
        before, seconds = cpu_seconds(node.pid) + cpu_seconds(rig.postgres.pid), rig.scaled(60)
        time.sleep(seconds)
        return {"share": 100 * (cpu_seconds(node.pid) + cpu_seconds(rig.postgres.pid) - before) / seconds}


RUNS: dict[str, Callable[[Rig], Figures]] = {
    "waiting": waiting,
    "ready": backlog,
    "delayed": lambda rig: backlog(rig, delay="1d"),
    "skipped": lambda rig: backlog(rig, selector="kind = 'new'"),
    "steady": steady,
    "timers": timers,
    "wal": wal,
    "idle": idle,
    "upgrade": upgrade,
}
