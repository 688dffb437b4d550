"""Groups stay in order whoever takes them, and a refused message waits before it comes again."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, texts

INDIVIDUAL = {"ack": "client-individual"}
TAKER = """<process xmlns="urn:baton:process" name="taker">
  <receive queue="q" variable="item" createInstance="yes"/>
  <send queue="taken"><body>$item</body></send>
</process>"""


def bodies(messages):
    return [message["body"] for message in messages]


def fill(api, *names):
    """A name's first letter is its group, and `-` stands for none."""
    messages = [{"body": name, "group": None if name[0] == "-" else name[0]} for name in names]
    api.post("queues/q/batch", {"messages": messages})


def test_a_queue_without_a_policy_hands_out_one_message_of_a_group_at_a_time(api):
    fill(api, "-1", "a1", "a2", "b1", "-2", "b2")

    first = api.receive("q", max=10)
    assert (bodies(first), api.receive("q", max=10)) == (["-1", "a1", "b1", "-2"], [])
    api.ack("q", first[2])

    assert bodies(api.receive("q", max=10)) == ["b2"]


def test_a_concurrent_queue_holds_no_group_back(api):
    api.put("queues/q", {"order": "concurrent"})
    fill(api, "a1", "a2")

    assert bodies(api.receive("q", max=10)) == ["a1", "a2"]


@pytest.mark.parametrize(("order", "free"), [("grouped", ["b1"]), ("serial", [])])
def test_a_new_order_counts_the_messages_that_are_in_flight(api, order, free):
    api.put("queues/q", {"order": "concurrent"})
    fill(api, "a1", "a2", "b1")
    api.receive("q", lease="5m")

    api.put("queues/q", {"order": order})

    assert bodies(api.receive("q", max=10)) == free


def test_consumers_on_two_nodes_work_each_group_off_in_order(api, start_node):
    names, done = [f"{group}{number}" for number in range(15) for group in "abc"], []
    fill(api, *names)

    def work(client):
        while len(done) < len(names):
            for message in reversed(client.receive("q", max=4, wait="100ms", lease="5m")):
                done.append(message["body"])
                client.ack("q", message)

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [api, start_node().api] * 2))

    assert sorted(done, key=lambda name: name[0]) == sorted(names, key=lambda name: name[0])


def test_a_long_group_is_not_read_again_for_each_message_and_hides_nothing_behind_it(node, api, database):
    fill(api, *(f"a{number}" for number in range(10_000)))
    for number in range(30):
        fill(api, f"b{number}", f"-{number}")
        taken = api.receive("q", max=10)
        assert bodies(taken) == [f"a{number}", f"b{number}", f"-{number}"]
        api.ack("q", *taken)
    node.stop()

    others = "select count(*) from pg_stat_activity where datname = current_database() and application_name = 'baton'"
    eventually(lambda: database.query(others) == [(0,)])
    [(read,)] = database.query("select idx_tup_fetch from pg_stat_user_tables where relname = 'messages'")
    assert read < 5 * 10_000


def test_a_backlog_of_many_groups_hides_nothing_behind_it(api):
    messages = [{"body": [group, number], "group": str(group)} for number in range(20) for group in range(100)]
    api.post("queues/q/batch", {"messages": [*messages, {"body": "last"}]})

    assert bodies(api.receive("q", max=200)) == [*([group, 0] for group in range(100)), "last"]


@pytest.mark.parametrize(("order", "meanwhile"), [("serial", []), ("grouped", ["b1", "-1"]), (None, ["b1", "-1"])])
def test_a_process_does_not_take_past_a_message_in_flight(api, order, meanwhile):
    api.put("queues/q", {"order": order, "redeliveryDelays": ["1s"]})
    fill(api, "a1", "a2", "b1", "-1")
    [leased] = api.receive("q", lease="5m")

    api.deploy(TAKER)
    assert bodies(api.take("taken", len(meanwhile)) if meanwhile else api.receive("taken", wait="1500ms")) == meanwhile
    api.nack("q", leased)

    rest = [name for name in ("a1", "a2", "b1", "-1") if name not in meanwhile]
    assert bodies(api.take("taken", len(rest))) == rest


def test_a_process_goes_on_once_the_message_in_flight_is_acknowledged(api):
    fill(api, "a1", "a2", "b1")
    [leased] = api.receive("q", lease="5m")
    api.deploy(TAKER)
    assert bodies(api.take("taken")) == ["b1"]

    api.ack("q", leased)

    assert bodies(api.take("taken")) == ["a2"]


def test_a_refused_message_waits_longer_each_time_and_its_group_with_it(node, api, clients):
    fill(api, "a1", "a2")
    consumer = clients.stomp(node.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    message = consumer.next()

    for wait in (1, 2):
        began = time.monotonic()
        consumer.nack(message)
        message = consumer.next()
        assert message.text == "a1"
        assert time.monotonic() - began >= wait - 0.002


def test_a_message_that_is_not_to_be_requeued_is_a_dead_letter_at_once(node, api, clients):
    fill(api, "a1", "a2", "a3")
    [first] = api.receive("q")
    api.post("queues/q/nack", {"receipts": [first["receipt"]], "requeue": False})
    consumer = clients.wire(node.stomp)
    consumer.subscribe("q", INDIVIDUAL)

    consumer.nack(consumer.next(), requeue="false")

    [third] = consumer.take(1)
    dead = api.browse("DLQ.q")
    assert (texts([third]), bodies(dead)) == (["a3"], ["a1", "a2"])
    assert all("not be requeued" in one["properties"]["deadLetterReason"] for one in dead)
    consumer.write("NACK", {**consumer.naming(third), "requeue": "never"})
    assert "true or false as `requeue`" in consumer.refusal().text
