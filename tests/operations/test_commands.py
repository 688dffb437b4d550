"""An operator's commands to one instance, and retiring versions."""

import pytest

from harness import EXAMPLES, ApiError, Reply, eventually

ORDER = EXAMPLES / "order.xml"
ALICE = {"Baton-Operator": "alice"}


def process(content, name="p", source='operation="start"'):
    return f"""<process name="{name}" xmlns="urn:baton:process">
      <receive {source} variable="input" createInstance="yes"/>{content}</process>"""


def start(api, content):
    api.deploy(process(content))
    return api.call("p", "start", {"word": "x"})["instanceId"]


def events(api, instance, kind):
    return [event for event in api.history(instance) if event["type"] == kind]


def refusal(call):
    with pytest.raises(ApiError) as caught:
        call()
    return caught.value.status, caught.value.problem["detail"]


def test_history_has_who_and_why_of_each_command_that_took_effect(api):
    instance = start(api, '<log>$input.word | tonumber</log><log>"x" | tonumber</log><wait for="1h"/><wait for="1h"/>')
    api.request("PATCH", f"instances/{instance}/variables", {"input": {"word": "1"}}, headers=ALICE, reason="a typo")
    assert refusal(lambda: api.act(instance, "resume"))[0] == 409
    actions = ["retry", "skip", "fire-timer", "suspend", "resume"]
    statuses = [api.post(f"instances/{instance}/{it}", {"reason": it}, headers=ALICE)["status"] for it in actions]
    assert statuses == ["incident", "running", "running", "suspended", "running"]
    assert api.act(instance, "terminate")["status"] == "terminated"

    assert [(it["action"], it["operator"], it["reason"]) for it in events(api, instance, "operated")] == [
        ("setVariables", "alice", "a typo"),
        ("retry", "alice", "retry"),
        ("skip", "alice", "skip"),
        ("fireTimer", "alice", "fire-timer"),
        ("suspend", "alice", "suspend"),
        ("resume", "alice", "resume"),
        ("terminate", None, None),
    ]
    assert len(events(api, instance, "skipped")) == len(events(api, instance, "timerFired")) == 1


def test_a_misspelt_option_is_refused_and_does_nothing(api):
    instance = start(api, '<wait for="1h"/>')
    status, detail = refusal(lambda: api.act(instance, "terminate", {"compensat": True}))
    assert (status, 'did you mean "compensate"' in detail) == (400, True)
    assert refusal(lambda: api.act(instance, "suspend", {"reason": "x" * 3000}))[0] == 400
    assert api.instance(instance)["status"] == "running"


def test_a_calls_pending_retry_is_fired_by_the_time_that_the_instance_shows(api, partner):
    url = partner.on("/charge", Reply(status=503), Reply({}))
    instance = start(api, f'<invoke name="charge" url="{url}" retry="1h"/>')
    wait = eventually(lambda: api.instance(instance)["waitingFor"][0], lambda wait: wait["retryAt"])
    status, detail = refusal(lambda: api.act(instance, "fire-timer", {"activity": "other"}))
    assert (status, f"charge at {wait['retryAt']}" in detail) == (409, True)
    api.act(instance, "fire-timer", {"activity": wait["activity"], "due": wait["retryAt"]})
    api.wait_for_status(instance)


def test_compensation_goes_on_after_a_crash_and_ends_the_instance_as_terminated(node, api, partner):
    url = partner.on("/refund", Reply(status=503), Reply({}))
    instance = start(
        api,
        f"""<scope><compensationHandler><send queue="undone"><body>"stock"</body></send></compensationHandler>
              <empty/></scope>
            <scope><compensationHandler><invoke url="{url}" retry="1h"/></compensationHandler><empty/></scope>
            <scope><terminationHandler><send queue="undone"><body>"wait"</body></send></terminationHandler>
              <wait for="1h"/></scope>""",
    )
    shown = api.act(instance, "terminate", {"compensate": True})
    assert (shown["status"], shown["compensating"]) == ("running", True)
    eventually(lambda: api.instance(instance)["waitingFor"][0]["retryAt"])
    node.kill()
    node.start()
    api.act(instance, "fire-timer")
    api.wait_for_status(instance, "terminated")
    assert [message["body"] for message in api.take("undone", 2)] == ["wait", "stock"]


def test_a_callee_that_fails_is_started_again_only_by_an_operator(api):
    api.deploy(process('<log>"x" | tonumber</log><reply operation="start"/>', name="callee"))
    caller = start(api, '<invoke process="callee" operation="start" retry="1ms 1ms"/>')
    fault = api.wait_for_status(caller, "incident")["fault"]
    [callee] = api.instances(process="callee")
    assert (fault["attempts"], callee["id"] in fault["message"]) == (1, True)
    api.act(callee["id"], "terminate")
    eventually(lambda: "terminated" in api.instance(caller)["fault"]["message"])
    api.act(caller, "retry")
    eventually(lambda: len(api.instances(process="callee")) == 2)


def test_a_retired_version_starts_nothing_while_its_instances_go_on(api, start_node):
    other = start_node().api
    api.deploy(ORDER)
    live = api.call("order", "place", {"orderId": 1})["instanceId"]
    [retired] = api.post("processes/order/versions/1/retire", {"reason": "recall"}, headers=ALICE)["items"]
    assert (retired["version"], retired["operator"], retired["reason"]) == (1, "alice", "recall")

    api.deploy(ORDER)
    assert other.process("order")["retired"]
    status, detail = refusal(lambda: other.call("order", "place", {"orderId": 2}))
    assert (status, "version 1 of order is retired" in detail) == (409, True)
    other.call("order", "pay", {"orderId": 1})
    api.wait_for_status(live)

    assert api.post("processes/order/versions/1/reinstate")["items"] == []
    assert other.call("order", "place", {"orderId": 2})["outcome"] == "started"
    assert refusal(lambda: api.post("processes/order/versions/2/retire"))[0] == 404


@pytest.mark.parametrize("way_back", ["reinstate", "deploy"])
def test_messages_stay_in_their_queue_while_the_process_is_retired(api, way_back):
    relay = '<send queue="out"><body>$input</body></send>'
    untyped = 'queue="in" selector="JMSType is null"'
    api.deploy(process(relay, source=untyped))
    api.deploy(process(relay, name="witness", source='queue="in" selector="JMSType = \'last\'"'))
    api.post("processes/p/versions/1/retire")
    for number in range(3):
        api.send("in", number)
    api.send("in", 99, type="last")
    assert [message["body"] for message in api.take("out")] == [99]
    assert [message["body"] for message in api.browse("in")] == [0, 1, 2]

    if way_back == "reinstate":
        api.post("processes/p/versions/1/reinstate")
    else:
        api.deploy(process(relay + "<empty/>", source=untyped))
    assert [message["body"] for message in api.take("out", 3)] == [0, 1, 2]


def test_a_message_in_line_keeps_its_place_while_the_process_is_retired(api):
    api.deploy(process('<wait for="1h"/>', source='queue="in" oneAtATime="queue"'))
    for number in range(3):
        api.send("in", number)
    eventually(lambda: len(api.items("processes/p/messages")) == 2)
    api.post("processes/p/versions/1/retire")
    api.act(api.instances(process="p")[0]["id"], "fire-timer")
    assert api.instances(status="running") == []

    api.post("processes/p/versions/1/reinstate")
    [second] = api.instances(status="running")
    assert api.instance(second["id"])["variables"]["input"] == 1
    assert [message["body"] for message in api.items("processes/p/messages")] == [2]


def test_a_retired_process_skips_the_ticks_of_its_schedule(api):
    api.deploy(process("<empty/>", source='schedule="* * * * * *"'))
    api.post("processes/p/versions/1/retire")
    [before] = api.items("schedules")
    [after] = eventually(lambda: api.items("schedules"), lambda found: found[0]["skipped"] > before["skipped"])
    assert after["fired"] == before["fired"]


def test_an_edited_document_is_sent_on_with_its_content_type(api):
    api.deploy(process('<wait for="1h"/><send queue="out"><body>$input</body></send>'))
    latin = {"content-type": "text/xml; charset=iso-8859-1"}
    instance = api.call("p", "start", b"<city>Koln</city>", headers=latin)["instanceId"]

    status, cause = refusal(lambda: api.patch(f"instances/{instance}/variables", {"input": "<city>Köln</town>"}))
    assert status == 422
    assert "variable input" in cause
    assert "XML" in cause
    api.patch(f"instances/{instance}/variables", {"input": "<city>Köln</city>"})
    api.act(instance, "fire-timer")

    [sent] = api.take("out")
    assert (sent["contentType"], sent["body"]) == ("text/xml; charset=utf-8", "<city>Köln</city>")
