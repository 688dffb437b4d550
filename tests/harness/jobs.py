"""Runs a job to its end, or holds it at one instance."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .client import Client, Json
from .postgres import Database
from .waiting import eventually


def outcome(api: Client, job: Json) -> tuple[int, int, int]:
    job = eventually(lambda: api.get(f"jobs/{job['id']}"), lambda job: job["status"] != "running")
    return job["succeeded"], job["skipped"], job["failed"]


def run(api: Client, body: Json, **filters: Any) -> tuple[int, int, int]:
    return outcome(api, api.post("jobs", body, **filters))


@contextmanager
def stopping_at(database: Database, instance: str) -> Iterator[None]:
    """A job gets no further than this instance, whose row is locked."""
    with database.connect() as connection, connection.transaction():
        connection.execute("select from baton.instances where id = %s for update", [instance])
        yield


def wait_until_stopped(database: Database, count: int = 1) -> None:
    query = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    eventually(lambda: len(database.query(query)) >= count)
