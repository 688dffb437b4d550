"""The measurements of what size and time do to Baton. Each compares a server with itself."""

import os
import subprocess
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path

from harness import Client, eventually
from harness.scenario import clock, process, wait_until

from . import feeding, stomp_load
from .rates import Figures
from .rig import Rig


def waiting(rig: Rig) -> Figures:
    with rig.server() as (node, database):
        empty, memory = rig.load(node, "correlate")["perSecond"], node.resident_mb(peak=True)
        feeding.leave_waiting(node.api, rig.scaled(1_000_000))
        database.query("checkpoint")
        # Started again, so that its peak is of this load and not of the filling.
        full = rig.load(node.restart(), "correlate")["perSecond"]
        return {
            "none waiting": empty,
            "many waiting": full,
            "memory, none": memory,
            "memory, many": node.resident_mb(peak=True),
        }


def backlog(rig: Rig) -> Figures:
    def rate(count: int, selector: str | None = None, **fields: str) -> float:
        with rig.server() as (node, database):
            feeding.send(node.api, "bench", range(count), lambda _: {"body": stomp_load.BODY, **fields})
            database.query("checkpoint")
            # A selector reads the backlog once.
            return stomp_load.rate(rig, node.stomp, "bench", selector, warmup=rig.warmup * (5 if selector else 1))

    many = rig.scaled(1_000_000)
    cases = {"ready": rate(many), "delayed": rate(many, delay="1d"), "skipped": rate(many, "kind = 'new'")}
    return {"no backlog": rate(0)} | {f"backlog {name}": figure for name, figure in cases.items()}


def steady(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        minutes = [rig.load(node, "correlate", seconds=rig.scaled(60))["perSecond"] for _ in range(10)]
        return {"first minute": minutes[0], "last minute": minutes[-1]}


def timers(rig: Rig) -> Figures:
    count = rig.scaled(100_000)
    with rig.server() as (node, database):
        rate = rig.load(node, "correlate")["perSecond"]
        due = round(clock(database) + 5 + count / rate)
        feeding.leave_waiting(node.api, count, f'until="{datetime.fromtimestamp(due, timezone.utc).isoformat()}"')
        assert clock(database) < due, "the timers fell due before all were set"
        wait_until(database, due)
        feeding.wait_for(node.api, "completed", count)
        return {"timers": count / (clock(database) - due), "correlate, before timers": rate}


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
        return {"WAL, small": per_step("small", 100), "WAL, 1 MB": per_step("large", 1 << 20)}


def _run(api: Client, name: str, activities: str, size: int) -> None:
    api.deploy(
        process(
            name, f'<receive operation="run" variable="size" createInstance="yes"/>{activities}<reply operation="run"/>'
        )
    )
    assert api.try_call(name, "run", size, wait="10m").status_code in (200, 204)


def _rounds(api: Client, size: int) -> None:
    step = '<assign variable="n">$n + 1</assign>'
    _run(api, "rounds", f'<assign variable="n">0</assign><while><condition>$n != $size</condition>{step}</while>', size)


def _branches(api: Client, size: int) -> None:
    ask = '<invoke process="echo" operation="echo" variable="answer"><body>$n</body></invoke>'
    api.deploy(process("echo", '<receive operation="echo" createInstance="yes"/><reply operation="echo"/>'))
    _run(api, "branches", f'<forEach in="[range($size)]" variable="n" parallel="yes">{ask}</forEach>', size)


def _held(api: Client, size: int) -> None:
    feeding.deploy(api)
    feeding.send(api, "pay", range(size))
    eventually(lambda: api.queue("pay")["counts"]["waiting"] == 0, timeout=feeding.PATIENCE)
    feeding.send(api, "place", range(size))
    feeding.wait_for(api, "completed", size)


def _processes(api: Client, size: int) -> None:
    for number in range(size):
        api.deploy(process(f"p{number}", f'<receive queue="q{number}" createInstance="yes"/>'))


def tenfold(rig: Rig) -> Figures:
    def seconds(case: Callable[[Client, int], None], size: int) -> float:
        with rig.server() as (node, _):
            began = time.monotonic()
            case(node.api, size)
            return time.monotonic() - began

    cases = {"loop rounds": (_rounds, 50_000), "branches": (_branches, 900), "held messages": (_held, 5000)}
    cases["deployed processes"] = (_processes, 100)
    return {
        f"{name} x{factor}": seconds(case, factor * rig.scaled(size))
        for name, (case, size) in cases.items()
        for factor in (1, 10)
    }


def _cpu_seconds(pid: int) -> float:
    """Of a process and its children, living and ended."""
    try:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return ticks / os.sysconf("SC_CLK_TCK") + sum(_cpu_seconds(int(child)) for child in children)


def idle(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        _processes(node.api, 100)
        for number in range(1000):
            node.api.send(f"idle{number}", number)
        # Until the pools have settled and the statistics are saved.
        time.sleep(rig.scaled(20))
        before, seconds = _cpu_seconds(node.pid) + _cpu_seconds(rig.postgres.pid), rig.scaled(60)
        time.sleep(seconds)
        return {"idle": 100 * (_cpu_seconds(node.pid) + _cpu_seconds(rig.postgres.pid) - before) / seconds}
