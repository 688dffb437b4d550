"""Streams a large file through a fresh server and reports its peak resident memory: `python -m harness.file_bench`.

It fails unless every record starts an instance that completes. It reads /proc, so it needs Linux.
"""

import argparse
import base64
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

from .node import Node
from .postgres import Postgres
from .waiting import eventually

PROCESS = """<process name="stream" xmlns="urn:baton:process">
  <receive directory="in" records="lines" settle="0s" variable="line" headers="record" createInstance="yes"/>
  <if>
    <condition>$line | startswith("\\($record.properties.sequence) ") | not</condition>
    <throw faultName="outOfPlace"/>
  </if>
</process>"""


def generate(path: Path, records: int, size: int) -> None:
    """Numbered lines of random text, which PostgreSQL cannot compress."""
    noise = random.Random(1)
    with path.open("wb") as file:
        for number in range(1, records + 1):
            file.write((b"%d " % number + base64.b64encode(noise.randbytes(size)))[: size - 1] + b"\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1024, help="size of the file in MiB")
    parser.add_argument("--record-bytes", type=int, default=65536)
    options = parser.parse_args()
    records = (options.megabytes << 20) // options.record_bytes

    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres:
        folder = Path(scratch)
        generate(folder / "large", records, options.record_bytes)
        flags = ["--database-url", postgres.create_database().url, "--files", f"in={folder / 'in'}"]
        with closing(Node(folder, flags)) as node:
            node.start().api.deploy(PROCESS)
            idle, began = node.resident_mb(peak=True), time.monotonic()
            (folder / "large").rename(folder / "in/large")
            counts = eventually(
                lambda: node.api.process("stream")["counts"], lambda seen: sum(seen.values()) >= records, timeout=1800
            )
            seconds = time.monotonic() - began
            assert counts["completed"] == records, counts
            print(f"{records} records of {options.record_bytes} bytes in {seconds:.0f} s")
            print(f"Peak resident memory: {node.resident_mb(peak=True):.0f} MB, from {idle:.0f} MB before the file")
            node.stop()


if __name__ == "__main__":
    main()
