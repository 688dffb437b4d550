"""What a process has used, read from Linux's /proc and its processor clocks."""

import contextlib
import os
import re
import time
from pathlib import Path

GONE = (FileNotFoundError, ProcessLookupError)


def _own_seconds(pid: int) -> float:
    # The clock that `clock_getcpuclockid` gives. It counts nanoseconds, where /proc counts hundredths of a second.
    return time.clock_gettime(~pid << 3 | 2)


def _stat(pid: int | str) -> list[str]:
    """The fields from the state on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def _children(pid: int) -> list[int]:
    found = []
    for other in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(*GONE):
            found += [int(other)] * (int(_stat(other)[1]) == pid)
    return found


def cpu_seconds(pid: int) -> float:
    """Of a process and its children, living and ended."""
    while True:
        ended = _stat(pid)[13:15]
        # A child that ends meanwhile would be counted twice or not at all, so the reading is taken again.
        with contextlib.suppress(OSError):
            living = sum(map(_own_seconds, [pid, *_children(pid)]))
            if _stat(pid)[13:15] == ended:
                return living + sum(map(int, ended)) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    """Of resident memory, or 0 for a process that has ended."""
    with contextlib.suppress(*GONE):
        if found := re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024 / 1e6
    return 0


def forget_peak(pid: int) -> None:
    Path(f"/proc/{pid}/clear_refs").write_text("5")
