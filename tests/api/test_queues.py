"""Queues, topics and subscriptions as HTTP shows them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import ANY
from urllib.parse import urlsplit

import pytest

from harness import eventually


def bodies(messages):
    return [message["body"] for message in messages]


def counts(api, queue):
    return {name: count for name, count in api.queue(queue)["counts"].items() if count}


def fill(api, queue, numbers):
    messages = [{"body": n, "properties": {"n": n}} for n in numbers]
    return api.post(f"queues/{queue}/batch", {"messages": messages})["messageIds"]


def test_a_message_comes_back_with_every_field_as_it_was_written(api):
    queue, text = "eu/orders é?", "a\0b & ü=+"
    fields = {"correlationId": text, "replyTo": "/topic/done", "type": text, "priority": 7, "group": text}
    sent = api.send(queue, {"big": 10**30}, ttl="1h", **fields, **{f"property.{text}": text})
    api.send(queue, b"\xff\0")

    first, second = api.receive(queue, max=2)
    assert {name: first[name] for name in fields} == fields
    assert (first["id"], first["body"], first["properties"]) == (sent["messageId"], {"big": 10**30}, {text: text})
    assert first["expiresAt"] > first["timestamp"]
    assert (second["bodyBase64"], second["contentType"], second["priority"]) == ("/wA=", "application/octet-stream", 4)
    assert "body" not in second
    assert [one["name"] for one in api.items("queues")] == [queue]


def test_settling_reports_stale_receipts(api):
    api.put("queues/q", {"redeliveryDelays": ["0s"]})
    fill(api, "q", [1, 2, 3])
    one, two, three = api.receive("q", max=3)

    assert api.ack("q", one) == {"settled": 1, "stale": []}
    assert api.nack("q", one, two) == {"settled": 1, "stale": [one["receipt"]]}
    refused = api.request("POST", "queues/q/ack", {"receipts": [two["receipt"]]})
    assert (refused.status_code, refused.json()["stale"]) == (409, [two["receipt"]])
    assert counts(api, "q") == {"in": 3, "consumed": 1, "leased": 1, "waiting": 1}
    assert [(m["id"], m["state"]) for m in api.browse("q")] == [(two["id"], "ready"), (three["id"], "leased")]


def test_a_batch_keeps_types_and_is_stored_whole_or_not_at_all(api):
    properties = {"n": 1, "x": 1.5, "on": True, "s": "1"}
    messages = [
        {"body": {"a": 1}, "properties": properties},
        {"body": "<a>é</a>", "contentType": "application/xml"},
        {"body": "text", "delay": "1h"},
        {"bodyBase64": "/wA="},
    ]
    once = {"headers": {"Idempotency-Key": "batch"}}
    sent = api.post("queues/q/batch", {"messages": messages}, **once)
    assert api.post("queues/q/batch", {"messages": messages}, **once) == sent

    stored = api.items("queues/q/messages", limit=3)
    assert [message["id"] for message in stored] == sent["messageIds"]
    assert [message["contentType"].split(";")[0] for message in stored] == [
        "application/json",
        "application/xml",
        "text/plain",
        "application/octet-stream",
    ]
    assert (stored[0]["properties"], stored[1]["body"], stored[2]["state"]) == (properties, "<a>é</a>", "delayed")
    assert bodies(api.items("queues/q/messages", selector="n = 1 AND on")) == [{"a": 1}]

    api.put("queues/q", {"maxDepth": 5})
    full = api.request("POST", "queues/q/batch", {"messages": messages[:2]})
    assert (full.status_code, full.headers["retry-after"]) == (429, "1")
    assert counts(api, "q") == {"in": 4, "waiting": 4}


def test_a_policy_reads_back_and_is_replaced_whole(api):
    policy = {"maxDeliveries": 3, "redeliveryDelays": ["1s", "1m"], "maxDepth": 9, "order": "grouped"}
    policy |= {"ttl": "2h", "rate": 0.5, "journal": "7d"}
    assert api.put("queues/q", policy)["policy"] == policy

    defaults = api.put("queues/q", {})
    assert (defaults["policy"]["maxDepth"], defaults["deliveryLimit"]) == (None, 10)
    assert api.put("queues/q", defaults["policy"]) == api.queue("q")


def test_dead_letters_are_deleted_moved_and_resubmitted_singly_or_by_selector(api):
    api.put("queues/q", {"maxDeliveries": 1})
    ids = fill(api, "q", range(7))
    api.nack("q", *api.receive("q", max=7))
    assert "deadLetterReason" in api.browse("DLQ.q")[0]["properties"]

    assert api.request("DELETE", f"queues/DLQ.q/messages/{ids[0]}").json() == {"count": 1}
    assert api.request("DELETE", f"queues/DLQ.q/messages/{ids[0]}").status_code == 404
    assert api.request("DELETE", "queues/DLQ.q/messages", selector="n = 1").json() == {"count": 1}
    assert api.post("queues/DLQ.q/move", {"to": "parked", "ids": [ids[2]]}) == {"count": 1}
    assert api.post("queues/DLQ.q/resubmit", {"ids": []}) == {"count": 0}
    assert api.post("queues/DLQ.q/resubmit", {"selector": "n BETWEEN 3 AND 4"}) == {"count": 2}
    assert api.request("DELETE", "queues/DLQ.q/messages").json() == {"count": 2}

    assert (bodies(api.browse("parked")), bodies(api.browse("q"))) == ([2], [3, 4])
    assert counts(api, "DLQ.q") == {"in": 7, "removed": 7}
    assert counts(api, "q") == {"in": 9, "deadLettered": 7, "waiting": 2}


def test_the_journal_is_listed_and_replayed(api):
    api.put("queues/q", {"journal": "1h"})
    fill(api, "q", [1, 2, 3])
    api.take("q", 3)

    journal = api.items("queues/q/journal", limit=2)
    assert [(entry["body"], entry["outcome"]) for entry in journal] == [(n, "consumed") for n in (1, 2, 3)]
    assert api.post("queues/q/journal/replay", {"until": "2000-01-01T00:00:00+01:00"}) == {"count": 0}
    api.post("queues/q/journal/replay", {"selector": "n > 1", "from": journal[0]["leftAt"], "to": "again"})
    api.post("queues/q/journal/replay")
    assert (bodies(api.browse("again")), bodies(api.browse("q"))) == ([2, 3], [1, 2, 3])


def test_a_subscription_is_made_read_as_a_queue_and_ended(api):
    wanted = {"topic": "prices.>", "selector": "n > 1"}
    assert [api.request("PUT", "subscriptions/high", wanted).status_code for _ in range(2)] == [201, 200]
    api.put("subscriptions/all", {"topic": "/topic/prices.*"})
    api.post("topics/prices.eu/batch", {"messages": [{"body": n, "properties": {"n": n}} for n in (1, 2)]})
    api.publish("news", 3)

    assert [(message["body"], message["topic"]) for message in api.receive("high", max=9)] == [(2, "prices.eu")]
    assert api.get("subscriptions/high") == api.queue("high")["subscription"] == {"name": "high", "etag": ANY, **wanted}
    assert [one["name"] for one in api.items("subscriptions", limit=1)] == ["all", "high"]
    assert api.items("topics", limit=1) == [
        {"name": "news", "published": 1, "unrouted": 1},
        {"name": "prices.eu", "published": 2, "unrouted": 0},
    ]
    assert [api.request("DELETE", "subscriptions/all").status_code for _ in range(2)] == [204, 404]
    assert api.browse("all") == []


def test_a_request_gets_its_reply_in_one_call_by_either_reply_route(api):
    api.put("subscriptions/work", {"topic": "jobs"})
    with ThreadPoolExecutor() as callers:
        asked = callers.submit(api.request, "POST", "queues/work/request", {"n": 1})
        [request] = api.take("work")
        api.send(request["replyTo"], {"n": 2}, **{"property.by": "me\r\nX: y", "property.a b": "1"})
        reply = asked.result()
        assert (reply.status_code, reply.json()) == (200, {"n": 2})
        assert reply.headers["baton-property-by"] == "me%0D%0AX: y"

        asked = callers.submit(api.request, "POST", "topics/jobs/request", "again")
        name = api.take("work")[0]["replyTo"].removeprefix("/temp-queue/")
        api.post(f"temp-queues/{name}/messages", "no", **{"property.faultName": "busy"})
        reply = asked.result()
        assert (reply.status_code, reply.text, reply.headers["baton-fault"]) == (422, "no", "busy")


def test_a_request_times_out_and_its_late_reply_is_counted(api):
    with ThreadPoolExecutor() as callers:
        asked = callers.submit(api.request, "POST", "queues/work/request", 1, wait="2s")
        [request] = api.take("work")
        timeout = asked.result()
    assert (timeout.status_code, timeout.json()["messageId"]) == (504, request["id"])

    api.send(request["replyTo"], "late")
    eventually(lambda: api.get("temp-queues")["counts"]["discarded"] == 1)


@pytest.mark.parametrize("route", ["queues/work/request", "topics/jobs/request"])
def test_a_request_that_nobody_has_taken_is_withdrawn_at_its_504(api, route):
    api.put("subscriptions/work", {"topic": "jobs"})

    assert api.request("POST", route, 1, wait="10ms").status_code == 504
    assert counts(api, "work") == {"in": 1, "removed": 1}


def test_a_request_that_is_refused_after_its_504_does_not_come_again(api):
    with ThreadPoolExecutor() as callers:
        asked = callers.submit(api.request, "POST", "queues/work/request", 1, wait="2s")
        [request] = api.post("queues/work/receive", wait="10s")["items"]
        assert asked.result().status_code == 504

    api.post("queues/work/nack", {"receipts": [request["receipt"]]})
    assert counts(api, "work") == {"in": 1, "removed": 1}


@pytest.mark.parametrize("ending", ["the caller hangs up", "its node dies"])
def test_a_request_is_withdrawn_when_nobody_can_wait_for_it(api, start_node, ending):
    other = start_node()
    api.put("queues/work", {})
    with closing(HTTPConnection(urlsplit(other.url).netloc)) as caller:
        caller.request("POST", "/api/v1/queues/work/request?wait=1h", "1")
        eventually(lambda: counts(api, "work") == {"in": 1, "waiting": 1})
        if ending == "its node dies":
            other.kill()

    eventually(lambda: counts(api, "work") == {"in": 1, "removed": 1})


def test_an_answered_request_to_a_topic_stays_with_the_other_subscribers(api, database):
    for name in ("work", "audit"):
        api.put(f"subscriptions/{name}", {"topic": "jobs"})
    with ThreadPoolExecutor() as callers:
        asked = callers.submit(api.post, "topics/jobs/request", 1)
        api.send(api.take("work")[0]["replyTo"], 2)
        assert asked.result() == 2

    eventually(lambda: not database.query("select id from baton.sessions"))
    assert bodies(api.browse("audit")) == [1]


def test_an_http_worker_does_the_task_of_a_process(api):
    api.deploy("""<process name="boss" xmlns="urn:baton:process">
        <receive operation="go" variable="task" createInstance="yes"/>
        <invoke queue="tasks" variable="done"><body>$task</body></invoke>
    </process>""")
    instance = api.call("boss", "go", 20)["instanceId"]

    [task] = api.take("tasks")
    api.send(task["replyTo"], task["body"] + 1)

    assert api.wait_for_status(instance)["variables"]["done"] == 21
