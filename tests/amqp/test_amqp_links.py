"""Addresses, credit, outcomes and subscriptions, with Qpid Proton."""

import subprocess

import pytest
from proton import Condition, Delivery, Described, Endpoint, Message, symbol, ulong
from proton.reactor import AtMostOnce, Copy, DurableSubscription, Filter, LinkOption, Selector
from proton.utils import ConnectionClosed, LinkDetached

from harness import ROOT, eventually
from harness.amqp import AMQP_PORT, Capabilities, bodies

NO_LOCAL = Filter({symbol("no-local"): Described(symbol("apache.org:no-local-filter:list"), [])})


class NoSource(Capabilities):
    def apply(self, link):
        link.source.type = link.source.UNSPECIFIED


class AtMostAKilobyte(LinkOption):
    def apply(self, link):
        link.max_message_size = 1024


def fail(receiver, *, undeliverable=False):
    state = receiver.fetcher.unsettled[0].local
    state.failed, state.undeliverable = True, undeliverable
    receiver.settle(Delivery.MODIFIED)


def refusal(attach):
    with pytest.raises(LinkDetached) as raised:
        attach()
    return raised.value.condition, raised.value.link.remote_condition.description


def test_rhea_sends_receives_and_settles(amqp_node):
    command = ["node", ROOT / "tests/rhea/scenario.js", *map(str, amqp_node.amqp)]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)

    assert ran.returncode == 0, ran.stderr
    assert [message["body"] for message in amqp_node.api.take("objects")] == [{"id": 7, "lines": [{"price": 1.5}]}]
    assert [message["body"] for message in amqp_node.api.take("DLQ.outcomes")] == ["bad"]


def test_an_address_is_a_queue_unless_its_prefix_or_capability_says_otherwise(amqp_node, proton):
    client = proton(amqp_node)
    from_queue, from_topic = client.receiver("queue://a"), client.receiver("*", Capabilities("topic"))

    for address in ("a", "queue://a", "/queue/a", "topic://a", "/topic/a"):
        client.send(address, address)
    client.create_sender("a", name="as topic", options=Capabilities("topic")).send(Message("capability"))

    assert client.rest(from_queue, "a") == ["a", "queue://a", "/queue/a"]
    assert client.rest(from_topic, "topic://b") == ["topic://a", "/topic/a", "capability"]


def test_the_anonymous_relay_sends_each_message_where_it_says(amqp_node, proton):
    client = proton(amqp_node)
    from_topic = client.receiver("topic://t")

    client.send(None, Message("1", address="q"), Message("2", address="topic://t"))

    assert "ANONYMOUS-RELAY" in client.conn.remote_offered_capabilities
    assert bodies(client.take(client.receiver("q")) + client.take(from_topic)) == ["1", "2"]
    assert "expected `to`" in client.rejection(None, Message("nowhere")).description


def test_a_refused_link_names_the_cause_and_the_connection_goes_on(amqp_node, proton):
    client = proton(amqp_node)
    unknown = Filter({symbol("xpath"): Described(ulong(1), "/a")})

    assert "without `*`" in refusal(lambda: client.create_sender("a*"))[1]
    assert refusal(lambda: client.receiver("q", Selector("a = ")))[0] == "amqp:invalid-field"
    assert "`xpath`" in refusal(lambda: client.receiver("q", unknown))[1]
    assert refusal(lambda: client.receiver(None, NoSource(), name="missing"))[0] == "amqp:not-found"
    assert client.rest(client.receiver("q"), "q") == []


def test_a_consumer_gets_no_more_than_its_credit_and_a_drain_uses_up_the_rest(amqp_node, proton):
    client, api = proton(amqp_node), amqp_node.api
    client.send("q", *"abcde")
    receiver = client.receiver("q")

    receiver.link.flow(2)
    client.wait(lambda: receiver.fetcher.has_message == 2)
    assert [message["body"] for message in api.take("q")] == ["c"]
    receiver.link.drain(10)
    client.wait(lambda: not receiver.link.draining() and not receiver.link.queued)
    client.send("q", "f")

    assert [message.body for message, _ in receiver.fetcher.incoming] == list("abde")
    assert receiver.link.credit == 0
    assert [message["body"] for message in api.take("q")] == ["f"]


def test_a_producer_is_given_more_credit_as_its_messages_are_stored(amqp_node, proton):
    client, numbers = proton(amqp_node), list(range(2500))

    client.send("q", *numbers)

    assert bodies(client.take(client.receiver("q", credit=500), len(numbers))) == numbers


def test_each_outcome_has_its_effect(amqp_node, proton):
    client = proton(amqp_node)
    client.send("q", "good", "bad", "unwanted")
    receiver, seen = client.receiver("q"), []
    steps = [lambda: receiver.release(delivered=False), lambda: fail(receiver), receiver.release, receiver.accept]

    for settle in [*steps, receiver.reject, lambda: fail(receiver, undeliverable=True)]:
        message = receiver.receive()
        seen.append((message.body, message.delivery_count))
        settle()
        client.sync()

    assert seen == [("good", 0), ("good", 0), ("good", 1), ("good", 1), ("bad", 0), ("unwanted", 0)]
    assert client.rest(receiver, "q") == []
    assert bodies(client.take(client.receiver("DLQ.q"), 2)) == ["bad", "unwanted"]


def test_the_cause_of_a_rejection_is_the_reason_of_the_dead_letter(amqp_node, proton):
    client = proton(amqp_node)
    client.send("q", "a")
    (receiver := client.receiver("q")).receive()

    receiver.fetcher.unsettled[0].local.condition = Condition("app:invalid", "no such customer")
    receiver.reject()

    assert "no such customer" in client.take(client.receiver("DLQ.q"))[0].properties["deadLetterReason"]


def test_a_group_is_not_overtaken_while_its_consumer_settles(amqp_node, proton):
    client = proton(amqp_node)
    client.send("q", *range(40), group_id="g")
    client.send("q", 40)

    assert bodies(client.take(client.receiver("q"), 41)) == list(range(41))


def test_a_consumer_keeps_its_turn_through_a_drain(amqp_node, proton):
    client = proton(amqp_node)
    first, second = (client.receiver("q") for _ in range(2))
    first.link.flow(10)
    client.send("q", "a")
    first.receive()

    second.link.drain(10)
    client.wait(lambda: not second.link.draining())
    second.link.drain_mode = False
    second.link.flow(10)
    client.sync()
    client.send("q", "b")

    client.wait(lambda: first.fetcher.has_message or second.fetcher.has_message)
    assert second.fetcher.has_message


@pytest.mark.parametrize(("policy", "at_once"), [({}, 3), ({"redeliveryDelays": ["1h"]}, 1)])
def test_a_message_that_keeps_failing_waits_for_the_delays_of_its_queue(amqp_node, proton, policy, at_once):
    amqp_node.api.put("queues/q", policy)
    client = proton(amqp_node)
    client.send("q", "poison", "next")
    receiver = client.receiver("q")

    for _ in range(at_once):
        assert receiver.receive().body == "poison"
        fail(receiver)
        client.sync()

    assert receiver.receive().body == "next"


def test_what_a_consumer_leaves_unsettled_comes_again(amqp_node, proton):
    client = proton(amqp_node)
    client.send("q", "a")
    (receiver := client.receiver("q")).receive()
    receiver.close()
    (other := proton(amqp_node)).receiver("q").receive()
    other.close()

    [message] = client.take(client.receiver("q"))

    assert (message.body, message.delivery_count) == ("a", 2)


def test_settled_deliveries_need_no_answer_in_either_direction(amqp_node, proton):
    client = proton(amqp_node)
    sender, receiver = client.create_sender("q", options=AtMostOnce()), client.receiver("q", AtMostOnce())

    sender.send(Message("a"))

    assert receiver.receive().body == "a"
    assert not receiver.fetcher.unsettled
    eventually(lambda: not amqp_node.api.browse("q"))
    sender.link.send(Message("b", reply_to="a*"))
    assert "without `*`" in refusal(lambda: client.wait(lambda: False))[1]


def test_a_full_queue_holds_back_its_producer_and_not_the_consumer_beside_it(amqp_node, proton):
    amqp_node.api.put("queues/q", {"maxDepth": 1})
    client = proton(amqp_node)
    client.send("q", "a")

    waiting = client.sender("q").link.send(Message("b"))
    receiver = client.receiver("q")
    assert (receiver.receive().body, waiting.settled) == ("a", False)
    receiver.accept()

    assert bodies(client.take(receiver)) == ["b"]
    client.wait(lambda: waiting.remote_state == Delivery.ACCEPTED)


def test_selectors_and_no_local_choose_the_messages(amqp_node, proton):
    client, other = proton(amqp_node), proton(amqp_node)
    large, foreign = client.receiver("q", Selector("size > 5")), client.receiver("topic://t", NO_LOCAL)

    client.send("q", Message("small", properties={"size": 1}), Message("large", properties={"size": 9}))
    client.send("topic://t", "own")
    other.send("topic://t", "foreign")

    assert client.rest(large, "q", properties={"size": 6}) == ["large"]
    assert bodies(client.take(foreign)) == ["foreign"]


def test_a_browser_shows_messages_and_leaves_them(amqp_node, proton):
    client = proton(amqp_node)
    client.send("q", "a", "b")
    browser = client.receiver("q", Copy())

    assert client.rest(browser, "q") == ["a", "b"]
    browser.link.drain(5)
    client.wait(lambda: not browser.link.draining())
    assert len(amqp_node.api.take("q", 3)) == 3


def test_a_dynamic_node_takes_replies_from_another_node_and_ends_with_its_link(amqp_node, start_node, proton):
    client, server = proton(amqp_node), proton(start_node(*AMQP_PORT))
    replies = client.receiver(None, dynamic=True)
    address = replies.remote_source.address

    client.send("requests", "ping", reply_to=address)
    server.send(None, "pong", address=server.take(server.receiver("requests"))[0].reply_to)

    assert bodies(client.take(replies)) == ["pong"]
    assert refusal(lambda: server.receiver(address))[0]
    replies.close()
    assert refusal(lambda: server.create_sender(address))[0] == "amqp:not-found"
    assert server.rejection(None, Message("late", address=address)).name == "amqp:not-found"


@pytest.mark.parametrize("identity", ["client_id", "container_id"])
def test_a_durable_subscription_collects_until_its_link_is_closed(amqp_node, start_node, proton, identity):
    first, publisher = proton(amqp_node, **{identity: "shop"}), proton(amqp_node)
    first.receiver("topic://t", DurableSubscription(), Selector("size > 5"), name="large")
    first.close()

    publisher.send("topic://t", Message("small", properties={"size": 1}), Message("large", properties={"size": 9}))
    again = proton(start_node(*AMQP_PORT), **{identity: "shop"})
    receiver = again.receiver(None, NoSource(), name="large")

    assert receiver.remote_source.address == "topic://t"
    assert again.rest(receiver, "topic://t", properties={"size": 6}) == ["large"]
    receiver.close()
    assert refusal(lambda: again.receiver(None, NoSource(), name="large"))[0] == "amqp:not-found"


@pytest.mark.parametrize("durability", [[], [DurableSubscription()]], ids=["volatile", "durable"])
def test_the_consumers_of_a_shared_subscription_each_get_a_part_on_any_node(amqp_node, start_node, proton, durability):
    clients = [proton(amqp_node), proton(start_node(*AMQP_PORT))]
    options = Capabilities("topic", "shared", "global"), *durability
    receivers = [client.receiver("t", *options, name=f"work|{number}") for number, client in enumerate(clients)]

    clients[0].send("topic://t", "a", "b")

    assert [receiver.receive().body for receiver in receivers] == ["a", "b"]


def test_a_shared_durable_subscription_is_not_deleted_while_it_has_a_consumer(amqp_node, proton):
    staying, leaving = proton(amqp_node), proton(amqp_node)
    options = Capabilities("topic", "shared", "global"), DurableSubscription()
    receiver, closed = (client.receiver("t", *options, name="work|global") for client in (staying, leaving))

    closed.link.close()
    leaving.wait(lambda: closed.link.state & Endpoint.REMOTE_CLOSED)

    assert closed.link.remote_condition.name == "amqp:resource-locked"
    assert staying.rest(receiver, "topic://t") == []


@pytest.mark.parametrize("options", [[], [AtMostOnce()], [Copy()]], ids=["unsettled", "settled", "browser"])
def test_a_message_that_is_too_large_for_a_link_ends_it_and_stays_in_its_queue(amqp_node, proton, options):
    client, large = proton(amqp_node), "x" * 1024
    client.send("q", "small")
    receiver = client.receiver("q", AtMostAKilobyte(), *options)
    assert bodies(client.take(receiver)) == ["small"]

    proton(amqp_node).send("q", large, properties={"size": 1})
    condition, description = refusal(receiver.receive)

    assert (condition, "1024" in description) == ("amqp:link:message-size-exceeded", True)
    [kept] = client.take(client.receiver("q", Selector("size IS NOT NULL")))
    assert (kept.body, kept.delivery_count) == (large, 0)


def test_a_durable_subscription_outlasts_a_message_that_is_too_large_for_its_link(amqp_node, proton):
    client, large = proton(amqp_node, "shop"), "x" * 1024
    receiver = client.receiver("topic://t", DurableSubscription(), AtMostAKilobyte(), name="all")
    proton(amqp_node).send("topic://t", large)

    assert refusal(receiver.receive)[0] == "amqp:link:message-size-exceeded"
    client.sync()
    client.close()

    again = proton(amqp_node, "shop")
    assert bodies(again.take(again.receiver(None, NoSource(), name="all"))) == [large]


def test_a_client_id_belongs_to_one_connection_on_all_nodes(amqp_node, start_node, proton):
    first, other_node = proton(amqp_node, "shop"), start_node(*AMQP_PORT)

    with pytest.raises(ConnectionClosed, match="shop") as raised:
        proton(other_node, "shop").wait(lambda: False)

    assert raised.value.condition == "amqp:invalid-field"
    first.close()
    proton(other_node, "shop").sync()
