"""A call has one outcome: one request is outstanding, any attempt's answer counts, and the rest is withdrawn."""

import threading

import pytest

from harness import Reply, eventually, run_baton
from harness.scenario import in_background, process, take_bodies, together, wait_for_counts, wait_until_taken

START = """<receive operation="go" variable="m" createInstance="yes">
             <correlation set="id" key="1" initiate="yes"/></receive>"""
BODY = "<body>$m</body>"
# Ends the scope that it is in with a fault, when it gets a message.
INTERRUPTIBLE = """<scope><faultHandlers><catchAll><empty/></catchAll></faultHandlers>
  <eventHandlers><onEvent operation="stop"><correlation set="id" key="1"/><throw faultName="stop"/></onEvent>
  </eventHandlers>{}</scope>"""
CALLEE = process(
    "callee",
    """<receive operation="ask" variable="m" createInstance="yes">
         <correlation set="id" key=".body" initiate="yes"/></receive>
       <scope><compensationHandler><send queue="undone"><body>$m</body></send></compensationHandler><empty/></scope>
       <receive operation="approve"><correlation set="id" key=".body"/></receive>
       <reply operation="ask"><body>"approved"</body></reply>
       <wait for="1h"/>""",
)
ASK = f'<invoke process="callee" operation="ask" variable="answer" timeout="1h">{BODY}</invoke>'
BRITTLE = process(
    "callee",
    """<receive operation="ask" variable="m" createInstance="yes"/>
       <reply operation="ask"><body>$m | tonumber</body></reply>""",
)


def run(api, activities, body="parcel"):
    api.deploy(process("caller", START + activities))
    return api.call("caller", "go", body)["instanceId"]


def attempts(api, instance):
    return sum(event["type"] == "called" for event in api.history(instance))


def answer(api, request, body):
    api.post(f"temp-queues/{request['replyTo'].removeprefix('/temp-queue/')}/messages", body)


def end(api, instance, how):
    if how == "fault":
        api.call("caller", "stop")
    else:
        api.act(instance, "terminate", {"compensate": how == "compensate"})
    api.wait_for_status(instance, "completed" if how == "fault" else "terminated")


def the_callee(api):
    [callee] = eventually(lambda: api.instances(process="callee"))
    return callee["id"]


def asking(target, timeout="100ms", retry="50ms " * 1000):
    return f'<invoke {target} variable="answer" timeout="{timeout}" retry="{retry}">{BODY}</invoke>'


@pytest.mark.parametrize(("ack", "waiting"), [("auto", 1), (None, 0)], ids=["acknowledged", "leased"])
def test_a_slow_workers_answer_to_the_first_attempt_counts_and_nothing_piles_up(api, ack, waiting):
    instance = run(api, asking('queue="work"'))
    [first] = eventually(lambda: api.receive("work", ack=ack, max=1))
    made = attempts(api, instance)
    eventually(lambda: attempts(api, instance) >= made + 3)
    assert api.queue("work")["counts"]["waiting"] == waiting
    answer(api, first, "slow")
    assert api.wait_for_status(instance)["variables"]["answer"] == "slow"
    assert (api.receive("work", wait="0s"), api.queue("work")["counts"]["waiting"]) == ([], 0)


def test_a_request_keeps_its_place_in_the_queue_through_retries(api):
    instance = run(api, asking('queue="work"'))
    api.send("work", "later")
    eventually(lambda: attempts(api, instance) >= 3)
    assert [message["body"] for message in api.browse("work")] == ["parcel", "later"]


def test_an_answer_that_comes_during_the_incident_ends_it(api):
    instance = run(api, asking('queue="work"', "2s", ""))
    [request] = api.take("work")
    api.wait_for_status(instance, "incident")
    answer(api, request, "late")
    assert api.wait_for_status(instance)["variables"]["answer"] == "late"


def test_a_call_that_has_timed_out_leaves_no_request_until_it_is_retried(api):
    instance = run(api, asking('queue="work"', "{$m}", "10ms 10ms"), "50ms")
    api.wait_for_status(instance, "incident")
    assert api.browse("work") == []
    api.patch(f"instances/{instance}/variables", {"m": "1h"})
    api.act(instance, "retry")
    assert take_bodies(api, "work") == ["1h"]


@pytest.mark.parametrize("how", ["terminate", "compensate", "fault"])
def test_a_request_that_nobody_took_is_withdrawn_however_the_activity_ends(api, how):
    api.send("work", "another's")
    instance = run(api, INTERRUPTIBLE.format(asking('queue="work"', "1h")))
    assert len(api.browse("work")) == 2
    end(api, instance, how)
    assert take_bodies(api, "work") == ["another's"]
    assert api.queue("work")["counts"]["waiting"] == 0


def test_a_request_that_comes_back_after_its_call_has_ended_is_not_delivered_again(api):
    instance = run(api, asking('queue="work"', "1h"))
    [request] = api.receive("work")
    api.act(instance, "terminate")
    api.nack("work", request)
    assert api.browse("work") == []
    assert (api.queue("work")["counts"]["waiting"], api.queue("work")["counts"]["leased"]) == (0, 0)


def test_no_request_is_left_when_calls_end_while_workers_lease_and_return_them(api):
    start = '<receive operation="go" variable="m" createInstance="yes"/>'
    api.deploy(process("caller", start + asking('queue="work"', "1h", "")))
    api.put("queues/work", {"maxDeliveries": 1000, "redeliveryDelays": ["0s"]})
    instances = together(lambda n: api.call("caller", "go", n)["instanceId"], range(100), threads=4)
    ending = in_background(together, lambda instance: api.act(instance, "terminate"), instances, threads=4)

    def churn(_):
        while not ending.done():
            if leased := api.receive("work", max=20, wait="0s"):
                api.nack("work", *leased)

    together(churn, range(2))
    ending.result()
    eventually(lambda: api.queue("work")["counts"], lambda counts: counts["removed"] == 100)
    assert (api.browse("work"), api.queue("work")["counts"]["waiting"]) == ([], 0)


def test_the_first_reply_on_a_topic_withdraws_the_copies_that_nobody_took(api):
    for name in ("quick", "idle"):
        api.put(f"subscriptions/{name}", {"topic": "quotes"})
    instance = run(api, asking('topic="quotes"', "1h"))
    answer(api, api.take("quick")[0], 7)
    api.wait_for_status(instance)
    assert api.browse("idle") == []


def test_a_copy_that_a_process_made_of_a_request_is_not_withdrawn(api):
    tap = """<receive queue="work" variable="m" headers="h" createInstance="yes"/>
             <send queue="audit" headers="h"><body>$m</body></send>"""
    api.deploy(process("tap", tap))
    instance = run(api, asking('queue="work"', "1h"))
    eventually(lambda: api.browse("audit"))
    api.act(instance, "terminate")
    assert take_bodies(api, "audit") == ["parcel"]


def test_a_request_that_is_held_for_another_process_is_withdrawn(api):
    late = """<receive operation="open" createInstance="yes">
                <correlation set="id" key=".body" initiate="yes"/></receive>
              <receive operation="ask"><correlation set="id" key=".body"/></receive><reply operation="ask"/>"""
    api.deploy(process("callee", late))
    instance = run(api, ASK)
    eventually(lambda: api.items("unmatched"))
    api.act(instance, "terminate")
    eventually(lambda: not api.items("unmatched"))
    assert api.instance(api.call("callee", "open", "parcel")["instanceId"])["status"] == "running"


def test_a_write_that_has_not_begun_is_withdrawn(start_node, tmp_path):
    api = start_node().api
    write = '<write file="out/{$m}"><body>$m</body></write>'
    api.act(run(api, write, "unwanted"), "terminate")
    wanted = run(api, write, "wanted")
    start_node("--files", f"out={tmp_path}")
    api.wait_for_status(wanted)
    assert [path.name for path in tmp_path.rglob("*wanted")] == ["wanted"]


def test_an_http_call_that_has_not_begun_is_withdrawn(start_node, partner, tmp_path):
    (tmp_path / "c.toml").write_text(f'[endpoints.e]\nurl = "{partner.url}"\nmax-calls = 1')
    api, go_on = start_node("--config", tmp_path / "c.toml").api, threading.Event()
    partner.on("/*", Reply(after=go_on))
    start = '<receive operation="go" variable="m" createInstance="yes"/>'
    api.deploy(process("caller", start + '<invoke endpoint="e" path="/{$m}" timeout="1h"/>'))
    _, second, third = (api.call("caller", "go", name)["instanceId"] for name in "abc")
    api.act(second, "terminate")
    go_on.set()
    api.wait_for_status(third)
    assert [request.path for request in partner.requests()] == ["/a", "/c"]


@pytest.mark.parametrize(("how", "undone"), [("terminate", []), ("compensate", ["parcel"]), ("fault", ["parcel"])])
def test_a_called_process_ends_with_its_call(api, database, how, undone):
    api.deploy(CALLEE)
    instance = run(api, INTERRUPTIBLE.format(ASK))
    callee = the_callee(api)
    end(api, instance, how)
    api.wait_for_status(callee, "terminated")
    assert [message["body"] for message in api.browse("undone")] == undone
    [operated] = [event for event in api.history(callee) if event["type"] == "operated"]
    assert instance in str(operated)
    assert database.query("select call from baton.callees") == []


WORKER = process(
    "callee",
    """<receive queue="work" headers="h" createInstance="yes"/><wait for="1h"/>
       <send to="{$h.replyTo}"><body>1</body></send><wait for="1h"/>""",
)
STANDARD = """<process name="callee" targetNamespace="urn:t" xmlns:t="urn:t"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import importType="http://schemas.xmlsoap.org/wsdl/" namespace="urn:t" location="t.wsdl"/>
  <partnerLinks><partnerLink name="client" partnerLinkType="t:Link" myRole="desk"/></partnerLinks>
  <variables><variable name="m" messageType="t:Note"/></variables>
  <sequence>
    <receive partnerLink="client" operation="ask" variable="m" createInstance="yes"/>
    <wait><for>'PT1H'</for></wait>
    <reply partnerLink="client" operation="ask" variable="m"/>
  </sequence>
</process>"""
STANDARD_WSDL = """<definitions targetNamespace="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:t="urn:t"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><x:schema targetNamespace="urn:t"><x:element name="note" type="x:string"/></x:schema></types>
  <message name="Note"><part name="note" element="t:note"/></message>
  <portType name="Desk"><operation name="ask"><input message="t:Note"/><output message="t:Note"/></operation></portType>
  <l:partnerLinkType name="Link"><l:role name="desk" portType="t:Desk"/></l:partnerLinkType>
</definitions>"""


def ask_through_a_queue(api, *patience):
    """The callee is a standard process, which replies when its timer is fired."""
    descriptor = """<deployment xmlns="urn:baton:deployment"><process name="callee">
      <provide partnerLink="client" operation="ask" queue="work"/></process></deployment>"""
    api.deploy_zip({"t.wsdl": STANDARD_WSDL, "callee.bpel": STANDARD, "baton.xml": descriptor})
    api.deploy(process("caller", START + asking('queue="work"', *patience)))
    note = '<note xmlns="urn:t">parcel</note>'
    return api.call("caller", "go", note, headers={"content-type": "application/xml"})["instanceId"]


@pytest.mark.parametrize("has_reply", [True, False])
def test_retries_start_no_more_instances_while_one_works_on_the_request(api, database, has_reply):
    if not has_reply:
        api.deploy(WORKER)
    instance = ask_through_a_queue(api) if has_reply else run(api, asking('queue="work"'))
    wait_until_taken(api, "work")
    made = attempts(api, instance)
    eventually(lambda: attempts(api, instance) >= made + 3)
    callee = the_callee(api)
    api.act(instance, "terminate")
    eventually(lambda: database.query("select call from baton.callees") == [])
    assert api.instance(callee)["status"] == ("terminated" if has_reply else "running")


def test_a_scenario_starts_no_more_instances_for_retries_either(tmp_path):
    (tmp_path / "caller.xml").write_text(process("caller", START + asking('queue="work"', "1m", "1s 1s 1s")))
    (tmp_path / "callee.xml").write_text(WORKER.replace("1h", "3m", 1))
    (tmp_path / "caller.test.xml").write_text("""<scenarios><deploy path="caller.xml"/><deploy path="callee.xml"/>
      <scenario name="slow"><send operation="go">1</send><advance by="10m"/>
        <expectInstance status="completed"/><expectInstance process="callee" status="running" count="1"/>
      </scenario></scenarios>""")
    result = run_baton("test", tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_worker_that_has_sent_its_answer_no_longer_counts_as_working(api, database):
    api.deploy(WORKER)
    instance = run(api, asking('queue="work"', "1h"))
    callee = the_callee(api)
    assert len(database.query("select call from baton.callees")) == 1
    api.act(callee, "fire-timer")
    api.wait_for_status(instance)
    assert (api.instance(callee)["status"], database.query("select call from baton.callees")) == ("running", [])


@pytest.mark.parametrize("then", ["reply", "skip"])
def test_a_process_behind_a_queue_outlives_a_timeout_but_not_the_call(api, then):
    instance = ask_through_a_queue(api, "2s", "")
    callee = the_callee(api)
    api.wait_for_status(instance, "incident")
    api.act(instance, "retry")
    api.wait_for_status(instance, "incident")
    assert (the_callee(api), api.instance(callee)["status"]) == (callee, "running")
    if then == "reply":
        api.act(callee, "fire-timer")
        api.wait_for_status(instance)
    else:
        api.act(instance, "skip")
        api.wait_for_status(callee, "terminated")
        assert instance in str([event for event in api.history(callee) if event["type"] == "operated"])


@pytest.mark.parametrize("by_queue", [False, True])
def test_a_called_process_ends_with_a_caller_whose_state_is_damaged(api, database, by_queue):
    if not by_queue:
        api.deploy(CALLEE)
    instance = ask_through_a_queue(api, "1h") if by_queue else run(api, ASK)
    callee = the_callee(api)
    database.query("update baton.instances set state = 'x' where id = %s returning 1", instance)
    api.act(instance, "terminate")
    api.wait_for_status(callee, "terminated")


def test_a_process_that_has_replied_is_on_its_own(api):
    api.deploy(CALLEE)
    instance = run(api, f'{ASK}<send queue="answered"/><wait for="1h"/>')
    callee = the_callee(api)
    api.call("callee", "approve", "parcel")
    api.take("answered")
    api.act(instance, "terminate")
    # A later call between processes has been handled after whatever the termination sent.
    run(api, ASK, "next")
    wait_for_counts(api, "callee", running=2)
    assert api.instance(callee)["status"] == "running"


def test_termination_reaches_the_end_of_a_chain_of_calls(api):
    chain = """<receive operation="ask" variable="n" createInstance="yes"/>
        <if><condition>$n > 0</condition>
          <invoke process="callee" operation="ask" timeout="1h"><body>$n - 1</body></invoke>
          <else><wait for="1h"/></else></if><reply operation="ask"/>"""
    api.deploy(process("callee", chain))
    instance = run(api, ASK, 4)
    wait_for_counts(api, "callee", running=5)
    api.act(instance, "terminate")
    wait_for_counts(api, "callee", terminated=5)


def test_repairing_a_called_process_repairs_its_caller(api):
    api.deploy(BRITTLE)
    instance = run(api, ASK)
    callee = the_callee(api)
    assert callee in api.wait_for_status(instance, "incident")["fault"]["message"]
    api.patch(f"instances/{callee}/variables", {"m": "7"})
    api.act(callee, "retry")
    assert api.wait_for_status(instance)["variables"]["answer"] == 7


def test_retrying_the_caller_starts_no_second_instance_unless_the_request_was_corrected(api):
    api.deploy(BRITTLE)
    instance = run(api, ASK)
    api.wait_for_status(instance, "incident")
    assert api.act(instance, "retry")["status"] == "running"
    api.act(the_callee(api), "retry")
    api.wait_for_status(instance, "incident")
    wait_for_counts(api, "callee", incident=1)
    api.patch(f"instances/{instance}/variables", {"m": "7"})
    api.act(instance, "retry")
    assert api.wait_for_status(instance)["variables"]["answer"] == 7
    wait_for_counts(api, "callee", terminated=1, completed=1)


def test_skipping_the_reply_of_a_called_process_tells_its_caller(api):
    api.deploy(BRITTLE)
    instance = run(api, ASK)
    api.wait_for_status(instance, "incident")
    assert api.act(the_callee(api), "skip")["status"] == "completed"
    eventually(lambda: "skipped the reply" in api.instance(instance)["fault"]["message"])


@pytest.mark.parametrize(
    ("reply", "counts"), [('<reply operation="ask"/>', {"incident": 128}), ("", {"completed": 127, "incident": 1})]
)
def test_a_process_that_calls_itself_without_end_is_stopped(api, reply, counts):
    endless = '<receive operation="ask" variable="m" createInstance="yes"/>' + ASK + reply
    api.deploy(process("callee", endless))
    run(api, ASK)
    wait_for_counts(api, "callee", **counts)
    for stopped in api.instances(process="callee", status="incident")[::50]:
        message = api.instance(stopped["id"])["fault"]["message"]
        assert "depth of at most 128" in message
        assert len(message) < 500


def test_a_process_may_hand_over_to_itself_for_ever_if_it_waits_in_between(api):
    relay = """<receive operation="ask" variable="n" createInstance="yes"/>
        <if><condition>$n % 100 == 0</condition><wait for="1ms"/></if>
        <if><condition>$n > 1</condition><invoke process="callee" operation="ask"><body>$n - 1</body></invoke></if>"""
    api.deploy(process("callee", relay))
    api.call("callee", "ask", 150)
    wait_for_counts(api, "callee", completed=150)
