"""A message that comes early waits, and one that its instance never takes is routed again."""

import pytest

from harness import EXAMPLES, eventually
from harness.scenario import (
    dead_letter,
    process,
    send_all,
    take_bodies,
    together,
    wait_for_counts,
    wait_until_taken,
)


def order(payments):
    """An order takes one payment once it is confirmed, unless it is cancelled."""
    key = '<correlation set="order" key=".body.id"/>'
    return process(
        "order",
        f"""<receive operation="place" createInstance="yes">
              <correlation set="order" key=".body.id" initiate="yes"/>
            </receive>
            <pick>
              <onMessage operation="confirm">{key}<empty/></onMessage>
              <onMessage operation="cancel">{key}<exit/></onMessage>
            </pick>
            <receive {payments} variable="payment">{key}</receive>""",
    )


def test_a_payment_that_arrives_before_its_order_waits_for_it(api):
    api.deploy(EXAMPLES / "order.xml")
    assert api.call("order", "pay", {"orderId": 1, "amount": 5})["outcome"] == "held"
    assert api.instances() == []
    instance = api.instance(api.call("order", "place", {"orderId": 1})["instanceId"])
    assert (instance["status"], instance["variables"]["payment"]) == ("completed", {"orderId": 1, "amount": 5})


def test_a_reply_on_one_node_finds_a_key_that_is_being_set_on_another(start_node):
    one, other = start_node().api, start_node().api
    ticket = """
        <receive operation="open" variable="number" createInstance="yes"/>
        <if><condition>$number % 2 == 1</condition><wait for="1ms"/></if>
        <send queue="tickets">
          <body>{ticket: $number}</body><correlation set="t" key=".body.ticket" initiate="yes"/>
        </send>
        <receive operation="answer" variable="answer"><correlation set="t" key=".body.ticket"/></receive>
        <send queue="closed"><body>[$number, $answer.ticket]</body></send>"""
    one.deploy(process("ticket", ticket))
    calls = [call for n in range(150) for call in [(one, "open", n), (other, "answer", {"ticket": n})]]
    together(lambda call: call[0].call("ticket", *call[1:]), calls, threads=8)
    assert sorted(take_bodies(one, "closed", 150)) == [[n, n] for n in range(150)]


@pytest.mark.parametrize(
    ("hold", "ttl", "reason"),
    [
        ('hold="200ms"', None, "it expired while it was held: there was no instance of order with order = "),
        ("", "1s", "its time to live ran out"),
    ],
)
def test_a_held_message_expires_into_a_dead_letter_that_says_why(api, hold, ttl, reason):
    api.deploy(order(f'operation="pay" {hold}'))
    assert api.call("order", "pay", {"id": 1}, ttl=ttl)["outcome"] == "held"
    body, why = dead_letter(api, "order")
    assert body == {"id": 1}
    assert reason in why
    api.call("order", "place", {"id": 1})
    assert api.instance(api.call("order", "confirm", {"id": 1})["instanceId"])["status"] == "running"


def test_a_hold_of_zero_refuses_an_early_request(api):
    api.deploy(order('operation="pay" hold="0s"'))
    refusal = api.try_call("order", "pay", {"id": 1})
    assert refusal.status_code == 404
    assert "no instance of order" in refusal.json()["detail"]
    api.call("order", "place", {"id": 1})
    assert api.instance(api.call("order", "confirm", {"id": 1})["instanceId"])["status"] == "running"


def test_a_hold_of_zero_makes_an_early_queue_message_a_dead_letter(api):
    api.deploy(order('queue="payments" hold="0s"'))
    api.send("payments", {"id": 1})
    body, why = dead_letter(api, "payments")
    assert body == {"id": 1}
    assert "its hold is 0s" in why


@pytest.mark.parametrize("hold", ["0s", "100ms"])
def test_a_message_in_an_inbox_outlasts_its_hold(api, hold):
    api.deploy(order(f'operation="pay" hold="{hold}"'))
    instance = api.call("order", "place", {"id": 1})["instanceId"]
    receipt = api.call("order", "pay", {"id": 1})
    assert (receipt["outcome"], receipt["instanceId"]) == ("delivered", instance)
    assert api.receive("DLQ.order", wait="400ms") == []
    api.call("order", "confirm", {"id": 1})
    assert api.instance(instance)["status"] == "completed"


@pytest.mark.parametrize("ending", ["completes", "exits", "is terminated"])
def test_where_keys_are_reused_an_inbox_is_held_for_the_next_instance_when_its_own(api, ending):
    api.deploy(order('operation="pay" hold="1h"'))
    first = api.call("order", "place", {"id": 1})["instanceId"]
    for n in (1, 2):
        api.call("order", "pay", {"id": 1, "n": n})
    if ending == "is terminated":
        api.act(first, "terminate")
    else:
        api.call("order", "confirm" if ending == "completes" else "cancel", {"id": 1})
    second = api.call("order", "place", {"id": 1})["instanceId"]
    api.call("order", "confirm", {"id": 1})
    assert api.instance(second)["variables"]["payment"]["n"] == (2 if ending == "completes" else 1)


def test_an_inbox_that_may_not_be_held_becomes_dead_letters_when_its_instance_ends(api):
    api.deploy(order('operation="pay" hold="0s"'))
    api.call("order", "place", {"id": 1})
    api.call("order", "pay", {"id": 1})
    api.call("order", "cancel", {"id": 1})
    assert dead_letter(api, "order")[0] == {"id": 1}


def test_the_inbox_of_a_terminated_instance_starts_new_ones_in_order(api):
    api.deploy(EXAMPLES / "collect.xml")
    api.send("parts", {"batch": "a", "n": 0, "of": 100})
    [stuck] = eventually(lambda: api.instances(process="collect"))
    api.act(stuck["id"], "suspend")
    send_all(api, "parts", [{"batch": "a", "n": n, "of": 2} for n in range(1, 7)])
    wait_until_taken(api, "parts")
    api.act(stuck["id"], "terminate")
    assert [batch["numbers"] for batch in take_bodies(api, "batches", 3)] == [[1, 2], [3, 4], [5, 6]]
    wait_for_counts(api, "collect", terminated=1, completed=3)


def test_a_held_request_is_answered_when_its_instance_comes_or_its_time_is_up(api):
    lookup = """
        <receive operation="open" createInstance="yes"><correlation set="id" key=".body" initiate="yes"/></receive>
        <receive operation="read" variable="id"><correlation set="id" key=".body"/></receive>
        <reply operation="read"><body>{found: $id}</body></reply>"""
    api.deploy(process("lookup", lookup))
    early = api.try_call("lookup", "read", 1, wait="0s")
    api.call("lookup", "open", 1)
    assert api.get(early.headers["Location"]) == {"found": 1}
    in_vain = api.try_call("lookup", "read", 2, ttl="100ms")
    assert in_vain.status_code == 404
    assert "expired" in in_vain.text


def test_a_message_without_a_key_is_refused_with_the_expression(api):
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(EXAMPLES / "collect.xml")
    refusal = api.try_call("order", "pay", {"order": 1})
    assert refusal.status_code == 422
    assert ".body.orderId" in refusal.json()["detail"]
    api.send("parts", {"n": 1})
    assert ".body.batch" in dead_letter(api, "parts")[1]
