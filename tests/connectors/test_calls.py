"""Calls to the outside are made at least once, after the commit. Calls between processes take effect once."""

import threading
import time
from datetime import datetime
from email.utils import formatdate

import pytest

from harness import EXAMPLES, Reply, eventually
from harness.scenario import in_background, process, together, wait_for_counts


def caller(invoke, handlers=""):
    """Starts on `go`, and keeps the answer in `$answer`."""
    return process(
        "caller",
        f"""<receive operation="go" variable="request" createInstance="yes"/>
            <invoke {invoke} variable="answer"><body>$request</body>{handlers}</invoke>""",
    )


def catch(name):
    return f'<catch faultName="{name}"><assign variable="caught">$fault</assign></catch>'


def go(api, body="parcel"):
    return api.call("caller", "go", body)["instanceId"]


def keys(requests):
    return [request.headers["Idempotency-Key"] for request in requests]


def test_a_call_is_made_only_after_its_step_has_committed(proxy, new_node, partner):
    api = new_node("--database-url", proxy.url).start().api
    api.deploy(caller(f'url="{partner.on("/ship", Reply("shipped"))}"'))
    trap = proxy.trap("parcel", "delay")
    started = in_background(go, api)
    assert trap.sprung.wait(30)
    assert api.receive("nothing", wait="300ms") == []
    assert partner.requests() == []
    trap.release.set()
    assert api.wait_for_status(started.result())["variables"]["answer"] == "shipped"


def test_a_call_cut_short_by_a_kill_is_repeated_with_the_same_key(node, api, partner):
    url = partner.on("/charge", Reply(after=threading.Event()), Reply("charged"))
    api.deploy(caller(f'url="{url}" timeout="5m"'))
    instance = go(api)
    partner.wait_for("/charge")
    node.kill()
    node.start()
    assert api.wait_for_status(instance)["variables"]["answer"] == "charged"
    first, second = keys(partner.requests())
    assert first == second


def test_passing_failures_are_retried_with_one_key_and_each_call_has_its_own(api, partner):
    failures = [Reply(status=503), Reply(hang_up=True), Reply(status=429), Reply(status=408)]
    url = partner.on("/charge", *failures, Reply({"ok": True}))
    api.deploy(caller(f'url="{url}" retry="10ms 10ms 10ms 10ms"'))
    for _ in range(2):
        assert api.wait_for_status(go(api, {"amount": 5}))["variables"]["answer"] == {"ok": True}
    *attempts, other = keys(partner.requests())
    assert attempts == [attempts[0]] * 5
    assert other != attempts[0]
    assert [request.json() for request in partner.requests()] == [{"amount": 5}] * 6


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (500, 3)])
def test_a_failed_call_can_be_caught_with_its_status_body_and_attempts(api, partner, status, attempts):
    url = partner.on("/charge", Reply({"error": "no"}, status))
    api.deploy(caller(f'url="{url}" retry="10ms 10ms"', catch("callFailed")))
    fault = api.wait_for_status(go(api))["variables"]["caught"]
    assert (fault["status"], fault["body"], fault["attempts"]) == (status, {"error": "no"}, attempts)
    assert len(partner.requests()) == attempts


def test_a_silent_partner_times_out_on_each_attempt(api, partner):
    url = partner.on("/charge", Reply(after=threading.Event()))
    api.deploy(caller(f'url="{url}" timeout="200ms" retry="10ms"', catch("timeout")))
    fault = api.wait_for_status(go(api))["variables"]["caught"]
    assert (fault["name"], fault["attempts"]) == ("timeout", 2)


def test_an_outage_of_the_partner_is_an_incident_whose_retry_keeps_the_key(api, partner):
    url = partner.on("/charge", Reply(status=502), Reply("charged"))
    api.deploy(caller(f'url="{url}"', '<catchAll><send queue="refunds"/></catchAll>'))
    instance = go(api)
    api.wait_for_status(instance, "incident")
    api.act(instance, "retry")
    assert api.wait_for_status(instance)["variables"]["answer"] == "charged"
    first, second = keys(partner.requests())
    assert first == second
    assert api.receive("refunds", wait="0s") == []


@pytest.mark.parametrize(("action", "status"), [("suspend", "suspended"), ("terminate", "terminated")])
def test_an_answer_does_not_move_an_instance_that_an_operator_stopped(api, database, partner, action, status):
    answer = threading.Event()
    api.deploy(caller(f'url="{partner.on("/charge", Reply("charged", after=answer))}"'))
    instance = go(api)
    partner.wait_for("/charge")
    api.act(instance, action)
    answer.set()
    eventually(lambda: database.query("select 1 from baton.outbox") == [])
    assert api.instance(instance)["status"] == status
    if action == "suspend":
        api.act(instance, "resume")
        assert api.wait_for_status(instance)["variables"]["answer"] == "charged"
    assert len(partner.requests()) == 1


def test_two_nodes_make_each_call_once(start_node, partner):
    apis = [start_node().api, start_node().api]
    apis[0].deploy(caller(f'url="{partner.on("/charge", Reply("charged"))}"'))
    together(lambda n: go(apis[n % 2], n), range(100), threads=8)
    wait_for_counts(apis[0], "caller", completed=100)
    assert sorted(request.json() for request in partner.requests()) == list(range(100))


def test_a_process_gets_the_reply_of_another(api):
    api.deploy(EXAMPLES / "quote.xml")
    api.deploy(caller('process="quote" operation="quote"'))
    instance = go(api, {"customer": "Ada", "items": [{"price": 100, "quantity": 2}]})
    assert api.wait_for_status(instance)["variables"]["answer"] == {"customer": "Ada", "total": 200}


def test_a_one_way_call_ends_when_the_other_process_has_the_message_or_refuses_it(api):
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(caller('process="order" operation="place"', catch("callFailed")))
    assert "caught" not in api.wait_for_status(go(api, {"orderId": 1}))["variables"]
    assert api.wait_for_status(go(api, {"orderId": 1}))["variables"]["caught"]["status"] == 409
    wait_for_counts(api, "order", running=1)


@pytest.mark.parametrize(
    ("outcome", "fault", "status"),
    [
        ('<reply operation="take" faultName="outOfStock"/>', "outOfStock", 422),
        ('<throw faultName="broken"/>', "callFailed", 500),
        ('<assign variable="sum">1 + $item</assign>', "callFailed", 500),
        ("<exit/>", "callFailed", 500),
    ],
    ids=["fault reply", "uncaught fault", "incident", "exit"],
)
def test_a_failure_in_the_called_process_reaches_its_caller(api, outcome, fault, status):
    stock = f"""
        <receive operation="take" variable="item" createInstance="yes"/>
        <if><condition>$item == "plenty"</condition><reply operation="take"/><else>{outcome}</else></if>"""
    api.deploy(process("stock", stock))
    api.deploy(caller('process="stock" operation="take"', catch(fault)))
    caught = api.wait_for_status(go(api))["variables"]["caught"]
    assert (caught["name"], caught["status"]) == (fault, status)


def test_a_call_to_a_process_that_is_not_deployed_is_an_incident_until_it_is(api):
    api.deploy(caller('process="quote" operation="quote"'))
    instance = go(api, {"items": [{"price": 1, "quantity": 1}]})
    api.wait_for_status(instance, "incident")
    api.deploy(EXAMPLES / "quote.xml")
    api.act(instance, "retry")
    assert api.wait_for_status(instance)["variables"]["answer"]["total"] == 6


APPROVAL = process(
    "approval",
    """<receive operation="ask" createInstance="yes"><correlation set="id" key=".body" initiate="yes"/></receive>
       <receive operation="approve"><correlation set="id" key=".body"/></receive>
       <reply operation="ask" status="201"><body>{approved: true}</body></reply>
       <send queue="approved"><body>$instance.id</body></send>""",
)


def test_a_process_whose_caller_has_caught_its_timeout_does_not_go_on(api):
    api.deploy(APPROVAL)
    api.deploy(caller('process="approval" operation="ask" timeout="2s"', catch("timeout")))
    before = api.wait_for_status(go(api))
    wait_for_counts(api, "approval", terminated=1)
    assert api.instance(before["id"]) == before


def test_a_late_reply_is_at_its_location_on_any_node(start_node):
    first, second = start_node(), start_node()
    first.api.deploy(APPROVAL)
    accepted = first.api.try_call("approval", "ask", 1, wait="50ms")
    assert accepted.status_code == 202
    first.kill()
    location = accepted.headers["Location"]
    assert second.api.request("GET", location, wait="0s").status_code == 202
    second.api.call("approval", "approve", 1)
    for _ in range(2):
        reply = second.api.request("GET", location)
        assert (reply.status_code, reply.json()) == (201, {"approved": True})


def test_a_waiting_caller_gets_a_reply_made_on_another_node(start_node):
    one, other = start_node().api, start_node().api
    one.deploy(APPROVAL)
    waiting = in_background(one.call, "approval", "ask", 1)
    eventually(other.instances)
    other.call("approval", "approve", 1)
    assert waiting.result() == {"approved": True}


def test_terminating_an_instance_answers_its_waiting_caller(api):
    api.deploy(APPROVAL)
    waiting = in_background(api.try_call, "approval", "ask", 1)
    [instance] = eventually(api.instances)
    api.act(instance["id"], "terminate")
    assert waiting.result().status_code == 500
    assert instance["id"] in waiting.result().text


def test_a_redirected_call_is_not_taken_for_a_success(api, partner):
    url = partner.on("/charge", Reply("moved", status=302, headers={"Location": "/v2/charge"}))
    api.deploy(caller(f'url="{url}"', catch("callFailed")))
    caught = api.wait_for_status(go(api))["variables"]["caught"]
    assert (caught["status"], "/v2/charge" in caught["message"]) == (302, True)
    assert len(partner.requests()) == 1


def test_retry_after_lengthens_the_next_delay_up_to_an_hour(api, partner):
    def wait_after(retry, **headers):
        url = partner.on("/busy", Reply(status=429, headers=headers))
        api.deploy(caller(f'url="{url}" retry="{retry}"'))
        instance = go(api)
        due = eventually(lambda: api.instance(instance)["waitingFor"][0].get("retryAt"))
        [answered] = [event["at"] for event in api.history(instance) if event["type"] == "answered"]
        return (datetime.fromisoformat(due) - datetime.fromisoformat(answered)).total_seconds()

    waits = {"120": 120, "5": 60, "9" * 30: 3600, "soon": 60, "-1": 60, "Sun, 06 Nov 1994 08:49:37 GMT": 60}
    assert {asked: wait_after("1m", **{"retry-after": asked}) for asked in waits} == waits
    assert 500 < wait_after("1m", **{"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert wait_after("2h", **{"retry-after": "99999"}) == 7200


def test_a_deployment_warns_of_a_process_or_operation_that_is_not_there(api):
    def codes(operation):
        return [found["code"] for found in api.deploy(caller(f'process="callee" operation="{operation}"'))["warnings"]]

    assert codes("run") == ["unknownProcess"]
    callee = process("callee", '<receive operation="run" createInstance="yes"/>')
    assert api.deploy_zip({"a.xml": caller('process="callee" operation="run"'), "b.xml": callee})["warnings"] == []
    assert (codes("walk"), codes("{$request}")) == (["unknownOperation"], [])
