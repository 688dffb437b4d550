"""What the broker does for one message or one client does not grow with the others, and waits for no deployment."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import Reply, eventually, texts
from harness.scenario import process, wait_for_counts
from harness.tables import of_table, rows_read, statistic

INDIVIDUAL = {"ack": "client-individual"}


def fill(api, queue, messages):
    for start in range(0, len(messages), 2000):
        api.post(f"queues/{queue}/batch", {"messages": messages[start : start + 2000]})


def test_a_new_subscription_does_not_make_a_node_read_the_others(node, start_node, database, clients):
    other = start_node()
    listener, publisher = clients.wire(node.stomp), clients.wire(other.stomp)
    for number in range(150):
        listener.subscribe(f"/topic/t.{number}")
        publisher.send(f"/topic/t.{number}", str(number))
        assert listener.next().text == str(number)
    other.stop()

    assert statistic(node, database, rows_read("subscriptions")) < 10 * 150


def test_a_node_whose_generation_is_no_longer_recorded_reads_everything(api, start_node, database):
    other = start_node()
    api.put("subscriptions/kept", {"topic": "t"})
    api.put("subscriptions/lost", {"topic": "t"})
    other.api.publish("t", 1)
    # As a restore leaves it, once the same numbers have been drawn again.
    with database.connect() as db, db.transaction():
        db.execute("update baton.subscriptions set queue = 'new' where queue = 'lost'")
        db.execute("update baton.changes set token = gen_random_uuid()")
    api.put("queues/unrelated", {})

    other.api.publish("t", 2)

    held = {name: [one["body"] for one in api.browse(name)] for name in ("kept", "lost", "new")}
    assert held == {"kept": [1, 2], "lost": [1], "new": [2]}


def test_clients_that_subscribe_together_share_transactions(node, api, database, clients):
    listeners = [clients.wire(node.stomp) for _ in range(100)]
    with database.connect() as db, db.transaction():
        db.execute("select from baton.topology for update")
        for listener in listeners:
            listener.write("SUBSCRIBE", {"destination": "/topic/t", "id": "1", "receipt": "r"})
        eventually(lambda: database.query("select count(*) from baton.sessions")[0][0] >= 100)
    for listener in listeners:
        listener.expect("RECEIPT")

    api.publish("t", "all")

    assert {listener.next().text for listener in listeners} == {"all"}
    assert database.query("select generation from baton.topology")[0][0] < 10


def test_idle_consumers_do_not_each_look_and_still_get_a_message_that_nobody_announced(node, api, database, clients):
    consumer = clients.wire(node.stomp)
    for number in range(200):
        consumer.subscribe(f"idle{number}")
    for number in range(2):
        api.send("aside", number)
        database.query("update baton.messages set queue = %s where queue = 'aside'", f"idle{number}")
        assert consumer.next().text == str(number)

    looks = "select idx_scan from pg_stat_user_indexes where indexrelname = 'messages_queue_declined_rank_seq_idx'"
    assert statistic(node, database, looks) < 1.5 * 200


def test_an_idle_consumer_hears_that_its_session_was_ended(node, database, clients):
    consumer = clients.wire(node.stomp)
    consumer.subscribe("q")

    database.query("delete from baton.sessions")

    assert "session was ended" in consumer.refusal().text


def test_a_message_for_a_waiting_consumer_is_written_once(node, api, database, clients):
    consumer, producer = clients.wire(node.stomp), clients.wire(node.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    for number in range(100):
        producer.send("q", str(number))
        message = consumer.next()
        assert (message.text, message["JMSXDeliveryCount"]) == (str(number), "1")
        consumer.ack(message)

    counts = api.queue("q")["counts"]
    assert (counts["in"], counts["consumed"], counts["leased"], counts["waiting"]) == (100, 100, 0, 0)
    assert statistic(node, database, of_table("messages", "n_tup_upd")) < 50


def test_a_message_for_a_waiting_consumer_overtakes_neither_an_older_one_nor_a_higher_priority(
    node, api, database, clients
):
    consumer = clients.wire(node.stomp)
    consumer.subscribe("q", INDIVIDUAL)
    api.send("aside", "older")
    database.query("update baton.messages set queue = 'q'")
    api.send("q", "newer")
    assert texts(consumer.take(2)) == ["older", "newer"]

    fill(api, "q", [{"body": 1}, {"body": 2, "priority": 9}, {"body": 3}])

    assert texts(consumer.take(3)) == ["2", "1", "3"]


@pytest.mark.parametrize("prefetch", [1, 7, 1000])
def test_each_producers_messages_stay_in_order_whether_or_not_the_consumer_has_room(node, clients, prefetch):
    consumer, producers = clients.wire(node.stomp), [clients.wire(node.stomp) for _ in range(4)]
    consumer.subscribe("q", {**INDIVIDUAL, "prefetch-count": prefetch})
    got = [[] for _ in producers]

    def produce(index):
        for number in range(60):
            producers[index].send("q", str(number), producer=index)

    with ThreadPoolExecutor() as pool:
        sending = pool.map(produce, range(4))
        for _ in range(4 * 60):
            message = consumer.next()
            got[int(message["producer"])].append(int(message.text))
            consumer.write("ACK", consumer.naming(message))
        list(sending)

    assert got == [list(range(60))] * 4


def test_a_message_does_not_cost_a_search_for_each_selector(node, api, database, clients):
    consumer = clients.wire(node.stomp)
    for number in range(100):
        consumer.subscribe("replies", selector=f"JMSCorrelationID = 'c{number}'")
    for number in range(20):
        api.send("replies", number, correlationId=f"c{number}")
        assert consumer.next().text == str(number)

    assert statistic(node, database, of_table("generations", "seq_scan")) < 100 * 20 / 2


def test_a_message_does_not_cost_a_search_for_each_waiting_request(node, api, database):
    with ThreadPoolExecutor(40) as pool:
        answers = [pool.submit(api.receive, "q", wait="30s", ack="auto") for _ in range(40)]
        eventually(lambda: sum(one["open"] for one in api.get("queues/q/consumers")["items"]) == 40)
        for number in range(40):
            api.send("q", number)
            eventually(lambda n=number: sum(answer.done() for answer in answers) > n)

    assert sorted(answer.result()[0]["body"] for answer in answers) == list(range(40))
    looks = "select idx_scan from pg_stat_user_indexes where indexrelname = 'messages_queue_declined_rank_seq_idx'"
    assert statistic(node, database, looks) < 12 * 40


@pytest.mark.parametrize("group_of", [lambda n: n % 4, lambda n: n // 1000], ids=["mixed", "one after another"])
def test_a_deep_queue_of_few_groups_is_not_read_again_for_each_message(node, api, database, group_of):
    messages = [{"body": number, "group": str(group_of(number))} for number in range(4000)]
    fill(api, "q", messages)
    groups = [[number for number in range(4000) if group_of(number) == group] for group in range(4)]
    for round_ in range(50):
        taken = api.receive("q", max=256)
        assert [one["body"] for one in taken] == [group[round_] for group in groups]
        api.ack("q", *taken)

    assert statistic(node, database, rows_read("messages")) < 2 * 4000 + 50 * 100


def test_a_session_that_ends_does_not_read_the_leases_of_others(node, api, database, clients):
    fill(api, "q", [{"body": number} for number in range(1000)])
    holder = clients.wire(node.stomp)
    holder.subscribe("q", INDIVIDUAL)
    holder.take(1000)
    for _ in range(50):
        passing = clients.wire(node.stomp)
        passing.subscribe("other")
        passing.disconnect()

    assert statistic(node, database, rows_read("messages")) < 15 * 1000


def test_delays_that_end_together_are_not_read_again_for_each_batch(node, api, database, clients):
    fill(api, "q", [{"body": number, "delay": "1h"} for number in range(10_000)])
    database.query("update baton.messages set hidden_until = now()")
    eventually(lambda: api.browse("q")[0]["state"] == "ready")
    hidden = "select hidden_until from baton.messages where hidden_until is not null order by 1 limit 1"
    eventually(lambda: database.query(hidden) == [])

    looked_at = "select idx_tup_fetch from pg_stat_user_indexes where indexrelname like 'messages_hidden_until%'"
    assert statistic(node, database, looked_at) < 4 * 10_000


def test_messaging_goes_on_while_a_deployment_has_its_locks(node, api, database, clients):
    api.put("queues/q", {"maxDepth": 10})
    client = clients.wire(node.stomp)
    with database.connect() as db, db.transaction():
        db.execute("select pg_advisory_xact_lock(1111577678, 0)")
        db.execute("update baton.generations set catalog = catalog + 1")

        api.send("q", 1, headers={"Idempotency-Key": "once"})
        api.ack("q", *api.receive("q"))
        client.subscribe("/topic/t", INDIVIDUAL)
        client.send("/topic/t", "published")
        client.ack(client.next())
        client.disconnect()

        assert api.queue("q")["counts"]["consumed"] == 1


def test_a_call_does_not_read_the_backlog_of_an_endpoint_that_is_at_its_limit(start_node, database, partner, tmp_path):
    release, config = threading.Event(), tmp_path / "baton.toml"
    config.write_text(f'[endpoints.slow]\nurl = "{partner.on("/slow", Reply(after=release))}"\nmax-calls = 1')
    node = start_node("--config", config)
    loops = {
        "slow": '<forEach in="[range(1000)]" variable="n" parallel="yes"><invoke endpoint="slow"/></forEach>',
        "quick": f'<forEach in="[range(50)]" variable="n"><invoke url="{partner.on("/quick", Reply())}"/></forEach>',
    }
    for name, loop in loops.items():
        node.api.deploy(process(name, f'<receive operation="go" createInstance="yes"/>{loop}'))
        node.api.call(name, "go")
    wait_for_counts(node.api, "quick", completed=1)
    release.set()

    entries_read = "select sum(idx_tup_read) from pg_stat_user_indexes where relname = 'outbox'"
    assert 50 < statistic(node, database, entries_read) < 10 * 1000


def test_a_consumer_does_not_read_the_backlog_of_a_slow_consumers_groups(amqp_node, proton, database):
    api, slow, quick = amqp_node.api, proton(amqp_node), proton(amqp_node)
    fill(api, "q", [{"body": number, "group": f"g{number % 100}"} for number in range(100)])
    stalled = slow.receiver("q")
    slow.take(stalled, 100)
    fill(api, "q", [{"body": number, "group": f"g{number % 100}"} for number in range(100, 10_000)])
    receiver = quick.receiver("q")

    for number in range(0, 90, 3):
        fill(api, "q", [{"body": number, "group": "own"}, {"body": number + 1}, {"body": number + 2, "group": "own"}])
        assert [one.body for one in quick.take(receiver, 3)] == [str(number + offset) for offset in range(3)]
    assert [one.body for one in slow.take(stalled, 2)] == ["100", "101"]

    assert statistic(amqp_node, database, rows_read("messages")) < 10 * 10_000
