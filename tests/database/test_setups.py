"""PostgreSQL as it is run: with publications, poolers, other encodings, firewalls, and commands of another release."""

from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import EXAMPLES, ROOT, eventually, run_baton
from harness.pgbouncer import pgbouncer
from harness.scenario import process, take_bodies, together, wait_for_counts

SERVE = ("serve", "--listen", "127.0.0.1:0", "--database-url")


def test_every_table_can_be_published(database):
    nameless = database.query("""
        select relname from pg_class
        where relnamespace = 'baton'::regnamespace and relkind = 'r' and relreplident <> 'f'
          and not exists (select from pg_index where indrelid = pg_class.oid
                          and case relreplident when 'd' then indisprimary when 'i' then indisreplident end)""")

    assert nameless == [], "each needs a primary key, or `replica identity full`"


def test_a_published_database_is_upgraded_and_goes_on(shared_postgres, new_node):
    database = shared_postgres.create_database()
    database.query((ROOT / "tests/fixtures/release-0.1.sql").read_text())
    database.query("create publication everything for all tables")

    api = new_node("--database-url", database.url).start().api

    api.deploy(process("relay", '<receive queue="in" createInstance="yes"/><send queue="out"><body>1</body></send>'))
    api.send("in", "go")
    assert take_bodies(api, "out") == [1]
    eventually(lambda: not database.query("select 1 from baton.counter_deltas"))
    api.post("tokens", {"name": "ann", "role": "admin"})


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused_by_name(shared_postgres, encoding):
    database = shared_postgres.create_database(encoding=encoding)

    refused = run_baton(*SERVE, database.url)

    assert refused.returncode == 1
    assert f"has the encoding {encoding}, and Baton needs UTF8" in refused.stderr
    assert database.query("select to_regnamespace('baton')") == [(None,)]


@pytest.mark.parametrize(("mode", "in_turn"), [("transaction", 0), ("transaction", 1), ("statement", 0)])
def test_a_pooler_that_shares_sessions_is_refused_by_name_and_left_as_it_was(database, mode, in_turn):
    traces = """select current_setting('search_path'), current_setting('enable_sort'),
                       (select count(*) from pg_prepared_statements), pg_sleep(0.2)"""
    settings = {"pool_mode": mode, "server_round_robin": in_turn, "ignore_startup_parameters": "extra_float_digits"}
    with pgbouncer(database, default_pool_size=2, **settings) as pooled:
        before = together(pooled.query, [traces] * 4)

        refused = run_baton(*SERVE, pooled.url)

        assert refused.returncode == 1
        assert "pooler in transaction or statement mode" in refused.stderr
        assert together(pooled.query, [traces] * 4) == before


def test_a_pooler_in_session_mode_needs_no_other_setting(database, new_node):
    with pgbouncer(database, pool_mode="session", default_pool_size=30) as pooled:
        api = new_node("--database-url", pooled.url).start().api
        api.deploy(EXAMPLES / "order.xml")
        placed = api.call("order", "place", {"orderId": 1})
        api.call("order", "pay", {"orderId": 1})
        api.wait_for_status(placed["instanceId"])


def test_work_waits_while_a_right_is_revoked(private_postgres, database, new_node):
    database.query("create role modest login password 'modest'; create schema baton authorization modest")
    node = new_node("--database-url", f"postgres://modest:modest@{database.url.partition('@')[2]}").start()
    node.api.deploy(process("taker", '<receive queue="in" createInstance="yes"/>'))
    database.query("revoke insert on baton.instances from modest")

    node.api.send("in", "patient")

    node.wait_for_log(r'ERROR.*permission denied.*task="queue" subject="in"')
    database.query("grant insert on baton.instances to modest")
    wait_for_counts(node.api, "taker", completed=1)


@pytest.mark.parametrize(
    ("damage", "repair"),
    [
        ("history rename to gone", "gone rename to history"),
        ("history rename step to gone", "history rename gone to step"),
    ],
    ids=["table", "column"],
)
def test_work_waits_while_a_part_of_the_schema_is_missing(database, node, damage, repair):
    node.api.deploy(process("taker", '<receive queue="in" createInstance="yes"/>'))
    database.query(f"alter table baton.{damage}")

    node.api.send("in", "patient")

    node.wait_for_log(r'ERROR.*does not exist.*task="queue" subject="in"')
    database.query(f"alter table baton.{repair}")
    wait_for_counts(node.api, "taker", completed=1)


def test_one_silent_connection_that_holds_the_timers_lock_stops_them_only_for_a_while(proxy, new_node):
    node = new_node("--database-url", proxy.url, "--turn-timeout", "8s").start()
    steps = '<wait for="100ms"/><send queue="out"><body>"woke " + $name</body></send>'
    node.api.deploy(process("nap", f'<receive operation="go" variable="name" createInstance="yes"/>{steps}'))
    trap = proxy.trap("woke first", "silence")
    node.api.call("nap", "go", "first")
    assert trap.sprung.wait(30)

    node.api.call("nap", "go", "second")

    assert sorted(message["body"] for message in node.api.take("out", 2)) == ["woke first", "woke second"]
    assert node.api.receive("out", wait="0s") == []
    assert "Giving up 1 of the connections to PostgreSQL, since an answer has been lost" in node.log


def test_a_statement_that_waits_for_a_lock_is_reported_and_not_cut_off(database, start_node):
    node = start_node("--turn-timeout", "2s")
    with database.connect() as connection, connection.transaction():
        connection.execute("lock table baton.counter_totals in share mode")
        node.api.send("q", "counted")
        node.wait_for_log(rf'ERROR.*waits for a lock behind process {connection.info.backend_pid}\b.*task="statement"')
    node.wait_for_log(r'has recovered.*task="statement"')
    assert "an answer has been lost" not in node.log


def test_clients_and_the_node_are_probed_within_a_minute_of_silence(database, node, clients):
    clients.wire(node.stomp)
    node.api.get("nodes")
    database_port = urlsplit(database.url).port
    ports = {node.stomp[1], urlsplit(node.url).port, database_port}
    own = "select client_port from pg_stat_activity where datname = current_database() and application_name = 'baton'"

    def seconds_to_probe():
        """By port, from Linux's table of sockets. Timer 2 is keepalive, and counts in hundredths of a second."""
        backends, found = {port for (port,) in database.query(own)}, {}
        for line in Path("/proc/net/tcp").read_text().splitlines()[1:]:
            _, near, far, state, _, timer, *_ = line.split()
            near, far, kind, time = (int(part, 16) for part in [near[-4:], far[-4:], *timer.split(":")])
            if state == "01" and kind == 2 and near in ports and (far in backends or near != database_port):
                found[near] = max(found.get(near, 0), time / 100)
        return found

    eventually(seconds_to_probe, lambda found: found.keys() == ports and max(found.values()) <= 60)


def test_the_token_commands_leave_an_older_schema_as_it_is(shared_postgres, new_node):
    database = shared_postgres.create_database()
    database.query((ROOT / "tests/fixtures/release-0.1.sql").read_text())

    def token(*words):
        done = run_baton("token", *words, "--database-url", database.url)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    secret = token("create", "ann", "--role", "admin")
    token("create", "bob", "--role", "viewer")
    token("revoke", "bob")
    assert "ann" in token("list")

    assert database.query("select version from baton._sqlx_migrations") == [(1,)]
    api = new_node("--database-url", database.url).start().api
    assert api.request("GET", "processes", headers={"authorization": f"Bearer {secret}"}).status_code == 200


def test_on_a_new_database_only_making_a_token_sets_the_schema_up(shared_postgres):
    database = shared_postgres.create_database()
    env = {"DATABASE_URL": database.url}

    listed, revoked = run_baton("token", "list", env=env), run_baton("token", "revoke", "ann", env=env)

    assert (listed.returncode, revoked.returncode) == (0, 1)
    assert "never used this database" in listed.stderr
    assert database.query("select to_regnamespace('baton')") == [(None,)]
    assert run_baton("token", "create", "ann", "--role", "admin", "--if-first", env=env).stdout.strip()
    assert "ann" in run_baton("token", "list", env=env).stdout
