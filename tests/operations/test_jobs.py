"""One command for many instances."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually
from harness.jobs import outcome, run, stopping_at, wait_until_stopped
from harness.scenario import process

# Each firing of its timer sends one message, so a command that is repeated shows.
TICKER = """<process name="ticker" xmlns="urn:baton:process">
  <receive queue="tickers" variable="n" createInstance="yes"/>
  <while><condition>true</condition><wait name="nap" for="1h"/><send queue="ticks"><body>$n</body></send></while>
</process>"""
SPAWNER = """<process name="spawner" xmlns="urn:baton:process">
  <receive operation="spawn" variable="count" createInstance="yes"/>
  <forEach in="[range($count)]" variable="n"><send queue="tickers"><body>$n</body></send></forEach>
</process>"""
PARSER = """<process name="parser" xmlns="urn:baton:process">
  <receive operation="parse" variable="word" createInstance="yes"/>
  <log>$word | tonumber</log><wait for="1h"/>
</process>"""


def tickers(api, count):
    """Their ids, in the order in which a job takes them."""
    api.deploy_files({"ticker.xml": TICKER, "spawner.xml": SPAWNER})
    api.call("spawner", "spawn", count)
    found = eventually(lambda: api.instances(process="ticker"), lambda found: len(found) == count)
    return sorted(instance["id"] for instance in found)


def test_incidents_are_repaired_by_filter(api):
    api.deploy(PARSER)
    *broken, sound = (api.call("parser", "parse", word)["instanceId"] for word in ("x", "y", "1"))
    assert run(api, {"action": "setVariables", "variables": {"word": "2"}}, status="incident") == (2, 0, 0)
    job = api.post("jobs", {"action": "retry", "reason": "fixed"}, process="parser", headers={"Baton-Operator": "bo"})
    assert (job["total"], job["filter"], outcome(api, job)) == (2, "process=parser", (2, 0, 0))

    assert [api.instance(it)["variables"]["word"] for it in (*broken, sound)] == ["2", "2", "1"]
    last = [event for event in api.history(broken[0]) if event["type"] == "operated"][-1]
    assert (last["action"], last["operator"], last["reason"], last["job"]) == ("retry", "bo", "fixed", job["id"])
    assert [it["action"] for it in api.items("jobs", limit=1)] == ["retry", "setVariables"]


def test_named_instances_are_counted_by_outcome(api):
    first, second = tickers(api, 2)
    api.act(second, "suspend")
    missing = str(uuid.uuid4())
    job = api.post("jobs", {"action": "fireTimer", "ids": [first, first, second, missing]})
    assert outcome(api, job) == (1, 1, 1)
    assert api.get(f"jobs/{job['id']}")["failures"] == [
        {
            "instanceId": missing,
            "detail": f"there is no instance {missing}; one that has ended is deleted after its retention",
        }
    ]


def test_a_selection_that_could_be_wider_than_meant_is_refused(api):
    [instance] = tickers(api, 1)
    for body, filters, status in [
        ({}, {}, 400),
        ({"ids": []}, {}, 400),
        ({}, {"process": "ticker", "key": ""}, 400),
        ({}, {"proces": "ticker"}, 400),
        ({"ids": [instance]}, {"process": "ticker"}, 400),
        ({"dryRun": True}, {"process": "ticker"}, 400),
        ({}, {"status": "completed"}, 422),
        ({}, {"process": "tickr"}, 404),
        ({"action": "migrate", "version": 1}, {"status": "running"}, 422),
    ]:
        assert api.request("POST", "jobs", {"action": "terminate", **body}, **filters).status_code == status, filters
    assert api.items("jobs") == []


@pytest.mark.parametrize("action", [{"action": "fireTimer"}, {"action": "migrate", "version": 2}])
def test_other_nodes_finish_the_job_of_one_that_is_killed_and_repeat_nothing(node, api, database, start_node, action):
    ids = tickers(api, 300)
    api.deploy(TICKER.replace("<while>", "<empty/><while>"))
    with stopping_at(database, ids[150]):
        job = api.post("jobs", action, process="ticker")
        wait_until_stopped(database)
        assert 0 < api.get(f"jobs/{job['id']}")["succeeded"] <= 150
        node.kill()
    api, _ = start_node().api, start_node()

    assert outcome(api, job) == (300, 0, 0)
    assert database.query("select distinct steps from baton.instances where process = 'ticker'") == [(2,)]
    assert database.query("select count(*) from baton.job_items") == [(0,)]
    if action["action"] == "fireTimer":
        assert sorted(message["body"] for message in api.browse("ticks")) == list(range(300))
    else:
        assert {instance["version"] for instance in api.instances(process="ticker")} == {2}


def test_a_cancelled_job_leaves_the_rest_alone(api, database):
    ids = tickers(api, 300)
    with ThreadPoolExecutor() as pool, stopping_at(database, ids[250]):
        with stopping_at(database, ids[0]):
            job = api.post("jobs", {"action": "suspend"}, process="ticker")
            wait_until_stopped(database)
            cancelling = pool.submit(api.post, f"jobs/{job['id']}/cancel")
            wait_until_stopped(database, 2)
        cancelled = cancelling.result(timeout=30)
    assert (cancelled["status"], 0 < cancelled["succeeded"] < 250) == ("cancelled", True)

    assert run(api, {"action": "resume"}, process="ticker") == (cancelled["succeeded"], 0, 0)
    assert api.get(f"jobs/{job['id']}") == cancelled


def test_a_bulk_migration_can_be_rehearsed_and_keeps_each_obstacle(api):
    api.deploy(PARSER)
    stuck, waiting = (api.call("parser", "parse", word)["instanceId"] for word in ("x", "1"))
    api.deploy(PARSER.replace("<log>$word | tonumber</log>", ""))
    api.call("parser", "parse", "new")

    assert run(api, {"action": "migrate", "version": 2, "dryRun": True}, process="parser") == (1, 1, 1)
    assert api.instance(waiting)["version"] == 1
    assert run(api, {"action": "migrate", "version": 2}, process="parser") == (1, 1, 1)
    assert [api.instance(it)["version"] for it in (stuck, waiting)] == [1, 2]
    [failure] = api.items("jobs")[0]["failures"]
    assert (failure["instanceId"], "log at line 3 is running" in failure["detail"]) == (stuck, True)


def test_a_skip_job_passes_over_an_instance_that_has_failed_at_a_later_step_since(api, database):
    steps = "".join(f'<assign name="{name}" variable="n">"x" | tonumber</assign>' for name in ("notify", "charge"))
    api.deploy(process("twice", f'<receive operation="go" createInstance="yes"/>{steps}'))
    *others, overtaken = (api.call("twice", "go", {})["instanceId"] for _ in range(65))

    # The job's first batch waits for this row, so the last instance can be skipped by hand before the second.
    with database.connect() as connection, connection.transaction():
        connection.execute("select from baton.instances where id = %s for update", [others[0]])
        job = api.post("jobs", {"action": "skip"}, process="twice", activity="notify")
        api.act(overtaken, "skip", {"activity": "notify"})

    done = eventually(lambda: api.get(f"jobs/{job['id']}"), lambda found: found["status"] == "completed")
    # Each that the job moves on fails at the next step.
    assert (done["succeeded"], done["failed"], done["skipped"]) == (0, 64, 1)
    assert api.request("POST", f"instances/{overtaken}/skip", {"activity": "notify"}).status_code == 409
    assert api.instance(overtaken)["fault"]["activity"] == "charge"
