"""The measurements of what size and time do to Baton. Each compares a server with itself."""

import itertools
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

    figures = {}
    for name, case in {"ready": {}, "delayed": {"delay": "1d"}, "skipped": {"selector": "kind = 'new'"}}.items():
        # Each has its own baseline, as the machine's speed drifts within minutes.
        figures[f"none, before {name}"] = rate(0)
        figures[f"backlog {name}"] = rate(rig.scaled(1_000_000), **case)
    return figures


def steady(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        rig.load(node, "correlate", seconds=rig.warmup)
        minutes = [rig.load(node, "correlate", seconds=rig.scaled(60))["perSecond"] for _ in range(10)]
        return {"first minute": minutes[0], "last minute": minutes[-1]}


def timers(rig: Rig) -> Figures:
    count = rig.scaled(100_000)
    with rig.server() as (node, database):
        rate = rig.load(node, "correlate")["perSecond"]
        due = round(clock(database) + 15 + count / rate)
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


# Sets a server up, and gives what is to be timed at a size.
Case = Callable[[Client], Callable[[int], object]]


def _runner(api: Client, activities: str) -> Callable[[int], object]:
    start, end = '<receive operation="run" variable="size" createInstance="yes"/>', '<reply operation="run"/>'
    api.deploy(process("timed", start + activities + end))

    def run(size: int) -> None:
        response = api.try_call("timed", "run", size)
        while response.status_code == 202:
            response = api.request("GET", response.headers["location"], wait="30s")
        response.raise_for_status()

    return run


def _rounds(api: Client) -> Callable[[int], object]:
    step = '<assign variable="n">$n + 1</assign>'
    return _runner(api, f'<assign variable="n">0</assign><while><condition>$n != $size</condition>{step}</while>')


def _branches(api: Client) -> Callable[[int], object]:
    ask = '<invoke process="echo" operation="echo" variable="answer"><body>$n</body></invoke>'
    api.deploy(process("echo", '<receive operation="echo" createInstance="yes"/><reply operation="echo"/>'))
    return _runner(api, f'<forEach in="[range($size)]" variable="n" parallel="yes">{ask}</forEach>')


def _held(api: Client) -> Callable[[int], object]:
    feeding.deploy(api)

    def run(size: int) -> None:
        done = feeding.count(api, "completed")
        feeding.send(api, "pay", range(done, done + size))
        eventually(lambda: api.queue("pay")["counts"]["waiting"] == 0, timeout=feeding.PATIENCE)
        feeding.send(api, "place", range(done, done + size))
        feeding.wait_for(api, "completed", done + size)

    return run


def _processes(api: Client) -> Callable[[int], object]:
    sources = (process(f"p{n}", f'<receive queue="q{n}" createInstance="yes"/>') for n in itertools.count())
    return lambda size: [api.deploy(source) for source in itertools.islice(sources, size)]


def tenfold(rig: Rig) -> Figures:
    def seconds(case: Case, size: int) -> float:
        with rig.server() as (node, _):
            run = case(node.api)
            # Connecting and preparing statements would add the same to both sizes, and so hide their ratio.
            run(2)
            began = time.monotonic()
            run(size)
            return time.monotonic() - began

    cases = {"loop rounds": (_rounds, 50_000), "branches": (_branches, 900), "held messages": (_held, 3000)}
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
        _processes(node.api)(100)
        for number in range(1000):
            node.api.send(f"idle{number}", number)
        # Until the pools have settled and the statistics are saved.
        time.sleep(rig.scaled(20))
        before, seconds = _cpu_seconds(node.pid) + _cpu_seconds(rig.postgres.pid), rig.scaled(60)
        time.sleep(seconds)
        return {"idle": 100 * (_cpu_seconds(node.pid) + _cpu_seconds(rig.postgres.pid) - before) / seconds}
