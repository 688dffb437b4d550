"""One bad message or instance neither fails nor starves its neighbours, and an operator can repair or end it."""

import pytest

from harness import EXAMPLES, eventually
from harness.scenario import dead_letter, process, send_all, take_bodies, together, wait_for_counts

SHARE = process(
    "share",
    """<receive queue="bills" variable="bill" createInstance="yes">
         <correlation set="bill" key=".body.id" initiate="yes"/>
       </receive>
       <send queue="seen"><body>$bill.id</body></send>
       <assign variable="share">$bill.total / $bill.people</assign>
       <receive operation="settle"><correlation set="bill" key=".body"/></receive>""",
)
NAPPER = process(
    "napper",
    """<receive queue="naps" variable="id" createInstance="yes"/>
       <wait for="1ms"/>
       <send queue="rested"><body>$id</body></send>""",
)


@pytest.mark.parametrize("work", ["1", "[range(20000)] | add"], ids=["cheap rounds", "costly rounds"])
def test_endless_loops_leave_room_for_requests_queues_timers_and_deployments(api, work):
    spinner = f"""
        <receive operation="spin" createInstance="yes"/>
        <while><condition>true</condition><assign variable="result">{work}</assign></while>"""
    api.deploy(process("spinner", spinner))
    spinners = together(lambda _: api.call("spinner", "spin")["instanceId"], range(6))
    api.deploy(NAPPER)
    api.deploy(EXAMPLES / "quote.xml")
    for n in range(3):
        assert api.call("quote", "quote", {"items": [{"price": n, "quantity": 1}]})["total"] == n + 5
        api.send("naps", n)
        assert take_bodies(api, "rested") == [n]
    assert {api.instance(spinner)["status"] for spinner in spinners} == {"running"}
    together(lambda spinner: api.act(spinner, "terminate"), spinners)
    wait_for_counts(api, "spinner", terminated=6)


def test_a_failing_expression_stops_one_instance_which_an_edit_and_a_retry_repair(api):
    api.deploy(SHARE)
    send_all(api, "bills", [{"id": n, "total": 12, "people": "three" if n == 7 else 3} for n in range(20)])
    wait_for_counts(api, "share", running=19, incident=1)
    [broken] = [instance["id"] for instance in api.instances(status="incident")]
    assert api.call("share", "settle", 7)["instanceId"] == broken
    api.act(broken, "retry")
    assert api.instance(broken)["status"] == "incident"

    api.patch(f"instances/{broken}/variables", {"bill": {"id": 7, "total": 12, "people": 4}})
    api.act(broken, "retry")
    assert api.wait_for_status(broken)["variables"]["share"] == 3
    assert take_bodies(api, "seen", 20) == list(range(20))


def test_a_message_whose_key_expression_fails_does_not_block_its_queue(api):
    api.deploy(SHARE)
    send_all(api, "bills", [{"id": 1, "total": 1, "people": 1}, "no object", {"id": 2, "total": 1, "people": 1}])
    assert take_bodies(api, "seen", 2) == [1, 2]
    assert dead_letter(api, "bills")[0] == "no object"


@pytest.fixture
def damaged(api, database):
    """Of five instances that wait for a queue message or an alarm, the one with the key 2 cannot be read."""
    waiter = """
        <receive operation="open" variable="id" createInstance="yes">
          <correlation set="id" key=".body" initiate="yes"/>
        </receive>
        <pick>
          <onMessage queue="nudges"><correlation set="id" key=".body"/><empty/></onMessage>
          <onAlarm for="1h"><empty/></onAlarm>
        </pick>
        <send queue="done"><body>$id</body></send>"""
    api.deploy(process("waiter", waiter))
    instance = [api.call("waiter", "open", n)["instanceId"] for n in range(5)][2]
    database.query("update baton.instances set state = 'damaged' where id = %s", instance)
    return instance


def test_an_unreadable_instance_does_not_hold_up_the_messages_of_others(api, damaged):
    send_all(api, "nudges", list(range(5)))
    assert take_bodies(api, "done", 4) == [0, 1, 3, 4]
    body, why = dead_letter(api, "nudges")
    assert body == 2
    assert "cannot be read" in why


def test_an_unreadable_instance_does_not_hold_up_timers(api, database, damaged):
    database.query("update baton.instances set wake_at = now() where id = %s", damaged)
    api.deploy(NAPPER)
    api.send("naps", 1)
    assert take_bodies(api, "rested") == [1]
    eventually(lambda: database.query("select 1 from baton.instances where wake_at <= now()") == [])


def test_an_unreadable_instance_fails_only_the_requests_that_need_it(api, damaged):
    responses = together(lambda n: api.try_call("waiter", "open", n), [2, *range(10, 30)])
    assert [response.status_code for response in responses] == [500] + [202] * 20


def test_a_suspended_instance_keeps_its_messages_and_timers_until_it_is_resumed(api):
    ticker = """
        <receive operation="start" createInstance="yes"><correlation set="id" key=".body" initiate="yes"/></receive>
        <scope>
          <eventHandlers><onAlarm repeatEvery="50ms"><send queue="ticks"/></onAlarm></eventHandlers>
          <receive operation="stop"><correlation set="id" key=".body"/></receive>
        </scope>"""
    api.deploy(process("ticker", ticker))
    instance = api.call("ticker", "start", 1)["instanceId"]
    api.act(instance, "suspend")
    api.receive("ticks", max=100, wait="0s", ack="auto")
    assert api.receive("ticks", wait="300ms") == []
    api.act(instance, "resume")
    api.take("ticks", 2)

    api.act(instance, "suspend")
    assert api.call("ticker", "stop", 1)["outcome"] == "delivered"
    assert api.instance(instance)["status"] == "suspended"
    api.act(instance, "resume")
    api.wait_for_status(instance)
    assert api.request("POST", f"instances/{instance}/resume").status_code == 409
