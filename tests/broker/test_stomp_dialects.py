"""Clients that were written for other brokers, or long ago: what they ask for happens, or they get an ERROR."""

import time

import pytest

from harness import eventually, texts

RABBIT = {"durable": "true", "auto-delete": "false"}


def answer_to_connect(clients, node, headers):
    client = clients.wire(node.stomp, connects=False)
    client.write("CONNECT", {"accept-version": "1.2", **headers})
    return client.read()


def test_a_client_id_has_one_connection_on_all_nodes(node, start_node, clients):
    other, app = start_node(), {"client-id": "app"}
    first = clients.wire(node.stomp, app)

    refused = answer_to_connect(clients, other, app)
    assert (refused.command, 'client-id "app" is in use' in refused.text) == ("ERROR", True)
    first.send("q", "still connected")

    first.disconnect()
    clients.wire(other.stomp, app).drop()
    clients.wire(node.stomp, app)


def test_a_client_whose_node_died_gets_its_id_back_at_its_first_try(node, start_node, clients):
    other = start_node()
    clients.wire(node.stomp, {"client-id": "app"})
    node.kill()

    assert answer_to_connect(clients, other, {"client-id": "app"}).command == "CONNECTED"


def test_a_limited_token_cannot_keep_another_from_its_client_id(node, guarded, clients):
    clients.wire(node.stomp, {"client-id": "app", "passcode": guarded.holder("shop", "sender", "shop.*").token})

    assert (
        answer_to_connect(clients, node, {"client-id": "app", "passcode": guarded.admin.token}).command == "CONNECTED"
    )


@pytest.mark.parametrize(
    ("destination", "headers", "name"),
    [
        ("/topic/news", {"activemq.subcriptionName": "audit"}, "app:audit"),
        ("/topic/news", {"durable-subscription-name": "audit"}, "app:audit"),
        ("/topic/news", {"durable-subscriber-name": "audit"}, "app:audit"),
        ("news", {"durable-subscription-name": "audit", "subscription-type": "MULTICAST"}, "app:audit"),
        ("/topic/news", RABBIT, "news:7"),
        ("/topic/*", {"persistent": "true"}, "+:7"),
        ("/topic/news", {**RABBIT, "x-queue-name": "audit"}, "audit"),
    ],
)
def test_each_brokers_headers_make_and_delete_a_durable_subscription(node, api, clients, destination, headers, name):
    first = clients.wire(node.stomp, {"client-id": "app"})
    first.subscribe(destination, headers, id=7)
    first.disconnect()
    second = clients.wire(node.stomp, {"client-id": "app"})
    second.send("news", "while away", {"destination-type": "MULTICAST"})
    assert [one["name"] for one in api.items("subscriptions")] == [name]

    second.subscribe(destination, headers, id=7)
    assert texts(second.take(1)) == ["while away"]
    second.do("UNSUBSCRIBE", {"id": 7, **headers})

    assert api.items("subscriptions") == []


def test_rabbitmqs_flags_change_nothing_on_a_queue_or_with_auto_delete(node, api, clients):
    client = clients.wire(node.stomp)
    client.subscribe("/topic/news", {"durable": "true", "auto-delete": "true"})
    client.do("UNSUBSCRIBE", {"id": client.subscribe("/queue/q", RABBIT), **RABBIT})

    assert api.items("subscriptions") == []


def test_a_subscription_that_would_not_be_what_was_asked_is_refused(node, clients):
    for headers, cause in [
        ({"destination": "news", "durable-subscription-name": "audit"}, "a /topic/ for a durable subscription"),
        ({"destination": "news::audit", "subscription-type": "MULTICAST"}, "without `::`"),
        ({"destination": "/topic/news", "x-queue-name": "audit"}, "`durable:true`"),
        ({"destination": "/topic/news", "durable": "yes"}, "true or false as `durable`"),
        ({"destination": "/topic/news.#"}, "`>` as the wildcard"),
    ]:
        client = clients.wire(node.stomp)
        client.write("SUBSCRIBE", {"id": 1, "receipt": "r", **headers})
        assert cause in client.refusal().text


def test_a_message_that_is_scheduled_for_a_time_waits_for_it(node, api, clients):
    client = clients.wire(node.stomp)
    for offset in (3600, -3600):
        client.send("q", "x", AMQ_SCHEDULED_TIME=int(time.time() + offset) * 1000)

    assert [message["state"] for message in api.browse("q")] == ["delayed", "ready"]


UNTIDY = [
    (b"SEND\ndestination:q\nreceipt :r\n\nx\0", "RECEIPT"),
    (b"SEND\n  destination:q\n  receipt:r\n\nx\0", "RECEIPT"),
    (b"SEND\ndestination:q\nReceipt:r\n\nx\0", "RECEIPT"),
    (b"SEND\r\ndestination:q\r\nreceipt:r\r\n\r\nx\0\r\n", "RECEIPT"),
    (b"BEGIN\nTransaction:t\nRECEIPT:r\n\n\n\0", "RECEIPT"),
    # As stomper writes it.
    (b"DISCONNECT\nreceipt:r\n\0\n", "RECEIPT"),
    (b"SEND\ndestination:q\nreceipt:r\ntransaction :unknown\n\nx\0", "ERROR"),
    (b"SUBSCRIBE\nid:1\ndestination:q\n\nreceipt:r\n\n\0", "ERROR"),
    (b"BEGIN\ntransaction:t\n\nSEND\ndestination:q\nreceipt:r\n\nx\0", "ERROR"),
    (b"SEND\ndestination:q\nreceipt:r\ncontent-length:9\n\nx\0\n", "ERROR"),
]


@pytest.mark.parametrize("version", ["1.0", "1.1", "1.2"])
def test_an_untidy_frame_gets_its_receipt_or_an_error(node, api, clients, version):
    for frame, answer in UNTIDY:
        client = clients.wire(node.stomp, {"accept-version": version})
        client.socket.sendall(frame)
        assert client.expect(answer).headers.get("receipt-id", "r") == "r", frame

    assert [message["body"] for message in api.browse("q")] == ["x"] * 4


def test_connect_gets_a_receipt_if_it_asks_for_one(node, clients):
    assert clients.wire(node.stomp, {"receipt": "r"}).expect("RECEIPT")["receipt-id"] == "r"


def test_an_untidy_ack_header_does_not_make_a_subscription_consume(node, api, clients):
    client = clients.wire(node.stomp)
    client.send("q", "precious")
    client.subscribe("q", {"Ack ": "client"})
    client.next()
    client.disconnect()

    eventually(lambda: api.queue("q")["counts"]["waiting"] == 1)
