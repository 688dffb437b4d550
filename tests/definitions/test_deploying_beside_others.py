"""A deployment stops turns only to switch versions. It compiles before that, and routes many messages in batches."""

import signal

import pytest

from harness import eventually, jobs
from harness.scenario import in_background, process, wait_for_counts

ECHO = process("echo", '<receive operation="go" variable="in" createInstance="yes"/><reply operation="go"/>')
HELD = 1600


def order(field, start=""):
    key = f'set="order" key=".body.{field}"'
    place = f'<receive operation="place" createInstance="yes"><correlation {key} initiate="yes"/></receive>'
    return process("order", f'{place}<receive queue="paid" hold="1h"><correlation {key}/></receive>{start}')


def hold_payments(api, database):
    api.deploy(order("id"))
    for first in range(0, HELD, 800):
        messages = [{"body": {"id": n, "reference": f"r{n}"}} for n in range(first, first + 800)]
        api.post("queues/paid/batch", {"messages": messages})
    eventually(lambda: database.query("select count(*) from baton.parked") == [(HELD,)])


def test_other_processes_go_on_while_a_deployment_stores_its_files(api, database):
    api.deploy(ECHO)
    with database.connect() as lock, lock.transaction():
        lock.execute("lock table baton.files in exclusive mode")
        deploying = in_background(api.deploy, order("id"))
        eventually(
            lambda: database.query("select from pg_locks where relation = 'baton.files'::regclass and not granted")
        )
        assert api.try_call("echo", "go").is_success
    assert deploying.result()["processes"] == [{"name": "order", "version": 1}]


def test_every_node_compiles_a_large_version_before_it_becomes_active(start_node, database):
    nodes = [start_node().api, start_node().api]
    eventually(lambda: len(nodes[0].get("nodes")["items"]) == 2)
    padded = ECHO.replace("<reply", f"<!-- {'x' * 100_000} --><reply")
    # A node that read the stored files to compile them would find that it cannot.
    database.query(
        """create function baton.spoil() returns trigger language plpgsql as
           $$ begin new.content = 'spoiled'; return new; end $$;
           create trigger spoil before insert on baton.files for each row execute function baton.spoil()"""
    )

    nodes[1].deploy(padded)

    assert [api.try_call("echo", "go").is_success for api in nodes] == [True, True]
    assert database.query("select count(*) from baton.staged_versions") == [(0,)]


def test_many_held_messages_have_their_new_keys_when_the_deployment_is_answered(api, database):
    hold_payments(api, database)

    deploying = in_background(api.deploy, order("reference"))
    eventually(lambda: api.process("order")["version"] == 2)
    api.send("paid", {"reference": "late"})
    for reference in ("r0", f"r{HELD - 1}", "late"):
        api.call("order", "place", {"reference": reference})
    deploying.result()

    wait_for_counts(api, "order", completed=3)
    [(transactions,)] = database.query("select count(distinct xmin::text) from baton.parked")
    assert transactions > 1
    assert database.query("select from baton.reroutings union all select from baton.waiting_processes") == []


@pytest.mark.parametrize("redeploys", [False, True])
def test_routing_in_batches_goes_on_after_a_crash(node, api, database, redeploys):
    hold_payments(api, database)
    starts = process("order", '<receive queue="paid" createInstance="yes"/>')
    with database.connect() as lock, lock.transaction():
        lock.execute("select from baton.parked where seq = (select max(seq) from baton.parked) for update")
        in_background(api.deploy, order("reference") if redeploys else starts)
        eventually(lambda: database.query("select from baton.reroutings where after > 0"))
        node.signal(signal.SIGKILL)
        node.wait()
    node.start()
    if redeploys:
        api.deploy(starts)

    wait_for_counts(api, "order", completed=HELD)
    assert database.query("select count(*) from baton.parked") == [(0,)]


def test_a_version_that_routes_alike_leaves_the_held_messages_alone(api, database):
    hold_payments(api, database)
    with database.connect() as lock, lock.transaction():
        lock.execute("lock table baton.parked_keys in exclusive mode")
        in_background(api.deploy, order("id", "<empty/>")).result(timeout=20)
        assert database.query("select last_value from baton.reroutings_id_seq where is_called") == []

    api.call("order", "place", {"id": 7})
    wait_for_counts(api, "order", completed=1)


def test_a_job_waits_while_the_messages_of_its_process_are_routed(api, database):
    hold_payments(api, database)
    instances = [api.call("order", "place", {"id": f"unpaid {n}"})["instanceId"] for n in range(70)]
    with jobs.stopping_at(database, instances[30]):
        job = api.post("jobs", {"action": "suspend"}, process="order")
        jobs.wait_until_stopped(database)
        deploying = in_background(api.deploy, order("reference"))
        jobs.wait_until_stopped(database, 2)
    deploying.result()

    assert jobs.outcome(api, job) == (70, 0, 0)


def test_a_call_of_a_process_whose_messages_are_being_routed_draws_no_warning(api, database):
    hold_payments(api, database)
    caller = ECHO.replace("<reply", '<invoke process="order" operation="place"/><reply')

    assert api.deploy_zip({"order.xml": order("reference"), "echo.xml": caller})["warnings"] == []
