"""Which messages an operator's action takes: one row by its number, or those that were counted and no others."""

import pytest

from harness import ApiError, eventually, run_baton
from harness.scenario import in_background, process, send_all


def bodies(api, queue):
    return [message["body"] for message in api.browse(queue)]


def refusal(action, *args, **options):
    with pytest.raises(ApiError) as caught:
        action(*args, **options)
    return caught.value.status, caught.value.problem["detail"]


def test_a_number_names_one_row_among_copies_that_share_an_id(api):
    api.put("queues/q", {"journal": "1h"})
    sent = api.send("q", 1)["messageId"]
    for _ in range(4):
        api.take("q")
        first = api.items("queues/q/journal")[0]["number"]
        assert api.post("queues/q/journal/replay", {"numbers": [first]}) == {"count": 1}
    assert api.post("queues/q/journal/replay") == {"count": 4}
    a, b, c, d, e = (message["number"] for message in api.browse("q"))

    assert api.request("DELETE", f"queues/q/messages/{b}").json() == {"count": 1}
    assert api.request("DELETE", f"queues/q/messages/{b}").status_code == 404
    assert api.request("DELETE", f"queues/q/messages/{sent}").json() == {"count": 1}
    assert api.post("queues/q/move", {"to": "aside", "numbers": [d]}) == {"count": 1}
    assert [message["number"] for message in api.browse("q")] == [c, e]

    receipts = [message["receipt"] for message in api.receive("q", max=2)]
    api.post("queues/q/nack", {"receipts": receipts, "requeue": False})
    kept, chosen = api.browse("DLQ.q")
    assert chosen["origin"] == "/queue/q"
    assert api.post("queues/DLQ.q/resubmit", {"numbers": [chosen["number"]]}) == {"count": 1}
    assert api.browse("DLQ.q") == [kept]
    for numbers in ([a], [-(2**63), 0], [2**63 - 1]):
        assert "consumed or removed" in api.post("queues/DLQ.q/resubmit", {"numbers": numbers})["reason"]


def test_an_action_keeps_to_the_messages_that_were_counted(api):
    send_all(api, "q", list(range(1200)))
    leased = api.receive("q", max=2, lease="10m")
    count = api.get("queues/q/count", action="move")
    assert (count["count"], count["reason"]) == (1198, "2 messages are leased to a consumer")

    # Those that leave make no room for those that come, or that come back.
    api.receive("q", max=3, ack="auto")
    api.nack("q", *leased)
    api.send("q", 5000)
    assert api.post("queues/q/move", {"to": "aside", "counted": count["counted"]}) == {"count": 1195}
    assert (bodies(api, "q"), bodies(api, "aside")) == ([0, 1, 5000], list(range(5, 1200)))

    counted = api.get("queues/q/count")["counted"]
    api.send("q", 6000)
    assert api.request("DELETE", "queues/q/messages", counted="all").status_code == 400
    assert api.request("DELETE", "queues/q/messages", counted=counted).json() == {"count": 3}
    assert bodies(api, "q") == [6000]


def test_a_move_keeps_a_delay_and_needs_another_queue(api):
    api.send("q", 1, delay="1h")
    [before] = api.browse("q")
    status, detail = refusal(api.post, "queues/q/move", {"to": "/queue/q"})
    assert (status, "another queue" in detail) == (422, True)
    assert api.post("queues/q/move", {"to": "aside"}) == {"count": 1}
    [after] = api.browse("aside")
    assert (after["state"], after["hiddenUntil"]) == ("delayed", before["hiddenUntil"])


@pytest.mark.parametrize("name", [".", ".."])
def test_nothing_new_gets_a_name_that_no_url_can_hold(api, name):
    api.send("q", 1)
    escaped, start = name.replace(".", "%2E"), '<receive operation="go" createInstance="yes"/>'
    for action, path, body in [
        (api.post, "queues/q/move", {"to": name}),
        (api.post, "queues/q/journal/replay", {"to": name}),
        (api.post, f"queues/{escaped}/messages", 1),
        (api.post, f"topics/{escaped}/messages", 1),
        (api.post, "queues/q/batch", {"messages": [{"body": 1, "replyTo": name}]}),
        (api.put, f"queues/{escaped}", {}),
        (api.put, f"subscriptions/{escaped}", {"topic": "t"}),
        (api.put, "subscriptions/s", {"topic": name}),
        (api.put, f"schedules/{escaped}", {"cron": "@daily", "queue": "q"}),
        (api.put, "schedules/s", {"cron": "@daily", "queue": name}),
    ]:
        status, detail = refusal(action, path, body)
        assert (status, "no URL can hold" in detail) == (422, True), path
    sender = f'{start}<send queue="{name}"><body>1</body></send>'
    for source in [process("p", sender), process("p", f'<receive queue="{name}" createInstance="yes"/>')]:
        assert "no URL can hold" in api.request("POST", "deployments", source).text
    assert [(queue["name"], queue["counts"]["waiting"]) for queue in api.items("queues")] == [("q", 1)]


def test_the_answer_says_that_nobody_wanted_a_publication(api):
    api.put("subscriptions/s", {"topic": "t", "selector": "n = 1"})
    key = {"Idempotency-Key": "k"}
    assert [api.publish("t", 0, headers=key).get("unrouted") for _ in range(2)] == [True, True]
    assert "unrouted" not in api.publish("t", 1, **{"property.n": "1"})
    batch = {"messages": [{"body": n, "properties": {"n": n}} for n in range(3)]}
    assert api.post("topics/t/batch", batch)["unrouted"] == 2


def test_a_selector_is_tried_on_what_subscriptions_hold_and_have_journalled(api):
    for name, topic in {"all": "prices.>", "eu": "prices.eu", "other": "news"}.items():
        api.put(f"subscriptions/{name}", {"topic": topic})
    api.put("queues/all", {"journal": "1h"})
    for n, topic in enumerate(["prices.us", "prices.eu", "news", "prices.eu"]):
        api.publish(topic, n, **{"property.n": str(n)})
    api.take("all")

    def tried(topic):
        return [(one["body"], one["matches"]) for one in api.get(f"topics/{topic}/recent", selector="n > 1")["items"]]

    assert tried("prices.*") == [(3, True), (1, False), (0, False)]
    assert tried("prices.eu") == [(3, True), (1, False)]
    assert tried("nothing") == []


def test_the_command_line_counts_and_acts_by_number(node):
    api = node.api

    def queues(*arguments):
        done = run_baton("queues", *arguments, "--url", node.url)
        return done.stdout + done.stderr

    api.put("queues/q", {"journal": "1h"})
    send_all(api, "q", [0, 1, 2, 3])
    api.take("q")
    one, two, _ = (line.split()[1] for line in queues("browse", "q").splitlines()[1:])
    assert "would delete 3 " in queues("purge", "q")
    assert queues("move", "q", "--to", "aside", "--dry-run") == "It would take 3\n"
    assert queues("resubmit", "q").startswith("Resubmitted 0: 3 messages are not dead-lettered")
    assert queues("delete", "q", one) == "Deleted 1\n"
    assert queues("move", "q", "--to", "aside", "--number", two) == "Moved 1\n"
    entry = queues("journal", "q").splitlines()[1].split()[1]
    assert queues("replay", "q", "--until", "2000-01-01T00:00:00Z", "--dry-run").startswith("It would take 0")
    assert queues("replay", "q", "--number", entry) == "Replayed 1\n"
    assert (bodies(api, "q"), bodies(api, "aside")) == ([3, 0], [2])

    def moves():
        return {(route["from"], route["to"]): route["messages"] for route in api.get("connectivity")["routes"]}

    eventually(moves, lambda found: found.get(("queue:q", "queue:aside")) == 1)


@pytest.mark.parametrize(
    ("table", "columns", "count"),
    [("messages", "rank", "count"), ("journal", "at, keep_until, expired", "journal/count")],
)
def test_a_count_includes_a_row_that_commits_after_a_later_one(api, database, table, columns, count):
    def add(body):
        api.send("q", body)
        if table == "journal":
            api.take("q")

    api.put("queues/q", {"journal": "1h"})
    add("first")
    columns += ", queue, head, body"
    looking = "select 1 from pg_stat_activity where datname = current_database() and query like 'select virtual%%'"
    with database.connect() as connection, connection.transaction():
        connection.execute(f"insert into baton.{table} ({columns}) select {columns} from baton.{table}")
        add("last")
        counting = in_background(api.get, f"queues/q/{count}")
        eventually(lambda: counting.done() or database.query(looking))

    chosen = {"to": "aside", "counted": counting.result()["counted"]}
    api.post("queues/q/move" if table == "messages" else "queues/q/journal/replay", chosen)
    assert (counting.result()["count"], bodies(api, "aside")) == (3, ["first", "first", "last"])


def test_ending_a_subscription_deletes_only_what_was_counted(api):
    api.put("subscriptions/audit", {"topic": "orders"})
    api.publish("orders", "counted")
    counted = api.get("queues/audit/count")["counted"]
    api.publish("orders", "later")
    assert api.request("DELETE", "subscriptions/audit", counted=counted).status_code == 204
    api.publish("orders", "too late")
    assert (bodies(api, "audit"), api.queue("audit")["counts"]["removed"]) == (["later"], 1)


def test_a_count_is_refused_where_a_leased_message_could_take_a_counted_ones_place(api):
    send_all(api, "q", list(range(203)))
    taken = [message for most in (100, 100, 3) for message in api.receive("q", max=most, lease="10m")]
    waiting, leased = taken[0::2], taken[1::2]

    def release(messages):
        for at in range(0, len(messages), 100):
            api.nack("q", *messages[at : at + 100])

    release(waiting)
    status, detail = refusal(api.get, "queues/q/count")
    assert (status, "cannot be counted exactly" in detail) == (409, True)

    # That leaves 100 runs. Then a counted message leaves, and all the leased ones come back.
    release([leased.pop(0)])
    count = api.get("queues/q/count")
    api.request("DELETE", f"queues/q/messages/{api.browse('q')[0]['number']}")
    release(leased)
    assert (count["count"], api.request("DELETE", "queues/q/messages", counted=count["counted"]).json()) == (
        103,
        {"count": 102},
    )
    assert bodies(api, "q") == list(range(3, 203, 2))


def test_a_subscription_that_has_been_changed_since_it_was_read_is_not_ended(api):
    def end(subscription):
        return api.request("DELETE", "subscriptions/audit", headers={"If-Match": subscription["etag"]}).status_code

    read = api.put("subscriptions/audit", {"topic": "orders"})
    changed = api.put("subscriptions/audit", {"topic": "invoices"})
    api.publish("invoices", "theirs")
    assert (end(read), api.get("subscriptions/audit"), bodies(api, "audit")) == (412, changed, ["theirs"])
    assert (end(changed), api.items("subscriptions"), bodies(api, "audit")) == (204, [], [])
