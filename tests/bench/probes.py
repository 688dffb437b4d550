"""The neighbour: a request, a timer, a call and a message that have nothing to do with the load beside them.

They run in a process of their own, so that the load's threads cannot delay them. Each starts on time whether or not
the one before has ended, so a stall counts for as long as it lasts.
"""

import itertools
import json
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from harness import Client, Partner, Reply
from harness.scenario import process

INTERVAL = 0.1
TIMER = 0.1
KINDS = ["request", "timer", "call", "message"]
# Seconds late, for each try of each kind. One that failed is infinitely late.
Lateness = dict[str, list[float]]


class Neighbour:
    """Deploys its processes at once, and probes once."""

    def __init__(self, cleanup: ExitStack, url: str) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._child = cleanup.enter_context(subprocess.Popen([sys.executable, "-m", __name__, url], **pipes))
        cleanup.callback(self._child.kill)
        assert self._child.stdout.readline() == "ready\n", "the neighbour did not start"

    @contextmanager
    def probing(self, url: str) -> Iterator[Lateness]:
        """What it yields is filled in when the block has ended."""
        lateness: Lateness = {}
        print(url, file=self._child.stdin, flush=True)
        yield lateness
        lateness.update(json.loads(self._child.communicate()[0]))


def _attempt(api: Client, kind: str) -> None:
    if kind == "message":
        api.send("neighbour", "hello")
        api.take("neighbour", timeout=60)
    else:
        response = api.try_call(f"neighbour-{kind}", "ask")
        assert response.status_code in (200, 204), f"{response.status_code} {response.text}"


def _late(api: Client, kind: str, due: float) -> float:
    try:
        _attempt(api, kind)
    except Exception as error:
        print(f"The neighbour's {kind} failed: {error}", file=sys.stderr)
        return float("inf")
    return max(0, time.monotonic() - due - TIMER * (kind == "timer"))


def _main(url: str, quick_partner: str) -> None:
    """Probes from the line on standard input, which has the node's URL by then, until that input ends."""
    api = Client(lambda: url)
    start, end = '<receive operation="ask" createInstance="yes"/>', '<reply operation="ask"/>'
    steps = {"request": "", "timer": f'<wait for="PT{TIMER}S"/>', "call": f'<invoke url="{quick_partner}"/>'}
    for kind, step in steps.items():
        api.deploy(process(f"neighbour-{kind}", start + step + end))
    for kind in KINDS:
        _attempt(api, kind)
    print("ready", flush=True)
    url, tries = input(), {kind: [] for kind in KINDS}
    with ThreadPoolExecutor(400) as pool:
        for kind in itertools.cycle(KINDS):
            tries[kind].append(pool.submit(_late, api, kind, time.monotonic()))
            if select.select([sys.stdin], [], [], INTERVAL / len(KINDS))[0] and tries[KINDS[-1]]:
                break
    print(json.dumps({kind: [one.result() for one in found] for kind, found in tries.items()}))


if __name__ == "__main__":
    with Partner() as partner:
        _main(sys.argv[1], partner.on("/quick", Reply({})))
