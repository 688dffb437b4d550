"""Tables as sources: each row is delivered once, however late it commits."""

from contextlib import ExitStack, contextmanager

import pytest

from harness import eventually, run_baton
from harness.scenario import dead_letter, in_background, process, take_bodies
from harness.sql import sql
from harness.tripwire import Tripwire


@pytest.fixture
def erp(erp):
    time = "timestamptz" if erp.is_postgres else "timestamp(6)"
    erp.reader = erp.new_account("select")
    erp.query(f"""create table orders (id {erp.serial}, n int, sent boolean default false, note text,
                                       at {time} default current_timestamp(6))""")
    return erp


def forward(api, attributes, table="orders", body="$row.n", name="rows", endpoint="erp"):
    source = f'endpoint="{endpoint}" table="{table}" {attributes} poll="20ms"'
    receive = f'<receive {source} variable="row" createInstance="yes"/>'
    api.deploy(process(name, f'{receive}<send queue="rows"><body>{body}</body></send>'))


def add(erp, *numbers):
    erp.query(f"insert into orders (n) values {', '.join(f'({n})' for n in numbers)}")


@contextmanager
def transaction(erp, *statements):
    """It commits when the block ends."""
    with erp.connect() as connection, connection.cursor() as cursor:
        for statement in ["begin", *statements]:
            cursor.execute(statement)
        yield cursor
        cursor.execute("commit")


@pytest.mark.parametrize("way", ['marker="sent"', 'increasing="id"'])
def test_a_row_that_commits_late_is_delivered_and_holds_up_no_other(erp, way, start_node, tmp_path):
    node = start_node("--config", erp.config(tmp_path, account=erp.reader if "id" in way else None))
    forward(node.api, f'{way} where="n &lt;> 0"')
    with transaction(erp, "insert into orders (n) values (1)"):
        add(erp, 2)
        with transaction(erp, "insert into orders (n) values (3)"):
            add(erp, 0, 4)
            assert take_bodies(node.api, "rows", 2) == [2, 4]
            node.restart()
        assert take_bodies(node.api, "rows") == [3]
    assert take_bodies(node.api, "rows") == [1]
    add(erp, 5)
    assert take_bodies(node.api, "rows") == [5]


def test_rows_by_time_wait_for_an_earlier_one_that_is_yet_to_commit(erp, start_node, tmp_path):
    node = start_node("--config", erp.config(tmp_path, account=erp.reader))
    erp.query("insert into orders (n, at) values (8, '2001-01-01'), (9, '2037-01-01')")
    add(erp, 1, 2, 3)
    forward(node.api, 'increasing="at" after="2002-01-01T00:00:00Z" settle="1s" maxAhead="2"')
    assert take_bodies(node.api, "rows", 3) == [1, 2, 3]
    # PostgreSQL's row has the time of `begin`. MariaDB's has that of its statement, which waits for the lock.
    with erp.connect() as holder, transaction(erp) as late:
        holder.cursor().execute("select pg_advisory_lock(1)" if erp.is_postgres else "select get_lock(database(), 0)")
        lock = "pg_advisory_lock(1)::text" if erp.is_postgres else "get_lock(database(), 60)"
        inserting = in_background(late.execute, f"insert into orders (n, note) values (4, {lock})")
        eventually(erp.is_waiting)
        add(erp, 5)
        assert node.api.receive("rows", wait="2s") == []
        holder.cursor().execute("select pg_advisory_unlock(1)" if erp.is_postgres else "do release_lock(database())")
        inserting.result()
        assert node.api.receive("rows", wait="500ms") == []
    assert take_bodies(node.api, "rows", 2) == [4, 5]
    node.restart()
    erp.query("update orders set n = 6, at = current_timestamp(6) where n = 1")
    assert take_bodies(node.api, "rows") == [6]


def test_many_gaps_are_forgotten_but_not_one_that_is_still_open(erp, start_node, database, tmp_path):
    def add_even(first, last):
        rows = ", ".join(f"({2 * n}, {int(n == last) * 2 * n})" for n in range(first, last + 1))
        erp.query(f"insert into orders (id, n) values {rows}")

    def stored():
        return database.query("select length(detail) from baton.leases where name like 'sql/%%'")[0][0]

    api = start_node("--config", erp.config(tmp_path, account=erp.reader)).api
    with transaction(erp, "insert into orders (id, n) values (3, 3)"):
        add_even(1, 2500)
        forward(api, 'increasing="id" where="n > 0" settle="1s"')
        assert take_bodies(api, "rows") == [5000]
        assert api.receive("rows", wait="2s") == []
    assert take_bodies(api, "rows") == [3]
    add_even(2501, 9000)
    assert take_bodies(api, "rows") == [18000]
    assert stored() < 30_000


def test_a_marker_may_be_text_or_a_time_and_a_row_that_is_reset_comes_again(erp, start_node, tmp_path):
    key = "bytea" if erp.is_postgres else "varbinary(4)"
    erp.query(f"create table Line (a {key}, b int, state varchar(9), done_at timestamp null, primary key (a, b))")
    erp.query("insert into Line values ('x', 2, 'new', null), ('x', 1, 'new', null), ('w', 3, 'held', null)")
    api = start_node("--config", erp.config(tmp_path)).api
    forward(api, 'marker="STATE" unread="new" read="sent" maxAhead="1"', "Line", "$row.b")
    assert take_bodies(api, "rows", 2) == [1, 2]
    erp.query("update Line set state = 'new' where b = 2")
    assert take_bodies(api, "rows") == [2]
    forward(api, 'marker="done_at"', "Line", "$row.b")
    assert take_bodies(api, "rows", 3) == [3, 1, 2]
    eventually(
        lambda: erp.column("select state from Line where done_at is not null order by b") == ["sent", "sent", "held"]
    )


def test_a_connection_that_is_cut_while_rows_are_marked_repeats_none(erp, start_node, tmp_path):
    """Each step, from the request that marks a row to the answer to the commit, has an endpoint and a source."""
    steps = range(1, 5)
    with ExitStack() as cleanup:
        lines = {step: cleanup.enter_context(Tripwire(erp.server.port)) for step in steps}
        endpoints = [erp.endpoint(tmp_path, f"at{step}", port=lines[step].port) for step in steps]
        (tmp_path / "all.toml").write_text("".join(endpoints))
        api = start_node("--config", tmp_path / "all.toml").api
        for step in steps:
            forward(api, f'marker="sent" where="n % 10 = {step}"', name=f"at{step}", endpoint=f"at{step}")
        # The first rows prepare the connections, and the last would come after any repeat.
        for tens in [0, 10, 20]:
            eventually(lambda: not erp.query("select 1 from orders where not sent"))
            rows = ", ".join(f"({tens + step}, 'row {tens}')" for step in steps)
            if tens == 10:
                for step in steps:
                    lines[step].set_at(step, after=b"row 10")
            erp.query(f"insert into orders (n, note) values {rows}")
            assert sorted(take_bodies(api, "rows", len(steps))) == [tens + step for step in steps]
        assert all(line.tripped.is_set() for line in lines.values())


@pytest.mark.parametrize("erp", ["shared_postgres"], indirect=True)
def test_a_row_that_is_reset_after_a_crash_comes_again(erp, database, start_node, tmp_path):
    erp.query("""create function pause() returns trigger language plpgsql
                 as $$ begin perform pg_advisory_xact_lock(1); return null; end $$""")
    erp.query("""create constraint trigger pause after update on orders initially deferred
                 for each row execute function pause()""")
    node = start_node("--config", erp.config(tmp_path))
    forward(node.api, 'marker="sent"')
    # The node dies while its marks commit, so it never learns that they have.
    with transaction(erp, "select pg_advisory_xact_lock(1)"):
        add(erp, 1)
        eventually(
            lambda: erp.query(
                "select 1 from pg_stat_activity where datname = current_database() and wait_event = 'advisory'"
            )
        )
        assert take_bodies(node.api, "rows", 1) == [1]
        node.kill()
    eventually(lambda: erp.query("select 1 from orders where sent"))

    erp.query("update orders set sent = false")
    database.age_heartbeats()

    assert take_bodies(start_node("--config", erp.config(tmp_path)).api, "rows", 1) == [1]


def test_a_row_that_is_too_large_is_set_aside_and_a_mistake_is_named(erp, start_node, tmp_path):
    api = start_node("--config", erp.config(tmp_path), "--max-body", "32KiB").api
    erp.query("insert into orders (n, note) values (1, repeat('x', 40000)), (2, '')")
    erp.query("create view recent as select * from orders")
    for table, attributes, cause in [
        ("orders", 'marker="nope"', "has no column `nope`"),
        ("recent", 'increasing="id"', "`primaryKey`"),
    ]:
        forward(api, attributes, table)
        eventually(lambda cause=cause: cause in str(api.get("endpoints")))
    forward(api, 'increasing="id" primaryKey="id"', "recent")
    assert take_bodies(api, "rows") == [2]
    row, reason = dead_letter(api, "tables.rows")
    assert (row["n"], "larger than the limit" in reason) == (1, True)


def test_a_scenario_sends_a_row_and_stubs_a_statement(tmp_path):
    call = sql("insert into item values (:sku)", "{sku: $row.sku}").replace(
        "</sql>", '<catch faultName="callFailed" status="23505"><send queue="known"/></catch></sql>'
    )
    receive = '<receive endpoint="erp" table="orders" marker="sent" variable="row" createInstance="yes"/>'
    (tmp_path / "p.xml").write_text(process("p", receive + call))
    (tmp_path / "p.test.xml").write_text("""<scenarios process="p"><scenario name="known">
        <stub endpoint="erp" status="23505"/>
        <send endpoint="erp" table="orders">{"sku": "a"}</send>
        <expectCall endpoint="erp">{"sku": "a"}</expectCall>
        <expectMessage queue="known"/>
      </scenario></scenarios>""")
    tested = run_baton("test", tmp_path)
    assert tested.returncode == 0, tested.stdout + tested.stderr
