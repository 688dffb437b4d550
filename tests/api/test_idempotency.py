"""An Idempotency-Key serves one request, on every route that changes something, and through any interruption."""

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from harness import EXAMPLES, eventually
from harness.client import zipped

KEY = {"Idempotency-Key": "k"}
XML = {"content-type": "application/xml"}
STEPS = """<process xmlns="urn:baton:process" name="steps">
  <receive operation="start" variable="n" createInstance="yes"/>
  <wait for="1h"/>
  <wait for="2h"/>
  <log>error("first")</log>
  <log>error("second")</log>
  <wait for="3h"/>
</process>"""
# Signing in or out twice is harmless, and a webhook's key is its sender's own id.
WITHOUT_KEY = {"POST /session", "DELETE /session", "POST /webhooks/{name}"}
MANY = 3000


def fill(api, queue, count):
    api.post(f"queues/{queue}/batch", {"messages": [{"body": number} for number in range(count)]})


def waiting(api, queue):
    return api.queue(queue)["counts"]["waiting"]


@pytest.mark.parametrize("path", ["processes/order/operations/place", "queues/q/messages", "topics/t/messages"])
def test_a_key_that_is_reused_for_another_message_is_refused(api, path):
    api.deploy(EXAMPLES / "order.xml")
    trace = {"traceparent": f"00-{'1' * 32}-{'2' * 16}-01", "user-agent": "another"}
    first = api.post(path, {"orderId": 1}, headers=KEY)

    for body, query in [({"orderId": 2}, {}), ({"orderId": 1}, {"priority": 9}), ({"orderId": 1}, {"property.a": 1})]:
        refused = api.request("POST", path, body, headers=KEY, **query)
        assert (refused.status_code, "Idempotency-Key" in refused.text) == (422, True)
    assert api.post(path, {"orderId": 1}, headers=KEY | trace) == first


def test_the_quoted_form_is_the_same_key(api):
    for plain, quoted in [("k", '"k"'), ('a"b', r'"a\"b"')]:
        assert len({api.send("q", 1, headers={"Idempotency-Key": key})["messageId"] for key in (plain, quoted)}) == 1
    purged = [api.request("DELETE", "queues/q/messages", headers={"Idempotency-Key": key}) for key in ("k", '"k"')]

    assert [one.json() for one in purged] == [{"count": 2}] * 2


@pytest.mark.parametrize("key", ["k", '"k"'])
def test_a_result_that_was_stored_without_a_fingerprint_is_still_given(api, database, key):
    parts = b"".join(len(part).to_bytes(8) + part.encode() for part in ("idempotency", key, "/queue/q"))
    message = uuid.uuid4()
    stored = (
        uuid.UUID(bytes=hashlib.sha256(parts).digest()[:16]),
        b"\x81\xa6Posted\x81\xa3ids\x91\xc4\x10" + message.bytes,
    )
    database.query("insert into baton.idempotency values (%s, now() + '1h', %s)", *stored)

    assert api.send("q", "anything", headers={"Idempotency-Key": key}) == {"messageId": str(message)}
    assert api.browse("q") == []


def test_every_route_that_changes_something_honours_the_key(guarded, database):
    api, tried = guarded.admin, set()

    def twice(route, body=None, *names, headers=None, status=None, **query):
        """A repeat gets the same answer, and a changed request 422."""
        method, path = route.split()
        for name in names:
            path = path.replace(path[path.index("{") : path.index("}") + 1], str(name), 1)
        keyed = {"Idempotency-Key": str(uuid.uuid4()), **(headers or {})}
        first, again = (api.request(method, path[1:], body, headers=keyed, **query) for _ in range(2))
        assert first.status_code == status if status else first.is_success, (route, first.text)
        assert (again.status_code, again.content) == (first.status_code, first.content), route
        assert again.headers.get("content-type") == first.headers.get("content-type"), route
        changed = {"messages": [{"body": "other"}]}
        assert api.request(method, path[1:], changed, headers=keyed, **query).status_code == 422, route
        tried.add(route)
        return first.json() if first.content else None

    twice("POST /deployments", STEPS, headers=XML)
    instance = twice("POST /processes/{name}/operations/{operation}", 1, "steps", "start")["instanceId"]
    for action in ("suspend", "resume"):
        twice(f"POST /instances/{{id}}/{action}", None, instance)
    twice("PATCH /instances/{id}/variables", {"n": 2}, instance)
    twice("POST /instances/{id}/fire-timer", None, instance)
    assert api.instance(instance)["status"] == "running", "the repeat must not fire the second timer"
    api.act(instance, "fire-timer", {"reason": "the second"})
    twice("POST /instances/{id}/retry", None, instance)
    twice("POST /instances/{id}/skip", None, instance)
    assert "second" in api.instance(instance)["fault"]["message"]
    api.act(instance, "skip", {"reason": "the second"})
    api.deploy(STEPS.replace("3h", "4h"))
    twice("POST /instances/{id}/migrate", {"version": 2}, instance)
    for action in ("retire", "reinstate"):
        twice(f"POST /processes/{{name}}/versions/{{version}}/{action}", None, "steps", 1)
    job = twice("POST /jobs", {"action": "suspend"}, process="steps")
    eventually(lambda: api.get(f"jobs/{job['id']}")["status"] == "completed")
    assert len(api.items("jobs")) == 1
    # Only a job that has not completed can be cancelled.
    database.query("update baton.jobs set status = 'cancelled'")
    twice("POST /jobs/{id}/cancel", None, job["id"])
    twice("POST /instances/{id}/terminate", None, instance)
    api.deploy(EXAMPLES / "order.xml")
    api.call("order", "pay", {"orderId": 9})
    twice("DELETE /unmatched/{number}", None, api.items("unmatched", state="held")[0]["number"])
    order = api.call("order", "place", {"orderId": 10})["instanceId"]
    api.call("order", "pay", {"orderId": 11})
    twice("POST /unmatched/{number}/deliver", {"instance": order}, api.items("unmatched")[0]["number"])
    twice("POST /deployments/unpack", STEPS, headers=XML)

    twice("PUT /queues/{name}", {"journal": "1h"}, "q")
    twice("PUT /subscriptions/{name}", {"topic": "t"}, "s")
    for kind, name in [("queues", "q"), ("topics", "t")]:
        twice(f"POST /{kind}/{{name}}/messages", 1, name)
        twice(f"POST /{kind}/{{name}}/batch", {"messages": [{"body": 2}, {"body": 3}]}, name)
        twice(f"POST /{kind}/{{name}}/request", 4, name, wait="10ms", status=504)
    assert [api.queue(name)["counts"]["in"] for name in "qs"] == [4, 4]
    assert (waiting(api, "q"), waiting(api, "s")) == (3, 3)
    twice("POST /temp-queues/{name}/messages", 5, "gone")
    one, two = twice("POST /queues/{name}/receive", None, "q", max=2)["items"]
    twice("POST /queues/{name}/ack", {"receipts": [one["receipt"]]}, "q")
    twice("POST /queues/{name}/nack", {"receipts": [two["receipt"]], "requeue": False}, "q")
    assert twice("POST /queues/{name}/resubmit", None, "DLQ.q") == {"count": 1}
    assert twice("POST /queues/{name}/journal/replay", None, "q") == {"count": 1}
    twice("DELETE /queues/{name}/messages/{id}", None, "q", one["id"])
    assert twice("POST /queues/{name}/move", {"to": "aside"}, "q") == {"count": 2}
    assert twice("DELETE /queues/{name}/messages", None, "aside") == {"count": 2}
    twice("DELETE /subscriptions/{name}", None, "s")

    twice("PUT /schedules/{name}", {"cron": "0 0 1 1 *", "queue": "ticks"}, "daily")
    twice("PATCH /schedules/{name}", {"cron": "0 0 2 1 *"}, "daily")
    for action in ("pause", "run", "resume"):
        twice(f"POST /schedules/{{name}}/{action}", None, "daily")
    assert waiting(api, "ticks") == 1
    twice("DELETE /schedules/{name}", None, "daily")
    twice("PUT /settings/{name}", 5, "limit")
    twice("DELETE /settings/{name}", None, "limit")
    twice("PUT /libraries/{name}", zipped({"codes.csv": "a"}), "codes")
    twice("DELETE /libraries/{name}", None, "codes")
    twice("PUT /retention", api.get("retention"))
    twice("POST /tokens", {"name": "ann", "role": "viewer"})
    twice("DELETE /tokens/{name}", None, "ann")

    for path, item in api.get("/openapi.json")["paths"].items():
        for method, operation in item.items():
            route = f"{method.upper()} {path.removeprefix('/api/v1')}"
            if method != "get" and route not in WITHOUT_KEY:
                assert "Idempotency-Key" in [one["name"] for one in operation["parameters"]], route
                assert route in tried or path.startswith("/soap/"), route


def test_a_refusal_leaves_the_key_unused_and_a_request_that_did_nothing_uses_it(api):
    api.deploy(STEPS)
    instance = api.call("steps", "start", 1)["instanceId"]
    assert api.request("POST", f"instances/{instance}/resume", headers=KEY).status_code == 409
    api.act(instance, "suspend")
    assert api.post(f"instances/{instance}/resume", headers=KEY)["status"] == "running"

    assert api.request("DELETE", "queues/q/messages", headers=KEY).json() == {"count": 0}
    api.send("q", "newer")
    assert api.request("DELETE", "queues/q/messages", headers=KEY).json() == {"count": 0}


def test_a_form_is_the_same_request_whatever_its_boundary(node):
    with httpx.Client(trust_env=False, headers=KEY, timeout=60) as client:
        answers = [client.post(f"{node.url}/api/v1/deployments", files={"f": ("s.xml", STEPS)}) for _ in range(2)]

    assert [one.status_code for one in answers] == [201, 201]


def test_a_new_tokens_secret_is_given_again_only_for_the_secret_that_asked(guarded, database):
    def create(client):
        return client.request("POST", "tokens", {"name": "ann", "role": "viewer"}, headers=KEY)

    ops = guarded.holder("ops", "admin")
    secret = create(ops).json()["token"]
    assert create(ops).json()["token"] == secret
    [(stored,)] = database.query("select result from baton.requests")
    assert secret.encode() not in stored

    guarded.revoke("ops")
    refused = create(guarded.holder("ops", "admin"))
    assert (refused.status_code, "took effect" in refused.text) == (409, True)


def test_tries_that_race_on_two_nodes_act_once_and_all_get_its_answer(api, start_node):
    clients = [api, start_node().api] * 3
    api.deploy(STEPS)
    instance = api.call("steps", "start", 1)["instanceId"]
    api.put("queues/q", {"journal": "1h"})
    fill(api, "q", 1200)
    while api.receive("q", max=1000, ack="auto"):
        pass

    with ThreadPoolExecutor(len(clients)) as pool:
        fired = list(pool.map(lambda one: one.post(f"instances/{instance}/fire-timer", headers=KEY), clients))
        replayed = list(pool.map(lambda one: one.post("queues/q/journal/replay", headers=KEY), clients))

    assert fired == [api.instance(instance)] * 6
    assert (replayed, waiting(api, "q")) == ([{"count": 1200}] * 6, 1200)


@pytest.mark.parametrize(("mishap", "status"), [("lose_commit", 202), ("lose_answer", 409)])
def test_a_command_in_doubt_takes_effect_once(proxy, new_node, mishap, status):
    api = new_node("--database-url", proxy.url).start().api
    api.put("schedules/daily", {"cron": "0 0 1 1 *", "queue": "ticks"})
    proxy.trap("insert into requests", mishap, then_outage=True)
    assert api.request("POST", "schedules/daily/run", headers=KEY).status_code == 503
    proxy.come_up()

    again = eventually(
        lambda: api.request("POST", "schedules/daily/run", headers=KEY), lambda one: one.status_code != 503
    )

    assert (again.status_code, waiting(api, "ticks")) == (status, 1)


def journalled(api):
    """The entry in the middle has a body by which its batch can be recognised."""
    api.put("queues/q", {"journal": "1h"})
    messages = [{"body": "halfway" if number == 1700 else number} for number in range(MANY)]
    api.post("queues/q/batch", {"messages": messages})
    while api.receive("q", max=1000, ack="auto"):
        pass
    return [message["body"] for message in messages]


@pytest.mark.parametrize("mishap", ["lose_commit", "lose_answer"])
def test_an_interrupted_replay_says_how_far_it_got_and_its_repeat_goes_on(proxy, new_node, mishap):
    api = new_node("--database-url", proxy.url).start().api
    bodies = journalled(api)
    proxy.trap("halfway", mishap, then_outage=True)

    stopped = api.request("POST", "queues/q/journal/replay", headers=KEY)
    assert (stopped.status_code, stopped.json().get("count")) == (503, 1500)
    assert "same Idempotency-Key" in stopped.json()["detail"]
    proxy.come_up()

    assert eventually(lambda: api.post("queues/q/journal/replay", headers=KEY), tolerate=AssertionError) == {
        "count": MANY
    }
    assert [message["body"] for message in api.browse("q")] == bodies


def test_a_move_whose_node_dies_is_finished_on_another_and_takes_nothing_newer(proxy, new_node, api):
    doomed = new_node("--database-url", proxy.url).start()
    bodies = journalled(api)
    api.post("queues/q/journal/replay")
    trap = proxy.trap("halfway", "delay")
    with ThreadPoolExecutor() as pool:
        pool.submit(doomed.api.post, "queues/q/move", {"to": "aside"}, headers=KEY)
        assert trap.sprung.wait(30)
        doomed.kill()
    trap.release.set()
    api.send("q", "newer")

    assert api.post("queues/q/move", {"to": "aside"}, headers=KEY) == {"count": MANY}
    assert ([message["body"] for message in api.browse("aside")], waiting(api, "q")) == (bodies, 1)


def test_a_crash_while_a_subscription_is_deleted_strands_nothing(node, api, database):
    api.put("subscriptions/s", {"topic": "t"})
    api.post("topics/t/batch", {"messages": [{"body": number} for number in range(6000)]})
    blocked = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    with ThreadPoolExecutor() as pool, database.connect() as db, db.transaction():
        db.execute("select from baton.messages order by seq desc limit 1 for update")
        pool.submit(api.request, "DELETE", "subscriptions/s")
        eventually(lambda: database.query(blocked) == [(1,)])
        node.kill()
    node.start()

    assert (api.get("subscriptions/s")["topic"], waiting(api, "s")) == ("t", 6000)
    assert api.request("DELETE", "subscriptions/s").status_code == 204
    assert (api.browse("s"), waiting(api, "s")) == ([], 0)


def test_a_message_that_was_leased_as_its_subscription_ended_does_not_block_the_name(api):
    api.put("subscriptions/s", {"topic": "t"})
    api.publish("t", "in hand")
    api.receive("s", lease="5m")
    assert api.request("DELETE", "subscriptions/s").status_code == 204

    assert api.request("PUT", "subscriptions/s", {"topic": "t"}).status_code == 201
