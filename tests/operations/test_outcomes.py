"""Jobs and retries tell what came of them, and instances keep their past through rounds, faults and migrations."""

import threading
import time

import pytest

from harness import Reply, eventually, run_baton
from harness.scenario import in_background, process

START = '<receive operation="go" variable="input" createInstance="yes"/>'


def start(api, activities, *inputs):
    api.deploy(process("p", START + activities))
    return [api.call("p", "go", one)["instanceId"] for one in inputs]


def ended(api, job):
    return eventually(lambda: api.get(f"jobs/{job['id']}"), lambda found: found["status"] != "running")


def behind(api, job, outcome):
    return {
        one["instanceId"]: one["detail"] for one in api.items(f"jobs/{job['id']}/instances", outcome=outcome, limit=1)
    }


def test_a_retry_job_follows_each_call_that_it_sets_off_and_lists_who_is_behind_each_count(api, partner):
    url = partner.on("/first", Reply({}))
    partner.on("/second/good", Reply({}))
    partner.on("/second/down", Reply(status=503))
    partner.on("/second/thrown", Reply({}))
    steps = f"""<log>$settings.n + 1 | if . == 1 then error("unset") end</log><invoke url="{url}" retry=""/>
        <invoke url="{partner.url}/second/{{$input}}" retry=""/>
        <if><condition>$input == "thrown"</condition><throw faultName="refused"/></if><wait for="1h"/>"""
    good, down, thrown, sound = start(api, steps, "good", "down", "thrown", "good")
    api.put("settings/n", 1)
    api.act(sound, "retry")

    job = ended(api, api.post("jobs", {"action": "retry", "ids": [good, down, thrown, sound]}))

    assert [job[it] for it in ("succeeded", "skipped", "failed", "waiting", "pending")] == [1, 1, 2, 0, 0]
    assert (list(behind(api, job, "succeeded")), list(behind(api, job, "skipped"))) == ([good], [sound])
    failed = behind(api, job, "failed")
    assert list(failed) == [down, thrown]
    assert "incident again: callFailed" in failed[down]
    assert "503" in failed[down]
    assert "ended with a fault: refused" in failed[thrown]
    assert api.request("GET", f"jobs/{job['id']}/instances", outcome="lost").status_code == 400


def test_a_stopped_job_says_who_stopped_it_and_which_instances_it_had_not_counted(api, database):
    ids = start(api, '<log>$input | tonumber</log><invoke queue="work" timeout="1h"/>', *["x"] * 70)
    ended(api, api.post("jobs", {"action": "setVariables", "variables": {"input": "1"}}, process="p"))
    waiting = "select 1 from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    with database.connect() as connection, connection.transaction():
        connection.execute("select from baton.instances where id = %s for update", [ids[0]])
        job = api.post("jobs", {"action": "retry"}, process="p")
        eventually(lambda: database.query(waiting))
        assert list(behind(api, job, "pending")) == ids
        stop = in_background(
            api.post, f"jobs/{job['id']}/cancel", {"reason": "wrong"}, headers={"Baton-Operator": "bo"}
        )
        eventually(lambda: len(database.query(waiting)) >= 2)
    job = stop.result()

    assert api.get(f"jobs/{job['id']}")["stopped"] == {"operator": "bo", "reason": "wrong"}
    called, left = list(behind(api, job, "waiting")), list(behind(api, job, "pending"))
    assert (called + left, len(called), len(left)) == (ids, job["waiting"], job["pending"])
    assert {one["id"] for one in api.instances(status="incident")} == set(left)


def test_the_command_line_waits_for_the_call_of_one_retry(node, api, partner):
    answer = threading.Event()
    url = partner.on("/charge", Reply(status=503), Reply(status=503, after=answer), Reply({}))
    [instance] = start(api, f'<invoke url="{url}" retry=""/>', {})
    api.wait_for_status(instance, "incident")

    def retry():
        return run_baton("instances", "retry", instance, env={"BATON_URL": node.url})

    first = in_background(retry)
    partner.wait_for("/charge", 2)
    answer.set()
    assert (first.result().returncode, "incident again" in first.result().stderr) == (1, True)
    second = retry()
    assert (second.returncode, "completed" in second.stdout) == (0, True)


def test_a_previewed_job_can_fire_one_alarm_of_several(api):
    alarms = """<onAlarm name="remind" for="1h"><send queue="reminded"><body>1</body></send></onAlarm>
        <onAlarm name="escalate" for="9h"><send queue="escalated"><body>1</body></send></onAlarm>"""
    start(api, f'<scope name="open"><eventHandlers>{alarms}</eventHandlers><wait for="1d"/></scope>', 1)
    preview = api.get("jobs/preview", process="p")
    shown = {"at": preview["at"], "count": preview["timers"]["escalate"]}

    job = ended(api, api.post("jobs", {"action": "fireTimer", "activity": "escalate", "preview": shown}, process="p"))
    assert job["succeeded"] == 1
    assert (len(api.browse("escalated")), api.browse("reminded")) == (1, [])


def test_a_preview_counts_the_timers_that_can_be_fired_by_their_activity(api):
    steps = """<if><condition>$input == 1</condition><wait name="short" for="1h"/>
        <elseif><condition>$input == 2</condition><wait name="long" for="9h"/></elseif>
        <else><invoke name="ask" queue="unanswered" timeout="1h"/></else></if>"""
    ids = start(api, steps, 1, 2, 2, 3)

    def counts(**query):
        preview = api.get("jobs/preview", process="p", **query)
        return preview["actions"]["fireTimer"], preview["timers"]

    # A call's timeout is not among them.
    assert counts() == (3, {"short": 1, "long": 2})
    assert counts(activity="long") == (2, {"long": 2})
    shown = {"at": api.get("jobs/preview", process="p")["at"], "count": 2}
    job = ended(api, api.post("jobs", {"action": "fireTimer", "activity": "long", "preview": shown}, process="p"))
    assert (job["total"], job["succeeded"]) == (2, 2)
    assert [api.instance(one)["status"] for one in ids] == ["running", "completed", "completed", "running"]


def test_a_preview_counts_exactly_and_its_job_goes_no_further(api):
    keyed = START.replace("/>", '><correlation set="id" key=".body" initiate="yes"/></receive>')
    steps = """<log>$input | tonumber</log><if><condition>$input == "1"</condition><wait for="1h"/>
        <else><receive queue="never"><correlation set="id" key=".body"/></receive></else></if>"""
    api.deploy(process("p", keyed + steps))
    broken, timed, _ = (api.call("p", "go", one)["instanceId"] for one in ("x", "1", "2"))
    api.act(timed, "suspend")
    preview = api.get("jobs/preview", process="p")
    assert [preview["actions"][it] for it in ("retry", "suspend", "resume", "fireTimer", "terminate")] == [
        1,
        1,
        1,
        0,
        3,
    ]
    assert api.get("jobs/preview", ids=f"{broken},{timed}")["actions"]["terminate"] == 2

    later = api.call("p", "go", "3")["instanceId"]
    api.act(timed, "resume")
    shown = {"at": preview["at"], "count": 1}
    assert api.request("POST", "jobs", {"action": "suspend", "preview": shown}, process="p").status_code == 409
    assert ended(api, api.post("jobs", {"action": "fireTimer", "preview": shown}, process="p"))["total"] == 1
    job = ended(api, api.post("jobs", {"action": "terminate", "preview": shown | {"count": 3}}, process="p"))
    assert (job["total"], api.instance(later)["status"]) == (2, "running")


def test_the_fault_filter_finds_incidents_and_faulted_instances(api):
    steps = """<if><condition>$input == "a"</condition><throw faultName="refused"/></if>
        <if><condition>$input == "refused"</condition><throw faultName="other"/></if><log>$input | tonumber</log>"""
    first, other, stuck, _, second = start(api, steps, "a", "refused", "x", "1", "a")

    def found(**filters):
        return [one["id"] for one in api.instances(**filters)]

    assert found(fault="refused", limit=1) == found(fault="refused", status="faulted", process="p") == [second, first]
    assert (found(fault="other"), found(fault="expressionFailed")) == ([other], [stuck])
    assert found(fault="refused", status="incident") == found(fault="refused", value="x") == []


def test_a_migration_keeps_the_time_already_waited(api):
    [instance] = start(api, '<wait name="rest" for="1h"/>', {})
    time.sleep(2)
    api.deploy(process("p", START + '<empty/><wait name="pause" for="1h"/>'))
    api.act(instance, "migrate", {"version": 2, "mapping": {"rest": "pause"}})
    [at] = api.instance(instance)["activityIds"]
    api.act(instance, "fire-timer")

    def longest():
        return [one["maxMs"] for one in api.get("processes/p/activities")["items"] if one["activityId"] == at]

    assert eventually(longest)[0] >= 2000


PARSE = "<log>$input | tonumber</log>"


@pytest.mark.parametrize(
    ("action", "steps", "cause"),
    [
        ({"action": "skip"}, "<log>error</log>{next}", "skipped, and it has an incident again"),
        ({"action": "fireTimer"}, '<wait for="1h"/>{next}', "fired, and it has an incident"),
        (
            {"action": "terminate", "compensate": True},
            '<scope><compensationHandler>{next}</compensationHandler><empty/></scope><wait for="1h"/>',
            "compensation was started, and it has an incident",
        ),
    ],
    ids=["skip", "fire", "compensate"],
)
def test_a_job_counts_what_follows_its_command_at_once_or_after_a_call(api, partner, action, steps, cause):
    partner.on("/1", Reply({}))
    partner.on("/2", Reply(status=503))
    then = f'<sequence>{PARSE}<invoke url="{partner.url}/{{$input}}" retry=""/></sequence>'
    sound, refused, unparsed = start(api, steps.format(next=then), "1", "2", "x")

    job = ended(api, api.post("jobs", action, process="p"))

    failed = behind(api, job, "failed")
    assert (list(behind(api, job, "succeeded")), list(failed)) == ([sound], [refused, unparsed])
    assert (f"{cause}: callFailed" in failed[refused], f"{cause}: expressionFailed" in failed[unparsed]) == (True, True)


def test_a_resume_job_counts_what_the_inbox_and_the_overdue_timers_lead_to(api):
    key = '<correlation set="id" key=".body"'
    steps = (
        f"""<pick><onMessage operation="pay">{key}/><empty/></onMessage><onAlarm for="2s"><empty/></onAlarm></pick>"""
    )
    api.deploy(process("p", START.replace("/>", f'>{key} initiate="yes"/></receive>') + steps + PARSE))
    ids = []
    for one in ("paid", "overdue", "1"):
        ids.append(api.call("p", "go", one)["instanceId"])
        api.act(ids[-1], "suspend")
    api.call("p", "pay", "paid")
    [due] = [wait["due"] for wait in api.instance(ids[-1])["waitingFor"] if wait["type"] == "timer"]
    eventually(lambda: api.get("jobs/preview", process="p")["at"][:19] > due[:19])

    job = ended(api, api.post("jobs", {"action": "resume"}, process="p"))

    assert (list(behind(api, job, "failed")), list(behind(api, job, "succeeded"))) == (ids[:2], ids[2:])
    assert [api.instance(one)["status"] for one in ids] == ["incident", "incident", "completed"]


def test_a_job_on_named_instances_keeps_to_its_preview(api):
    running, suspended = ids = start(api, '<wait for="1h"/>', 1, 2)
    api.act(suspended, "suspend")
    shown = {"at": api.get("jobs/preview", ids=",".join(ids))["at"], "count": 1}
    api.act(suspended, "resume")
    request = {"action": "suspend", "ids": ids, "preview": shown}
    assert api.request("POST", "jobs", request).status_code == 409

    api.act(suspended, "suspend")
    job = ended(api, api.post("jobs", request))
    assert (job["total"], list(behind(api, job, "succeeded"))) == (1, [running])
