"""Debian's ActiveMQ, on a free loopback port with its data in a scratch folder."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .messaging import Address, Wire
from .waiting import eventually

HOME = Path("/usr/share/activemq")


def activemq_command(folder: Path, port: int, options: str = "") -> list[str | Path]:
    """`options` are the query of the connector's URI."""
    broker = f"broker:(stomp://127.0.0.1:{port}{options})?useJmx=false&persistent=true&schedulerSupport=true"
    homes = [f"-Dactivemq.home={HOME}", f"-Dactivemq.base={folder}"]
    return ["java", "-Xmx512M", *homes, "-jar", HOME / "bin/activemq.jar", "start", broker]


@contextmanager
def activemq(folder: Path) -> Iterator[Address]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    log = folder / "activemq.log"
    with log.open("wb") as output:
        command = activemq_command(folder, address[1])
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def answers() -> bool:
        assert process.poll() is None, log.read_text()
        Wire(address).drop()
        return True

    try:
        eventually(answers, timeout=120, tolerate=OSError)
        yield address
    finally:
        process.kill()
        process.wait()
