"""Messages that nothing took: their keys, the reason, and the instances that came close."""

import pytest

from harness import EXAMPLES, eventually

PAIR = """<process name="pair" xmlns="urn:baton:process">
  <receive operation="open" createInstance="yes">
    <correlation set="k" key="[.body.a, .body.b]" initiate="yes"/>
  </receive>
  <receive operation="ask"><correlation set="k" key="[.body.a, .body.b]"/></receive>
  <reply operation="ask"><body>"yes"</body></reply>
  <receive operation="later"><correlation set="k" key="[.body.a, .body.b]"/></receive>
</process>"""


@pytest.fixture
def api(api):
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(EXAMPLES / "collect.xml")
    api.deploy(PAIR)
    return api


def misses(message):
    return [(miss["kind"], miss["instanceId"]) for miss in message["nearMisses"]]


@pytest.mark.parametrize("typo", ["a-17 ", "A17", "A-017", "\u00a0A_17            "])
def test_a_mistyped_key_names_the_instance_that_waits(api, typo):
    waiting = api.call("order", "place", {"orderId": "A-17"})["instanceId"]
    api.call("order", "place", {"orderId": "A-170"})
    api.call("order", "pay", {"orderId": typo})

    [held] = api.items("unmatched")
    assert held["keys"] == [{"process": "order", "set": "order", "key": [typo]}]
    assert held["address"] == "/processes/order/operations/pay"
    assert held["heldUntil"] > held["heldSince"]
    assert "no instance of order" in held["reason"]
    assert misses(held) == [("spelling", waiting)]
    assert '"A-17"' in held["nearMisses"][0]["explanation"]
    assert typo in held["nearMisses"][0]["explanation"]


def test_a_key_that_is_one_slip_from_a_live_instances_names_it(api):
    waiting = api.call("order", "place", {"orderId": 4711})["instanceId"]
    for operation in ("place", "pay"):
        api.call("order", operation, {"orderId": 4172})
    for key in (4171, 47111, 471, 4712, 1147):
        api.call("order", "pay", {"orderId": key})
    far, *near = api.items("unmatched")
    assert (misses(far), [misses(held) for held in near]) == ([], [[("typo", waiting)]] * 4)


def test_a_late_message_says_when_its_instance_ended(api):
    ended = api.call("order", "place", {"orderId": 7})["instanceId"]
    api.call("order", "pay", {"orderId": 7})
    api.call("order", "pay", {"orderId": 7}, delay="50ms")
    [late] = eventually(lambda: api.items("unmatched", state="dead"))
    assert misses(late) == [("ended", ended)]
    assert api.instance(ended)["updatedAt"] in late["nearMisses"][0]["explanation"]


def test_one_wrong_part_or_the_wrong_process_is_a_near_miss(api):
    pair = api.call("pair", "open", {"a": "EU", "b": 1})["instanceId"]
    api.call("pair", "later", {"a": "EU", "b": 2})
    api.send("parts", {"batch": "B1", "n": 1, "of": 2})
    [batch] = eventually(lambda: api.instances(process="collect"))
    api.call("order", "pay", {"orderId": "B1"})
    assert [misses(held) for held in api.items("unmatched")] == [[("elsewhere", batch["id"])], [("part", pair)]]


def test_dead_letters_of_all_queues_are_listed_with_their_reasons(api):
    api.call("order", "pay", {"orderId": 1}, ttl="50ms")
    eventually(lambda: api.items("unmatched", state="dead"))
    api.send("parts", {"n": 1})
    late = api.call("order", "place", {"orderId": 1})["instanceId"]

    keyless, expired = eventually(lambda: api.items("unmatched", state="dead", limit=1), lambda found: len(found) == 2)
    assert (keyless["queue"], keyless["keys"]) == ("DLQ.parts", [])
    assert ".body.batch" in keyless["reason"]
    assert expired["queue"] == "DLQ.order"
    assert misses(expired) == [("live", late)]
    assert api.items("unmatched", state="dead", process="collect") == [keyless]
    assert api.get("overview")["deadLetters"] == 2


def test_held_messages_page_and_filter_and_leave_out_inboxes(api):
    for number in range(5):
        api.call("order", "pay", {"orderId": f"N-{number}", "note": "x" * 100})
    api.call("pair", "later", {"a": 1, "b": 1})
    api.call("pair", "open", {"a": 1, "b": 1})

    def keys(**query):
        return [held["keys"][0]["key"][0] for held in api.items("unmatched", **query)]

    assert keys(limit=2) == keys(limit=2, process="order") == [f"N-{number}" for number in range(4, -1, -1)]
    assert keys(key="n3") == ["N-3"]
    assert keys(process="pair") == []
    assert api.get("overview")["held"] == 5
    assert api.items("unmatched", maxValueBytes=10)[0]["message"]["body"] == '{"orderId"'
    assert api.request("GET", "unmatched", state="hled").status_code == 400


def test_a_discarded_message_is_gone_and_its_caller_is_told(api):
    request = api.call("pair", "ask", {"a": 1, "b": 1}, wait="0s")
    [held] = api.items("unmatched")
    assert [api.request("DELETE", f"unmatched/{held['number']}").status_code for _ in range(2)] == [204, 404]

    reply = api.request("GET", f"replies/{request['messageId']}")
    assert reply.status_code == 404
    assert "discarded" in reply.text
    instance = api.instance(api.call("pair", "open", {"a": 1, "b": 1})["instanceId"])
    assert instance["waitingFor"][0]["source"] == {"operation": "ask"}
    assert api.items("unmatched") == api.items("unmatched", state="dead") == []


def test_a_message_that_has_found_its_instance_cannot_be_discarded(api):
    api.call("pair", "later", {"a": 1, "b": 1})
    [held] = api.items("unmatched")
    instance = api.call("pair", "open", {"a": 1, "b": 1})["instanceId"]
    assert api.request("DELETE", f"unmatched/{held['number']}").status_code == 404
    api.call("pair", "ask", {"a": 1, "b": 1})
    api.wait_for_status(instance)
