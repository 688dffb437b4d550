"""A real PgBouncer on loopback, in front of one database."""

import os
import random
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from .postgres import PORTS, Database
from .system import as_ordinary_user, ordinary_users_folder
from .waiting import eventually


@contextmanager
def pgbouncer(database: Database, **settings: object) -> Iterator[Database]:
    """Gives the database by way of the pooler."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "PgBouncer is not installed; `make test` installs it"
    url, folder = urlsplit(database.url), ordinary_users_folder()
    target = f"host={url.hostname} port={url.port} user={url.username} password={url.password}"
    log = folder / "log"
    try:
        for port in random.SystemRandom().sample(PORTS, 10):
            usual = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
            lines = "".join(f"{name} = {value}\n" for name, value in {**usual, **settings}.items())
            (folder / "pgbouncer.ini").write_text(f"[databases]\n{database.name} = {target}\n[pgbouncer]\n{lines}")
            with log.open("wb") as out:
                process = subprocess.Popen([program, "pgbouncer.ini"], cwd=folder, stderr=out, **as_ordinary_user())
            try:
                eventually(lambda process=process: process.poll() is not None or "process up" in log.read_text())
                if process.poll() is None:
                    yield Database(f"postgres://baton@127.0.0.1:{port}/{database.name}")
                    return
            finally:
                process.kill()
                process.wait()
        raise AssertionError(f"PgBouncer did not start:\n{log.read_text()}")
    finally:
        shutil.rmtree(folder)
