"""Every action of the console, tried with a double click, a slow answer, failures and a second operator.

Each row of the table sets up a thing of its own, and says how to see on the server whether the action was done.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pytest
from playwright.sync_api import Locator, Route, expect

from harness import ROOT, Client, eventually
from harness.console import Console
from harness.scenario import process


@dataclass
class Action:
    page: str
    # The button that opens its dialog, and the one that submits that. Without a dialog, they are the same.
    opener: str
    submit: str | None
    # What the server has: before, and once the action has been done exactly once.
    state: Callable[[], Any]
    before: Any
    done: Any
    # What a second operator does while the dialog is open, what the first is then told, and what the server has.
    second: Callable[[], Any]
    told: str
    contested: Any
    fields: dict[str, str] = field(default_factory=dict)
    # The text of the table's row that has the opener.
    row: str | None = None
    # What a toggle's button says once it has been done.
    turns_to: str | None = None
    # A process to choose on the page first.
    upload: str | None = None


Make = Callable[[Client, str], Action]
TABLE: dict[str, tuple[str, Make]] = {}


def action(request: str) -> Callable[[Make], Make]:
    """Adds a row for the action that sends this request."""
    return lambda make: TABLE.setdefault(make.__name__, (request, make))[1]


# Instances

START = """<receive operation="go" variable="input" createInstance="yes">
  <correlation set="id" key=".body" initiate="yes"/></receive>"""
# Each of these comes to the same step again, so a command that is repeated shows.
NAPS = '<while><condition>true</condition><wait name="nap" for="1h"/></while>'
FAILS = '<while><condition>true</condition><log name="parse">$input | tonumber</log></while>'
PAYMENTS = """<while><condition>true</condition>
  <receive operation="pay"><correlation set="id" key=".body"/></receive></while>"""
STALE = "Someone else changed this first"


def started(api, name, activities):
    api.deploy(process(name, START + activities))
    return api.call(name, "go", "A-4711")["instanceId"]


def events(api, instance, kind):
    return lambda: sum(kind in (event["type"], event.get("action")) for event in api.history(instance))


def command(api, instance, opener, submit, kind, second, told, contested=1):
    state = events(api, instance, kind)
    return Action(f"/instances/{instance}", opener, submit, state, 0, 1, second, told, contested)


@action("POST /instances/{id}/retry")
def retry(api, name):
    one = started(api, name, FAILS)
    return command(api, one, "Retry", "Retry", "retry", lambda: api.act(one, "terminate"), "terminated", 0)


@action("POST /instances/{id}/skip")
def skip(api, name):
    one = started(api, name, FAILS)
    return command(api, one, "Skip", "Skip", "skip", lambda: api.act(one, "skip", {"activity": "parse"}), "moved on")


@action("POST /instances/{id}/suspend")
def suspend(api, name):
    one = started(api, name, NAPS)
    return command(api, one, "Suspend", "Suspend", "suspend", lambda: api.act(one, "suspend"), "found .*suspended")


@action("POST /instances/{id}/resume")
def resume(api, name):
    api.act(one := started(api, name, NAPS), "suspend")
    return command(api, one, "Resume", "Resume", "resume", lambda: api.act(one, "resume"), "found .*running")


@action("POST /instances/{id}/terminate")
def terminate(api, name):
    one = started(api, name, NAPS)
    return command(api, one, "Terminate", "Terminate", "terminate", lambda: api.act(one, "terminate"), "a live inst")


@action("POST /instances/{id}/fire-timer")
def fire_timer(api, name):
    one = started(api, name, NAPS)
    return command(api, one, "Fire now", "Fire", "fireTimer", lambda: api.act(one, "fire-timer"), "none that fits")


@action("POST /instances/{id}/migrate")
def migrate(api, name):
    one = started(api, name, NAPS)
    for hours in "23":
        api.deploy(process(name, START + NAPS.replace("1h", f"{hours}h")))
    told = "found one that runs version 2"
    return command(api, one, "Migrate", "Migrate", "migrate", lambda: api.act(one, "migrate", {"version": 2}), told)


@action("PATCH /instances/{id}/variables")
def edit_variable(api, name):
    one = started(api, name, NAPS)
    return Action(
        page=f"/instances/{one}",
        opener="Edit input",
        submit="Save",
        state=lambda: api.instance(one)["variables"]["input"],
        before="A-4711",
        done="mine",
        second=lambda: api.patch(f"instances/{one}/variables", {"input": "theirs"}),
        told=STALE,
        contested="theirs",
        fields={"Value": "mine"},
    )


@action("POST /processes/{name}/operations/{operation}")
def send_to_instance(api, name):
    one = started(api, name, PAYMENTS)
    return Action(
        page=f"/instances/{one}",
        opener="Send it",
        submit="Send",
        state=events(api, one, "received"),
        before=1,
        done=2,
        second=lambda: api.act(one, "terminate"),
        told="late",
        contested=1,
        fields={"Body": '"A-4711"'},
    )


def held(api, name):
    one = started(api, name, PAYMENTS)
    api.call(name, "pay", "A-4171")
    return one, f"unmatched/{api.items('unmatched', process=name)[0]['number']}"


@action("POST /unmatched/{number}/deliver")
def deliver(api, name):
    one, message = held(api, name)
    return command(api, one, "Deliver", "Deliver", "deliver", lambda: api.request("DELETE", message), "been taken", 0)


@action("DELETE /unmatched/{number}")
def discard(api, name):
    one, message = held(api, name)
    return Action(
        page=f"/unmatched?process={name}",
        opener="Discard",
        submit="Discard",
        state=lambda: len(api.items("unmatched", process=name)),
        before=1,
        done=0,
        second=lambda: api.post(f"{message}/deliver", {"instance": one}),
        told="been taken",
        contested=0,
    )


# Jobs and versions


@action("POST /jobs")
def start_job(api, name):
    started(api, name, NAPS)
    api.act(other := api.call(name, "go", "B")["instanceId"], "suspend")
    return Action(
        page=f"/instances?process={name}&status=running",
        opener="Act on all matches",
        submit="Suspend 1 instance",
        state=lambda: sum(f"={name}&" in (job["filter"] or "") for job in api.items("jobs")),
        before=0,
        done=1,
        second=lambda: api.act(other, "resume"),
        told="More instances match",
        contested=0,
    )


@action("POST /jobs/{id}/cancel")
def stop_job(api, name):
    one = started(api, name, '<log>$input | tonumber</log><invoke queue="unanswered" timeout="1h"/>')
    api.patch(f"instances/{one}/variables", {"input": "1"})
    job = f"jobs/{api.post('jobs', {'action': 'retry', 'ids': [one]})['id']}"
    return Action(
        page=f"/{job}",
        opener="Stop",
        submit="Stop the job",
        state=lambda: (api.get(job)["stopped"] or {}).get("reason"),
        before=None,
        done="mine",
        second=lambda: api.post(f"{job}/cancel", {"reason": "theirs"}),
        told="The job is stopped",
        contested="theirs",
        fields={"Reason": "mine"},
    )


def retirement(api, name, verb, is_retired):
    return Action(
        page=f"/processes/{name}?tab=versions",
        opener=verb.title(),
        submit=verb.title(),
        state=lambda: api.process(name)["retired"],
        before=not is_retired,
        done=is_retired,
        second=lambda: api.post(f"processes/{name}/versions/1/{verb}"),
        told=f"Version 1 is {verb}d",
        contested=is_retired,
    )


@action("POST /processes/{name}/versions/{version}/retire")
def retire(api, name):
    api.deploy(process(name, START))
    return retirement(api, name, "retire", True)


@action("POST /processes/{name}/versions/{version}/reinstate")
def reinstate(api, name):
    api.deploy(process(name, START))
    api.post(f"processes/{name}/versions/1/retire")
    return retirement(api, name, "reinstate", False)


@action("POST /deployments")
def deploy(api, name):
    api.deploy(process(name, START))
    source = process(name, START + NAPS)
    return Action(
        page="/deploy",
        opener="Deploy",
        submit=None,
        state=lambda: api.process(name)["version"],
        before=1,
        done=2,
        second=lambda: api.deploy_files({"p.xml": source}),
        told="Nothing has changed",
        contested=2,
        upload=source,
    )


@action("DELETE /libraries/{name}")
def delete_library(api, name):
    api.deploy_library(name, {"codes.json": "{}"})
    user = process(name, f'<receive operation="go" schema="library:{name}/codes.json" createInstance="yes"/>')
    return Action(
        page=f"/libraries/{name}",
        opener="Delete",
        submit="Delete",
        state=lambda: api.request("GET", f"libraries/{name}").status_code,
        before=200,
        done=404,
        second=lambda: api.deploy(user),
        told="is used by version 1",
        contested=200,
    )


# Queues, topics and subscriptions


def bodies(api, *queues):
    return lambda: [[message["body"] for message in api.browse(queue)] for queue in queues]


def filled(api, name):
    api.put(f"queues/{name}", {"journal": "1h"})
    api.post(f"queues/{name}/batch", {"messages": [{"body": "one"}, {"body": "two"}]})


@action("POST /queues/{name}/messages")
def send(api, name):
    api.put(f"queues/{name}", {"maxDepth": 2})
    return Action(
        page=f"/queues/{name}",
        opener="Send a message",
        submit="Send",
        state=bodies(api, name),
        before=[[]],
        done=[[{}]],
        second=lambda: [api.send(name, n) for n in (1, 2)],
        told="its maxDepth is 2",
        contested=[[1, 2]],
    )


@action("POST /topics/{name}/messages")
def publish(api, name):
    api.put(f"subscriptions/{name}", {"topic": name})
    return Action(
        page=f"/topics/{name}",
        opener="Publish a message",
        submit="Send",
        state=bodies(api, name),
        before=[[]],
        done=[[{}]],
        second=lambda: api.request("DELETE", f"subscriptions/{name}"),
        told="not stored",
        contested=[[]],
    )


def policy(api, name, page, opener, submit, told, **fields):
    return Action(
        page=page,
        opener=opener,
        submit=submit,
        state=lambda: api.request("GET", f"queues/{name}").json().get("policy", {}).get("maxDepth"),
        before=None,
        done=5,
        second=lambda: api.put(f"queues/{name}", {"maxDepth": 7}),
        told=told,
        contested=7,
        fields={"Most messages": "5", **fields},
    )


@action("PUT /queues/{name}")
def new_queue(api, name):
    return policy(api, name, "/queues?name=new", "New queue", "Create", "already a queue", Name=name)


@action("PUT /queues/{name}")
def change_policy(api, name):
    api.put(f"queues/{name}", {})
    return policy(api, name, f"/queues/{name}?tab=policy", "Change the policy", "Save", STALE)


def removal(api, name, opener, done, told, contested, row=None):
    """The second operator takes the first message, and sends another."""
    filled(api, name)
    submit = opener.split()[0]
    return Action(
        page=f"/queues/{name}",
        opener=opener,
        submit=submit,
        state=bodies(api, name, f"{name}.to"),
        before=[["one", "two"], []],
        done=done,
        second=lambda: (api.take(name), api.send(name, "new")),
        told=told,
        contested=contested,
        fields={"To the queue": f"{name}.to"} if submit == "Move" else {},
        row=row,
    )


@action("DELETE /queues/{name}/messages/{id}")
def delete_message(api, name):
    return removal(api, name, "Delete", [["two"], []], "is not waiting", [["two", "new"], []], '"one"')


@action("DELETE /queues/{name}/messages")
def purge(api, name):
    return removal(api, name, "Purge all", [[], []], "Deleted 1 of 2", [["new"], []])


@action("POST /queues/{name}/move")
def move_one(api, name):
    return removal(api, name, "Move", [["two"], ["one"]], "Nothing was moved", [["two", "new"], []], '"one"')


@action("POST /queues/{name}/move")
def move_all(api, name):
    return removal(api, name, "Move all", [[], ["one", "two"]], "Moved 1 of 2", [["new"], ["two"]])


@action("POST /queues/{name}/resubmit")
def resubmit(api, name):
    filled(api, name)
    api.post(f"queues/{name}/nack", {"receipts": [it["receipt"] for it in api.receive(name, max=2)], "requeue": False})
    return Action(
        page=f"/queues/DLQ.{name}",
        opener="Resubmit all",
        submit="Resubmit",
        state=bodies(api, name),
        before=[[]],
        done=[["one", "two"]],
        second=lambda: api.post(f"queues/DLQ.{name}/resubmit"),
        told="Nothing was resubmitted",
        contested=[["one", "two"]],
    )


@action("POST /queues/{name}/journal/replay")
def replay(api, name):
    filled(api, name)
    api.take(name)
    return Action(
        page=f"/queues/{name}?tab=journal",
        opener="Replay all",
        submit="Replay",
        state=bodies(api, name),
        before=[["two"]],
        done=[["two", "one"]],
        second=lambda: api.take(name),
        told="Replayed 1 message",
        contested=[["one"]],
    )


def subscription(api, name, opener, submit, before, told, **fields):
    path = f"subscriptions/{name}"
    return Action(
        page=f"/topics/{name}",
        opener=opener,
        submit=submit,
        state=lambda: api.request("GET", path).json().get("selector"),
        before=before,
        done=fields.get("Selector"),
        second=lambda: api.put(path, {"topic": name, "selector": "theirs = 1"}),
        told=told,
        contested="theirs = 1",
        fields=fields,
    )


@action("PUT /subscriptions/{name}")
def subscribe(api, name):
    fields = {"Subscription": name, "Selector": "mine = 1"}
    return subscription(api, name, "Add a subscription", "Subscribe", None, "already a subscription", **fields)


@action("PUT /subscriptions/{name}")
def change_subscription(api, name):
    api.put(f"subscriptions/{name}", {"topic": name, "selector": "old = 1"})
    return subscription(api, name, "Change", "Save", "old = 1", STALE, Selector="mine = 1")


@action("DELETE /subscriptions/{name}")
def end_subscription(api, name):
    api.put(f"subscriptions/{name}", {"topic": name})
    api.publish(name, "counted")
    return Action(
        page=f"/topics/{name}",
        opener="End",
        submit="End",
        state=lambda: (api.request("GET", f"subscriptions/{name}").status_code, *bodies(api, name)()),
        before=(200, ["counted"]),
        done=(404, []),
        second=lambda: api.publish(name, "later"),
        told="1 message .* stays in the queue",
        contested=(404, ["later"]),
    )


@action("DELETE /subscriptions/{name}")
def end_changed_subscription(api, name):
    api.put(f"subscriptions/{name}", {"topic": name, "selector": "old = 1"})
    return subscription(api, name, "End", "End", "old = 1", STALE)


# Schedules and settings


def schedule(api, name, opener, submit, read, before, done, told, contested, *, paused=False, **more):
    """The second operator changes its times."""
    path = f"schedules/{name}"
    api.put(path, {"cron": "@yearly", "queue": name, "paused": paused})
    return Action(
        page="/schedules",
        opener=opener,
        submit=submit,
        state=lambda: api.request("GET", path).json().get(read),
        before=before,
        done=done,
        second=lambda: api.patch(path, {"cron": "0 0 2 1 *"}),
        told=told,
        contested=contested,
        row=name,
        **more,
    )


@action("PATCH /schedules/{name}")
def change_schedule(api, name):
    fields = {"Cron expression or interval": "@monthly"}
    return schedule(api, name, "Change", "Save", "cron", "@yearly", "@monthly", STALE, "0 0 2 1 *", fields=fields)


@action("DELETE /schedules/{name}")
def delete_schedule(api, name):
    return schedule(api, name, "Delete", "Delete", "cron", "@yearly", None, STALE, "0 0 2 1 *")


@action("POST /schedules/{name}/run")
def run_schedule(api, name):
    return schedule(api, name, "Run now", "Run now", "fired", 0, 1, "The tick is sent", 1)


@action("POST /schedules/{name}/pause")
def pause_schedule(api, name):
    return schedule(api, name, "Pause", None, "paused", False, True, "is paused", True, turns_to="Resume")


@action("POST /schedules/{name}/resume")
def resume_schedule(api, name):
    return schedule(
        api, name, "Resume", None, "paused", True, False, "is resumed", False, paused=True, turns_to="Pause"
    )


def setting(api, name, opener, submit, before, done, **fields):
    path = f"settings/{name}"
    if before:
        api.put(path, before)
    return Action(
        page=f"/settings?name={name}",
        opener=opener,
        submit=submit,
        state=lambda: api.request("GET", path).json().get("value"),
        before=before,
        done=done,
        second=lambda: api.put(path, 7),
        told=STALE,
        contested=7,
        fields=fields,
        row=name if before else None,
    )


@action("PUT /settings/{name}")
def new_setting(api, name):
    return setting(api, name, "New setting", "Save", None, 5, Name=name, Value="5")


@action("PUT /settings/{name}")
def change_setting(api, name):
    return setting(api, name, "Change", "Save", 1, 5, Value="5")


@action("DELETE /settings/{name}")
def delete_setting(api, name):
    return setting(api, name, "Delete", "Delete", 1, None)


@pytest.fixture(scope="module")
def tab(browser, common_node) -> Iterator[Console]:
    """One for all the rows, since loading the console would take longer than most of them."""
    console = Console(browser.new_page(viewport={"width": 1280, "height": 900}), common_node)
    console.refusals |= {404, 409, 412, 429, 502, 503}
    console.open("/jobs")
    yield console
    console.page.close()


def prepare(console: Console, action: Action) -> Locator:
    """Gives the button that does it, once it can be pressed."""
    # Leaving the page closes any dialog, and has the next read afresh.
    console.open("/nowhere")
    console.shows("no such page")
    for dismiss in console.page.get_by_role("button", name="Dismiss").all():
        dismiss.click()
    console.open(action.page)
    if action.upload:
        file = {"name": "p.xml", "mimeType": "application/xml", "buffer": action.upload.encode()}
        console.page.locator("input[type=file]").set_input_files(file)
    button = console.button(action.opener, console.row(action.row) if action.row else None)
    if action.submit:
        button.dblclick()
        console.fill(**action.fields)
        button = console.button(action.submit, console.dialog)
    expect(button).to_be_enabled()
    return button


@contextmanager
def holding(console: Console, request: str) -> Iterator[list[Route]]:
    """The requests of this kind, each of which waits until the test lets it go."""
    method, path = request.split()
    address = re.compile("/api/v1" + re.sub(r"\{\w+\}", "[^/?]+", path) + r"(\?|$)")
    routes: list[Route] = []

    def hold(route: Route) -> None:
        is_dry_run = b'"dryRun":true' in (route.request.post_data_buffer or b"")
        routes.append(route) if route.request.method == method and not is_dry_run else route.fallback()

    console.page.route(address, hold)
    try:
        yield routes
    finally:
        console.page.unroute(address, hold)


def nth_sent(console: Console, routes: list[Route], count: int) -> Route:
    # Playwright runs its handlers only during a call to it.
    return eventually(lambda: console.page.evaluate("0") or routes, lambda found: len(found) == count)[-1]


def fail_first_try(console: Console, button: Locator, routes: list[Route]) -> None:
    """A double click and a key send one request, whose slow answer is a failure that comes into view."""
    button.dblclick()
    first, alert = nth_sent(console, routes, 1), console.page.locator(".revealed:focus")
    expect(button).to_have_attribute("aria-busy", "true")
    button.press("Enter")
    first.fulfill(status=503)
    expect(alert).to_contain_text("503")
    expect(alert).to_be_in_viewport()
    expect(button).to_have_attribute("aria-busy", "false")
    assert len(routes) == 1


@pytest.mark.parametrize("name", TABLE)
def test_it_is_done_once_through_a_double_click_a_slow_answer_a_failure_and_a_lost_answer(tab, name):
    request, make = TABLE[name]
    action, page = make(tab.api, f"{name}_a"), tab.page
    button, alert = prepare(tab, action), page.locator(".revealed:focus")

    with holding(tab, request) as routes:
        fail_first_try(tab, button, routes)
        assert action.state() == action.before

        button.click()
        second = nth_sent(tab, routes, 2)
        assert second.fetch().ok
        second.fulfill(status=502)
        expect(alert).to_contain_text(re.compile("502.*may or may not have been made"))
        assert action.state() == action.done

        if action.turns_to:
            expect(tab.button(action.turns_to, tab.row(action.row))).to_be_visible()
        else:
            button.click()
            third = nth_sent(tab, routes, 3)
            third.fallback()
            assert third.request.response().ok
            expect(button.and_(page.locator(":enabled"))).to_have_count(0)

    assert action.state() == action.done
    assert len({route.request.headers["idempotency-key"] for route in routes}) == 1
    assert tab.take_errors() == []


@pytest.mark.parametrize("name", TABLE)
def test_it_says_what_happened_when_a_second_operator_was_quicker(tab, name):
    action = TABLE[name][1](tab.api, f"{name}_b")
    button = prepare(tab, action)
    action.second()
    button.click()
    expect(tab.page.locator(".revealed:focus, .toast").filter(has_text=re.compile(action.told))).to_be_visible()
    eventually(action.state, lambda found: found == action.contested)
    assert tab.take_errors() == []


# These have no row, since they need a server that demands tokens, or change nothing on it.


def test_signing_in_outlasts_a_failure_and_a_revoked_token_and_makes_one_session(console_of, guarded, database):
    console, tokens = console_of(guarded.node), [guarded.holder(name, "viewer").token for name in ("gone", "kept")]
    console.refusals |= {401, 503}
    console.open("/jobs")
    field, button = console.page.get_by_label("Token"), console.button("Sign in")
    field.fill(tokens[0])
    with holding(console, "POST /session") as routes:
        fail_first_try(console, button, routes)
    guarded.revoke("gone")
    button.click()
    expect(console.page.locator(".revealed:focus")).to_contain_text("revoked")
    assert sessions(database) == 0

    field.fill(tokens[1])
    button.dblclick()
    expect(console.page.get_by_role("banner")).to_contain_text("kept")
    assert sessions(database) == 1


@pytest.mark.parametrize("role", ["viewer", "sender"])
def test_signing_out_says_that_it_failed_and_ends_the_session_though_the_answer_is_lost(
    console_of, guarded, database, role
):
    console = console_of(guarded.node)
    console.refusals |= {401, 502, 503}
    console.page.request.post(f"{guarded.node.url}/api/v1/session", data={"token": guarded.holder("me", role).token})
    console.open("/jobs")
    button = console.page.get_by_role("button", name="Sign out")
    with holding(console, "DELETE /session") as routes:
        fail_first_try(console, button, routes)
        assert sessions(database) == 1
        button.click()
        second = nth_sent(console, routes, 2)
        assert second.fetch().ok
        second.fulfill(status=502)
    expect(console.page.get_by_label("Token")).to_be_visible()
    assert sessions(database) == 0


def sessions(database) -> int:
    return database.query("select count(*) from baton.token_sessions")[0][0]


def test_an_export_saves_no_failure_as_its_file_and_has_what_a_second_operator_did(tab):
    one, saved = started(tab.api, "exported", NAPS), []
    tab.page.on("download", lambda file: saved.append(file))
    tab.open(f"/instances/{one}")
    button = tab.button("Export as a test")
    with holding(tab, "GET /instances/{id}/scenario") as routes:
        fail_first_try(tab, button, routes)
    tab.api.act(one, "fire-timer")
    button.dblclick()
    expect(tab.page.locator(".toast")).to_contain_text("baton test")
    expect(button).to_have_attribute("aria-busy", "false")
    assert [file.path().read_text() for file in saved] == [tab.api.get(f"instances/{one}/scenario")]
    assert 'action="fireTimer"' in saved[0].path().read_text()
    assert tab.take_errors() == []


def test_the_table_has_every_change_that_the_console_can_ask_for():
    source = "".join(path.read_text() for path in (ROOT / "web/src").rglob("*.ts*"))
    calls = set(re.findall(r"\b(post|put|patch|remove)\(\s*[\"`](/.*?)[\"`],", source))
    assert len(calls) > 20
    for method, route in calls - {("post", "/session"), ("remove", "/session")}:
        wanted = f"{method.replace('remove', 'delete').upper()} {route.partition('${')[0]}"
        assert any(it == wanted or ("${" in route and it.startswith(wanted)) for it, _ in TABLE.values()), wanted
