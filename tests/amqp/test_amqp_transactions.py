"""Local transactions, with Qpid Proton."""

import pytest
from proton import Delivery, Message

from harness import eventually
from harness.amqp import bodies


def move(client, receiver, transaction, *, fields=None):
    """Takes a message and sends it to `out` in capitals."""
    message = receiver.receive()
    transaction.accept(receiver.fetcher.unsettled.popleft())
    sent = transaction.send(client.sender("out"), Message(message.body.upper(), **(fields or {})))
    client.wait(lambda: sent.settled)
    return message


@pytest.fixture
def client(amqp_node, proton, monkeypatch):
    (client := proton(amqp_node)).send("in", "a", "b")
    # Proton puts a message in its transaction only after it has called `send`, so that must not wait for the answer.
    monkeypatch.setattr(sender := client.sender("out"), "send", sender.link.send)
    return client


@pytest.mark.parametrize("settles", [True, False])
def test_nothing_takes_effect_until_the_commit(amqp_node, client, settles):
    receiver, transaction = client.receiver("in"), client.begin(settles=settles)
    move(client, receiver, transaction)
    move(client, receiver, transaction)
    assert (len(amqp_node.api.browse("in")), amqp_node.api.receive("out")) == (2, [])

    assert client.discharge(transaction, commits=True) is None

    assert amqp_node.api.browse("in") == []
    assert bodies(client.take(client.receiver("out"), 2)) == ["A", "B"]


@pytest.mark.parametrize(("settles", "failures"), [(True, 1), (False, 0)])
def test_a_rollback_forgets_the_sends_and_delivers_again_in_order(client, settles, failures):
    receiver, transaction = client.receiver("in"), client.begin(settles=settles)
    move(client, receiver, transaction)

    assert client.discharge(transaction, commits=False) is None
    client.sync()

    again = client.take(receiver, 2)
    assert [(message.body, message.delivery_count) for message in again] == [("a", failures), ("b", 0)]
    assert client.rest(client.receiver("out"), "out") == []


def test_an_unsettled_delivery_is_settled_by_a_commit_and_stays_with_its_consumer_through_a_rollback(amqp_node, client):
    receiver, deliveries = client.receiver("in"), []
    for commits in (True, False):
        transaction = client.begin()
        receiver.receive()
        deliveries.append(receiver.fetcher.unsettled.popleft())
        transaction.update(deliveries[-1], Delivery.ACCEPTED)
        client.discharge(transaction, commits=commits)

    assert [delivery.settled for delivery in deliveries] == [True, False]
    assert client.rest(receiver, "in") == []
    deliveries[1].update(Delivery.ACCEPTED)
    client.wait(lambda: deliveries[1].settled)
    eventually(lambda: amqp_node.api.browse("in") == [])


def test_a_rejected_send_fails_the_commit(client):
    receiver, transaction = client.receiver("in"), client.begin()
    move(client, receiver, transaction)
    move(client, receiver, transaction, fields={"reply_to": "a*"})

    condition = client.discharge(transaction, commits=True)

    assert condition.name == "amqp:transaction:rollback"
    assert "without `*`" in condition.description
    assert bodies(client.take(receiver, 2)) == ["a", "b"]
    assert client.rest(client.receiver("out"), "out") == []


def test_a_transaction_ends_with_its_connection(amqp_node, proton, client):
    move(client, client.receiver("in"), client.begin())

    client.close()

    other = proton(amqp_node)
    assert other.rest(other.receiver("in"), "in") == ["a", "b"]
    assert other.rest(other.receiver("out"), "out") == []


def test_a_transaction_that_has_ended_takes_nothing_more(client):
    client.discharge(transaction := client.begin(), commits=True)

    late = transaction.send(client.sender("out"), Message("late"))

    assert client.discharge(transaction, commits=True).name == "amqp:transaction:unknown-id"
    assert late.remote.data[1].descriptor == Delivery.REJECTED
    assert client.rest(client.receiver("out"), "out") == []
