"""A row that is damaged holds up nothing else, keeps what can be saved of it, and can be got rid of."""

import base64
import json
from contextlib import closing

import pytest

from harness import EXAMPLES, Node, Reply, eventually
from harness.scenario import dead_letter, in_background, process, take_bodies, wait_for_counts

OPEN = """
    <receive operation="open" variable="id" createInstance="yes">
      <correlation set="id" key=".body" initiate="yes"/>
    </receive>"""
ID = '<correlation set="id" key=".body"/>'
RELAY = '<receive {} variable="item" createInstance="yes"/><send queue="out"><body>$item</body></send>'


def damage_second_of_three(api, database, queue, **fields):
    for n in (1, 2, 3):
        api.send(queue, {"n": n}, **fields)
    database.query("update baton.messages set head = 'scribble' where body = '{\"n\": 2}'")


def assert_is_the_dead_letter(api, queue):
    [letter] = api.take(f"DLQ.{queue}")
    assert letter["body"] == {"n": 2}
    assert "cannot be read" in letter["properties"]["deadLetterReason"]
    assert base64.b64decode(letter["properties"]["damagedHead"]) == b"scribble"
    assert api.queue(queue)["counts"]["deadLettered"] == 1


def test_a_damaged_message_does_not_block_the_process_on_its_queue(api, database):
    damage_second_of_three(api, database, "in")
    assert [message["body"]["n"] for message in api.browse("in")] == [1, 2, 3]
    api.deploy(process("relay", RELAY.format('queue="in"')))
    assert take_bodies(api, "out", 2) == [{"n": 1}, {"n": 3}]
    assert_is_the_dead_letter(api, "in")


@pytest.mark.parametrize("selector", [None, "JMSType = 'letter'"])
@pytest.mark.parametrize("order", ["concurrent", "serial"])
def test_a_damaged_message_does_not_block_the_consumers_of_its_queue(api, database, order, selector):
    api.put("queues/in", {"order": order})
    damage_second_of_three(api, database, "in", type="letter")
    for n in (1, 3):
        [message] = api.receive("in", selector=selector)
        assert message["body"] == {"n": n}
        api.ack("in", message)
    assert_is_the_dead_letter(api, "in")


def test_a_stomp_consumer_sets_a_damaged_message_aside_even_if_it_is_the_only_one(node, api, database, clients):
    api.send("in", {"n": 2})
    database.query("update baton.messages set head = 'scribble'")
    consumer = clients.wire(node.stomp)
    consumer.subscribe("/queue/in")
    assert_is_the_dead_letter(api, "in")
    api.send("in", {"n": 3})
    assert [json.loads(message.body) for message in consumer.take(1)] == [{"n": 3}]


def test_a_damaged_message_does_not_stop_others_from_expiring(api, database):
    damage_second_of_three(api, database, "in", ttl="1h")
    database.query("update baton.messages set expires_at = now()")
    reasons = [letter["properties"]["deadLetterReason"] for letter in api.take("DLQ.in", 3)]
    assert ["expired" in reason for reason in reasons] == [True, False, True]


def test_a_message_whose_body_is_damaged_is_delivered_as_it_is(api, database):
    api.send("in", {"n": 1})
    api.send("in", {"n": 2})
    database.query("update baton.messages set body = '\\xff00' where body = '{\"n\": 1}'")
    first, second = api.take("in", 2)
    assert (base64.b64decode(first["bodyBase64"]), second["body"]) == (b"\xff\0", {"n": 2})


def test_a_damaged_internal_message_does_not_block_those_behind_it(api, database):
    api.deploy(process("relay", RELAY.format('topic="news"')))
    for item in ("first", "second"):
        api.publish("news", item, delay="1h")
    database.query("update baton.mail set due_at = null, content = case when seq = 1 then 'scribble' else content end")
    assert take_bodies(api, "out") == ["second"]
    body, why = dead_letter(api, "baton.mail")
    assert (body, "cannot be read" in why) == ("scribble", True)


@pytest.mark.parametrize("column", ["head", "address"])
def test_a_damaged_held_message_does_not_block_its_key(api, database, column):
    api.deploy(EXAMPLES / "order.xml")
    for amount in (1, 2):
        api.call("order", "pay", {"orderId": 7, "amount": amount})
    database.query(f"update baton.parked set {column} = 'scribble' where seq = 1")
    placed = api.call("order", "place", {"orderId": 7})
    assert api.wait_for_status(placed["instanceId"])["variables"]["payment"]["amount"] == 2
    body, why = dead_letter(api, "order")
    assert (body["amount"], "cannot be read" in why) == (1, True)


def test_a_damaged_call_fails_alone(api, database, partner):
    database.query("""
        create function baton.scribble() returns trigger language plpgsql
        as $$ begin new.request = 'scribble'; return new; end $$;
        create trigger damages before insert on baton.outbox for each row when (new.seq = 1)
        execute function baton.scribble()""")
    api.deploy(process("caller", f'{OPEN}<invoke url="{partner.on("/", Reply())}"/>'))
    first, second = (api.call("caller", "open", n)["instanceId"] for n in (1, 2))
    api.wait_for_status(second)
    assert "cannot be read" in api.wait_for_status(first, "incident")["fault"]["message"]
    api.act(first, "retry")
    api.wait_for_status(first)


def test_terminating_an_unreadable_instance_frees_its_key_its_messages_and_its_callers(api, database):
    desk = f"""{OPEN}
        <receive operation="ask">{ID}</receive>
        <receive queue="bells" selector="JMSCorrelationID = {{$id}}"/>
        <receive operation="note" variable="note" hold="1h">{ID}</receive>
        <reply operation="ask"/>"""
    api.deploy(process("desk", desk))
    broken = api.call("desk", "open", "a")["instanceId"]
    api.call("desk", "note", "a")
    caller = in_background(api.try_call, "desk", "ask", "a", wait="50s")
    eventually(lambda: database.query("select 1 from baton.listeners"))
    database.query("update baton.instances set state = 'scribble'")
    assert api.request("POST", f"instances/{broken}/terminate", {"compensate": True}).status_code == 500

    assert api.act(broken, "terminate", {"reason": "beyond repair"})["status"] == "terminated"
    assert "beyond repair" in json.dumps(api.history(broken))
    assert caller.result().status_code == 500
    assert [message["state"] for message in api.items("processes/desk/messages")] == ["held"]
    assert api.call("desk", "open", "a")["outcome"] == "started"
    api.send("bells", "ding", correlationId="a")
    assert api.try_call("desk", "ask", "a").status_code == 200
    wait_for_counts(api, "desk", terminated=1, completed=1)


def test_terminating_an_unreadable_instance_lets_the_next_in_line_start(api, database):
    turns = '<receive queue="in" variable="n" createInstance="yes" oneAtATime="queue"/><wait for="{$n}h"/>'
    api.deploy(process("turns", turns))
    api.send("in", 1)
    api.send("in", 0)
    eventually(lambda: api.items("processes/turns/messages"))
    [(broken,)] = database.query("update baton.instances set state = '' returning id")
    api.act(broken, "terminate")
    wait_for_counts(api, "turns", terminated=1, completed=1)


@pytest.fixture
def panicky(database, tmp_path):
    """A node that is allowed to panic."""
    with closing(Node(tmp_path, ["--database-url", database.url])) as node:
        yield node.start()


def transplant(api, database, donor, patient):
    """Gives the patient with the key 2 the state of another process's instance, which is sound in itself."""
    api.deploy(process("donor", OPEN + donor))
    api.deploy(process("patient", OPEN + patient))
    source = api.call("donor", "open", 2)["instanceId"]
    target = [api.call("patient", "open", n)["instanceId"] for n in (1, 2, 3)][1]
    database.query(
        "update baton.instances set state = (select state from baton.instances where id = %s) where id = %s",
        source,
        target,
    )
    return target


def test_a_panic_in_the_interpreter_is_an_incident_of_one_instance_whose_message_waits(panicky, database):
    api = panicky.api
    donor, patient = (
        f'<receive queue="in">{ID}</receive>',
        f'<aggregate queue="in" count="1" hold="1h">{ID}</aggregate>',
    )
    broken = transplant(api, database, donor.replace("in", "elsewhere", 1), patient)
    api.post("queues/in/batch", {"messages": [{"body": n} for n in (1, 2, 3)]})
    wait_for_counts(api, "patient", completed=2, incident=1)
    assert " panicked at engine/interpreter" in panicky.log
    assert "a bug of its own" in api.instance(broken)["fault"]["message"]
    assert [(one["state"], one["body"]) for one in api.items("processes/patient/messages")] == [("inbox", 2)]

    api.act(broken, "terminate")
    api.wait_for_status(api.call("patient", "open", 2)["instanceId"])


def test_a_state_that_does_not_fit_its_process_holds_up_no_timers_and_can_be_terminated(panicky, database):
    api = panicky.api
    broken = transplant(api, database, "<empty/>" * 20 + '<wait for="1h"/>', '<wait for="1h"/>')
    database.query("update baton.instances set wake_at = now() where id = %s", broken)
    eventually(lambda: database.query("select 1 from baton.instances where wake_at <= now()") == [])
    assert api.act(broken, "terminate")["status"] == "terminated"
    assert api.call("patient", "open", 2)["outcome"] == "started"
