"""The cluster's PostgreSQL: a primary, and at times a synchronous standby that then takes its place."""

import time
from contextlib import ExitStack

from harness import Database, Postgres, eventually
from harness.system import reserve_port

# So that a standby finds its way back soon after the primary has crashed.
SETTINGS = {"wal_keep_size": "256MB", "wal_retrieve_retry_interval": "100ms"}
WAITING_FOR_STANDBY = "select 1 from pg_stat_activity where wait_event = 'SyncRep'"


class Databases:
    """The two servers have fixed ports, and swap them at each failover. Both run until `cleanup` is closed."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.ports = [reserve_port(cleanup), reserve_port(cleanup)]
        # Each ends the server that is on its port.
        self._ends = {port: cleanup.enter_context(ExitStack()) for port in self.ports}
        self.primary = self._start(self.ports[0])
        self.standby: Postgres | None = None
        self._url = self.primary.create_database().url

    @property
    def database(self) -> Database:
        return Database(self._at(self.primary.port))

    @property
    def url_of_both(self) -> str:
        return self._at(*self.ports)

    def add_standby(self) -> None:
        """Returns once the standby has all that was ever acknowledged. From then on, commits wait for it."""
        if self.standby:
            return
        [port] = set(self.ports) - {self.primary.port}
        self.standby = self._start(port, follows=self.primary)
        _set(self.database, "synchronous_standby_names", "*")
        with self.database.connect() as connection:
            eventually(lambda: connection.execute(WAITING_FOR_STANDBY).fetchall(), timeout=60)
            [(written,)] = connection.execute("select pg_current_wal_flush_lsn()")
            caught_up = "select 1 from pg_stat_replication where sync_state = 'sync' and flush_lsn >= %s::pg_lsn"
            eventually(lambda: connection.execute(caught_up, [written]).fetchall(), timeout=60)

    def cut_standby_off(self, seconds: float) -> None:
        """Returns once the primary has had commits for that long which the standby will never get."""
        assert self.standby
        _set(Database(self._at(self.standby.port)), "primary_conninfo", "")
        with self.database.connect() as connection:
            stranded = f"{WAITING_FOR_STANDBY} and not exists (select from pg_stat_replication)"
            eventually(lambda: connection.execute(stranded).fetchall(), timeout=60)
        time.sleep(seconds)

    def fail_over(self) -> None:
        """The primary crashes, and its disk is lost."""
        assert self.standby
        self._ends[self.primary.port].close()
        self.primary, self.standby = self.standby, None
        self.primary.promote()

    def _start(self, port: int, follows: Postgres | None = None) -> Postgres:
        return self._ends[port].enter_context(Postgres(follows, port=port, **SETTINGS))

    def _at(self, *ports: int) -> str:
        return self._url.replace(f"127.0.0.1:{self.ports[0]}", ",".join(f"127.0.0.1:{port}" for port in ports))


def _set(database: Database, name: str, value: str) -> None:
    database.query(f"alter system set {name} = '{value}'")
    database.query("select pg_reload_conf()")
