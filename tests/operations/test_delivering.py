"""Finding a message that nothing took, and giving it to the instance that it was meant for."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import EXAMPLES, eventually

PARCELS = """<process name="parcels" xmlns="urn:baton:process">
  <receive operation="open" variable="open" createInstance="yes">
    <correlation set="order" key=".body.id" initiate="yes"/>
  </receive>
  <receive queue="labels" selector="kind = 'label'" variable="label">
    <correlation set="order" key=".body.id"/>
    <correlation set="parcel" key=".body.parcel" initiate="yes"/>
  </receive>
  <receive operation="ask"><correlation set="parcel" key=".body.parcel"/></receive>
  <reply operation="ask"><body>"on its way"</body></reply>
</process>"""

ROUNDS = """<process name="rounds" xmlns="urn:baton:process">
  <receive operation="open" createInstance="yes"/>
  <forEach in='["A-100", "B-200"]' variable="line" parallel="yes">
    <scope>
      <correlationSet name="line"/>
      <send queue="picks"><body>{line: $line}</body><correlation set="line" key=".body.line" initiate="yes"/></send>
      <receive operation="picked"><correlation set="line" key=".body.line"/></receive>
    </scope>
  </forEach>
</process>"""


@pytest.fixture
def api(api):
    api.deploy(EXAMPLES / "order.xml")
    return api


def place(api, key):
    return api.call("order", "place", {"orderId": key})["instanceId"]


def deliver(api, message, instance, **more):
    order = {"instance": instance, "queue": message["queue"], **more}
    return api.request("POST", f"unmatched/{message['number']}/deliver", order, headers={"Baton-Operator": "ann"})


@pytest.mark.parametrize("state", ["held", "dead"])
def test_a_mistyped_payment_reaches_its_order_as_it_was_sent_with_who_and_why(api, state):
    order = place(api, 4711)
    sent = api.call("order", "pay", {"orderId": 4171}, **({"ttl": "50ms"} if state == "dead" else {}))
    [message] = eventually(lambda: api.items("unmatched", state=state, instance=order))
    assert message["nearMisses"][0]["kind"] == "typo"

    after = deliver(api, message, order, reason="the customer rang").json()
    assert (after["status"], after["variables"]["payment"]) == ("completed", {"orderId": 4171})
    history = api.items(f"instances/{order}/history")
    at = next(at for at, event in enumerate(history) if event["type"] == "operated")
    assert [history[at][field] for field in ("action", "operator", "reason")] == ["deliver", "ann", "the customer rang"]
    assert history[at + 1]["messageId"] == sent["messageId"]
    assert api.items("unmatched") == api.items("unmatched", state="dead") == []
    assert api.get("overview")["deadLetters"] == 0
    assert api.instance(place(api, 4171))["status"] == "running"


@pytest.mark.parametrize("state", ["held", "dead"])
def test_of_several_operators_only_one_delivers_it(api, state):
    orders = [place(api, key) for key in range(6)]
    api.call("order", "pay", {"orderId": "x"}, **({"ttl": "50ms"} if state == "dead" else {}))
    [message] = eventually(lambda: api.items("unmatched", state=state))
    with ThreadPoolExecutor(6) as pool:
        statuses = sorted(pool.map(lambda order: deliver(api, message, order).status_code, orders))
    assert statuses[0] == 200
    assert set(statuses[1:]) <= {404, 409}
    assert len(api.instances(status="completed")) == 1


def test_a_message_that_the_instance_cannot_take_stays_where_it_is(api):
    api.deploy(PARCELS)
    ended, suspended, other = place(api, 1), place(api, 2), api.call("parcels", "open", {"id": 3})["instanceId"]
    api.call("order", "pay", {"orderId": 1})
    api.act(suspended, "suspend")
    api.call("order", "pay", {"orderId": 9})
    api.call("parcels", "ask", {"parcel": 9}, wait="0s")
    early, payment = held = api.items("unmatched")
    for message, instance, status, cause in [
        (payment, ended, 409, "completed"),
        (payment, suspended, 409, "suspended"),
        (payment, other, 409, "takes no messages from"),
        (early, other, 409, "no activity takes now"),
        (payment, ended[:-12] + "0" * 12, 404, "no instance"),
        (payment, None, 400, "`instance`"),
    ]:
        refusal = deliver(api, message, instance)
        assert (refusal.status_code, cause in refusal.text) == (status, True), refusal.text
    assert api.items("unmatched") == held
    assert "deliver" not in str(api.items(f"instances/{other}/history"))


def test_it_initiates_its_other_keys_and_its_caller_gets_the_reply(api):
    api.deploy(PARCELS)
    instance = api.call("parcels", "open", {"id": 1})["instanceId"]
    api.send("labels", {"id": 2}, **{"property.kind": "label"})
    api.send("labels", {"id": 2, "parcel": "P-1"}, **{"property.kind": "label"})
    label, keyless = eventually(lambda: api.items("unmatched", address="/queue/labels"), lambda found: len(found) == 2)
    assert "no key to initiate the set parcel" in deliver(api, keyless, instance).text
    keys = deliver(api, label, instance).json()["correlations"]
    assert keys == [{"set": "order", "key": ["1"]}, {"set": "parcel", "key": ["P-1"]}]

    request = api.call("parcels", "ask", {"parcel": "P-2"}, wait="0s")
    deliver(api, api.items("unmatched")[0], instance)
    assert api.get(f"replies/{request['messageId']}") == "on its way"


def test_among_parallel_waits_the_operator_chooses(api):
    api.deploy(ROUNDS)
    instance = api.call("rounds", "open", {})["instanceId"]
    api.call("rounds", "picked", {"line": "B-20"})
    [message] = api.items("unmatched", instance=instance)
    assert "several keys" in deliver(api, message, instance).text
    after = deliver(api, message, instance, keys=[{"set": "line", "key": ["B-200"]}]).json()
    assert [wait["correlations"][0]["key"] for wait in after["waitingFor"]] == [["A-100"]]


def test_a_limited_token_delivers_only_its_own_messages_to_its_own_instances(guarded):
    admin = guarded.admin
    for name in ("shop", "vault"):
        admin.deploy(PARCELS.replace('"parcels"', f'"{name}"').replace('"labels"', '"shop.labels"'))
    own, foreign = (admin.call(name, "open", {"id": 1})["instanceId"] for name in ("shop", "vault"))
    admin.send("shop.labels", {"id": 2, "parcel": 1}, **{"property.kind": "label"})
    [message] = eventually(lambda: admin.items("unmatched"))
    shop = guarded.holder("me", "operator", "shop*")
    assert shop.request("GET", "unmatched", instance=foreign).status_code == 404
    assert deliver(guarded.holder("you", "viewer"), message, own).status_code == 403
    assert [deliver(shop, message, instance).status_code for instance in (foreign, own)] == [404, 200]


@pytest.mark.parametrize("state", ["held", "dead"])
def test_the_first_page_has_a_message_however_many_newer_ones_there_are(api, state):
    api.deploy(PARCELS)
    if state == "dead":
        api.deploy(PARCELS.replace('variable="label"', 'variable="label" hold="0s"'))
    label = {"properties": {"kind": "label"}}
    bodies = [{"id": key, "parcel": 1} for key in ["Ab-4711", *(f"other {n}" for n in range(600))]]
    api.post("queues/labels/batch", {"messages": [{"body": body, **label} for body in bodies]})
    eventually(lambda: api.get("overview")["held" if state == "held" else "deadLetters"] == 601)

    [found] = eventually(lambda: api.get("unmatched", state=state, key=" aB4711")["items"])
    assert found["message"]["body"] == bodies[0]
    assert api.get("unmatched", state=state, key=found["message"]["id"]) == {"items": [found], "next": None}
    assert api.get("unmatched", state=state, key="none") == {"items": [], "next": None}
    # A deployment that computes other keys is followed.
    api.deploy(PARCELS.replace('".body.id"/>', '".body.id + &quot;x&quot;"/>'))
    assert eventually(lambda: api.get("unmatched", state=state, key="ab4711x")["items"])[0]["number"] == found["number"]


def test_instances_are_found_by_all_that_names_them(api):
    api.deploy(PARCELS)
    placed = api.call("order", "place", {"orderId": "Ab-17"}, correlationId="REQ 1")
    paid = api.call("order", "pay", {"orderId": "Ab-17"}, correlationId="bank/9")
    order, again, _ = placed["instanceId"], place(api, "AB17"), place(api, "Ab-170")

    def found(text):
        return [one["id"] for one in api.items("instances", like=text, limit=1)]

    for text in (order[-8:], order[-8:].upper(), placed["messageId"], paid["messageId"].upper(), "REQ 1", " bank/9 "):
        assert found(text) == [order], text
    assert found(" ab-17 ") == [again, order]
    assert found("ab-1") == found("\0") == []


def test_instances_that_start_together_have_different_short_ids(api):
    api.deploy('<process name="each" xmlns="urn:baton:process"><receive queue="in" createInstance="yes"/></process>')
    api.post("queues/in/batch", {"messages": [{"body": n} for n in range(20)]})
    started = eventually(lambda: api.instances(process="each"), lambda found: len(found) == 20)
    assert len({one["id"][-8:] for one in started}) == 20
