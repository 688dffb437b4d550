"""Nodes are equal: any can do any work, and none depends on another, or on hearing from it."""

import signal
import threading

import psycopg
import pytest

from harness import EXAMPLES, Reply, eventually
from harness.scenario import in_background, process, take_bodies, together, wait_for_counts


def test_nodes_start_together_on_an_empty_database_and_share_its_processes(start_node):
    order = EXAMPLES / "order.xml"
    apis = [node.api for node in together(lambda _: start_node("--deploy", order), range(3))]
    assert apis[0].process("order")["version"] == 1
    placed = apis[0].call("order", "place", {"orderId": 1})
    apis[1].call("order", "pay", {"orderId": 1})
    assert apis[2].instance(placed["instanceId"])["status"] == "completed"


def test_a_timer_set_by_a_node_that_died_fires_on_another(start_node):
    doomed, survivor = start_node(), start_node()
    doomed.api.deploy(process("nap", '<receive operation="start" createInstance="yes"/><wait for="1s"/>'))
    instance = doomed.api.call("nap", "start")["instanceId"]
    doomed.kill()
    survivor.api.wait_for_status(instance)


def test_a_node_that_was_taken_for_dead_and_dies_before_its_next_heartbeat_is_taken_over_again(
    start_node, database, partner, clients
):
    doomed = start_node()
    url = partner.on("/bank", Reply(after=threading.Event()), Reply())
    doomed.api.deploy(process("caller", f'<receive operation="go" createInstance="yes"/><invoke url="{url}"/>'))
    doomed.api.send("letters", "dear all")
    # As if it had just thawed: its row is gone, and no heartbeat gets to put it back.
    database.query("""
        create function baton.skip() returns trigger language plpgsql
        as $$ begin return case when current_query() like '%set seen_at%' then null else new end; end $$;
        create trigger late before insert on baton.nodes for each row execute function baton.skip();
        delete from baton.nodes""")
    instance = doomed.api.call("caller", "go")["instanceId"]
    partner.wait_for("/bank")
    consumer = clients.wire(doomed.stomp)
    consumer.subscribe("/queue/letters", ack="client")
    consumer.take(1)
    doomed.kill()
    database.query("drop trigger late on baton.nodes; update baton.nodes set seen_at = now() - interval '1 minute'")
    survivor = start_node().api
    survivor.wait_for_status(instance)
    assert take_bodies(survivor, "letters") == ["dear all"]


def test_work_that_no_notification_announced_is_found(api, database):
    api.deploy(EXAMPLES / "replier.xml")
    api.send("elsewhere", "psst", replyTo="/queue/heard")
    database.query("update baton.messages set queue = 'replier.in'")
    assert take_bodies(api, "heard") == ["PSST"]


def test_such_work_is_found_while_a_takeover_waits_for_the_locks_of_a_silent_node(start_node, database, clients):
    doomed, api = start_node(), start_node().api
    api.deploy(EXAMPLES / "replier.xml")
    api.send("elsewhere", "psst", replyTo="/queue/heard")
    clients.wire(doomed.stomp).subscribe("/queue/q", ack="client")
    blocked = "select pid from pg_stat_activity where wait_event_type = 'Lock' and datname = current_database()"

    with psycopg.connect(database.url) as frozen:
        assert frozen.execute("select from baton.sessions for key share").rowcount == 1
        doomed.kill()
        eventually(lambda: database.query(blocked))
        database.query("update baton.messages set queue = 'replier.in'")
        assert take_bodies(api, "heard") == ["PSST"]


@pytest.mark.parametrize("padding", [0, 30_000_000], ids=["while idle", "while it is sent more than a socket holds"])
def test_a_frozen_node_loses_its_locks_and_repeats_its_turn_when_it_thaws(start_node, database, padding):
    frozen, healthy = start_node("--turn-timeout", "2s"), start_node()
    healthy.api.deploy(EXAMPLES / "order.xml")
    instance = frozen.api.call("order", "place", {"orderId": 1})["instanceId"]
    waiting = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    # The row lock keeps the node in the middle of a turn, with the key locked, until it has been frozen.
    with database.connect() as connection, connection.transaction():
        connection.execute("update baton.instances set state = state || repeat(' ', %s)::bytea", [padding])
        interrupted = in_background(frozen.api.try_call, "order", "pay", {"orderId": 1, "via": "frozen"})
        eventually(lambda: database.query(waiting))
        frozen.signal(signal.SIGSTOP)
    eventually(lambda: not database.query(waiting))
    database.query("update baton.instances set state = substring(state for length(state) - %s)", padding)

    healthy.api.call("order", "pay", {"orderId": 1, "via": "healthy"})
    assert healthy.api.instance(instance)["variables"]["payment"]["via"] == "healthy"
    frozen.signal(signal.SIGCONT)
    assert "it is late" in interrupted.result().json()["detail"]
    frozen.api.call("order", "place", {"orderId": 1})
    wait_for_counts(healthy.api, "order", completed=1, running=1)
