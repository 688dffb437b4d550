"""Fixtures for end-to-end tests. Each test gets its own database, and every process ends with its fixture."""

import secrets
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness import BINARY, Client, Clients, Database, Node, Partner, Postgres, Proxy  # noqa: E402
from harness.brokers import Baton  # noqa: E402
from harness.mariadb import MariaDb  # noqa: E402
from harness.sql import SqlDatabase  # noqa: E402
from harness.tokens import Guarded  # noqa: E402

pytest_plugins = [
    "harness.amqp",
    "harness.console",
    "harness.dovecot",
    "harness.file_servers",
    "harness.jms",
    "harness.mllp",
    "harness.slapd",
    "harness.smtp",
]

NODES = pytest.StashKey[list[Node]]()
SHOWN_LOG = 20_000


def pytest_sessionstart() -> None:
    if not BINARY.is_file():
        raise pytest.UsageError(f"{BINARY} does not exist. Run `cargo build`, or set BATON_BIN.")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        for number, node in enumerate(item.stash.get(NODES, []), start=1):
            report.sections.append((f"Log of node {number} in {node.folder}", node.all_logs[-SHOWN_LOG:]))
    return report


@pytest.fixture(scope="session")
def shared_postgres() -> Iterator[Postgres]:
    """It is never stopped or crashed, so nothing depends on what reaches its disk."""
    with Postgres(fsync="off", full_page_writes="off") as postgres:
        yield postgres


@pytest.fixture(scope="session")
def migrated(shared_postgres: Postgres, tmp_path_factory: pytest.TempPathFactory) -> Database:
    """To be copied, which is quicker than migrating."""
    database = shared_postgres.create_database()
    with closing(Node(tmp_path_factory.mktemp("node"), ["--database-url", database.url])) as node:
        node.start().stop()
    return database


@pytest.fixture(scope="session")
def mariadb() -> Iterator[MariaDb]:
    """It is never stopped or crashed either."""
    with MariaDb(innodb_flush_log_at_trx_commit=0, debug_no_sync=1) as server:
        yield server


@pytest.fixture(params=["shared_postgres", "mariadb"])
def erp(request: pytest.FixtureRequest) -> Iterator[SqlDatabase]:
    """An empty database for an SQL endpoint, on each kind of server."""
    with closing(SqlDatabase(request.getfixturevalue(request.param))) as erp:
        yield erp


@pytest.fixture
def private_postgres() -> Iterator[Postgres]:
    """A cluster that the test may stop and crash. A test that asks for it has its `database` there."""
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def database(request: pytest.FixtureRequest) -> Iterator[Database]:
    if "private_postgres" in request.fixturenames:
        yield request.getfixturevalue("private_postgres").create_database()
    else:
        postgres = request.getfixturevalue("shared_postgres")
        database = postgres.create_database(like=request.getfixturevalue("migrated"))
        yield database
        postgres.drop_database(database)


@pytest.fixture
def new_node(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Node]]:
    """Makes nodes that are not started and have only the flags given. A node that panicked fails the test."""
    nodes = request.node.stash.setdefault(NODES, [])
    # Its first use empties the folder, which threads that start nodes together must not each do.
    tmp_path_factory.getbasetemp()

    def new(*args: str | Path, **options: Any) -> Node:
        nodes.append(Node(tmp_path_factory.mktemp("node"), args, **options))
        return nodes[-1]

    yield new
    with ExitStack() as cleanup:
        # All are killed before any is closed, or one would restart a PostgreSQL that another is ending.
        for node in nodes:
            cleanup.callback(node.close)
            if node.running:
                node.kill()
    assert not [node for node in nodes if " panicked at " in node.all_logs], "a node panicked"


@pytest.fixture
def start_node(database: Database, new_node: Callable[..., Node]) -> Callable[..., Node]:
    """Starts one more node on the test's database, with extra flags and an optional `env`."""
    return lambda *args, **options: new_node("--database-url", database.url, *args, **options).start()


@pytest.fixture
def configured(start_node: Callable[..., Node], tmp_path: Path) -> Callable[..., Node]:
    """Starts one more node with that text as its configuration, and with the keywords as its environment."""

    def start(text: str, **env: str) -> Node:
        path = tmp_path / f"{secrets.token_hex(4)}.toml"
        path.write_text(text)
        return start_node("--config", path, env=env)

    return start


@pytest.fixture
def node(start_node: Callable[..., Node]) -> Node:
    return start_node()


@pytest.fixture
def api(node: Node) -> Client:
    return node.api


@pytest.fixture
def guarded(node: Node) -> Iterator[Guarded]:
    """The node, closed by an admin's token."""
    with closing(Guarded(node)) as guarded:
        yield guarded


@pytest.fixture
def clients() -> Iterator[Clients]:
    """Makes STOMP clients."""
    with closing(Clients()) as clients:
        yield clients


@pytest.fixture
def peer(tmp_path_factory: pytest.TempPathFactory, shared_postgres: Postgres) -> Iterator[Baton]:
    """A second Baton, for a bridge to connect to."""
    database = shared_postgres.create_database()
    with closing(Baton(tmp_path_factory.mktemp("peer"), database.url)) as peer:
        peer.start()
        yield peer
    shared_postgres.drop_database(database)


@pytest.fixture
def partner() -> Iterator[Partner]:
    with Partner() as partner:
        yield partner


@pytest.fixture
def proxy(database: Database) -> Iterator[Proxy]:
    with Proxy(database) as proxy:
        yield proxy
