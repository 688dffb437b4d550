"""STOMP's edges: bad frames, limits, flow control, and clients and servers that go away."""

import json
import signal
import socket
import threading
from pathlib import Path
from unittest.mock import ANY

import pytest

from harness import eventually, run_baton, texts
from harness.messaging import encode

INDIVIDUAL = {"ack": "client-individual"}


def counts(api, queue):
    return api.queue(queue)["counts"]


def bodies(api, queue):
    return [message["body"] for message in api.browse(queue)]


def sends(queue, numbers, body="{}"):
    return b"".join(encode("SEND", {"destination": queue, "receipt": n}, body.format(n)) for n in numbers)


def receipts(client, count):
    return [client.expect("RECEIPT")["receipt-id"] for _ in range(count)]


def resident_mib(node):
    return int(Path(f"/proc/{node.pid}/statm").read_text().split()[1]) * 4 / 1024


BAD_FRAMES = [
    (b"HELLO\n\n\0", "expected a STOMP command"),
    (b"SEND\nno colon\n\n\0", "expected a header"),
    (b"SEND\ndestination:/queue/q\nx:\\t\n\n\0", "expected a backslash"),
    (b"SEND\ndestination:/queue/\xff\n\n\0", "UTF-8"),
    (b"SEND\ndestination:/queue/q\ncontent-length:1\n\nlong\0", "counts bytes"),
    (b"SEND\nx:" + b"y" * 70_000 + b"\n\n\0", "at most 65536 bytes of command and headers"),
    (encode("SEND", {"destination": "q", "content-length": 17 << 20}, b"x" * (17 << 20)), "at most 16777216 bytes"),
    (encode("SEND"), "expected the header `destination`"),
    (encode("SEND", {"destination": "/exchange/q"}), "such as /queue/orders"),
    (encode("SEND", {"destination": "/topic/a.*"}), "a name without `*`"),
    (encode("SEND", {"destination": "q", "expires": "soon"}), "a whole number as `expires`, found `soon`"),
    (encode("SEND", {"destination": "q", "expires": "1938843000"}), "as `expires`, not seconds"),
    (encode("SEND", {"destination": "q", "content-type": "a\\nb"}), "without control characters"),
    (encode("SUBSCRIBE", {"id": 1, "destination": "q", "selector": "a != 1"}), "at position 3"),
    (encode("SUBSCRIBE", {"id": 1, "destination": "q", "ack": "manual"}), "auto, client or client-individual"),
    (encode("SUBSCRIBE", {"id": 1, "destination": "/topic/a.>.b"}), "only as the last level"),
    (encode("SUBSCRIBE", {"id": 1, "destination": "/remote-temp-queue/x"}), "this connection's own"),
    (encode("SUBSCRIBE", {"id": 1, "destination": "other"}) * 2, "is not using"),
    (encode("ACK", {"id": "nonsense"}), "header of a MESSAGE"),
    (encode("BEGIN", {"transaction": "t"}) * 2, "not open already"),
    (encode("CONNECT"), "a frame that a connected client may send"),
    (b"".join(encode("BEGIN", {"transaction": n}) for n in range(1001)), "at most 1000 open transactions"),
    (
        encode("BEGIN", {"transaction": "t"}) + encode("SEND", {"destination": "q", "transaction": "t"}) * 10_001,
        "at most 10000 messages and 64 MiB",
    ),
]


def test_a_bad_frame_gets_its_cause_and_other_connections_carry_on(node, clients):
    bystander = clients.stomp(node.stomp)
    bystander.subscribe("/queue/q")
    for frame, cause in BAD_FRAMES:
        culprit = clients.wire(node.stomp)
        culprit.socket.sendall(frame)

        assert cause in culprit.refusal().text
        assert bystander.rest("/queue/q") == []


def test_a_connection_must_begin_well(node, clients):
    for command, headers, cause in [
        ("SEND", {}, "CONNECT as the first frame"),
        ("CONNECT", {"accept-version": "2.0"}, "one of 1.0,1.1,1.2"),
        ("STOMP", {"accept-version": "1.2", "heart-beat": "often"}, "two numbers"),
    ]:
        client = clients.wire(node.stomp, connects=False)
        client.write(command, headers)
        assert cause in client.refusal()["message"]


def test_frames_before_a_bad_one_take_effect_and_none_after_it(node, api, clients):
    api.put("queues/small", {"maxDepth": 1})
    too_many = encode("BEGIN", {"transaction": "t"}) + encode("SEND", {"destination": "small", "transaction": "t"}) * 2
    unparsed = encode("SEND", {"receipt": "bad"})
    refused_by_the_broker = too_many + encode("COMMIT", {"transaction": "t", "receipt": "bad"})
    for queue, bad in [("a", unparsed), ("b", refused_by_the_broker)]:
        client = clients.wire(node.stomp)
        client.socket.sendall(sends(queue, range(50)) + bad + sends(queue, range(50, 100)))

        assert receipts(client, 50) == [str(number) for number in range(50)]
        assert client.refusal()["receipt-id"] == "bad"
        assert bodies(api, queue) == list(range(50))


def test_sends_without_receipts_take_effect_when_the_client_just_closes(node, api, clients):
    client = clients.wire(node.stomp)
    client.socket.sendall(encode("SEND", {"destination": "q"}, "x") * 2000)
    client.drop()

    eventually(lambda: len(api.browse("q")) == 2000)


def test_a_client_that_stops_its_heart_beats_loses_its_messages(node, api, clients):
    api.send("q", "held")
    silent = clients.wire(node.stomp, {"heart-beat": "500,100"})
    silent.subscribe("q", INDIVIDUAL)

    assert "found silence" in silent.refusal().text
    assert silent.heart_beats > 0
    assert [message["deliveryCount"] for message in api.receive("q")] == [2]


def test_a_version_1_0_client_needs_no_subscription_id(node, api, clients):
    client = clients.wire(node.stomp, {"accept-version": "1.0"})
    client.do("SUBSCRIBE", {"destination": " /queue/q", "ack": "client"})
    api.send("q", "old school")

    client.do("ACK", {"message-id": client.next()["message-id"]})
    client.do("UNSUBSCRIBE", {"destination": "/queue/q"})

    assert counts(api, "q")["consumed"] == 1


def test_two_subscriptions_settle_their_own_copies(node, clients):
    client = clients.stomp(node.stomp, "1.1")
    for _ in range(2):
        client.subscribe("/topic/t", INDIVIDUAL)
    client.send("/topic/t", "copy")
    first, second = client.take(2)

    client.nack(second)
    client.ack(first)

    assert client.next()["subscription"] == second["subscription"]


def test_a_transaction_may_be_larger_than_the_prefetch_and_outlives_an_unsubscribe(node, api, clients):
    client = clients.stomp(node.stomp)
    api.post("queues/q/batch", {"messages": [{"body": number} for number in range(3)]})
    subscription = client.subscribe("q", {"activemq.prefetchSize": 1, **INDIVIDUAL})
    client.do("BEGIN", {"transaction": "t"})
    for _ in range(3):
        client.ack(client.next(), transaction="t")
    client.do("UNSUBSCRIBE", {"id": subscription})
    assert counts(api, "q")["leased"] == 3

    client.do("COMMIT", {"transaction": "t"})

    assert counts(api, "q")["consumed"] == 3


def test_what_a_transaction_settled_counts_against_its_limit_after_the_queue_is_gone(node, clients):
    client = clients.wire(node.stomp)
    subscription = client.subscribe("/topic/t", INDIVIDUAL)
    client.send("/topic/t", "x")
    client.do("BEGIN", {"transaction": "t"})
    client.ack(client.next(), transaction="t")
    client.do("UNSUBSCRIBE", {"id": subscription})

    for _ in range(10_000):
        client.write("SEND", {"destination": "q", "transaction": "t"})

    assert "at most 10000 messages" in client.refusal().text


def test_a_late_ack_does_nothing_and_fails_a_transaction(node, api, clients):
    client = clients.wire(node.stomp)
    client.send("q", "x")
    subscription = client.subscribe("q", INDIVIDUAL)
    message = client.next()
    client.do("UNSUBSCRIBE", {"id": subscription})

    client.ack(message)
    client.do("BEGIN", {"transaction": "t"})
    client.write("ACK", {"id": message["ack"], "transaction": "t"})

    assert "still open" in client.refusal().text
    assert counts(api, "q")["waiting"] == 1


def test_http_and_stomp_read_each_others_messages(node, api, clients):
    client = clients.stomp(node.stomp)
    sent = [("plain", None), ('{"a": 1}', None), ("<a/>", None), ("", None), ("{broken", "application/json")]
    for body, content_type in sent:
        client.send("in", body, {"content-type": content_type} if content_type else {}, days=10)
    received = api.take("in", 5)
    assert [message["body"] for message in received] == ["plain", {"a": 1}, "<a/>", "", "{broken"]
    assert (received[2]["contentType"], received[0]["properties"]) == ("application/xml", {"days": "10"})

    client.subscribe("out")
    properties = {"n": 1.5, "line": "a\nb:c", "redelivered": "true", "subscription": "forged"}
    api.post("queues/out/batch", {"messages": [{"body": {"a": 1}, "properties": properties}, {"bodyBase64": "AP8="}]})
    text, binary = client.take(2)
    assert (json.loads(text.body), text["content-type"], text["n"]) == ({"a": 1}, "application/json", "1.5")
    assert (text["line"], text["subscription"]) == ("a\nb:c", binary["subscription"])
    assert not {"content-length", "redelivered"} & text.headers.keys()
    assert (binary.body, binary["content-length"]) == (b"\0\xff", "2")


def test_a_durable_subscription_is_shared_and_is_visible_over_http(node, api, clients):
    durable = {"activemq.subscriptionName": "audit", "selector": "n > 0", **INDIVIDUAL}
    consumers = [clients.stomp(node.stomp) for _ in range(2)]
    for consumer in consumers:
        consumer.subscribe("/topic/events.>", durable)
    assert api.items("subscriptions") == [{"name": "audit", "topic": "events.>", "selector": "n > 0", "etag": ANY}]

    api.post("topics/events.x/batch", {"messages": [{"body": n, "properties": {"n": n}} for n in range(5)]})

    assert sorted(text for consumer in consumers for text in texts(consumer.take(2))) == list("1234")
    consumers[1].disconnect()
    consumers[0].do("UNSUBSCRIBE", {"id": "any", "activemq.subscriptionName": "audit"})
    assert (api.items("subscriptions"), api.browse("audit")) == ([], [])


def test_temporary_destinations_vanish_with_their_connection_and_count_what_they_lose(node, api, clients):
    owner, other = clients.stomp(node.stomp), clients.stomp(node.stomp)
    other.subscribe("requests")
    owner.subscribe("/topic/news", INDIVIDUAL)
    owner.send("requests", "?", {"reply-to": "/temp-queue/mine"})
    reply_to = other.next()["reply-to"]
    other.send(reply_to, "unread")
    other.send("/topic/news", "unacknowledged")

    owner.disconnect()
    other.send(reply_to, "late")
    other.send("/topic/news", "for nobody")

    temporary = api.get("temp-queues")["counts"]
    assert (temporary["discarded"], temporary["waiting"], temporary["leased"]) == (3, 0, 0)
    assert api.items("topics") == [{"name": "news", "published": 2, "unrouted": 1}]


def test_a_full_queue_slows_a_producer_and_keeps_its_heart_beats_and_its_order(node, api, clients):
    api.put("queues/q", {"maxDepth": 5})
    producer = clients.stomp(node.stomp, heartbeats=(0, 100), heart_beat_receive_scale=300)
    for number in range(20):
        producer.write("SEND", {"destination": "q", "receipt": number}, str(number))
    assert receipts(producer, 5) == list("01234")
    beats = producer.heart_beats
    eventually(lambda: producer.heart_beats > beats + 3)
    assert counts(api, "q")["in"] == 5

    assert [message["body"] for message in api.take("q", 20)] == list(range(20))
    assert receipts(producer, 15) == [str(number) for number in range(5, 20)]


def test_a_connection_that_fills_the_queue_it_consumes_is_not_stuck(node, api, clients):
    api.put("queues/q", {"maxDepth": 3})
    client = clients.wire(node.stomp)
    client.subscribe("q", INDIVIDUAL)
    client.socket.sendall(b"".join(encode("SEND", {"destination": "q"}, str(number)) for number in range(12)))

    for number in range(12):
        message = client.next()
        assert message.text == str(number)
        client.write("ACK", client.naming(message))


def test_an_ack_does_not_pass_the_send_of_its_result(node, api, clients):
    api.put("queues/out", {"maxDepth": 1})
    api.send("out", "in the way")
    api.send("in", "work")
    worker = clients.wire(node.stomp)
    worker.subscribe("in", INDIVIDUAL)
    worker.socket.sendall(
        encode("SEND", {"destination": "out"}, "result") + encode("ACK", worker.naming(worker.next()))
    )
    worker.socket.shutdown(socket.SHUT_WR)

    assert "maxDepth is 1" in worker.refusal().text
    assert (bodies(api, "in"), bodies(api, "out")) == (["work"], ["in the way"])


def test_a_transaction_that_consumes_as_much_as_it_sends_fits_a_full_server(start_node, clients):
    node = start_node("--max-depth", "1")
    client = clients.stomp(node.stomp)
    client.send("in", "work")
    assert node.api.request("POST", "queues/other/messages", "x").status_code == 429
    client.subscribe("in", INDIVIDUAL)

    client.do("BEGIN", {"transaction": "t"})
    client.send("out", "result", transaction="t")
    client.ack(client.next(), transaction="t")
    client.do("COMMIT", {"transaction": "t"})

    assert bodies(node.api, "out") == ["result"]


def test_a_consumer_that_does_not_read_costs_no_memory_and_loses_nothing_unwritten(node, api, clients):
    total, body = 120, b"x" * (1 << 20)
    producer, stalled = clients.wire(node.stomp), clients.wire(node.stomp)
    stalled.subscribe("q")
    before = resident_mib(node)
    for number in range(total):
        producer.send("q", body, {"content-length": len(body), "content-type": "image/png"}, n=number)

    assert resident_mib(node) - before < 50, "120 MiB were sent"
    assert counts(api, "q")["waiting"] > total / 2
    stalled.socket.shutdown(socket.SHUT_WR)
    eventually(lambda: counts(api, "q")["leased"] == 0)
    written = [int(message["n"]) for message in iter(stalled.read, None)]
    consumed = counts(api, "q")["consumed"]
    assert 0 < consumed <= len(written)
    assert written == list(range(len(written)))
    assert (counts(api, "q")["waiting"], api.receive("q")[0]["properties"]) == (total - consumed, {"n": str(consumed)})


def test_every_receipted_message_survives_kill_9(node, clients):
    producer, confirmed = clients.wire(node.stomp), []
    writer = threading.Thread(target=producer.socket.sendall, args=[sends("q", range(1000))])
    writer.start()
    confirmed += receipts(producer, 1)
    writer.join()
    confirmed += receipts(producer, 299)
    node.kill()

    stored = bodies(node.start().api, "q")

    assert stored == list(range(len(stored)))
    assert len(stored) >= len(confirmed)


def test_a_killed_nodes_leases_go_to_another_nodes_consumer(start_node, clients):
    doomed, survivor = start_node(), start_node()
    first, second = clients.stomp(doomed.stomp), clients.stomp(survivor.stomp)
    first.subscribe("q", INDIVIDUAL)
    second.send("q", "held")
    first.next()
    second.subscribe("q")

    doomed.kill()

    assert second.next().headers.items() >= {"redelivered": "true", "JMSXDeliveryCount": "2"}.items()


def test_a_transaction_whose_message_went_to_another_node_sends_nothing(start_node, clients):
    frozen, other = start_node(), start_node()
    worker = clients.wire(frozen.stomp)
    worker.send("in", "work")
    worker.subscribe("in", INDIVIDUAL)
    worker.do("BEGIN", {"transaction": "t"})
    worker.ack(worker.next(), transaction="t")
    worker.send("out", "result", transaction="t")
    frozen.signal(signal.SIGSTOP)
    other.api.take("in", timeout=60)

    worker.write("COMMIT", {"transaction": "t", "receipt": "commit"})
    frozen.signal(signal.SIGCONT)

    worker.refusal()
    assert other.api.browse("out") == []


def test_a_stopping_node_says_so_and_releases_its_leases(node, clients):
    client = clients.wire(node.stomp)
    client.send("q", "held")
    client.subscribe("q", INDIVIDUAL)
    client.next()

    node.stop()

    assert "stopping" in client.refusal().text
    assert counts(node.start().api, "q")["waiting"] == 1


def test_a_subscription_outlasts_a_restart_of_postgres(private_postgres, node, api, clients):
    consumer = clients.stomp(node.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    api.send("q", "before")
    held = consumer.next()

    private_postgres.stop()
    private_postgres.start()
    eventually(lambda: api.request("POST", "queues/q/messages", "after").status_code == 202)

    consumer.ack(held)
    assert consumer.next().text == "after"


def test_the_port_can_be_turned_off_and_one_that_is_asked_for_must_be_free(node, start_node, database):
    assert "STOMP" not in start_node("--stomp", "off").log

    taken = "{}:{}".format(*node.stomp)
    result = run_baton("serve", "--listen", "127.0.0.1:0", "--database-url", database.url, "--stomp", taken)

    assert result.returncode == 1
    assert f"cannot listen for STOMP on {taken}" in result.stderr


@pytest.mark.parametrize("flag", ["--json", None])
def test_the_queue_benchmark_reports_no_more_than_was_consumed(node, api, flag):
    stomp = "{}:{}".format(*node.stomp)
    options = ["--url", node.url, "--stomp", stomp, "--clients=4", "--warmup=100ms", "--duration=1s"]

    result = run_baton("bench", "queue", *options, *filter(None, [flag]))

    assert result.returncode == 0, result.stderr
    [queue] = api.items("queues")
    if flag:
        report = json.loads(result.stdout)
        assert 0 < report["completed"] <= report["readBack"] == queue["counts"]["consumed"]
    else:
        assert f"all {queue['counts']['consumed']} messages" in result.stdout


def test_a_worker_that_leaves_in_good_order_makes_no_dead_letters_of_what_it_prefetched(node, api, clients):
    api.put("queues/q", {"maxDeliveries": 2})
    api.post("queues/q/batch", {"messages": [{"body": number} for number in range(4)]})
    for left in range(4, 0, -1):
        client = clients.wire(node.stomp)
        client.subscribe("q", INDIVIDUAL)
        client.ack(client.take(left)[0])
        client.do("DISCONNECT")

    assert (counts(api, "q")["consumed"], counts(api, "q")["deadLettered"]) == (4, 0)


def test_a_subscription_takes_over_neither_a_queue_nor_a_shared_subscription(node, api, clients):
    api.send("orders", "kept")
    assert api.request("PUT", "subscriptions/orders", {"topic": "news"}).status_code == 409

    shared = {"activemq.subscriptionName": "shared"}
    clients.wire(node.stomp).subscribe("/topic/one", shared)
    other = clients.wire(node.stomp)
    other.write("SUBSCRIBE", {"id": 1, "destination": "/topic/two", **shared})

    assert "another topic or selector" in other.refusal()["message"]
    assert (api.get("subscriptions/shared")["topic"], bodies(api, "orders")) == ("one", ["kept"])
