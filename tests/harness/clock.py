"""Moves the clock of one database, which is the clock that Baton follows, so that a test need not race a deadline."""

from .postgres import Database

CLOCKS = {"clock_timestamp": "volatile", "now": "stable"}


class Clock:
    """Make it while no node runs, since a statement that is already prepared would keep to the real clock."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ahead = 0
        for name in CLOCKS:
            database.query(f"alter function pg_catalog.{name}() rename to real_{name}")
        self.advance(minutes=0)

    def advance(self, *, minutes: int) -> None:
        self._ahead += minutes
        with self._database.connect() as connection, connection.transaction():
            for name, volatility in CLOCKS.items():
                connection.execute(f"""
                    create or replace function pg_catalog.{name}() returns timestamptz language sql {volatility}
                    return real_{name}() + interval '{self._ahead} minutes'""")
