"""What an operator does in the console, from deploying to repairing, in a real browser."""

import json
import re

from playwright.sync_api import expect

from harness import EXAMPLES, eventually, run_baton
from harness.scenario import process, wait_for_counts

ORDER = (EXAMPLES / "order.xml").read_text()
QUOTE = (EXAMPLES / "quote.xml").read_text()


def named(source, name):
    return re.sub(r'<process name="\w+"', f'<process name="{name}"', source)


def orders(api, name, *keys):
    api.deploy(named(ORDER, name))
    return [api.call(name, "place", {"orderId": key})["instanceId"] for key in keys]


def failed_quote(api, name):
    api.deploy(named(QUOTE, name))
    return api.try_call(name, "quote", {"customer": "Ada"}).json()["instanceId"]


def operated(api, instance):
    return [
        (one["action"], one["operator"], one["reason"]) for one in api.history(instance) if one["type"] == "operated"
    ]


def test_an_order_is_deployed_placed_found_by_key_and_seen_to_complete(console):
    page = console.page
    console.open("/processes")
    console.button("Deploy").click()
    page.locator("input[type=file]").set_input_files(EXAMPLES / "order.xml")
    console.button("Deploy").click()
    console.follow("order v1")
    console.button("Send a message").click()
    console.fill(Body='{"orderId": 4711}')
    console.button("Send", console.dialog).click()
    expect(console.dialog).to_contain_text("It started instance")
    console.check_accessibility()
    page.keyboard.press("Escape")

    console.button("pick at line 6, active, 1 waiting").click()
    expect(console.region("Instances here")).to_contain_text("4711")

    page.keyboard.press("/")
    page.keyboard.type("4711")
    expect(page.get_by_role("option").first).to_contain_text("at pick at line 6")
    console.check_accessibility()
    page.keyboard.press("Enter")
    waits = console.region("Waiting for")
    expect(waits).to_contain_text(re.compile(r"A message on operation pay with order\s*4711"))
    expect(waits).to_contain_text(re.compile(r"A timer, due in (59 min|1 h)"))

    console.api.call("order", "pay", {"orderId": 4711})
    console.has_status("completed")
    expect(console.variable("outcome")).to_contain_text('"paid"')
    expect(console.button("assign at line 9, completed")).to_be_visible()
    expect(console.button("assign at line 12, unvisited")).to_be_visible()
    assert console.loads == 1


def test_an_instance_is_exported_as_a_scenario_that_passes(console, tmp_path):
    [instance] = orders(console.api, "exported", 7)
    (tmp_path / "order.xml").write_text(named(ORDER, "exported"))
    console.open(f"/instances/{instance}")

    with console.page.expect_download() as download:
        console.button("Export as a test").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)

    assert f"ok      instance {instance}" in run_baton("test", tmp_path).stdout


def test_a_dropped_file_shows_its_errors_on_their_lines(console):
    console.refusals.add(422)
    console.open("/deploy")
    broken = named(ORDER, "broken").replace('"paid"', "$nothing")
    dropped = console.page.evaluate_handle(
        "text => { const data = new DataTransfer(); data.items.add(new File([text], 'b.xml')); return data }", broken
    )
    console.main.get_by_text("Drop files").dispatch_event("drop", {"dataTransfer": dropped})
    console.button("Deploy").click()

    line = console.region("b.xml").locator(".code > div").filter(has=console.page.get_by_role("alert"))
    expect(line).to_contain_text(re.compile(r'^9\s*<assign variable="outcome">\$nothing</assign>.*nothing'))
    console.shows("Nothing was deployed")
    console.check_accessibility()


def test_an_incident_is_repaired_with_who_and_why_on_record(console):
    instance = failed_quote(console.api, "repaired")
    console.open("/")
    console.follow("repaired v1")
    expect(console.region("Stopped by an incident at assign at line 4")).to_contain_text("expressionFailed")

    console.button("Edit variables").click()
    console.fill(Value="{oops")
    console.button("Save", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("is not JSON")
    cart = '{"id": 12345678901234567890, "items": [{"price": 10.10, "quantity": 2}]}'
    console.confirm("Save", Value=cart, Reason="cart was lost", Your_name="Zoë 李")
    expect(console.variable("cart")).to_contain_text(re.compile(r"12345678901234567890.*10\.10", re.DOTALL))
    console.button("Retry").click()
    console.confirm("Retry", Reason="fixed")

    console.has_status("completed")
    assert console.api.instance(instance)["variables"]["cart"]["id"] == 12345678901234567890
    assert operated(console.api, instance) == [
        ("setVariables", "Zoë 李", "cart was lost"),
        ("retry", "Zoë 李", "fixed"),
    ]
    console.follow("Timeline")
    console.page.get_by_role("listbox", name="Events").press("Home")
    expect(console.main.get_by_role("option").first).to_have_attribute("aria-selected", "true")


def test_a_skip_leaves_alone_a_step_that_failed_after_its_dialog_opened(console):
    steps = "".join(f'<assign name="{name}" variable="n">"x" | tonumber</assign>' for name in ("notify", "charge"))
    console.api.deploy(process("overtaken", f'<receive operation="go" createInstance="yes"/>{steps}'))
    instance = console.api.call("overtaken", "go", {})["instanceId"]
    console.refusals.add(409)
    console.open(f"/instances/{instance}")
    console.button("Skip").click()
    expect(console.dialog).to_contain_text("Skip notify?")

    console.api.act(instance, "skip")
    console.button("Skip", console.dialog).click()

    expect(console.dialog.get_by_role("alert")).to_contain_text('found one at "charge"')
    assert console.api.instance(instance)["status"] == "incident"
    console.button("Cancel", console.dialog).click()
    console.button("Skip").click()
    console.confirm("Skip")
    console.has_status("completed")


def test_bytes_are_not_offered_for_editing_as_json(console):
    console.api.deploy(
        process("binary", '<receive operation="go" variable="scan" createInstance="yes"/><wait for="1h"/>')
    )
    instance = console.api.call("binary", "go", b"\xff\x00\x01")["instanceId"]
    console.open(f"/instances/{instance}")
    console.button("Edit scan").click()
    expect(console.dialog).to_contain_text("It holds bytes")
    expect(console.dialog.get_by_label("Value")).to_have_value("")


def test_each_command_reaches_its_instance(console):
    api = console.api
    timed, ended = orders(api, "commanded", "c1", "c2")
    console.open(f"/instances/{timed}")
    for button, submit, status in [
        ("Suspend",) * 2 + ("suspended",),
        ("Resume",) * 2 + ("running",),
        ("Fire now", "Fire", "completed"),
    ]:
        console.button(button).click()
        console.confirm(submit, Reason=f"to be {status}")
        console.has_status(status)
    assert [(action, reason) for action, _, reason in operated(api, timed)] == [
        ("suspend", "to be suspended"),
        ("resume", "to be running"),
        ("fireTimer", "to be completed"),
    ]

    console.open(f"/instances/{ended}")
    console.button("Terminate").click()
    console.button("Cancel", console.dialog).click()
    assert api.instance(ended)["status"] == "running"

    api.deploy(
        process(
            "undone",
            """<receive operation="go" createInstance="yes"/>
        <scope><compensationHandler><send queue="refunds"><body>1</body></send></compensationHandler><empty/></scope>
        <assign variable="x">1 + "a"</assign><wait for="1h"/>""",
        )
    )
    console.open(f"/instances/{api.call('undone', 'go', {})['instanceId']}")
    console.button("Skip").click()
    console.confirm("Skip")
    console.has_status("running")
    console.button("Terminate").click()
    console.dialog.get_by_label("First compensate").check()
    console.confirm("Terminate", Reason="cancelled by phone")
    expect(console.region("Terminated")).to_contain_text("cancelled by phone")
    assert len(api.take("refunds")) == 1


def test_versions_are_compared_migrated_after_a_plan_and_retired(console):
    api = console.api
    source = process("moving", '\n<receive operation="go" createInstance="yes"/>\n<wait name="rest" for="1h"/>\n')
    api.deploy(source)
    one, other = (api.call("moving", "go", {})["instanceId"] for _ in range(2))
    api.deploy(source.replace('"rest" for="1h"', '"pause" for="2h"'))

    console.open(f"/instances/{one}")
    console.button("Migrate").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("rest")
    expect(console.button("Migrate", console.dialog)).to_be_disabled()
    console.button("Pair activities by hand", console.dialog).click()
    console.dialog.get_by_label("Activity").select_option("rest")
    console.dialog.get_by_label("Becomes").select_option("pause")
    expect(console.dialog.get_by_role("row").filter(has_text="mapping")).to_contain_text("pause")
    assert api.instance(one)["version"] == 1
    console.confirm("Migrate", Reason="renamed")
    expect(console.button("pause, active")).to_be_visible()
    console.main.get_by_label("History").fill("1")
    expect(console.button("rest, unvisited")).to_be_visible()

    console.open("/processes/moving?tab=versions")
    expect(console.main.locator(".removed")).to_contain_text('name="rest"')
    expect(console.main.locator(".added")).to_contain_text('name="pause"')
    console.button("Retire", console.row("Version 1")).click()
    console.confirm("Retire", Reason="old")
    expect(console.row("Version 1")).to_contain_text("retired")
    console.check_accessibility()
    console.button("Migrate", console.row("Version 1")).click()
    console.confirm("Start the dry run")
    expect(console.region("Failures")).to_contain_text(other[-8:])


def test_filters_live_in_the_address_and_choose_a_bulk_job(console):
    api = console.api
    ids = orders(api, "bulk", "b1", "b2", "b3")
    console.open("/instances")
    console.main.get_by_label("Process").select_option("bulk")
    console.main.get_by_label("Value").fill("b2")
    console.page.keyboard.press("Enter")
    expect(console.page).to_have_url(re.compile(r"/instances\?process=bulk&value=b2$"))
    console.page.reload()
    expect(console.row("bulk")).to_have_count(1)
    console.main.get_by_label(f"Select {ids[1]}").check()
    console.button("Act on 1 selected").click()
    console.confirm("Suspend 1 instance")
    console.has_status("completed")

    console.open("/instances?process=bulk&status=running")
    console.button("Act on all matches").click()
    expect(console.dialog).to_contain_text("2 instances")
    console.dialog.get_by_label("Action").select_option("terminate")
    console.confirm("Terminate 2 instances", Reason="a test run")
    expect(console.main.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "2")
    console.check_accessibility()
    assert [api.instance(one)["status"] for one in ids] == ["terminated", "suspended", "terminated"]


def test_a_mistyped_key_is_explained_and_a_dead_letter_resubmitted(console):
    api = console.api
    [waiting] = orders(api, "paying", "A-17")
    api.call("paying", "pay", {"orderId": "a-17 "})
    api.call("paying", "pay", {"orderId": "B-2"}, ttl="1s")
    console.open(f"/instances/{waiting}")
    console.follow("A held message")
    held = console.main.get_by_role("article")
    expect(held).to_contain_text("a-17␣")
    expect(held.get_by_role("link", name=waiting[-8:])).to_be_visible()
    console.button("Discard").click()
    console.confirm("Discard")
    console.shows("No such message")

    eventually(lambda: api.browse("DLQ.paying"))
    late = api.call("paying", "place", {"orderId": "B-2"})["instanceId"]
    console.open("/unmatched?state=dead&process=paying")
    console.button("Resubmit").click()
    console.confirm("Resubmit")
    console.shows("No such message")
    api.wait_for_status(late)


def test_a_queue_is_sent_to_browsed_purged_and_replayed(console):
    api = console.api
    api.send("jobs.eu", {"n": "first"})
    console.open("/queues/jobs.eu?tab=policy")
    console.button("Change the policy").click()
    console.confirm("Save", Keep_a_journal_for="1h")
    api.take("jobs.eu")
    api.send("jobs.eu", {"n": "kept"})
    console.button("Send a message").click()
    console.dialog.get_by_text("Fields and properties").click()
    console.fill(Body='{"n": "second"}', Properties="region=eu")
    console.button("Send", console.dialog).click()
    expect(console.dialog).to_contain_text("The message is stored")
    console.button("Close", console.dialog).click()

    console.follow("Messages")
    console.main.get_by_label("Selector").fill("region = 'eu'")
    console.page.keyboard.press("Enter")
    expect(console.row("second")).to_be_visible()
    console.button("Purge matches").click()
    console.confirm("Purge")
    counters = console.main.get_by_role("group", name="Counters")
    expect(counters).to_have_text("In3=Waiting1+Leased0+Consumed1+Dead-lettered0+Removed1")

    console.open("/queues/jobs.eu?tab=journal")
    console.button("Replay", console.row("first")).click()
    console.confirm("Replay")
    assert [message["body"]["n"] for message in api.browse("jobs.eu")] == ["kept", "first"]
    console.follow("Consumers")
    expect(console.row("HTTP")).to_be_visible()


def test_the_slider_shows_variables_only_within_their_scope(console):
    console.api.deploy(
        process(
            "scoped",
            """<receive operation="go" variable="items" createInstance="yes"/>
        <assign variable="seen">[0]</assign>
        <scope name="inner"><variable name="secret"/><assign variable="secret">7</assign><empty name="inside"/></scope>
        <forEach in="$items" variable="item" index="n">
          <assign name="add" variable="seen">$seen + [$item]</assign>
        </forEach>
        <forEach in="$items" variable="each" parallel="yes"><empty name="nap"/><empty/></forEach>
        <empty name="after"/>""",
        )
    )
    instance = console.api.call("scoped", "go", [1, 2])["instanceId"]
    wait_for_counts(console.api, "scoped", completed=1)
    history = console.api.history(instance)
    console.open(f"/instances/{instance}")

    def shown():
        pairs = console.main.locator(".variables > [role=group]").evaluate_all(
            "all => all.map(one => [one.querySelector('h3').textContent, one.querySelector('pre').textContent])"
        )
        return {name: json.loads(value) for name, value in pairs}

    for activity, run, expected in [
        ("inside", 0, {"items": [1, 2], "seen": [0], "secret": 7}),
        ("add", 0, {"items": [1, 2], "seen": [0], "item": 1, "n": 0}),
        ("add", 1, {"items": [1, 2], "seen": [0, 1], "item": 2, "n": 1}),
        ("nap", 1, {"items": [1, 2], "seen": [0, 1, 2], "each": 2}),
        ("after", 0, {"items": [1, 2], "seen": [0, 1, 2]}),
    ]:
        entries = [n for n, one in enumerate(history, 1) if (one["type"], one.get("activity")) == ("entered", activity)]
        console.main.get_by_label("History").fill(str(entries[run]))
        expect(console.main.get_by_role("button", name=f"{activity}, active")).to_be_visible()
        eventually(shown, lambda found, expected=expected: found == expected)


def test_a_parent_and_its_child_lead_to_each_other(console):
    api = console.api
    api.deploy(
        process("child", '<receive operation="go" createInstance="yes"/><wait for="1h"/><reply operation="go"/>')
    )
    api.deploy(
        process("parent", '<receive operation="go" createInstance="yes"/><invoke process="child" operation="go"/>')
    )
    parent = api.call("parent", "go", {})["instanceId"]
    console.open(f"/instances/{parent}?tab=related")
    expect(console.region("Waiting for")).to_contain_text("An answer from")
    console.row("child v1").click()
    console.shows(f"Called by {parent[-8:]}")


def test_a_schedule_is_previewed_changed_paused_and_run(console):
    api = console.api
    api.put("schedules/stock", {"cron": "@yearly", "queue": "stock.checks"})
    console.open("/schedules")
    row = console.row("stock.checks")
    console.button("Change", row).click()
    console.fill(Cron_expression_or_interval="7 3 29 2 *", Parameters='{"store": 12}')
    expect(console.dialog.get_by_role("listitem").first).to_contain_text(re.compile("-02-2[89]|-03-01"))
    console.confirm("Save")
    expect(row).to_contain_text("7 3 29 2 *")
    console.button("Pause", row).click()
    expect(row).to_contain_text("paused")
    console.button("Run now", row).click()
    console.confirm("Run now")
    assert api.take("stock.checks")[0]["body"]["parameters"] == {"store": 12}


def test_a_setting_is_made_changed_and_deleted(console):
    console.open("/settings")
    console.button("New setting").click()
    console.confirm("Save", Name="limit", Value="500")
    console.button("Change", console.row("limit")).click()
    console.confirm("Save", Value='{"eu": 700}', Reason="inflation")
    expect(console.row("limit")).to_contain_text("inflation")
    assert console.api.get("settings/limit")["value"] == {"eu": 700}
    console.button("Delete", console.row("limit")).click()
    console.confirm("Delete")
    console.shows("No settings yet")
