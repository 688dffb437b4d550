"""A selector reads a backlog that it does not want once, and still misses nothing."""

from harness import eventually

WANTED = "kind = 'wanted'"


def fill(api, count):
    api.post("queues/mixed/batch", {"messages": [{"body": n, "properties": {"kind": "other"}} for n in range(count)]})


def send(api, body, **fields):
    api.send("mixed", body, **fields, **{"property.kind": "wanted"})


def take(api, selector=WANTED, **query):
    return [one["body"] for one in api.receive("mixed", selector=selector, max=10, wait="0s", ack="auto", **query)]


def rows_read(database):
    """By the nodes' connections, which report as they end."""
    others = "from pg_stat_activity where datname = current_database() and application_name = 'baton'"
    eventually(lambda: database.query(f"select count(*) {others}") == [(0,)])
    return database.query("select idx_tup_fetch from pg_stat_user_tables where relname = 'messages'")[0][0]


def test_the_backlog_is_not_read_again_at_every_receive(node, database):
    fill(node.api, 3000)
    for number in range(30):
        send(node.api, number)
        assert take(node.api) == [number]
    node.stop()

    assert rows_read(database) < 4 * 3000


def test_wanted_messages_inside_the_backlog_come_when_they_are_ready(api, database):
    send(api, "leased")
    [leased] = api.receive("mixed", wait="0s")
    fill(api, 400)
    send(api, "delayed", delay="1h")
    fill(api, 400)
    assert take(api) == take(api) == []

    api.put("queues/mixed", {"redeliveryDelays": ["0s"]})
    api.nack("mixed", leased)
    database.query("update baton.messages set hidden_until = null")
    send(api, "last")
    send(api, "urgent", priority=9)

    assert take(api) == ["urgent", "leased", "delayed", "last"]
    assert len(api.receive("mixed", max=1000, wait="0s")) == 800


def test_a_message_that_commits_after_later_ones_is_not_passed_over(api, database):
    fill(api, 400)
    api.send("aside", "late", **{"property.kind": "wanted"})
    with database.connect() as slow, slow.transaction():
        slow.execute("insert into baton.messages (queue, rank, head, body) "
                     "select 'mixed', rank, head, body from baton.messages where queue = 'aside'")  # fmt: skip
        fill(api, 400)
        assert take(api) == take(api) == []

    assert take(api) == ["late"]


def test_a_selector_on_the_delivery_count_looks_again(api):
    api.put("queues/mixed", {"redeliveryDelays": ["0s"]})
    fill(api, 600)
    assert take(api, "JMSXDeliveryCount > 1") == []

    api.nack("mixed", api.receive("mixed", max=300, wait="0s")[-1])

    assert take(api, "JMSXDeliveryCount > 1") == [299]
