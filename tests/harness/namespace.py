"""Runs part of a test in a network namespace of its own, whose only device is loopback."""

import fcntl
import runpy
import socket
import struct
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from .system import ROOT

SET_FLAGS, SET_ADDRESS, UP = 0x8914, 0x8916, 1
# The namespace's second address. It is reserved for documentation, and Baton does not take it for a loopback one.
AFAR = "192.0.2.1"


def in_a_namespace(scenario: Callable[[Path], None], folder: Path) -> None:
    """Calls `scenario`, a function at the top level of a test file, in a new process."""
    if subprocess.run("unshare --net true", shell=True, capture_output=True).returncode:
        pytest.skip("this user cannot make a network namespace")

    arguments = [scenario.__code__.co_filename, scenario.__name__, folder]
    command = ["unshare", "--net", sys.executable, "-m", __name__, *arguments]
    inside = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True)

    assert inside.returncode == 0, inside.stderr


def bring_up_loopback() -> None:
    assert "lo" in dict(socket.if_nameindex()).values()
    assert Path("/proc/net/route").read_text().count("\n") <= 1, "this is not a namespace of its own"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SET_FLAGS, struct.pack("16sh22x", b"lo", UP))
        fcntl.ioctl(handle, SET_ADDRESS, struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton(AFAR)))


if __name__ == "__main__":
    bring_up_loopback()
    file, name, folder = sys.argv[1:]
    runpy.run_path(file)[name](Path(folder))
