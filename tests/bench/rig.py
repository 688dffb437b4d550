"""What every measurement needs: how long to run, a fresh database, and a server on it."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BINARY, Database, Node, Postgres
from harness.node import environment

CLIENTS = 64
Figures = dict[str, float]


@dataclass(frozen=True)
class Rig:
    postgres: Postgres
    warmup: int
    seconds: int
    # What the sizes of the large cases are multiplied by.
    scale: float
    # The seconds after which a case is given up.
    patience: float

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    @contextmanager
    def database(self) -> Iterator[Database]:
        """It starts at a checkpoint, so that nobody pays for the writes of the measurement before."""
        database = self.postgres.create_database()
        try:
            database.query("checkpoint")
            yield database
        finally:
            self.postgres.drop_database(database)

    @contextmanager
    def unstarted_node(self, database: Database, *ports: str) -> Iterator[Node]:
        """With default settings, and with the flags of any further ports."""
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(Node(Path(folder), ["--database-url", database.url, *ports])) as node,
        ):
            yield node

    @contextmanager
    def node(self, database: Database, *ports: str) -> Iterator[Node]:
        with self.unstarted_node(database, *ports) as node:
            yield node.start()

    @contextmanager
    def server(self) -> Iterator[tuple[Node, Database]]:
        with self.database() as database, self.node(database) as node:
            yield node, database

    def load(self, node: Node, workload: str, clients: int = CLIENTS, seconds: int | None = None) -> Any:
        times = [f"--warmup={0 if seconds else self.warmup}s", f"--duration={seconds or self.seconds}s"]
        return run_for_json(BINARY, "bench", workload, "--json", f"--url={node.url}", f"--clients={clients}", *times)


def run_for_json(*command: object) -> Any:
    done = subprocess.run(list(map(str, command)), env=environment(), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
