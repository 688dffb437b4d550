"""Stored data opens whole: in a later build, after a restore, and under a role with few rights."""

import pytest

from harness import ROOT, Database, Reply, eventually, run_baton, under_way, unfinished
from harness.scenario import in_background, together

FIXTURES = sorted((ROOT / "tests/fixtures").glob("release-*.sql"))
assert FIXTURES


@pytest.fixture
def database(private_postgres):
    """With no schema yet."""
    return private_postgres.create_database()


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_the_work_that_a_release_left_unfinished_is_finished(fixture, database, start_node):
    database.query(fixture.read_text())

    unfinished.finish(start_node().api)


def test_very_many_messages_that_format_1_held_under_one_key_are_filed_in_batches(database, start_node):
    database.query(FIXTURES[0].read_text())
    database.query(
        """insert into baton.parked
           select n, parked_at, held_until, review_at, process, queue, keys, address, head, body
           from baton.parked, generate_series(3, 5002) n where seq = 2;
           insert into baton.parked_keys select key, n, channel
           from baton.parked_keys, generate_series(3, 5002) n where seq = 2;
           select setval('baton.parked_seq', 5002)"""
    )

    start_node()

    eventually(lambda: not database.query("select from baton.waiting_processes"))
    assert database.query("select count(*) from baton.parked where rerouting > 0") == [(5002,)]


@pytest.mark.parametrize("damaged", [False, True])
def test_the_calls_reads_writes_and_routes_that_format_1_had_under_way_go_on(
    database, start_node, partner, peer, tmp_path, damaged
):
    database.query((ROOT / "tests/fixtures/under-way-0.1.sql").read_text())
    [(file_id,)] = database.query("select id from baton.file_reads")
    under_way.restore_files(tmp_path / "files", file_id)
    if damaged:
        database.query("insert into baton.file_writes (path, request) values ('other', 'scribble')")
    partner.on("/bank", Reply("paid"))

    api = start_node(*under_way.flags(tmp_path, partner, peer)).api

    under_way.finish(api, tmp_path / "files", partner, peer)
    assert [letter["body"] for letter in api.browse("DLQ.baton.writes")] == ["scribble"] * damaged


def test_a_backup_taken_under_load_restores_to_one_consistent_moment(
    private_postgres, database, node, new_node, tmp_path
):
    unfinished.begin(node.api)
    node.api.deploy(
        '<process name="mover" xmlns="urn:baton:process"><receive queue="from" variable="n" createInstance="yes"/>'
        '<send queue="to"><body>$n</body></send></process>'
    )
    node.api.send("from", 0)
    backup = in_background(
        unfinished.run_tool, "pg_dump", "--format=custom", "--schema=baton", f"--file={tmp_path}/dump", database.url
    )
    sent = 1
    while not backup.done():
        node.api.send("from", sent)
        sent += 1
    backup.result()
    node.stop()

    restored = private_postgres.create_database()
    unfinished.run_tool(
        "pg_restore", "--no-owner", "--single-transaction", f"--dbname={restored.url}", tmp_path / "dump"
    )
    api = new_node("--database-url", restored.url).start().api

    unfinished.finish(api)
    api.send("from", "last")
    bodies = []
    while "last" not in bodies:
        bodies += [message["body"] for message in api.receive("to", max=100, wait="5s", ack="auto")]
    assert 1 <= len(bodies) - 1 <= sent
    assert bodies[:-1] == list(range(len(bodies) - 1))


def test_nodes_that_start_together_migrate_once(database, new_node):
    nodes = together(lambda _: new_node("--database-url", database.url).start(), range(4))

    assert [node.api.get("processes")["items"] for node in nodes] == [[]] * 4
    applied = database.query("select count(*) from baton._sqlx_migrations where success")
    assert applied == [(len(list((ROOT / "migrations").glob("*.sql"))),)]


def test_an_older_binary_names_the_newer_schema_and_leaves_it_alone(database, node):
    node.stop()
    database.query(
        "insert into baton._sqlx_migrations (version, description, success, checksum, execution_time)"
        " values (9000, 'sharding', true, '', 0)"
    )

    refused = run_baton("serve", "--listen", "127.0.0.1:0", "--database-url", database.url)

    assert refused.returncode == 1
    assert "schema version 9000" in refused.stderr
    assert "newer Baton" in refused.stderr
    assert database.query("select count(*) from baton.nodes") == [(0,)]


def test_owning_one_schema_is_all_the_rights_that_baton_needs(private_postgres, database, new_node):
    name = database.name
    database.query(
        f"""create role modest login password 'modest';
            revoke all on database {name} from public; grant connect on database {name} to modest;
            revoke all on schema public from public; create schema baton authorization modest"""
    )
    modest = Database(f"postgres://modest:modest@127.0.0.1:{private_postgres.port}/{name}")
    api = new_node("--database-url", modest.url).start().api

    unfinished.begin(api)
    unfinished.finish(api)

    owned = "select distinct relnamespace::regnamespace::text from pg_class where relowner = 'modest'::regrole"
    assert sorted(database.query(owned)) == [("baton",), ("pg_toast",)]
    assert database.query("select extname from pg_extension") == [("plpgsql",)]
