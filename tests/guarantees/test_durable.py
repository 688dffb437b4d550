"""What was accepted survives, and takes effect once, whatever crashes and whichever answer is lost."""

import itertools

import httpx
import pytest

from harness import EXAMPLES, eventually
from harness.scenario import (
    clock,
    in_background,
    process,
    send_all,
    take_bodies,
    together,
    wait_for_counts,
    wait_until,
)

RELAY = process(
    "relay",
    """<pick createInstance="yes">
         <onMessage operation="relay" variable="item"><empty/></onMessage>
         <onMessage queue="in" variable="item"><empty/></onMessage>
       </pick>
       <send queue="out"><body>$item + " relayed"</body></send>""",
)


@pytest.fixture
def behind_proxy(proxy, new_node):
    node = new_node("--database-url", proxy.url).start()
    node.api.deploy(RELAY)
    return node


def test_nothing_is_answered_or_sent_before_the_commit(proxy, behind_proxy, api):
    trap = proxy.trap("parcel", "delay")
    receipt = in_background(behind_proxy.api.call, "relay", "relay", "parcel")
    assert trap.sprung.wait(30)
    assert api.receive("out", wait="300ms") == []
    assert api.instances() == []
    assert not receipt.done()
    trap.release.set()
    assert receipt.result()["outcome"] == "started"
    assert take_bodies(api, "out") == ["parcel relayed"]


def test_what_was_accepted_survives_a_crash_of_node_and_database(private_postgres, node, api):
    api.deploy(EXAMPLES / "order.xml")
    placed = api.call("order", "place", {"orderId": 1})
    api.call("order", "pay", {"orderId": 2})
    api.send("letters", "dear all")
    node.kill()
    private_postgres.crash()
    private_postgres.start()
    node.start()
    assert api.call("order", "pay", {"orderId": 1})["instanceId"] == placed["instanceId"]
    api.call("order", "place", {"orderId": 2})
    wait_for_counts(api, "order", completed=2)
    assert take_bodies(api, "letters") == ["dear all"]


@pytest.mark.parametrize("mishap", ["lose_commit", "lose_answer"])
@pytest.mark.parametrize("source", ["operation", "queue"])
def test_a_connection_cut_at_the_commit_takes_effect_once(proxy, behind_proxy, mishap, source):
    api = behind_proxy.api
    trap = proxy.trap("parcel relayed", mishap)
    if source == "operation":
        started = api.call("relay", "relay", "parcel")["instanceId"]
        assert [instance["id"] for instance in api.instances()] == [started]
    else:
        api.send("in", "parcel")
    assert trap.sprung.wait(30)
    assert take_bodies(api, "out") == ["parcel relayed"]
    wait_for_counts(api, "relay", completed=1)


@pytest.mark.parametrize("mishap", ["lose_commit", "lose_answer"])
def test_a_request_in_doubt_says_so_and_is_safe_to_repeat_with_its_key(proxy, behind_proxy, mishap):
    def relay():
        return behind_proxy.api.try_call("relay", "relay", "parcel", headers={"Idempotency-Key": "p-1"})

    proxy.trap("parcel", mishap, then_outage=True)
    response = relay()
    assert response.status_code == 503
    assert "may or may not have taken effect" in response.json()["detail"]
    proxy.come_up()
    eventually(relay, lambda response: response.status_code == 202)
    assert take_bodies(behind_proxy.api, "out") == ["parcel relayed"]


def test_a_node_killed_before_its_commit_leaves_the_whole_step_to_another(proxy, behind_proxy, start_node):
    trap = proxy.trap("parcel relayed", "delay")
    behind_proxy.api.send("in", "parcel")
    assert trap.sprung.wait(30)
    api = start_node().api
    assert ([message["body"] for message in api.browse("in")], api.instances()) == (["parcel"], [])
    behind_proxy.kill()
    proxy.go_down()
    assert take_bodies(api, "out") == ["parcel relayed"]
    assert (api.browse("in"), len(api.instances())) == ([], 1)


def test_every_message_takes_effect_once_while_the_node_is_killed_again_and_again(node, api, database):
    countdown = """
        <receive queue="countdown" variable="item" createInstance="yes"/>
        <wait for="1ms"/>
        <send queue="seen"><body>[$item.id, $item.left]</body></send>
        <if><condition>$item.left > 0</condition><send queue="countdown"><body>$item | .left -= 1</body></send></if>"""
    api.deploy(process("countdown", countdown))
    send_all(api, "countdown", [{"id": number, "left": 49} for number in range(20)])
    for progress in (100, 300, 500, 700):
        eventually(lambda: database.query("select count(*) from baton.instances")[0][0], progress.__le__)
        node.kill()
        node.start()
    wait_for_counts(api, "countdown", completed=1000)
    assert sorted(map(tuple, take_bodies(api, "seen", 1000))) == list(itertools.product(range(20), range(50)))


def test_a_timer_that_fell_due_while_the_node_was_dead_fires_once(node, api, database, start_node):
    reminder = """
        <receive operation="set" variable="at" createInstance="yes"/>
        <wait until="{$at}"/>
        <send queue="reminders"><body>now</body></send>"""
    api.deploy(process("reminder", reminder))
    due = int(clock(database)) + 3
    instance = api.call("reminder", "set", due)["instanceId"]
    node.kill()
    wait_until(database, due + 0.1)
    together(lambda start: start(), [node.start, start_node])
    api.wait_for_status(instance)
    [fired_at] = take_bodies(api, "reminders")
    assert fired_at > due


def test_one_idempotency_key_raced_on_two_nodes_acts_once(start_node):
    apis = [start_node().api, start_node().api]
    apis[0].deploy(RELAY)
    apis[0].deploy(EXAMPLES / "quote.xml")

    def act(attempt):
        api, key = apis[attempt % 2], {"Idempotency-Key": f"key-{attempt // 6}"}
        quoted = api.try_call("quote", "quote", {"items": [{"price": attempt // 6, "quantity": 1}]}, headers=key)
        receipts = api.call("relay", "relay", "called", headers=key), api.send("in", "sent", headers=key)
        return receipts, quoted.json(), quoted.headers["Baton-Instance-Id"]

    results = together(act, range(60), threads=12)
    assert results == [first for first in results[::6] for _ in range(6)]
    assert sorted(take_bodies(apis[0], "out", 20)) == ["called relayed"] * 10 + ["sent relayed"] * 10
    wait_for_counts(apis[0], "quote", completed=10)


def test_a_caller_whose_node_died_gets_the_reply_by_repeating_its_key(node, api):
    approval = """
        <receive operation="ask" createInstance="yes"><correlation set="id" key=".body" initiate="yes"/></receive>
        <receive operation="approve"><correlation set="id" key=".body"/></receive>
        <reply operation="ask"><body>"approved"</body></reply>"""
    api.deploy(process("approval", approval))
    waiting = in_background(api.call, "approval", "ask", 7, headers={"Idempotency-Key": "a"})
    eventually(api.instances)
    node.kill()
    assert isinstance(waiting.exception(), httpx.TransportError)
    node.start()
    api.call("approval", "approve", 7)
    assert api.call("approval", "ask", 7, headers={"Idempotency-Key": "a"}) == "approved"
    wait_for_counts(api, "approval", completed=1)


def test_a_large_variable_survives_steps_and_a_restart_and_is_stored_once(node, api, database):
    archive = """
        <receive operation="store" variable="file" createInstance="yes">
          <correlation set="id" key=".correlationId" initiate="yes"/>
        </receive>
        <forEach in="[1, 2, 3]" variable="round">
          <receive operation="touch"><correlation set="id" key=".body"/></receive>
        </forEach>
        <receive operation="fetch"><correlation set="id" key=".body"/></receive>
        <reply operation="fetch"><body>$file</body></reply>"""
    api.deploy(process("archive", archive))
    content = bytes(range(256)) * 16_000
    api.call("archive", "store", content, correlationId="f")
    for _ in range(3):
        api.call("archive", "touch", "f")
    node.kill()
    node.start()
    assert api.try_call("archive", "fetch", "f").content == content
    assert database.query("select count(*) from baton.large_values") == [(1,)]
    assert database.query("select max(octet_length(state)) < 2000 from baton.instances") == [(True,)]
