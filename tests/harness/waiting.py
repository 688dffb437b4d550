"""Waiting on a condition, so that no test depends on how fast the machine is."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def eventually(
    probe: Callable[[], T],
    until: Callable[[T], object] = bool,
    *,
    timeout: float = 30,
    tolerate: type[Exception] | tuple[type[Exception], ...] = (),
) -> T:
    """Calls `probe` until its result satisfies `until`, and returns that result.

    An exception listed in `tolerate` means "not yet". A timeout shows the last result.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        last: object
        try:
            last = result = probe()
            if until(result):
                return result
        except tolerate as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"still waiting after {timeout} s; last saw {last!r}")
        time.sleep(pause)
        pause = min(pause * 2, 0.1)
