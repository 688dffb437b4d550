"""Makes one of the lanes late, on all nodes, by taking its lock."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from .postgres import Database


@contextmanager
def _locked(database: Database, *parts: str) -> Iterator[None]:
    digest = hashlib.sha256(b"".join(len(part).to_bytes(8, "big") + part.encode() for part in parts)).digest()
    with database.connect() as connection:
        connection.execute("select pg_advisory_lock(%s)", [int.from_bytes(digest[:8], "big", signed=True)])
        yield


def late_queue(database: Database, name: str) -> AbstractContextManager[None]:
    """No process takes from the queue meanwhile."""
    return _locked(database, "queue", name)


def late_lane(database: Database, name: str) -> AbstractContextManager[None]:
    """`name` is timers, mail or parked."""
    return _locked(database, "job", name)
