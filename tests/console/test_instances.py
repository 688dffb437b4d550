"""Instances in the console: their past, finding them, and what comes of acting on one or on many."""

import re
import threading

import pytest
from playwright.sync_api import expect

from harness import Reply, eventually
from harness.scenario import process

START = '<receive operation="go" variable="input" createInstance="yes"/>'


def start(api, name, activities, *inputs):
    api.deploy(process(name, START + activities))
    return [api.call(name, "go", one)["instanceId"] for one in inputs]


def figure(console, label):
    return console.main.locator(".figure").filter(has_text=label).locator("strong")


def jobs_of(api, name):
    return [job for job in api.items("jobs") if f"process={name}" in (job["filter"] or "")]


def test_retries_report_what_came_of_their_calls(console, partner):
    api, answer = console.api, threading.Event()
    url = partner.on("/charge", Reply(status=503))
    ids = start(api, "down", f'<invoke name="charge" url="{url}" retry=""/>', 1, 2, 3)
    for instance in ids:
        api.wait_for_status(instance, "incident")

    partner.on("/charge", Reply(status=503, after=answer))
    console.open("/")
    console.button("Retry all", console.row("down")).click()
    expect(console.dialog).to_contain_text("activity charge")
    console.confirm("Retry 3 instances")
    expect(figure(console, "In a call")).to_have_text("3")
    answer.set()
    expect(figure(console, "Failed")).to_have_text("3")
    console.has_status("failed")
    expect(console.region("Failures").get_by_role("row").filter(has_text="503")).to_have_count(3)
    console.check_accessibility()
    console.follow("Succeeded")
    expect(console.region("Successes")).to_contain_text("None")
    console.follow("activity charge")
    expect(console.main.get_by_label("Activity")).to_have_value("charge")

    answer.clear()
    console.open(f"/instances/{ids[0]}")
    console.button("Retry").click()
    console.button("Retry", console.dialog).click()
    expect(console.dialog).to_contain_text("Waiting for the answer")
    answer.set()
    expect(console.dialog.get_by_role("alert")).to_contain_text("incident again at charge")
    console.button("Done", console.dialog).click()
    partner.on("/charge", Reply({}))
    console.button("Retry").click()
    console.confirm("Retry")
    assert [api.instance(one)["status"] for one in ids] == ["completed", "incident", "incident"]

    answer.clear()
    partner.on("/charge", Reply({}, after=answer))
    job = api.post("jobs", {"action": "retry"}, process="down")
    console.open(f"/jobs/{job['id']}")
    expect(figure(console, "In a call")).to_have_text("2")
    console.button("Stop").click()
    console.confirm("Stop the job", Reason="too early", Your_name="bo")
    console.shows(re.compile(r"Stopped by\s*bo"))
    assert api.get(f"jobs/{job['id']}")["stopped"] == {"operator": "bo", "reason": "too early"}


def test_a_bulk_action_shows_its_exact_number_and_keeps_to_it(console):
    api, page = console.api, console.page
    _, paused, *_ = start(api, "many", '<log>$input | tonumber</log><wait for="1h"/>', "x", *["1"] * 205)
    api.act(paused, "suspend")
    console.open("/instances?process=many")
    console.button("Act on all matches").click()
    expect(console.dialog.get_by_role("option")).to_have_text(
        [
            "Retry (1)",
            "Skip (1)",
            "Suspend (204)",
            "Resume (1)",
            "Terminate (206)",
            "Fire timer (204)",
            "Set variables (206)",
        ]
    )
    console.check_accessibility()

    api.act(paused, "resume")
    console.refusals |= {409, 502}
    console.button("Suspend 204 instances", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("nothing was done")
    assert jobs_of(api, "many") == []

    def lose(route):
        route.fetch()
        route.fulfill(status=502, body="")

    later = api.call("many", "go", "1")["instanceId"]
    page.route("**/jobs?*", lose, times=1)
    console.button("Suspend 205 instances", console.dialog).dblclick()
    expect(console.dialog.get_by_role("alert")).to_contain_text("502")
    console.confirm("Suspend 205 instances")
    expect(figure(console, "Succeeded")).to_have_text("205")
    assert (len(jobs_of(api, "many")), api.instance(later)["status"]) == (1, "running")


def test_firing_one_activitys_timers_shows_how_many_instances_have_one(console):
    steps = """<if><condition>$input == 1</condition><wait name="short" for="1h"/>
        <else><wait name="long" for="9h"/></else></if>"""
    ids = start(console.api, "timed", steps, 1, 2, 2)
    console.open("/instances?process=timed")
    console.button("Act on all matches").click()
    console.dialog.get_by_label("Action").select_option("fireTimer")
    timer = console.dialog.get_by_label("Timer", exact=True)
    expect(timer.get_by_role("option")).to_have_text(["Each instance's earliest (3)", "long (2)", "short (1)"])
    timer.select_option("long")
    console.confirm("Fire timer of 2 instances")
    expect(figure(console, "Succeeded")).to_have_text("2")
    assert [job["total"] for job in jobs_of(console.api, "timed")] == [2]
    assert [console.api.instance(one)["status"] for one in ids] == ["running", "completed", "completed"]


def test_a_dry_run_keeps_its_notes_and_leads_on_to_the_migration_with_its_pairs(console):
    api = console.api
    ids = start(api, "paired", '<assign variable="spare">1</assign><wait name="rest" for="1h"/>', 1, 2)
    api.deploy(process("paired", START + '<wait name="pause" for="1h"/>'))
    console.open("/instances?process=paired")
    console.button("Act on all matches").click()
    console.dialog.get_by_label("Action").select_option("migrate")
    console.button("Pair activities by hand", console.dialog).click()
    console.dialog.get_by_label("Activity").select_option("rest")
    console.dialog.get_by_label("Becomes").select_option("pause")
    console.confirm("Start the dry run")
    expect(console.region("What changes")).to_contain_text(re.compile("spare is dropped.*2 instances"))
    assert [api.instance(one)["version"] for one in ids] == [1, 1]

    console.button("Migrate for real").click()
    expect(console.dialog.get_by_label("Becomes")).to_have_value("pause")
    console.confirm("Migrate 2 instances")
    expect(figure(console, "Succeeded")).to_have_text("2")
    assert [api.instance(one)["version"] for one in ids] == [2, 2]


ROUNDS = """
<scope>
  <faultHandlers><catchAll><compensate/></catchAll></faultHandlers>
  <sequence>
    <forEach name="lines" in="$input" variable="item" parallel="yes">
      <scope>
        <variables><variable name="twice"/></variables>
        <compensationHandler><log>"undo " + $twice</log></compensationHandler>
        <sequence>
          <assign variable="twice">$item + $item</assign><wait for="100ms"/><log>"done " + $twice</log>
        </sequence>
      </scope>
    </forEach>
    <throw faultName="late"/>
  </sequence>
</scope>"""
HANDLERS = """
<scope>
  <eventHandlers>
    <onEvent queue="notes" variable="note">
      <correlation set="one" key="1"/><sequence><wait for="1h"/><log>"read " + $note</log></sequence>
    </onEvent>
  </eventHandlers>
  <wait for="1d"/>
</scope>"""


def go_to(console, instance, message):
    history = console.api.history(instance)
    [(number, event)] = [(at, one) for at, one in enumerate(history, 1) if one.get("message") == message]
    console.main.get_by_label("History").fill(str(number))
    expect(console.page).to_have_url(re.compile(rf"event={re.escape(event['id'])}$"))


def test_history_shows_each_round_its_own_variables_at_an_address_of_its_own(console):
    api, page = console.api, console.page
    [instance] = start(api, "rounds", ROUNDS, ["ab", "cd", "ef"])
    api.wait_for_status(instance)
    console.open(f"/instances/{instance}")
    for message, item in [("done abab", "ab"), ("undo cdcd", "cd"), ("undo abab", "ab"), ("done cdcd", "cd")]:
        go_to(console, instance, message)
        expect(console.variable("item")).to_contain_text(f'"{item}"')
        expect(console.variable("twice")).to_contain_text(f'"{item * 2}"')
    page.reload()
    console.shows("round 2 of lines")
    expect(console.variable("twice")).to_contain_text("cdcd")

    def as_in_format_1(route):
        found = route.fetch().json()
        for event in found["items"]:
            event.pop("rounds", None)
        route.fulfill(json=found)

    page.route(f"**/{instance}/history?*", as_in_format_1)
    page.reload()
    console.shows("without saying which round")
    expect(console.variable("input")).to_be_visible()
    expect(console.variable("item")).to_have_count(0)

    keyed = START.replace("/>", '><correlation set="one" key="1" initiate="yes"/></receive>')
    api.deploy(process("handlers", keyed + HANDLERS))
    instance = api.call("handlers", "go", {})["instanceId"]
    for note in ("first", "second"):
        api.send("notes", note)
    eventually(lambda: len(api.instance(instance)["waitingFor"]) == 4)
    api.act(instance, "fire-timer")
    console.open(f"/instances/{instance}")
    go_to(console, instance, "read first")
    expect(console.variable("note")).to_contain_text("first")
    console.button("Now").click()
    expect(page).to_have_url(re.compile(rf"{instance}$"))


def test_a_year_is_typed_into_a_date_filter_and_a_fault_finds_its_faulted_instances(console):
    [instance] = start(console.api, "thrower", '<throw faultName="outOfStock"/>', {})
    console.open("/instances?fault=outOfStock&startedAfter=2020-03-04T12:00:00Z")
    field = console.main.get_by_label("Started after")
    before = field.input_value()
    field.focus()
    for key in ["Tab", "Tab", *"2019"]:
        console.page.keyboard.press(key)
    expect(field).to_have_value("2019" + before[4:])
    console.button("Search").click()
    expect(console.page).to_have_url(re.compile("startedAfter=2019-03-04T12"))
    expect(console.row("thrower")).to_contain_text(instance[-8:])


@pytest.mark.parametrize(("opener", "submit"), [("Skip", "Skip"), ("Fire now", "Fire"), ("Resume", "Resume")])
def test_a_command_reports_the_incident_that_follows_it(console, partner, opener, submit):
    api, answer = console.api, threading.Event()
    first = {"Skip": "<log>$input | tonumber</log>", "Fire": '<wait for="1h"/>', "Resume": ""}[submit]
    url = partner.on("/charge", Reply(status=503, after=answer))
    [instance] = start(api, f"after{submit}", f'{first}<invoke name="charge" url="{url}" retry=""/>', "x")
    if submit == "Resume":
        api.act(instance, "suspend")
    console.open(f"/instances/{instance}")
    console.button(opener).click()
    console.button(submit, console.dialog).click()
    expect(console.dialog).to_contain_text("Waiting for the answer")
    answer.set()
    expect(console.dialog.get_by_role("alert")).to_contain_text(
        re.compile("but the instance has an incident.* at charge")
    )
    assert api.instance(instance)["status"] == "incident"


def test_a_filter_names_its_activity_without_a_version_and_while_the_name_is_on_its_way(console):
    api, page = console.api, console.page
    [instance] = start(api, "numbered", '<wait name="rest" for="1h"/>', 1)
    [number] = api.instance(instance)["activityIds"]
    job = api.post("jobs", {"action": "suspend"}, process="numbered", activity=number)
    console.open(f"/jobs/{job['id']}")
    console.shows("activity rest")

    held = []
    page.route("**/numbered/versions/1", lambda route: held.append(route), times=1)
    page.goto(f"{console.node.url}/instances?process=numbered&version=1&activity={number}")
    console.main.get_by_label("Value").fill("1")
    expect(console.main.get_by_label("Activity")).to_have_value("")
    eventually(lambda: page.evaluate("0") or held)[0].fallback()
    expect(console.main.get_by_label("Activity")).to_have_value("rest")
    console.button("Search").click()
    expect(page).to_have_url(re.compile(f"value=1&version=1&activity={number}$"))
    expect(console.row("numbered")).to_contain_text(instance[-8:])
