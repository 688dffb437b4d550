"""A stored version that does not compile, or compiles to another shape: its work waits, and nothing else does."""

import threading

import pytest

from harness import Reply, eventually
from harness.clock import Clock
from harness.monitoring import failures
from harness.scenario import process, take_bodies, wait_for_counts

KEY = '<correlation set="id" key=".body.id"/>'
OPENING = """<receive {source} variable="order" createInstance="yes">
  <correlation set="id" key=".body.id" initiate="yes"/></receive>"""


def done(word):
    return f'<send queue="done"><body>"{word} \\($order.id)"</body></send>'


def shop(deadline="1h", source='operation="place"'):
    sources = {"queue": "payments", "topic": "payments.>", "operation": "pay"}
    branches = "".join(f'<onMessage {kind}="{name}">{KEY}{done(kind)}</onMessage>' for kind, name in sources.items())
    alarm = f'<onAlarm for="{deadline}">{done("expired")}</onAlarm>'
    return process("shop", f"{OPENING.format(source=source)}<pick>{branches}{alarm}</pick>")


OTHER = process(
    "other",
    """<receive topic="payments.>" variable="order" createInstance="yes"/><wait for="10ms"/>
    <send queue="seen"><body>$order.id</body></send>""",
)


def edit_stored_files(database, old, new):
    """Gives what undoes it."""
    change = "update baton.files set content = convert_to(replace(convert_from(content, 'utf8'), %s, %s), 'utf8')"
    database.query(change, old, new)
    return lambda: database.query(change, new, old)


def break_source(database):
    """As if a later compiler lacked one of its elements."""
    opening = '<process name="shop" xmlns="urn:baton:process">'
    return edit_stored_files(database, opening, f"{opening}<gone/>")


def shift_activities(database):
    """As if a later compiler numbered them in another way."""
    return edit_stored_files(database, "<pick>", "<empty/><pick>")


def break_before_shapes_were_stored(database):
    database.query("update baton.process_versions set shape = null, inputs = null")
    return break_source(database)


def wait_until_put_aside(database, timers):
    eventually(lambda: database.query("select count(*) from baton.deferred_wakes") == [(timers,)])


@pytest.mark.parametrize("damage", [break_source, shift_activities, break_before_shapes_were_stored])
def test_its_work_waits_and_goes_on_as_if_baton_had_only_been_late(node, api, database, damage):
    api.deploy(shop("10m"))
    api.deploy(OTHER)
    api.deploy(process("payer", '<receive operation="go" variable="m" createInstance="yes"/>'
                       '<invoke process="shop" operation="pay" timeout="1h"><body>$m</body></invoke>'))  # fmt: skip
    for number in range(1, 5):
        api.call("shop", "place", {"id": number})
    node.stop()
    clock = Clock(database)
    repair = damage(database)

    node.start()
    api.send("payments", {"id": 1})
    api.publish("payments.card", {"id": 2})
    payer = api.call("payer", "go", {"id": 3})["instanceId"]
    refused = api.try_call("shop", "place", {"id": 5})

    assert (refused.status_code, "version 1 of shop cannot run" in refused.text) == (503, True)
    [failure] = eventually(lambda: failures(api))
    assert (failure["task"], failure["subject"]) == ("process", "shop")
    clock.advance(minutes=10)
    wait_until_put_aside(database, timers=4)
    api.publish("payments.card", {"id": 6})
    assert take_bodies(api, "seen", 2) == [2, 6]
    assert api.receive("done", wait="0s") == []

    node.stop()
    repair()
    node.start()

    assert sorted(take_bodies(api, "done", 4)) == ["expired 4", "operation 3", "queue 1", "topic 2"]
    api.wait_for_status(payer)
    assert (failures(api), api.items("unmatched", state="dead")) == ([], [])


def test_messages_keep_their_order_and_a_held_one_outlasts_its_hold(node, api, database):
    api.deploy(shop(source='topic="orders"').replace("<onMessage ", '<onMessage hold="10m" '))
    api.call("shop", "pay", {"id": "early"})
    node.stop()
    clock = Clock(database)
    repair = break_source(database)

    node.start()
    for number in range(150):
        api.publish("orders", {"id": number})
        api.publish("payments.card", {"id": number})
    clock.advance(minutes=10)
    eventually(lambda: database.query("select held_until from baton.parked") == [(None,)])
    api.publish("orders", {"id": "early"})
    node.stop()
    repair()
    node.start()

    assert take_bodies(api, "done", 151) == [*(f"topic {number}" for number in range(150)), "operation early"]


def test_the_answer_to_a_call_waits_for_its_instance(node, api, database, partner):
    url = partner.on("/charge", Reply("paid", after=(answer := threading.Event())))
    charge = f'<invoke url="{url}" timeout="1h" variable="answer"/>'
    api.deploy(process("shop", f'<receive operation="go" createInstance="yes"/>{charge}'))
    instance = api.call("shop", "go")["instanceId"]
    partner.wait_for("/charge")
    node.kill()
    repair = break_source(database)
    answer.set()

    node.start()
    eventually(lambda: database.query("select waits_for from baton.mail") == [("shop",)], timeout=60)
    node.stop()
    repair()

    assert node.start().api.wait_for_status(instance)["variables"]["answer"] == "paid"
    assert len(partner.requests("/charge")) == 2


def test_another_process_on_its_queue_gets_what_its_selector_leaves(node, api, database):
    for name, selector in (("shop", "kind = 'retail'"), ("trade", "kind = 'trade'")):
        opening = OPENING.format(source=f'queue="orders" selector="{selector}"')
        api.deploy(process(name, opening + done(name)))
    node.stop()
    repair = break_source(database)

    node.start()
    for number, kind in enumerate(["retail", "trade"]):
        api.send("orders", {"id": number}, **{"property.kind": kind})
    assert take_bodies(api, "done") == ["trade 1"]
    node.stop()
    repair()

    assert take_bodies(node.start().api, "done") == ["shop 0"]


def test_another_process_on_its_queue_gets_the_messages_whose_key_it_has(node, api, database):
    for number, name in enumerate(("shop", "trade")):
        api.deploy(shop().replace('name="shop"', f'name="{name}"'))
        api.call(name, "place", {"id": number})
    node.stop()
    repair = break_source(database)

    node.start()
    for number in range(2):
        api.send("payments", {"id": number})
    assert take_bodies(api, "done") == ["queue 1"]
    node.stop()
    repair()

    assert take_bodies(node.start().api, "done") == ["queue 0"]


def test_an_old_version_that_cannot_be_repaired_is_left_by_terminating_its_instances(node, api, database):
    api.deploy(shop())
    stranded = api.call("shop", "place", {"id": 1})["instanceId"]
    api.deploy(shop("2h"))
    sound = api.call("shop", "place", {"id": 2})["instanceId"]
    node.stop()
    database.query("update baton.process_versions set shape = 'another' where version = 1")

    node.start()
    api.send("payments", {"id": 2})
    assert api.instance(stranded)["fault"]["name"] == "unusableVersion"
    assert len(api.instances(process="shop", include="correlations")) == 2
    assert [api.request("POST", f"instances/{one}/fire-timer").status_code for one in (stranded, sound)] == [503] * 2
    assert api.act(stranded, "terminate")["status"] == "terminated"

    assert take_bodies(api, "done") == ["queue 2"]
    assert api.call("shop", "place", {"id": 1})["outcome"] == "started"
    wait_for_counts(api, "shop", terminated=1, completed=1, running=1)


def test_deploying_the_files_again_repairs_a_stored_copy_that_was_damaged(node, api, database):
    api.deploy(shop())
    api.call("shop", "place", {"id": 1})
    node.stop()
    break_source(database)
    node.start().api.publish("payments.card", {"id": 1})
    eventually(lambda: failures(api))

    api.deploy(shop())

    assert take_bodies(api, "done") == ["topic 1"]
    eventually(lambda: not failures(api))
