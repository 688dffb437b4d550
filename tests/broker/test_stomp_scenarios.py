"""What a STOMP client sees, through stomp.py. `make activemq` runs the same scenarios on ActiveMQ as well.

The last few are the deliberate differences that docs/reference/stomp.md lists, with the result on each broker.
"""

import os
import time
import uuid
from functools import partial

import pytest

from harness import Node, eventually, texts
from harness.activemq import activemq

BROKERS = ["baton", "activemq"] if os.getenv("WITH_ACTIVEMQ") else ["baton"]
VERSIONS = ["1.0", "1.1", "1.2"]
INDIVIDUAL = {"ack": "client-individual"}


@pytest.fixture(scope="module", params=BROKERS)
def broker(request):
    return request.param


@pytest.fixture(scope="module")
def address(broker, shared_postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp(broker)
    if broker == "activemq":
        with activemq(folder) as address:
            yield address
    else:
        node = Node(folder, ["--database-url", shared_postgres.create_database().url])
        try:
            yield node.start().stomp
        finally:
            node.close()
        assert " panicked at " not in node.all_logs


@pytest.fixture
def connect(clients, address):
    return partial(clients.stomp, address)


@pytest.fixture
def name():
    return f"n{uuid.uuid4().hex}"


@pytest.fixture
def queue(name):
    return f"/queue/{name}"


@pytest.fixture
def topic(name):
    return f"/topic/{name}"


def fill(client, destination, *bodies, **headers):
    for body in bodies:
        client.send(destination, body, persistent="true", **headers)


def left_in(connect, queue):
    client = connect()
    client.subscribe(queue)
    return client.rest(queue, {"persistent": "true"})


@pytest.mark.parametrize("version", VERSIONS)
def test_a_message_arrives_with_its_headers_and_is_gone_once_acknowledged(connect, queue, version):
    client = connect(version)
    expires = int(time.time() * 1000) + 600_000
    sent = {"correlation-id": "c-1", "reply-to": "/queue/answers", "type": "order", "priority": "7", "colour": "red"}
    sent |= {"persistent": "true", "expires": str(expires), "content-type": "text/plain"}
    client.send(queue, "héllo", sent)
    subscription = client.subscribe(queue, ack="client")

    message = client.next()
    client.ack(message)
    client.disconnect()

    assert client.connected["version"] == version
    assert message.text == "héllo"
    assert message.headers.items() >= (sent | {"destination": queue, "subscription": subscription}).items()
    assert abs(int(message["timestamp"]) - time.time() * 1000) < 60_000
    assert "redelivered" not in message.headers
    assert left_in(connect, queue) == []


def test_a_plain_message_has_the_default_headers_and_no_others(connect, queue):
    client = connect(auto_content_length=False)
    client.subscribe(queue)
    client.send(queue, '{"a": 1}')

    message = client.next()

    assert (message.text, message["priority"], message["expires"]) == ('{"a": 1}', "4", "0")
    assert not {"content-length", "content-type", "receipt", "correlation-id", "reply-to"} & message.headers.keys()


@pytest.mark.parametrize("body", [bytes(range(256)), b"", b"text", b"\0" * 300_000], ids=len)
def test_a_bytes_message_keeps_its_bytes_and_its_content_length(connect, queue, body):
    client = connect()
    client.subscribe(queue)
    client.send(queue, body, {"content-length": len(body)})

    message = client.next()

    assert (message.body, message["content-length"]) == (body, str(len(body)))


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_headers_are_escaped(connect, queue, version):
    client = connect(version)
    client.subscribe(queue)
    client.send(queue, "x", note="a:b\\c\nd é")

    assert client.next()["note"] == "a:b\\c\nd é"


def test_a_queue_keeps_the_order_of_pipelined_sends(connect, queue):
    client = connect()
    for number in range(300):
        client.write("SEND", {"destination": queue}, str(number))
    client.subscribe(queue)

    assert texts(client.take(300)) == [str(number) for number in range(300)]


@pytest.mark.parametrize(("mode", "left"), [("auto", ""), ("client", "c"), ("client-individual", "ac")])
@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_the_ack_mode_decides_what_comes_again(connect, queue, version, mode, left):
    client = connect(version)
    fill(client, queue, *"abc")
    client.subscribe(queue, ack=mode)
    messages = client.take(3)
    if mode != "auto":
        client.ack(messages[1])
    client.disconnect()

    again = left_in(connect, queue)

    assert [(message.text, message["redelivered"]) for message in again] == [(text, "true") for text in left]


@pytest.mark.parametrize("leave", ["drop", "unsubscribe"])
def test_what_a_consumer_leaves_unacknowledged_goes_to_another(connect, queue, leave):
    first, second = connect(), connect()
    fill(first, queue, *"ab")
    subscription = first.subscribe(queue, INDIVIDUAL)
    held = first.take(2)
    second.subscribe(queue)

    first.drop() if leave == "drop" else first.do("UNSUBSCRIBE", {"id": subscription})

    assert [message["message-id"] for message in second.take(2)] == [message["message-id"] for message in held]


def test_prefetch_limits_what_one_consumer_holds(connect, queue):
    slow, other = connect(), connect()
    fill(slow, queue, *"abcde")
    slow.subscribe(queue, {"activemq.prefetchSize": 2, **INDIVIDUAL})
    assert texts(slow.take(2)) == ["a", "b"]

    other.subscribe(queue)

    assert texts(other.take(3)) == ["c", "d", "e"]


def test_competing_consumers_share_a_burst_and_get_nothing_twice(connect, queue):
    consumers, producer = [connect(), connect()], connect()
    for consumer in consumers:
        consumer.subscribe(queue, INDIVIDUAL)
    producer.do("BEGIN", {"transaction": "t"})
    fill(producer, queue, *map(str, range(40)), transaction="t")
    producer.do("COMMIT", {"transaction": "t"})

    shares = [texts(consumer.take(20)) for consumer in consumers]

    assert sorted(map(int, shares[0] + shares[1])) == list(range(40))


def test_a_transaction_sends_at_its_commit_and_never_after_an_abort(connect, queue):
    client = connect()
    client.subscribe(queue)
    for transaction in ("kept", "dropped"):
        client.do("BEGIN", {"transaction": transaction})
        client.send(queue, transaction, transaction=transaction)
    assert client.rest(queue) == []

    client.do("ABORT", {"transaction": "dropped"})
    client.do("COMMIT", {"transaction": "kept"})

    assert texts(client.rest(queue)) == ["kept"]


@pytest.mark.parametrize(("commits", "inputs", "outputs"), [(True, [], ["out"]), (False, ["in"], [])])
def test_a_receive_and_a_send_in_one_transaction_both_happen_or_neither(connect, queue, commits, inputs, outputs):
    client = connect()
    fill(client, queue, "in")
    client.subscribe(queue, INDIVIDUAL)
    client.do("BEGIN", {"transaction": "t"})
    client.ack(client.next(), transaction="t")
    fill(client, f"{queue}.out", "out", transaction="t")
    if commits:
        client.do("COMMIT", {"transaction": "t"})
    client.disconnect()

    assert (texts(left_in(connect, queue)), texts(left_in(connect, f"{queue}.out"))) == (inputs, outputs)


def test_three_selectors_sort_a_topics_messages(connect, topic):
    selectors = {"dest='1'": "111", "dest='2'": "222", "NOT (dest='1' OR dest='2')": "43"}
    subscribers, publisher = {selector: connect() for selector in selectors}, connect()
    for selector, subscriber in subscribers.items():
        subscriber.subscribe(topic, selector=selector)
    for dest in "41221231":
        publisher.send(topic, dest, dest=dest)

    for selector, expected in selectors.items():
        assert texts(subscribers[selector].rest(topic, {"dest": expected[0]})) == list(expected)


def test_a_selector_leaves_a_queues_other_messages(connect, queue):
    client = connect()
    for days in (3, 10, 25):
        fill(client, queue, str(days), days=days, type="leave")
    client.subscribe(queue, selector="days >= 10 AND JMSType = 'leave'")

    assert texts(client.take(2)) == ["10", "25"]
    client.disconnect()
    assert texts(left_in(connect, queue)) == ["3"]


@pytest.mark.parametrize(("pattern", "expected"), [("*.eu", ["a.eu"]), ("a.>", ["a", "a.eu", "a.eu.fr", "a.us"])])
def test_wildcards_match_levels_and_the_message_names_its_topic(connect, topic, pattern, expected):
    client = connect()
    client.subscribe(f"{topic}.{pattern}")
    for suffix in ("a", "a.eu", "a.eu.fr", "a.us", "b"):
        client.send(f"{topic}.{suffix}", suffix)

    found = client.rest(f"{topic}.a.eu")

    assert [(message.text, message["destination"]) for message in found] == [(s, f"{topic}.{s}") for s in expected]


def test_a_plain_subscriber_misses_what_was_published_without_it(connect, topic):
    client = connect()
    client.send(topic, "before")
    client.do("UNSUBSCRIBE", {"id": client.subscribe(topic)})
    client.send(topic, "between")
    client.subscribe(topic)

    assert client.rest(topic) == []


def test_a_durable_subscription_collects_until_it_is_unsubscribed(connect, topic, name):
    durable = {"activemq.subscriptionName": "audit", "id": "audit"}
    first = connect(headers={"client-id": name})
    first.subscribe(topic, durable)
    first.do("UNSUBSCRIBE", {"id": "audit"})
    first.disconnect()
    fill(connect(), topic, "while away")

    # ActiveMQ frees a client id a moment after the receipt.
    second = eventually(lambda: connect(headers={"client-id": name}), tolerate=AssertionError)
    second.subscribe(topic, durable, **INDIVIDUAL)
    message = second.next()
    second.ack(message)
    assert (message.text, message["destination"]) == ("while away", topic)

    second.do("UNSUBSCRIBE", {"id": "audit"})
    second.do("UNSUBSCRIBE", durable)
    fill(second, topic, "after the end")
    second.subscribe(topic, durable)
    assert second.rest(topic, {"persistent": "true"}) == []


@pytest.mark.parametrize("kind", ["queue", "topic"])
def test_a_reply_reaches_only_the_connection_that_asked(connect, queue, kind):
    private = f"/temp-{kind}/replies"
    askers, responder = [connect(), connect()], connect()
    responder.subscribe(queue)
    for number, asker in enumerate(askers):
        asker.subscribe(private)
        asker.send(queue, str(number), {"reply-to": private})

    for request in responder.take(2):
        assert request["reply-to"].startswith(f"/remote-temp-{kind}/")
        responder.send(request["reply-to"], f"re {request.text}")

    for number, asker in enumerate(askers):
        assert [(reply.text, reply["destination"]) for reply in asker.rest(private)] == [(f"re {number}", private)]


def test_a_browser_sees_the_messages_and_takes_none(connect, queue):
    client = connect()
    fill(client, queue, *"ab")
    client.subscribe(queue, browser="true")

    *messages, end = client.take(3)

    assert (texts(messages), end["browser"]) == (["a", "b"], "end")
    assert texts(left_in(connect, queue)) == ["a", "b"]


def test_a_delayed_message_is_overtaken_and_comes_no_sooner_than_asked(connect, queue):
    client = connect()
    client.subscribe(queue)
    began = time.monotonic()
    client.send(queue, "later", AMQ_SCHEDULED_DELAY=1500)
    client.send(queue, "now")

    assert texts(client.take(2)) == ["now", "later"]
    assert time.monotonic() - began >= 1.49


def test_an_expired_message_is_not_delivered(connect, queue):
    fill(connect(), queue, "stale", expires=1)

    assert left_in(connect, queue) == []


def test_a_send_may_name_several_destinations(connect, queue):
    fill(connect(), f"{queue}.a,{queue}.b", "both")

    assert [texts(left_in(connect, f"{queue}.{suffix}")) for suffix in "ab"] == [["both"], ["both"]]


def test_a_virtual_topic_feeds_a_queue_for_each_group_of_consumers(connect, name):
    client = connect()
    queues = [f"/queue/Consumer.{group}.VirtualTopic.{name}" for group in "AB"]
    for queue in queues:
        client.subscribe(queue)
    client.send(f"/topic/VirtualTopic.{name}", "news")

    assert sorted(message["destination"] for message in client.take(2)) == queues


def test_heart_beats_keep_an_idle_connection_open(connect, queue):
    client = connect(heartbeats=(500, 500), heart_beat_receive_scale=10)

    eventually(lambda: client.heart_beats >= 4)

    assert client.connected["heart-beat"] == "500,500"
    client.send(queue, "still here")


@pytest.mark.parametrize(
    ("command", "headers"),
    [
        ("SUBSCRIBE", {"id": "1", "destination": "/queue/q", "selector": "a = = 1"}),
        ("SUBSCRIBE", {"destination": "/queue/q"}),
        ("UNSUBSCRIBE", {"id": "unknown"}),
        ("COMMIT", {"transaction": "unknown"}),
        ("SEND", {"destination": "/queue/q", "transaction": "unknown"}),
    ],
)
def test_a_frame_that_cannot_be_done_gets_an_error_that_names_its_receipt(connect, command, headers):
    client = connect()
    client.write(command, {**headers, "receipt": "doomed"})

    assert client.expect("ERROR")["receipt-id"] == "doomed"


def test_a_client_id_that_is_in_use_is_refused(clients, address, name):
    clients.wire(address, {"client-id": name})
    second = clients.wire(address, connects=False)
    second.write("CONNECT", {"accept-version": "1.2", "client-id": name})

    assert second.read().command == "ERROR"


def test_a_queue_has_no_durable_subscription(connect, queue, name):
    client = connect(headers={"client-id": name})
    client.write("SUBSCRIBE", {"id": "1", "destination": queue, "activemq.subscriptionName": "s", "receipt": "r"})

    assert client.read().command == "ERROR"


def test_difference_an_error_ends_the_connection(broker, clients, address, queue):
    client = clients.wire(address)
    client.write("COMMIT", {"transaction": "unknown"})
    client.write("SEND", {"destination": queue, "receipt": "next"})
    client.expect("ERROR")

    after = client.read()

    assert (after and after.command) == {"baton": None, "activemq": "RECEIPT"}[broker]


def test_difference_a_malformed_number_is_explained(broker, connect, queue):
    client = connect()
    client.write("SEND", {"destination": queue, "priority": "high"})

    answer = client.read()

    assert (answer and answer.command) == {"baton": "ERROR", "activemq": None}[broker]


@pytest.mark.parametrize("refuse", ["nack", "abort"])
def test_difference_a_refused_message_comes_again(broker, connect, queue, refuse):
    client = connect()
    fill(client, queue, "again")
    client.subscribe(queue, INDIVIDUAL)
    if refuse == "nack":
        client.nack(client.next())
    else:
        client.do("BEGIN", {"transaction": "t"})
        client.ack(client.next(), transaction="t")
        client.do("ABORT", {"transaction": "t"})

    # On Baton it comes a second later.
    again = client.take(1) if broker == "baton" else client.rest(queue, {"persistent": "true"})
    assert texts(again) == {"baton": ["again"], "activemq": []}[broker]


def test_difference_each_queue_has_its_own_dead_letters(broker, connect, queue, name):
    client = connect()
    fill(client, queue, "stale", expires=1, test=name)
    client.subscribe(
        {"baton": f"/queue/DLQ.{name}", "activemq": "/queue/ActiveMQ.DLQ"}[broker], selector=f"test='{name}'"
    )

    assert client.next()["original-destination"] == queue


def test_difference_priority_counts_without_being_configured(broker, connect, queue):
    client = connect()
    for priority in "19":
        fill(client, queue, priority, priority=priority)
    client.subscribe(queue)

    assert texts(client.take(2)) == {"baton": ["9", "1"], "activemq": ["1", "9"]}[broker]


def test_difference_every_message_is_persistent(broker, connect, queue):
    client = connect()
    client.subscribe(queue)
    client.send(queue, "x", persistent="false")

    assert client.next().headers.get("persistent") == {"baton": "true", "activemq": None}[broker]


def test_difference_the_consumer_that_a_group_sticks_to_sees_its_header(broker, connect, queue):
    client = connect()
    for _ in range(2):
        client.subscribe(queue, INDIVIDUAL)
    fill(client, queue, *"abcd", JMSXGroupID="g")

    messages = []
    for _ in range(4):
        messages.append(client.next())
        client.ack(messages[-1])

    assert texts(messages) == list("abcd")
    assert len({message["subscription"] for message in messages}) == 1
    assert messages[0].headers.get("JMSXGroupID") == {"baton": "g", "activemq": None}[broker]


def test_difference_changing_a_durable_subscription_keeps_its_messages(broker, connect, topic, name):
    client, durable = connect(headers={"client-id": name}), {"activemq.subscriptionName": "s"}
    client.do("UNSUBSCRIBE", {"id": client.subscribe(topic, durable)})
    fill(client, topic, "old")
    client.subscribe(topic, durable, selector="JMSPriority > 0")

    assert texts(client.rest(topic, {"persistent": "true"})) == {"baton": ["old"], "activemq": []}[broker]


@pytest.mark.parametrize(
    ("command", "headers"),
    [
        ("SUBSCRIBE", {"activemq.retroactive": "true"}),
        ("SUBSCRIBE", {"destination": "/queue/unused.*"}),
        ("SUBSCRIBE", {"destination": "/queue/unused.a,/queue/unused.b"}),
        ("SEND", {"AMQ_SCHEDULED_REPEAT": "2"}),
        ("SEND", {"AMQ_SCHEDULED_CRON": "0 0 1 1 *"}),
    ],
)
def test_difference_what_is_not_supported_is_refused(broker, connect, queue, command, headers):
    client = connect()
    client.write(command, {"id": "1", "destination": queue, "receipt": "r", **headers})

    assert client.read().command == {"baton": "ERROR", "activemq": "RECEIPT"}[broker]
