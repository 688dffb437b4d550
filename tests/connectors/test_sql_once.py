"""A write takes effect exactly once, and whatever would break that promise is refused."""

import itertools
import signal
import threading
import uuid
from contextlib import ExitStack

import pytest

from harness import Postgres, eventually
from harness.scenario import process, take_bodies
from harness.sql import SqlDatabase, deploy_statement, run, sql
from harness.steps import Steps
from harness.tripwire import Tripwire

INSERT = "insert into log (n) values (:n)"
RETRY = f'retry="{"10ms " * 5}"'


@pytest.fixture
def erp(erp):
    erp.query(f"create table log (id {erp.serial}, n int)")
    # It writes only the first time, so a repeat that ran it again would get another answer.
    head = "create function first_time(given int) returns int"
    body = """begin
        if exists (select 1 from log where n = given) then return 0; end if;
        insert into log (n) values (given);
        return 1;
    end"""
    erp.query(f"{head} language plpgsql as $$ {body} $$" if erp.is_postgres else f"{head} deterministic {body}")
    return erp


@pytest.fixture
def line(erp):
    with Tripwire(erp.server.port) as proxy:
        yield proxy


@pytest.fixture
def api(erp, line, start_node, tmp_path):
    return start_node("--config", erp.config(tmp_path, port=line.port)).api


def procedure(erp, name, body):
    head, body = f"create procedure {name}(given int)", f"begin insert into log (n) values (given); {body} end"
    erp.query(f"{head} language plpgsql as $$ {body} $$" if erp.is_postgres else f"{head} {body}")


def test_a_connection_that_is_cut_at_any_step_repeats_no_write_and_loses_no_result(api, erp, line):
    procedure(erp, "note", "")
    numbers, expected = itertools.count(), []
    for statement in [INSERT, "select first_time(:n) as fresh", "call note(:n)"]:
        name = deploy_statement(api, statement, RETRY)
        for step in itertools.count(1):
            # The first of the two calls opens a connection and prepares it, so the steps are those of the transaction.
            for is_cut in [False, True]:
                expected.append(n := next(numbers))
                line.set_at(step) if is_cut else line.disarm()
                answer = api.call(name, "run", {"n": n})
                [id] = erp.column(f"select id from log where n = {n}")
                inserted = [{"rowCount": 1} | ({} if erp.is_postgres else {"insertId": id})]
                assert answer == {"i": inserted, "s": [{"fresh": 1}], "c": []}[statement[0]]
            if not line.tripped.is_set():
                break
        assert step > 4
    assert erp.column("select n from log order by id") == expected


def test_a_node_that_is_killed_at_any_step_repeats_no_write(erp, database, start_node, tmp_path):
    """Each step has an endpoint and a call of its own, which is held there until the node has been killed."""
    steps, held, killed = range(1, 7 if erp.is_postgres else 13), set(), threading.Event()
    with ExitStack() as cleanup:
        cleanup.callback(killed.set)
        lines = {step: cleanup.enter_context(Tripwire(erp.server.port)) for step in steps}
        endpoints = [erp.endpoint(tmp_path, f"at{step}", port=lines[step].port) for step in steps]
        (tmp_path / "all.toml").write_text("".join(endpoints))
        node = start_node("--config", tmp_path / "all.toml")
        call = sql(INSERT, "{$n}", 'variable="rows"', endpoint="at{$n % 100}")
        done = '<send queue="done"><body>$rows[0].rowCount</body></send>'
        node.api.deploy(process("log", f'<receive queue="jobs" variable="n" createInstance="yes"/>{call}{done}'))
        for step in steps:
            # This one opens a connection and prepares it, so the steps are those of the transaction.
            node.api.send("jobs", 100 + step)
            assert take_bodies(node.api, "done") == [1]
        for step in steps:
            lines[step].set_at(step, then=lambda step=step: (held.add(step), killed.wait()))
            node.api.send("jobs", step)
        eventually(lambda: len(held) + len(node.api.browse("done")) == len(steps))
        assert 4 <= len(held) < len(steps)
        node.kill()
        killed.set()
        database.age_heartbeats()
        assert take_bodies(node.start().api, "done", len(steps)) == [1] * len(steps)
    assert erp.column("select n from log where n < 100 order by n") == list(steps)


def test_a_second_attempt_waits_for_one_that_is_still_committing(api, erp, line):
    name = deploy_statement(api, INSERT, RETRY)
    api.call(name, "run", {"n": 1})
    [(site,)] = erp.query("select site from baton_calls")
    call = sql(INSERT, "{n: 2}", 'variable="rows" retry=""')
    done = '<send queue="done"><body>$rows</body></send>'
    api.deploy(process("late", f'<receive operation="go" createInstance="yes"/>{call}{done}'))
    line.set(b"COMMIT", passes=True)
    instance = api.call("late", "go")["instanceId"]
    api.wait_for_status(instance, "incident")
    [(key,)] = erp.query("select call_key from baton_calls where instance_id = %s", instance)
    erp.query("delete from baton_calls where instance_id = %s", instance)
    with erp.connect() as first:
        first.cursor().execute("begin")
        row = "insert into baton_calls (instance_id, call_key, site, result) values (%s, %s, %s, '[\"first\"]')"
        first.cursor().execute(row, [instance, key, site])
        api.act(instance, "retry")
        eventually(lambda: erp.running("baton_calls"))
        first.cursor().execute("commit")
    assert take_bodies(api, "done") == [["first"]]
    assert erp.column("select n from log order by id") == [1, 2]


@pytest.mark.parametrize("has_keys", [True, False])
def test_a_frozen_attempt_cannot_commit_once_its_repeat_has_been_declined(
    erp, has_keys, database, start_node, tmp_path
):
    erp.query("create table stock (n int check (n >= 0))")
    erp.query("insert into stock values (1)")
    procedure(erp, "take", "update stock set n = n - 2;")
    take = sql("update stock set n = n - 2" if has_keys else "call take(1)", attributes='timeout="5m" retry=""')
    with Steps(erp.server.port) as line:
        frozen = start_node("--config", erp.config(tmp_path, port=line.port))
        frozen.api.deploy(process("take", f'<receive operation="go" createInstance="yes"/>{take}'))
        run(frozen.api, INSERT if has_keys else "select :n", {"n": 1})
        # It is frozen while its statement is prepared, which is before it has its key.
        line.speaking.clear()
        instance = frozen.api.call("take", "go")["instanceId"]
        eventually(line.is_holding.is_set)
        frozen.signal(signal.SIGSTOP)
        try:
            database.age_heartbeats()
            api = start_node("--config", erp.config(tmp_path)).api
            api.wait_for_status(instance, "incident")
            erp.query("update stock set n = 5")
            line.speaking.set()
        finally:
            frozen.signal(signal.SIGCONT)
        frozen.stop()
    assert erp.column("select n from stock") == [5]
    api.act(instance, "retry")
    api.wait_for_status(instance)
    assert erp.column("select n from stock") == [3]


@pytest.mark.parametrize("erp", ["shared_postgres"], indirect=True)
def test_a_result_that_cannot_be_read_back_does_not_pass_for_a_refusal(api, erp, line):
    run(api, INSERT, {"n": 1})
    erp.query(f"revoke select on baton_calls from {erp.account.user}")
    line.set(b"COMMIT", passes=True)
    assert "has taken effect" in run(api, INSERT, {"n": 2}, attributes=RETRY)["message"]
    assert erp.column("select n from log order by id") == [1, 2]


def test_without_the_guarantee_an_unknown_outcome_is_not_repeated(api, erp, line):
    line.set(b"COMMIT", passes=True)
    fault = run(api, INSERT, {"n": 1}, attributes=f'exactlyOnce="no" {RETRY}')
    assert "may have acted" in fault["message"]
    assert erp.column("select n from log") == [1]
    assert erp.column("select 1 from information_schema.tables where table_name = 'baton_calls' and "
                      f"'{erp.name}' in (table_catalog, table_schema)") == []  # fmt: skip


def test_an_account_that_cannot_make_the_table_can_read_and_is_told_how_to_write(erp, start_node, tmp_path):
    account = erp.new_account("select, insert")
    erp.query("create table note (n int)")
    api = start_node("--config", erp.config(tmp_path, account=account)).api
    message = run(api, "insert into note values (1)")["message"]
    assert "baton_calls" in message
    assert 'exactlyOnce="no"' in message
    assert run(api, "insert into note values (2)", attributes='exactlyOnce="no"') == [{"rowCount": 1}]
    assert run(api, "select n from note") == [{"n": 2}]


def test_a_replica_is_read_without_the_table_even_on_a_second_attempt(start_node, tmp_path):
    with Postgres(fsync="off") as primary:
        erp = SqlDatabase(primary)
        erp.query("create table log as select 7 as n")
        with Postgres(primary, fsync="off") as replica, Tripwire(replica.port) as line:
            api = start_node("--config", erp.config(tmp_path, port=line.port)).api
            line.set(b"COMMIT", passes=True)
            assert run(api, "select n from log", attributes=RETRY) == [{"n": 7}]
            assert line.tripped.is_set()
            assert "read-only transaction" in run(api, "insert into log values (8)")["message"]


def test_a_statement_that_commits_by_itself_runs_only_with_the_opt_out(api, erp):
    procedure(erp, "hasty", "commit;")
    outside = "vacuum log" if erp.is_postgres else "create table other (n int)"
    for statement in ["call hasty(1)", outside]:
        assert "commits by itself" in run(api, statement)["message"]
    assert erp.query("select * from log") == []
    assert run(api, "call hasty(2)", attributes='exactlyOnce="no"') == []
    assert run(api, outside, attributes='exactlyOnce="no"') == [{"rowCount": 0}]
    assert erp.column("select n from log") == [2]


@pytest.mark.parametrize("erp", ["mariadb"], indirect=True)
def test_a_table_without_transactions_does_not_void_the_promise_in_silence(api, erp):
    erp.query("create table old (n int) engine = MyISAM")
    assert "the MyISAM table `old` has no transactions" in run(api, "insert into old values (1)")["message"]
    assert run(api, "insert into old values (2)", attributes='exactlyOnce="no"') == [{"rowCount": 1}]
    assert run(api, "insert into log (n) select n from old")[0]["rowCount"] == 1
    erp.query("create trigger copy after insert on log for each row insert into old values (new.n)")
    assert "a table without transactions" in run(api, INSERT, {"n": 3}, attributes=RETRY)["message"]
    assert (erp.column("select n from old"), erp.column("select n from log")) == ([2, 3], [2])


def test_old_keys_go_only_when_their_instance_cannot_repeat_the_call(erp, database, start_node, tmp_path):
    node = start_node("--config", erp.config(tmp_path, 'keep-keys = "1ms"'))
    waits = '<wait for="1d"/>'
    for name, then in [("ends", ""), ("waits", waits)]:
        node.api.deploy(process(name, f'<receive operation="go" createInstance="yes"/>{sql(INSERT, "{n: 1}")}{then}'))
    old, recent, waiting = (node.api.call(name, "go")["instanceId"] for name in ["ends", "ends", "waits"])
    for instance in [old, recent]:
        node.api.wait_for_status(instance)
    eventually(lambda: len(erp.query("select * from log")) == 3)
    node.stop()
    database.query("update baton.instances set updated_at = now() - interval '2 hours' where id <> %s", recent)
    foreign = str(uuid.UUID(int=1))
    erp.query("insert into baton_calls (instance_id, call_key, site) values (%s, %s, %s)", *[foreign] * 3)
    erp.query("update baton_calls set done_at = '2001-01-01'")
    last = node.start().api.call("ends", "go")["instanceId"]
    kept = {recent, waiting, foreign, last}
    eventually(lambda: set(map(str, erp.column("select instance_id from baton_calls"))), lambda found: found == kept)
