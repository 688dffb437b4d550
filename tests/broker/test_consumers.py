"""Exclusive consumers, groups that stick and noLocal, each on one node and across two."""

import pytest

from harness import eventually, texts

INDIVIDUAL = {"ack": "client-individual"}
EXCLUSIVE = {**INDIVIDUAL, "activemq.exclusive": "true"}


@pytest.fixture(params=["one node", "two nodes"])
def other(request, node, start_node):
    return node if request.param == "one node" else start_node()


def fill(api, *names):
    """A name's first letter is its group."""
    api.post("queues/q/batch", {"messages": [{"body": name, "group": name[0]} for name in names]})


def work_off(client, count):
    messages = []
    for _ in range(count):
        messages.append(client.next())
        client.ack(messages[-1])
    return texts(messages)


def test_the_oldest_exclusive_consumer_gets_everything_and_the_next_goes_on_in_order(node, other, api, clients):
    plain, first, second = clients.wire(other.stomp), clients.wire(node.stomp), clients.wire(other.stomp)
    plain.subscribe("q")
    subscription = first.subscribe("q", EXCLUSIVE)
    second.subscribe("q", {**INDIVIDUAL, "x-single-active-consumer": "true"})
    for number in range(6):
        plain.send("q", str(number))

    held = first.take(6)
    assert (texts(held), api.receive("q")) == (list("012345"), [])
    first.ack(held[0])
    first.do("UNSUBSCRIBE", {"id": subscription})
    assert work_off(second, 5) == list("12345")
    second.disconnect()

    assert texts(plain.rest("q")) == []


@pytest.mark.parametrize(("ending", "left"), [("ABORT", ["held", "later"]), ("COMMIT", ["later"])])
def test_the_standby_waits_for_the_transaction_of_an_exclusive_consumer_that_has_left(node, api, clients, ending, left):
    api.put("queues/q", {"redeliveryDelays": ["0s"]})
    first, second = clients.wire(node.stomp), clients.wire(node.stomp)
    subscription = first.subscribe("q", EXCLUSIVE)
    second.subscribe("q", EXCLUSIVE)
    second.send("q", "held")
    second.send("q", "later")
    first.do("BEGIN", {"transaction": "t"})
    first.do("ACK", {**first.naming(first.take(2)[0]), "transaction": "t"})

    first.do("UNSUBSCRIBE", {"id": subscription})
    second.subscribe("elsewhere")
    second.send("elsewhere", "meanwhile")
    assert second.next().text == "meanwhile"
    first.do(ending, {"transaction": "t"})

    assert work_off(second, len(left)) == left


def test_the_standby_takes_over_when_the_exclusive_consumers_node_dies(start_node, clients):
    doomed, survivor = start_node(), start_node()
    first, second = clients.wire(doomed.stomp), clients.wire(survivor.stomp)
    first.subscribe("q", EXCLUSIVE)
    second.subscribe("q", EXCLUSIVE)
    second.send("q", "held")
    first.next()

    doomed.kill()
    second.send("q", "later")

    assert texts(second.take(2)) == ["held", "later"]


def test_a_group_sticks_to_its_consumer_until_that_leaves(node, other, api, clients):
    first, second = clients.wire(node.stomp), clients.wire(other.stomp)
    first.subscribe("q", {**INDIVIDUAL, "activemq.prefetchSize": 1})
    fill(api, "a1")
    held = first.next()
    second.subscribe("q", INDIVIDUAL)
    fill(api, "b1")
    assert work_off(second, 1) == ["b1"]
    first.ack(held)

    fill(api, *(f"{group}{number}" for number in range(2, 8) for group in "ba"))
    assert api.receive("q") == []
    assert work_off(second, 6) == [f"b{number}" for number in range(2, 8)]
    assert work_off(first, 3) == ["a2", "a3", "a4"]
    first.disconnect()

    assert work_off(second, 3) == ["a5", "a6", "a7"]


def test_a_negative_sequence_number_frees_the_group(node, api, clients):
    client = clients.wire(node.stomp)
    client.subscribe("q", {**INDIVIDUAL, "activemq.prefetchSize": 1})
    client.send("q", "last", JMSXGroupID="a", JMSXGroupSeq=-1)
    assert work_off(client, 1) == ["last"]
    client.send("q", "keeps the consumer busy")
    client.next()

    fill(api, "a1")

    assert [message["body"] for message in api.receive("q")] == ["a1"]


def test_a_group_passes_between_consumers_with_different_selectors(node, clients):
    orders, invoices = clients.wire(node.stomp), clients.wire(node.stomp)
    orders.subscribe("q", INDIVIDUAL, selector="kind = 'order'")
    invoices.subscribe("q", INDIVIDUAL, selector="kind = 'invoice'")

    for client, kind in [(orders, "order"), (invoices, "invoice"), (orders, "order")]:
        client.send("q", kind, JMSXGroupID="a", kind=kind)
        assert work_off(client, 1) == [kind]


def test_no_local_leaves_out_the_connections_own_publications(node, other, api, clients):
    own, stranger = clients.wire(node.stomp), clients.wire(other.stomp)
    own.subscribe("/topic/news", {"activemq.noLocal": "true"}, selector="kind = 'a' OR kind = 'b'")
    stranger.subscribe("/topic/news")

    own.send("/topic/news", "own", kind="b")
    stranger.send("/topic/news", "unwanted", kind="c")
    stranger.send("/topic/news", "foreign", kind="a")
    api.post("topics/news/batch", {"messages": [{"body": "posted", "properties": {"kind": "b"}}]})

    assert texts(own.take(2)) == ["foreign", "posted"]
    assert texts(stranger.take(4)) == ["own", "unwanted", "foreign", "posted"]


def test_a_durable_no_local_subscription_goes_by_the_client_id(node, other, clients):
    durable = {"activemq.subscriptionName": "s", "no-local": "true"}
    earlier = clients.wire(node.stomp, headers={"client-id": "me"})
    earlier.subscribe("/topic/news", durable)
    earlier.disconnect()
    later = clients.wire(other.stomp, headers={"client-id": "me"})

    later.send("/topic/news", "own")
    clients.wire(node.stomp).send("/topic/news", "foreign")
    later.subscribe("/topic/news", durable)

    assert later.next().text == "foreign"


def test_a_consumer_is_listed_with_its_client_id(node, api, clients):
    clients.wire(node.stomp, headers={"client-id": "billing"}).subscribe("q")

    listed = eventually(lambda: api.get("queues/q/consumers")["items"])

    assert [(one["protocol"], one["clientId"]) for one in listed] == [("stomp", "billing")]
