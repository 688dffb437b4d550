"""A command acts on the step that its sender saw, and a job counts what really came of it."""

import pytest

from harness import Reply, eventually
from harness.jobs import outcome, run, stopping_at, wait_until_stopped
from harness.scenario import process

START = '<receive operation="go" variable="input" createInstance="yes"/>'
FAILURES = "".join(f'<assign name="{name}" variable="n">"x" | tonumber</assign>' for name in ("notify", "charge"))
WAITS = '<wait name="notify" for="1h"/><wait name="charge" for="1h"/>'


def start(api, activities, count=1):
    api.deploy(process("p", START + activities))
    return sorted(api.call("p", "go", "x")["instanceId"] for _ in range(count))


def place(api, instance):
    found = api.instance(instance)
    return [found["fault"]["activity"]] if found["fault"] else [wait["activity"] for wait in found["waitingFor"]]


@pytest.mark.parametrize(("action", "steps"), [("skip", FAILURES), ("fire-timer", WAITS)], ids=["skip", "fire"])
def test_a_repeated_command_does_not_hit_the_next_step(node, api, action, steps):
    [instance] = start(api, steps)
    api.act(instance, action)

    again = node.restart().api.request("POST", f"instances/{instance}/{action}")

    assert (again.status_code, place(api, instance)) == (409, ["charge"])
    assert "this same request" in again.json()["detail"]
    assert api.act(instance, action, {"activity": "charge"})["status"] == "completed"


def test_a_repeated_skip_does_not_hit_the_next_round_of_a_loop(api):
    [instance] = start(api, '<forEach in="[1, 2]" variable="i"><log name="charge">"x" | tonumber</log></forEach>')
    skip = {"activity": "charge", "reason": "item 1 is free"}
    api.act(instance, "skip", skip)

    assert api.request("POST", f"instances/{instance}/skip", skip).status_code == 409
    assert api.act(instance, "skip", skip | {"reason": "so is item 2"})["status"] == "completed"


# A skip leads to the next step's incident, and so counts as failed.
@pytest.mark.parametrize(
    ("action", "steps", "first"), [("skip", FAILURES, (0, 0, 2)), ("fireTimer", WAITS, (2, 0, 0))], ids=["skip", "fire"]
)
def test_a_repeated_job_does_not_hit_the_next_step(api, action, steps, first):
    ids = start(api, steps, 2)

    assert [run(api, {"action": action}, process="p") for _ in range(2)] == [first, (0, 2, 0)]

    assert [place(api, one) for one in ids] == [["charge"]] * 2
    assert run(api, {"action": action}, process="p", activity="charge") == (2, 0, 0)


def test_a_job_passes_over_instances_that_have_ceased_to_match_its_filter(api, database):
    *others, moved, edited, migrated = start(api, WAITS, 67)
    api.deploy(process("p", f"{START}{WAITS}<empty/>"))
    with stopping_at(database, others[0]):
        # A migration would wait for a batch that is stopped, so it is done to the row.
        job = api.post("jobs", {"action": "terminate"}, process="p", version=1, activity="notify", value="x")
        wait_until_stopped(database)
        api.act(moved, "fire-timer")
        api.patch(f"instances/{edited}/variables", {"input": "y"})
        database.query("update baton.instances set version = 2 where id = %s", migrated)

    assert outcome(api, job) == (64, 3, 0)
    assert [api.instance(one)["status"] for one in (moved, edited, migrated)] == ["running"] * 3


@pytest.mark.parametrize("by", ["activity", "activityId"])
def test_a_job_that_chose_by_an_activity_fires_the_timer_of_that_one(api, by):
    [instance] = start(api, '<flow><wait name="deadline" for="1h"/><wait name="coolOff" for="2h"/></flow>')

    assert run(api, {"action": "fireTimer"}, process="p", activity=api.instance(instance)["waitingFor"][1][by])[0] == 1

    assert place(api, instance) == ["deadline"]


def test_a_retry_that_fails_again_counts_as_failed(api):
    repaired, broken = start(api, "<log>$input | tonumber</log>", 2)
    api.patch(f"instances/{repaired}/variables", {"input": "1"})

    assert run(api, {"action": "retry"}, process="p") == (1, 0, 1)

    [failure] = api.items("jobs")[0]["failures"]
    assert (failure["instanceId"], "incident again: expressionFailed" in failure["detail"]) == (broken, True)


@pytest.mark.parametrize("handler", ["", "<catch faultName='callFailed'><rethrow/></catch>"], ids=["bare", "rethrown"])
def test_a_retried_call_is_counted_by_its_outcome(api, partner, database, handler):
    url = partner.on("/charge", Reply(status=503), Reply(status=503), Reply(status=503), Reply({}))
    ids = start(api, f'<invoke url="{url}" retry="">{handler}</invoke><wait for="1h"/>', 2)
    for instance in ids:
        api.wait_for_status(instance, "incident")

    assert run(api, {"action": "retry"}, process="p") == (1, 0, 1)

    [failure] = api.items("jobs")[0]["failures"]
    assert (api.instance(failure["instanceId"])["status"], "callFailed" in failure["detail"]) == ("incident", True)
    assert database.query("select count(*) from baton.job_calls") == [(0,)]


def test_a_job_that_waits_for_a_call_holds_up_no_other_and_can_be_cancelled(api, database):
    [instance] = start(api, '<invoke queue="work" timeout="{$input | length}s" retry=""/>')
    api.wait_for_status(instance, "incident")
    api.patch(f"instances/{instance}/variables", {"input": "x" * 3600})
    job = api.post("jobs", {"action": "retry"}, process="p")
    eventually(lambda: database.query("select 1 from baton.job_calls"))

    assert run(api, {"action": "suspend"}, process="p") == (1, 0, 0)

    assert api.post(f"jobs/{job['id']}/cancel")["status"] == "cancelled"
    assert database.query("select count(*) from baton.job_calls") == [(0,)]
