"""Schedules: declared by a process or made through the API, on one node or several, and across downtime."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from harness import EXAMPLES, eventually, run_baton
from harness.scenario import process


def job(source, then=""):
    return f"""<process name="job" xmlns="urn:baton:process">
      <receive {source} variable="tick" createInstance="yes"/>
      <send queue="ticks"><body>$tick</body></send>{then}
    </process>"""


def instant(text):
    return datetime.fromisoformat(text.replace("Z", "+00:00"))


def times(messages):
    return [instant(message["body"]["scheduledAt"]) for message in messages]


def steps(instants):
    return {later - earlier for earlier, later in pairwise(instants)}


def now(api):
    """By the database's clock."""
    return instant(api.get("schedules/preview", cron="@every 1s", count=1)["items"][0]) - timedelta(seconds=1)


def test_preview_gives_times_in_utc_and_names_a_mistake(api):
    query = {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "after": "2026-03-28T00:00:00Z", "count": 3}
    expected = ["2026-03-28T01:30:00Z", "2026-03-29T01:00:00Z", "2026-03-30T00:30:00Z"]
    assert api.get("schedules/preview", **query) == {"items": expected}
    refused = api.request("GET", "schedules/preview", cron="0 25 * * *")
    assert (refused.status_code, "hour" in refused.json()["detail"]) == (422, True)


def test_each_tick_fires_once_on_three_nodes(start_node):
    api, *_ = [start_node().api for _ in range(3)]
    api.deploy(job('schedule="@every 100ms"'))
    assert steps(times(api.take("ticks", 25))) == {timedelta(milliseconds=100)}


def test_a_declared_schedule_is_changed_paused_and_run_without_redeploying(api):
    api.deploy(job("""schedule="@yearly" parameters='{size: 1}'"""))
    [listed] = api.items("schedules")
    assert (listed["name"], listed["process"], listed["declared"], listed["overridden"]) == ("job", "job", True, False)

    api.patch("schedules/job", {"cron": "* * * * * *", "parameters": {"size": 2}})
    [tick] = api.take("ticks")
    assert (tick["body"]["parameters"], tick["body"]["manual"], times([tick])[0].microsecond) == ({"size": 2}, False, 0)

    paused = api.post("schedules/job/pause")
    assert (paused["paused"], paused["nextAt"], paused["overridden"]) == (True, None, True)
    api.post("schedules/job/run")
    assert api.take("ticks", paused["fired"])[-1]["body"]["manual"]
    assert api.post("schedules/job/resume")["fired"] == paused["fired"] + 1
    assert not api.take("ticks")[0]["body"]["manual"]
    assert api.process("job")["version"] == 1
    assert api.request("DELETE", "schedules/job").status_code == 409


def test_a_change_outlives_a_deployment_until_the_process_says_something_new(api):
    api.deploy(job('schedule="@yearly"'))
    api.patch("schedules/job", {"cron": "@monthly", "paused": True})
    api.deploy(job('schedule="@yearly"', "<empty/>"))
    assert api.get("schedules/job")["cron"] == "@monthly"
    api.deploy(job('schedule="@weekly"'))
    assert [(found["cron"], found["paused"]) for found in api.items("schedules")] == [("@weekly", True)]
    api.deploy(job('operation="go"'))
    assert api.items("schedules") == []


def test_a_schedule_made_through_the_api_reaches_an_operation_a_queue_or_a_topic(api):
    api.deploy(job('operation="go"'))
    api.put("subscriptions/heard", {"topic": "beats"})
    targets = {
        "ticks": {"process": "job", "operation": "go"},
        "direct": {"queue": "direct"},
        "heard": {"topic": "beats"},
    }
    for queue, target in targets.items():
        made = api.request("PUT", f"schedules/{queue}", {"cron": "200ms", "parameters": {"for": queue}, **target})
        assert made.status_code == 201
        body = api.take(queue)[0]["body"]
        assert (body["schedule"], body["parameters"]) == (queue, {"for": queue})
        assert api.request("DELETE", f"schedules/{queue}").status_code == 204
    assert api.items("schedules") == []


@pytest.mark.parametrize("source", ["queue", "topic"])
def test_a_tick_that_a_process_makes_a_dead_letter_is_reported_as_one(node, api, source):
    key = '<correlation set="run" key=".body.parameters.run" initiate="yes"/>'
    api.deploy(process("job", f'<receive {source}="beats" createInstance="yes">{key}</receive>'))
    api.put("schedules/beat", {"cron": "@yearly", source: "beats"})

    tick = api.post("schedules/beat/run")
    command = run_baton("schedules", "run", "beat", env={"BATON_URL": node.url})

    assert tick["outcome"] == "dead"
    assert (command.returncode, f"became a dead letter: {tick['reason'][:20]}" in command.stderr) == (1, True)
    api.patch("schedules/beat", {"parameters": {"run": 1}})
    assert api.post("schedules/beat/run")["outcome"] == "sent"


def test_a_damaged_schedule_is_paused_and_can_be_replaced(api, database):
    api.put("schedules/beat", {"cron": "@every 100ms", "queue": "before"})
    database.query("update baton.schedules set definition = 'scribble'")
    assert eventually(lambda: api.items("schedules"), lambda found: found[0]["paused"])[0]["cron"] == "damaged"

    api.put("schedules/beat", {"cron": "@every 100ms", "queue": "after", "paused": False})

    assert api.take("after")[0]["body"]["schedule"] == "beat"


def test_a_wrong_schedule_is_refused_with_its_cause(api):
    for body, cause in [
        ({"queue": "q"}, "cron"),
        ({"cron": "@daily"}, "needs a target"),
        ({"cron": "@daily", "queue": "q", "topic": "t"}, "one target"),
        ({"cron": "@daily", "process": "nobody", "operation": "go"}, "no process named"),
        ({"cron": "@daily", "queue": "q", "timezone": "Europe/Lisbn"}, "Europe/Lisbon"),
        ({"cron": "@daily", "queue": "q", "parameters": [1]}, "object"),
        ({"cron": "@daily", "topic": "t", "overlap": "skip"}, "allow overlap"),
    ]:
        refused = api.request("PUT", "schedules/wrong", body)
        assert refused.status_code in (400, 422)
        assert cause in refused.json()["detail"]
    assert api.request("POST", "schedules/wrong/run").status_code == 404
    assert api.request("POST", "schedules/wrong/run", {"parameters": {}}).status_code == 400


@pytest.mark.parametrize("missed", ["once", "all", "skip"])
def test_ticks_missed_during_downtime(node, missed):
    api, step = node.api, timedelta(milliseconds=200)
    api.put("schedules/beat", {"cron": "@every 200ms", "queue": "ticks", "missed": missed})
    node.stop()
    stopped = datetime.now().astimezone()
    back = eventually(lambda: datetime.now().astimezone(), lambda time: time - stopped > 5 * step)
    node.start()
    eventually(lambda: instant(api.get("schedules/beat")["nextAt"]) > now(api))
    fired = api.post("schedules/beat/pause")["fired"]
    ticks = api.take("ticks", fired) if fired else []

    made_up = [time for time in times(ticks) if stopped < time < back - step]
    assert bool(made_up) == (missed == "all")
    if missed == "all":
        assert steps(times(ticks)) == {step}


@pytest.mark.parametrize(("missed", "runs"), [("once", 1), ("skip", 0)])
def test_a_single_missed_tick_is_made_up_for_unless_it_is_to_be_skipped(node, missed, runs):
    api = node.api
    due = now(api).replace(microsecond=0) + timedelta(seconds=3)
    api.put("schedules/beat", {"cron": due.strftime("%S %M %H * * *"), "queue": "ticks", "missed": missed})
    node.kill()
    eventually(lambda: datetime.now().astimezone() > due)
    node.start()
    schedule = eventually(lambda: api.get("schedules/beat"), lambda found: instant(found["nextAt"]) > due)
    assert (schedule["fired"], times(api.browse("ticks"))) == (runs, [due] * runs)


def test_ticks_are_skipped_while_a_run_is_live(api):
    api.deploy(job('schedule="@every 100ms" overlap="skip"', '<wait for="1h"/>'))
    eventually(lambda: api.get("schedules/job")["skipped"] >= 3)
    [run] = api.instances(process="job")
    api.act(run["id"], "terminate")
    assert len(api.take("ticks", 2)) == 2
    assert len(api.instances(process="job", status="running")) == 1


def test_the_nightly_example_reports_on_each_region(api):
    api.deploy(EXAMPLES / "nightly-report.xml")
    api.patch("schedules/nightly-report", {"parameters": {"regions": ["east", "west"], "days": 7}})
    api.post("schedules/nightly-report/run")
    reports = [message["body"] for message in api.take("reports", 2)]
    assert [report["region"] for report in reports] == ["east", "west"]
    assert {(instant(report["until"]) - instant(report["from"])).days for report in reports} == {7}
