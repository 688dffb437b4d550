"""A token that is limited to `shop*` neither sees nor touches what is named `vault`, by any route or protocol."""

import json
import re

import pytest

from harness import eventually

PROCESS = """<process name="NAME" xmlns="urn:baton:process">
  <receive operation="place" variable="order" createInstance="yes">
    <correlation set="order" key=".body.id" initiate="yes"/>
  </receive>
  <send queue="NAME.out"><body>$order</body></send>
  <log>$order.id | tonumber</log>
  <pick>
    <onMessage operation="pay"><correlation set="order" key=".body.id"/><empty/></onMessage>
    <onMessage queue="shop.shared"><correlation set="order" key=".body.id"/><empty/></onMessage>
  </pick>
</process>"""
CHARGE = """<process name="shop" xmlns="urn:baton:process">
  <receive operation="place" createInstance="yes"/>
  <invoke queue="bank" variable="answer"><body>1</body></invoke>
</process>"""


def furnish(admin, name, early):
    """A process with an instance, an incident and a held message, and a queue, topic, schedule and job."""
    admin.deploy(PROCESS.replace("NAME", name))
    running, stuck = (admin.call(name, "place", {"id": key})["instanceId"] for key in ("1", early.upper()))
    admin.call(name, "pay", {"id": early + "?"})
    admin.put(f"subscriptions/{name}.copy", {"topic": f"{name}.news"})
    admin.publish(f"{name}.news", 1)
    admin.put(f"queues/{name}.in", {"maxDeliveries": 1, "journal": "1h"})
    admin.send(f"{name}.in", 1)
    admin.nack(f"{name}.in", *admin.receive(f"{name}.in"))
    admin.put(f"schedules/{name}.tick", {"cron": "@every 1h", "queue": f"{name}.in"})
    job = admin.post("jobs", {"action": "resume"}, process=name)["id"]
    return running, stuck, job


@pytest.fixture
def shop(guarded):
    return guarded.holder("me", "operator", "shop*")


def test_no_list_or_figure_has_anothers_name_id_or_count(guarded, shop):
    own, foreign = furnish(guarded.admin, "shop", "a"), furnish(guarded.admin, "vault", "b")
    guarded.admin.call("shop", "pay", {"id": "B"})
    guarded.admin.send("shop.shared", {"id": "c"})
    guarded.admin.put("schedules/shop.feeds", {"cron": "@every 1h", "queue": "vault.in"})
    guarded.admin.send("a.vault", 1)
    eventually(lambda: guarded.admin.get("overview")["held"] == 4)
    document = shop.get("/openapi.json")["paths"]
    plain = [path for path, item in document.items() if "get" in item and re.fullmatch(r"/api/v1/[\w/-]+", path)]
    searches = ["instances?key=1", "instances?value=1", f"instances?id={foreign[0]}", "unmatched?state=dead"]
    of_own = ["queues/shop.shared/consumers", "processes/shop/messages", "processes/shopp", "instances?process=shoo"]

    for path in [path for path in plain if path != "/api/v1/events"] + searches + of_own:
        seen = shop.request("GET", path)
        assert seen.status_code < 500, path
        for secret in ("vault", *foreign):
            assert secret not in seen.text, path

    def listed(path, field="name"):
        return [one[field] for one in shop.items(path, limit=1)]

    assert listed("processes") == ["shop"]
    assert listed("queues") == ["DLQ.shop.in", "shop.copy", "shop.in", "shop.out", "shop.shared"]
    assert (listed("topics"), listed("subscriptions"), listed("schedules")) == (
        ["shop.news"],
        ["shop.copy"],
        ["shop.tick"],
    )
    assert sorted(listed("instances", "id")) == sorted(own[:2])
    assert listed("incidents", "process") == ["shop"]
    overview = shop.get("overview")
    assert (sum(overview["counts"].values()), overview["held"], overview["deadLetters"]) == (2, 3, 1)
    assert len(shop.items("unmatched")) == 3
    assert "vault" in json.dumps(guarded.admin.items("unmatched", process="shop"))
    assert {"process:shop", "queue:shop.out"} <= {node["id"] for node in shop.get("connectivity")["nodes"]}
    assert shop.request("GET", "statistics/instances").status_code == 403
    assert "vault" not in guarded.holder("near", "viewer", "vaul").request("GET", "processes/vaul").text


def test_every_route_with_a_name_or_an_id_refuses_anothers(guarded):
    admin, limited = guarded.admin, guarded.holder("me", "admin", "shop*")
    instance, _, job = furnish(admin, "vault", "a")
    number = admin.items("unmatched")[0]["number"]
    before = admin.get("overview")

    for path, item in admin.get("/openapi.json")["paths"].items():
        if "{" not in path or re.search(r"temp-queues|replies|webhooks", path):
            continue
        hidden = {"instances": instance, "jobs": job, "unmatched": number}.get(path.split("/")[3])
        concrete = re.sub(r"\{\w+\}", "1", re.sub(r"\{\w+\}", str(hidden or "vault"), path, count=1))
        for method in item:
            assert limited.request(method.upper(), concrete).status_code == (404 if hidden else 403), (method, path)

    for name in ("DLQ.vault.in", "%2Fqueue%2Fvault", "%2Ftopic%2Fvault", "%76ault"):
        assert limited.request("POST", f"queues/{name}/messages", 1).status_code == 403, name
    assert limited.request("POST", "deployments", PROCESS.replace("NAME", "shop")).status_code == 403
    assert limited.request("POST", "tokens", {"name": "more", "role": "admin"}).status_code == 403
    assert admin.get("overview") == before


def test_a_name_in_a_body_or_a_query_is_checked_like_one_in_the_path(guarded, shop):
    admin = guarded.admin
    own, foreign = furnish(admin, "shop", "a"), furnish(admin, "vault", "b")
    admin.put("schedules/shop.feeds", {"cron": "@every 1h", "queue": "vault.in"})
    hourly = {"cron": "@every 1h"}
    attempts = [
        ("POST", "queues/shop.in/messages?replyTo=vault.in", 1),
        ("POST", "processes/shop/operations/place?replyTo=/topic/vault.news", {"id": 5}),
        ("POST", "topics/shop.news/batch", {"messages": [{}, {"replyTo": "vault.in"}]}),
        ("POST", "queues/shop.out/move", {"to": "vault.in"}),
        ("POST", "queues/shop.in/journal/replay", {"to": "vault.in"}),
        *[("PUT", "subscriptions/shop.spy", {"topic": topic}) for topic in ("vault.news", ">", "*.news")],
        ("PUT", "schedules/shop.new", {**hourly, "process": "vault", "operation": "place"}),
        ("PATCH", "schedules/shop.tick", {"topic": "vault.news"}),
        ("POST", "schedules/shop.feeds/run", None),
        ("POST", "jobs?process=vault", {"action": "terminate"}),
    ]

    for attempt in attempts:
        assert shop.request(*attempt).status_code == 403, attempt
    assert shop.request("POST", "jobs", {"action": "terminate", "ids": [own[0], foreign[0]]}).status_code == 404
    job = shop.post("jobs", {"action": "suspend"}, key="1")
    assert job["total"] == 1
    assert [one["id"] for one in shop.items("jobs")] == [job["id"]]
    assert shop.put("subscriptions/shop.all", {"topic": "shop.>"})["name"] == "shop.all"

    leased = admin.receive("vault.out")
    assert shop.request("POST", "queues/shop.out/ack", {"receipts": [leased[0]["receipt"]]}).status_code == 409
    admin.post("queues/DLQ.vault.in/move", {"to": "DLQ.shop.in"})
    assert shop.post("queues/DLQ.shop.in/resubmit") == {"count": 1}
    assert admin.queue("vault.in")["counts"]["waiting"] == 0
    admin.put("subscriptions/vault.full", {"topic": "shop.news"})
    admin.put("queues/vault.full", {"maxDepth": 1})
    shop.publish("shop.news", 1)
    refused = shop.request("POST", "topics/shop.news/messages", 2)
    assert (refused.status_code, "vault" in refused.text) == (429, False)


def test_stomp_keeps_to_the_same_names(guarded, clients):
    token = guarded.holder("me", "sender", "shop.*", "queue:Consumer.shop.*").token
    guarded.admin.put("subscriptions/vault", {"topic": "vault"})
    attempts = [
        *[("SEND", {"destination": to}) for to in ("/queue/vault", "/queue/shop.a,vault", "/topic/shop.a,vault")],
        ("SEND", {"destination": "/queue/shop.a", "reply-to": "/queue/vault"}),
        *[("SUBSCRIBE", {"destination": to}) for to in ("vault", "/topic/>", "/topic/*.a", "/queue/DLQ.vault")],
        ("SUBSCRIBE", {"destination": "/queue/Consumer.shop.VirtualTopic.vault"}),
        ("SUBSCRIBE", {"destination": "/topic/shop.a", "activemq.subscriptionName": "vault"}),
        ("UNSUBSCRIBE", {"activemq.subscriptionName": "vault"}),
    ]

    for command, headers in attempts:
        wire = clients.wire(guarded.node.stomp, {"passcode": token})
        wire.write(command, {"id": "1", **headers})
        assert "is limited to" in wire.refusal().text, headers
    assert [(one["name"], one["counts"]["in"]) for one in guarded.admin.items("queues")] == [("vault", 0)]

    wire = clients.wire(guarded.node.stomp, {"passcode": token})
    wire.subscribe("/topic/shop.>")
    wire.subscribe("/temp-queue/answers")
    wire.send("/topic/shop.a", "question", {"reply-to": "/temp-queue/answers"})
    wire.send(wire.next()["reply-to"], "answer")
    assert wire.next().text == "answer"


def test_a_call_is_answered_only_by_one_who_was_given_its_address(guarded):
    guarded.admin.deploy(CHARGE)
    customer, bank = guarded.holder("customer", "sender", "shop"), guarded.holder("bank", "sender", "queue:bank")
    instance = customer.call("shop", "place", {})["instanceId"]
    address = bank.take("bank")[0]["replyTo"].removeprefix("/temp-queue/")
    unsigned = address.rpartition(".")[0]
    assert re.fullmatch(rf"reply\.{instance}\.\d+\.\d+", unsigned)

    for guess in (unsigned, f"{unsigned}.", f"{unsigned}.{'A' * 43}"):
        assert customer.request("POST", f"temp-queues/{guess}/messages", "free").status_code == 403
        assert customer.request("POST", "queues/shop/messages", 1, replyTo=f"/temp-queue/{guess}").status_code == 403
    bank.post(f"temp-queues/{address}/messages", "paid")

    assert guarded.admin.wait_for_status(instance)["variables"]["answer"] == "paid"
