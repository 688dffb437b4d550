"""Queues and topics: policies, dead letters and counters, with producer and consumer on one node and on two."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, texts

INDIVIDUAL = {"ack": "client-individual"}


@pytest.fixture(params=["one node", "two nodes"])
def far(request, node, start_node):
    """The consumer's node."""
    return node if request.param == "one node" else start_node()


def bodies(messages):
    return [message["body"] for message in messages]


def batch(api, queue, *messages):
    api.post(f"queues/{queue}/batch", {"messages": list(messages)})


def balanced(api, queue):
    counts = api.queue(queue)["counts"]
    assert counts["in"] == sum(counts[name] for name in ("consumed", "deadLettered", "removed", "leased", "waiting"))
    return counts


def test_three_subscriptions_sort_what_is_published(api, far, clients):
    selectors = {"dest='1'": "111", "dest='2'": "222", "NOT (dest='1' OR dest='2')": "43"}
    live = {selector: clients.stomp(far.stomp) for selector in selectors}
    for number, selector in enumerate(selectors):
        far.api.put(f"subscriptions/s{number}", {"topic": "numbers", "selector": selector})
        live[selector].subscribe("/topic/numbers", selector=selector)

    for dest in "41221231":
        api.publish("numbers", dest, **{"property.dest": dest})

    for number, (selector, expected) in enumerate(selectors.items()):
        assert bodies(far.api.receive(f"s{number}", max=10)) == list(expected)
        assert texts(live[selector].take(len(expected))) == list(expected)


def test_a_batch_keeps_its_fields_and_types_and_is_all_or_nothing(api):
    fields = {"correlationId": "c", "replyTo": "/queue/r", "type": "t", "priority": 9, "group": "g"}
    properties = {"n": 1, "x": 1.5, "yes": True, "digits": "10"}
    refused = api.request("POST", "queues/q/batch", {"messages": [{"body": "lost"}, {"priority": 10}]})
    batch(api, "q", {"body": "ordinary"}, {"body": "urgent", "properties": properties, **fields})

    assert refused.status_code == 400
    assert api.receive("q", selector="digits = 10") == []
    urgent, ordinary = api.receive("q", max=10)
    assert urgent.items() >= {"body": "urgent", "properties": properties, "deliveryCount": 1, **fields}.items()
    assert ordinary["body"] == "ordinary"


def test_selectors_read_bodies_that_came_without_a_content_type(node, api, clients):
    client = clients.stomp(node.stomp)
    for body in ('<order region="us"/>', '{"total": 5}', "text", '<order region="eu"/>', '{"total": 1000}'):
        client.send("q", body)

    client.subscribe("q", selector="""XPATH '/order[@region="eu"]' OR JQ '.total >= 1000'""")

    assert texts(client.take(2)) == ['<order region="eu"/>', '{"total": 1000}']
    assert "position 3" in api.request("POST", "queues/q/receive", selector="a != 1").json()["detail"]


@pytest.mark.parametrize(("order", "first", "then"), [("grouped", ["a1", "b1"], "a2"), ("serial", ["a1"], "a2")])
def test_an_ordered_queue_holds_messages_back_until_the_one_before_is_settled(api, far, clients, order, first, then):
    api.put("queues/q", {"order": order, "redeliveryDelays": ["100ms"]})
    batch(api, "q", *({"body": body, "group": body[0]} for body in ("a1", "a2", "b1", "b2")))
    consumer = clients.stomp(far.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    held = consumer.take(len(first))
    assert (texts(held), api.receive("q", max=10)) == (first, [])

    consumer.nack(held[0])
    again = consumer.next()
    consumer.ack(again)

    assert (again.text, consumer.next().text) == ("a1", then)


def test_a_refused_message_waits_each_tier_and_then_is_a_whole_dead_letter(node, api, far, clients):
    api.put("queues/q", {"redeliveryDelays": ["100ms", "400ms"]})
    consumer = clients.stomp(far.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    clients.stomp(node.stomp).send("q", "poison", colour="red")

    message = consumer.next()
    for count, delay in [("2", 0.1), ("3", 0.4)]:
        began = time.monotonic()
        consumer.nack(message)
        message = consumer.next()
        assert message["JMSXDeliveryCount"] == count
        assert time.monotonic() - began >= delay - 0.002
    consumer.nack(message)

    [dead] = api.browse("DLQ.q")
    assert (dead["id"], dead["body"]) == (message["message-id"], "poison")
    assert "maxDeliveries" in dead["properties"].pop("deadLetterReason")
    assert dead["properties"] == {"colour": "red", "deadLetterOrigin": "/queue/q", "deadLetterDeliveries": 3}
    assert balanced(api, "q")["deadLettered"] == 1


def test_a_lease_that_runs_out_gives_the_message_to_another_and_its_receipt_is_stale(api, far):
    api.send("q", "slow")
    [first] = api.receive("q", lease="100ms")

    [second] = far.api.receive("q", wait="20s")

    assert second["deliveryCount"] == 2
    assert api.request("POST", "queues/q/ack", {"receipts": [first["receipt"]]}).status_code == 409
    assert api.ack("q", second)["settled"] == 1


def test_expired_messages_are_dead_letters_that_can_be_resubmitted_moved_or_deleted(api):
    api.put("queues/q", {"ttl": "50ms"})
    batch(api, "q", *({"body": n, "properties": {"n": n}} for n in range(5)), {"body": "lasting", "ttl": "1h"})
    dead = eventually(lambda: api.browse("DLQ.q"), lambda found: len(found) == 5)
    assert "expired" in dead[0]["properties"]["deadLetterReason"]
    api.put("queues/q", {})

    assert api.post("queues/DLQ.q/resubmit", {"selector": "n < 2"}) == {"count": 2}
    assert api.post("queues/DLQ.q/move", {"to": "parked", "ids": [dead[2]["id"]]}) == {"count": 1}
    assert api.request("DELETE", f"queues/DLQ.q/messages/{dead[3]['id']}").json() == {"count": 1}

    assert [(message["body"], message["properties"]) for message in api.browse("q")][1:] == [
        (0, {"n": 0}),
        (1, {"n": 1}),
    ]
    assert (bodies(api.browse("parked")), bodies(api.browse("DLQ.q"))) == ([2], [4])
    assert api.request("DELETE", "queues/DLQ.q/messages").json() == {"count": 1}
    assert balanced(api, "DLQ.q")["removed"] == 5


def test_a_delayed_message_is_hidden_until_its_time(api, far):
    api.send("q", "tomorrow", delay="1d")
    api.send("q", "soon", delay="200ms")

    assert bodies(far.api.receive("q", max=10, wait="20s")) == ["soon"]
    assert [message["state"] for message in api.browse("q")] == ["delayed", "leased"]


def test_a_full_queue_refuses_producers_until_a_consumer_makes_room(api, far):
    api.put("queues/q", {"maxDepth": 2})
    api.put("subscriptions/q", {"topic": "t"})
    batch(api, "q", {"body": 1}, {"body": 2})

    for path in ("queues/q/messages", "topics/t/messages"):
        refused = far.api.request("POST", path, 3)
        assert (refused.status_code, "retry-after" in refused.headers) == (429, True)
    far.api.take("q")
    api.send("q", 3)

    assert bodies(api.browse("q")) == [2, 3]


def test_a_rate_limit_holds_for_all_consumers_together(node, api, far, clients):
    api.put("queues/q", {"rate": 40})
    for consumer_node in (node, far):
        clients.stomp(consumer_node.stomp).subscribe("q")
    began = time.monotonic()
    batch(api, "q", *({"body": n} for n in range(24)))

    eventually(lambda: balanced(api, "q")["consumed"] == 24)

    assert time.monotonic() - began >= 0.5


def test_the_journal_keeps_what_left_for_its_retention_and_replays_it(node, api, clients):
    api.put("queues/q", {"journal": "1h"})
    api.put("queues/brief", {"journal": "50ms"})
    api.send("brief", "forgotten")
    api.take("brief")
    api.send("q", "expired", ttl="1ms")
    eventually(lambda: api.browse("DLQ.q"))
    client = clients.stomp(node.stomp)
    client.send("q", "read", kind="wanted")
    client.subscribe("q", INDIVIDUAL)
    client.ack(client.next())

    journal = api.items("queues/q/journal")
    assert [(entry["body"], entry["outcome"]) for entry in journal] == [("expired", "expired"), ("read", "consumed")]
    assert api.post("queues/q/journal/replay", {"selector": "kind = 'wanted'"}) == {"count": 1}
    assert client.next()["message-id"] == journal[1]["id"]
    eventually(lambda: api.items("queues/brief/journal") == [])


def test_one_http_call_asks_a_stomp_worker_and_a_late_reply_is_counted(api, far, clients):
    worker = clients.stomp(far.stomp)
    worker.subscribe("work")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(api.post, "queues/work/request", "ping")
        worker.send(worker.next()["reply-to"], '{"pong": true}')
        assert answer.result() == {"pong": True}

    assert api.request("POST", "queues/work/request", "too slow", wait="2s").status_code == 504
    worker.send(worker.next()["reply-to"], "late")
    eventually(lambda: api.get("temp-queues")["counts"]["discarded"] == 1)


def test_the_counters_balance_at_every_moment_of_mixed_load_on_two_nodes(node, api, start_node, clients):
    other, total = start_node(), 400
    api.put("queues/q", {"maxDeliveries": 3, "redeliveryDelays": ["0s", "20ms"], "journal": "1h"})

    def is_done():
        counts = balanced(other.api, "q")
        return counts["in"] == total and counts["waiting"] + counts["leased"] == 0

    def produce():
        chance, client = random.Random(1), clients.stomp(node.stomp)
        for n in range(1, total):
            headers = chance.choice([{}, {}, {"expires": int(time.time() * 1000) + 20}, {"AMQ_SCHEDULED_DELAY": 30}])
            client.write("SEND", {"destination": "q", "n": n, "priority": n % 10, **headers}, str(n))
        client.disconnect()

    def consume_over_http():
        chance = random.Random(2)
        while not is_done():
            for message in other.api.receive("q", max=10, wait="50ms", lease="300ms"):
                if verdict := chance.choice(["ack", "ack", "nack", None]):
                    api.request("POST", f"queues/q/{verdict}", {"receipts": [message["receipt"]]})
            api.request("DELETE", "queues/q/messages", selector=f"n % 50 = {chance.randrange(50)}")

    def consume_and_vanish():
        chance = random.Random(3)
        while not is_done():
            client = clients.wire(chance.choice([node, other]).stomp)
            client.subscribe("q", {"activemq.prefetchSize": 10, **INDIVIDUAL})
            client.socket.settimeout(0.2)
            with contextlib.suppress(TimeoutError):
                for _ in range(20):
                    client.write(chance.choice(["ACK", "ACK", "NACK"]), client.naming(client.next()))
            client.drop()

    api.send("q", 0)
    with ThreadPoolExecutor() as pool:
        for worker in [pool.submit(work) for work in (produce, consume_over_http, consume_and_vanish)]:
            worker.result()

    counts = balanced(api, "q")
    consumed = [entry["body"] for entry in api.items("queues/q/journal") if entry["outcome"] == "consumed"]
    dead = bodies(api.browse("DLQ.q"))
    assert (len(consumed), len(dead)) == (counts["consumed"], counts["deadLettered"])
    assert len(set(consumed + dead)) == total - counts["removed"]
    assert api.browse("q") == []
