"""Statistics, consumers, the connectivity map and announcements of changes, across nodes; and `baton demo`."""

import json
from contextlib import contextmanager

import httpx

from harness import EXAMPLES, Reply, eventually, run_baton

CART = {"items": [{"price": 1, "quantity": 1}]}
NAP = """<process name="nap" xmlns="urn:baton:process">
  <receive operation="go" createInstance="yes"/><wait for="300ms"/>
</process>"""


def total(api, what, **query):
    return api.get(f"statistics/{what}", **query)["total"]


@contextmanager
def following(node):
    """Yields the kinds in each event. Silence for 30 seconds is an error."""
    with httpx.stream("GET", f"{node.url}/api/v1/events", timeout=30, trust_env=False) as response:
        assert response.headers["content-type"] == "text/event-stream"
        yield (set(json.loads(line[5:])["changed"]) for line in response.iter_lines() if line.startswith("data:"))


def hear(events, *kinds):
    heard = set()
    for _ in range(40):
        heard |= next(events)
        if heard >= set(kinds):
            return heard
    raise AssertionError(f"heard only {heard}")


def test_throughput_and_durations_add_up_across_nodes_and_restarts(start_node):
    one, other = start_node(), start_node()
    one.api.deploy(EXAMPLES / "quote.xml")
    one.api.deploy(NAP)
    for node in (one, other, other):
        node.api.call("quote", "quote", CART)
    other.api.try_call("quote", "quote", {})
    other.api.wait_for_status(other.api.call("nap", "go", {})["instanceId"])
    other.restart()

    overall = eventually(lambda: total(one.api, "instances"), lambda found: found["completed"] == 4)
    assert (overall["started"], overall["incidents"], overall["faulted"]) == (5, 1, 0)
    assert overall["durationMs"]["p50"] == 0
    assert overall["durationMs"]["p99"] >= 285
    for window in ("5m", "6h", "30d"):
        series = one.api.get("statistics/instances", process="quote", window=window)
        assert sum(point["completed"] for point in series["points"]) == 3
        assert len(series["points"]) <= 120
        assert series["points"][0]["durationMs"] is None
    assert one.api.request("GET", "statistics/instances", window="31d").status_code == 422
    assert one.api.get("overview")["counts"]["completed"] == 4


def test_old_statistics_are_forgotten(node, database):
    node.api.send("q", "x")
    eventually(lambda: total(node.api, "queues/q")["in"])
    node.stop()
    database.query("update baton.samples set at = at - interval '2 days'")
    node.start()
    eventually(lambda: database.query("select distinct step from baton.samples") == [(7200,)])
    assert total(node.api, "queues/q", window="7d")["in"] == 1


def test_queues_and_topics_have_rates_and_the_deepest_come_first(api):
    api.put("subscriptions/audit", {"topic": "prices.>"})
    for topic in ("prices.eu", "prices.eu", "prices.us", "nobody"):
        api.publish(topic, 1)
    api.send("shallow", 1)
    api.take("audit")

    series = eventually(lambda: api.get("statistics/queues/audit"), lambda found: found["total"]["consumed"] == 1)
    assert (series["total"]["in"], series["points"][0]["depth"], series["points"][-1]["depth"]) == (3, 0, 2)
    assert (total(api, "topics/prices.eu")["published"], total(api, "topics/nobody")["unrouted"]) == (2, 1)
    assert [(queue["name"], queue["waiting"]) for queue in api.get("overview")["deepestQueues"]] == [
        ("audit", 2),
        ("shallow", 1),
    ]


def test_nodes_are_listed_until_they_stop(start_node):
    one, other = start_node(), start_node()

    def listed():
        return [(f"http://{node['address']}", node["current"]) for node in one.api.get("nodes")["items"]]

    eventually(lambda: listed() == [(one.url, True), (other.url, False)])
    assert one.api.get("nodes")["items"][1]["version"] in run_baton("--version").stdout
    other.stop()
    assert listed() == [(one.url, True)]


def test_consumers_on_all_nodes_are_listed_while_they_listen(start_node, clients):
    one, other = start_node(), start_node()
    one.api.deploy(EXAMPLES / "collect.xml")
    client = clients.stomp(other.stomp)
    client.subscribe("/queue/work", selector="size > 1")
    prices = client.subscribe("/topic/prices.>")
    one.api.send("work", "small", **{"property.size": 1})
    one.api.publish("prices.eu", 1)
    one.api.take("work")

    def listed(path):
        found = one.api.get(f"{path}/consumers")["items"]
        return [(item["protocol"], item["selector"], item["open"], item["delivered"]) for item in found]

    eventually(lambda: listed("queues/work") == [("http", None, 0, 1), ("stomp", "size > 1", 1, 0)])
    eventually(lambda: listed("topics/prices.eu") == [("stomp", None, 1, 1)])
    assert one.api.get("queues/work/consumers")["items"][0]["client"] == "127.0.0.1"
    assert one.api.get("queues/parts/consumers") == {"items": [], "processes": ["collect"], "bridges": []}
    assert listed("topics/weather") == []
    client.do("UNSUBSCRIBE", {"id": prices})
    eventually(lambda: listed("topics/prices.eu") == [])
    client.drop()
    eventually(lambda: listed("queues/work") == [("http", None, 0, 1)])


def test_the_map_has_declared_routes_and_those_computed_at_run_time(api, partner):
    url = partner.on("/stock/*", Reply({})).removesuffix("*")
    api.deploy(EXAMPLES / "quote.xml")
    api.deploy(f"""<process name="hub" xmlns="urn:baton:process">
      <receive queue="in" variable="m" createInstance="yes"/>
      <invoke url="{url}{{$m.region}}"/>
      <invoke process="quote" operation="quote"><body>$m</body></invoke>
      <send queue="out.{{$m.region}}"/><send topic="done"/>
      <if><condition>false</condition><send queue="never"/></if>
    </process>""")
    api.put("subscriptions/audit", {"topic": "done"})
    for _ in range(2):
        api.send("in", {"region": "eu", **CART})
    api.take("audit", 2)

    def routes():
        found = api.get("connectivity")["routes"]
        return {(route["from"], route["to"]): (route["declared"], route["messages"]) for route in found}

    expected = {
        ("clients:clients", "queue:in"): (False, 2),
        ("clients:clients", "process:quote"): (True, 0),
        ("queue:in", "process:hub"): (True, 2),
        ("process:hub", f"endpoint:{partner.url.removeprefix('http://')}"): (True, 2),
        ("process:hub", "process:quote"): (True, 2),
        ("process:hub", "queue:out.eu"): (False, 2),
        ("process:hub", "queue:never"): (True, 0),
        ("process:hub", "topic:done"): (True, 2),
        ("topic:done", "queue:audit"): (True, 2),
        ("queue:audit", "clients:clients"): (False, 2),
    }
    eventually(routes, lambda found: found == expected)
    nodes = {node["id"]: node for node in api.get("connectivity")["nodes"]}
    assert nodes["process:hub"]["computed"] == ["out.{$m.region}"]
    assert nodes["queue:out.eu"]["depth"] == 2


def test_events_tell_of_changes_on_any_node_and_end_at_shutdown(start_node):
    watched, other = start_node(), start_node()
    with following(watched) as events:
        assert {"instances", "queues", "nodes"} <= next(events)
        other.api.deploy(EXAMPLES / "order.xml")
        assert "instances" not in hear(events, "processes")
        other.api.call("order", "place", {"orderId": 1})
        assert "incidents" not in hear(events, "instances", "statistics")
        watched.api.call("order", "pay", {"orderId": 2})
        other.api.send("q", 1)
        hear(events, "unmatched", "queues")
        watched.stop()
        assert len(list(events)) < 10
    assert "unanswered" not in watched.log


def test_nodes_announce_no_changes_while_nobody_follows(start_node, database):
    one, other = start_node(), start_node()
    with database.connect() as listener:
        listener.execute("listen baton")
        for count in (1, 2):
            one.api.send("q", 1)
            eventually(lambda count=count: total(other.api, "queues/q")["in"] == count)
        payloads = [notice.payload for notice in listener.notifies(timeout=0.1)]
    assert any("queue q" in payload for payload in payloads)
    assert not any("news" in payload for payload in payloads)


def test_the_demo_leaves_something_of_everything_to_look_at(node):
    result = run_baton("demo", "--url", node.url, "--duration", "1s")
    assert result.returncode == 0, result.stderr
    assert node.url in result.stdout

    eventually(lambda: len(node.api.items("incidents")) == 3 and len(node.api.items("unmatched", state="dead")) == 3)
    unmatched = node.api.items("unmatched") + node.api.items("unmatched", state="dead")
    kinds = {miss["kind"] for message in unmatched for miss in message["nearMisses"]}
    # Its orders count on from a random number, so the payment for no order is often one digit from a live one.
    assert kinds - {"typo"} == {"spelling", "ended"}
    assert all(node.api.get("overview")["counts"][status] for status in ("running", "completed"))
