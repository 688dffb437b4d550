"""Values, variables, settings, policies and schedules in the console: shown truly, and edited without loss."""

import json
import random
import re
import shlex
from datetime import datetime, timedelta
from urllib.parse import urlsplit

from playwright.sync_api import expect

from harness import run_baton
from harness.scenario import process

NUMBERS = "4.90 5.50 1.0 0.0 -0.0 0.0000001 1e3 1.5E-7 9007199254740993 -12345678901234567890123 0.1234567890123456789"
TEXTS = ["", " ", 'a "b" \\ c', "1.10", "a\r\nb\t", "Zoë 李 🙂", '{"1": 2.0}', ',"', "<b>"]
NAMES = ["10", "2", "#1", "#", "", "__proto__", "rawJSON", "toJSON", "value", "length", "a b"]


def arbitrary(rng, depth=3):
    """The text of a JSON value."""
    kind = rng.choice("nnst" + "loo" * depth)
    if kind == "l":
        return f"[{','.join(arbitrary(rng, depth - 1) for _ in range(rng.randrange(4)))}]"
    if kind == "o":
        fields = (f"{json.dumps(name)}:{arbitrary(rng, depth - 1)}" for name in rng.sample(NAMES, rng.randrange(5)))
        return f"{{{','.join(fields)}}}"
    choices = {"n": NUMBERS.split(), "s": [json.dumps(text) for text in TEXTS], "t": ["true", "false", "null", "7"]}
    return rng.choice(choices[kind])


def exact(text):
    """JSON with its numbers as they are written, and its fields in their order."""
    return json.loads(text, parse_int=str.encode, parse_float=str.encode, object_pairs_hook=tuple)


def waiting(api, name, activities=""):
    start = '<receive operation="go" variable="order" createInstance="yes"/>'
    api.deploy(process(name, f'{start}{activities}<wait for="1h"/>'))
    return api.call(name, "go", {"total": "x"})["instanceId"]


def test_any_value_survives_being_shown_and_edited_again_and_again(console):
    api, rng = console.api, random.Random(14)
    instance = waiting(api, "exact")
    api.put("settings/exact", {"v": [4.9]})
    api.put("schedules/exact", {"cron": "@yearly", "queue": "exact"})
    variable = f"instances/{instance}/variables/order"
    for page, path, field, label in [
        ("/settings", "settings/exact", "value", "Value"),
        ("/schedules", "schedules/exact", "parameters", "Parameters"),
        (f"/instances/{instance}", variable, "value", "Value"),
    ]:
        console.open(page)
        edit = console.button("Edit order") if path == variable else console.button("Change", console.row("exact"))
        box = console.dialog.get_by_label(label, exact=True)
        for number in range(2):
            text = f'{{"round":{number},"v":[5.{number}0,{",".join(arbitrary(rng) for _ in range(25))}]}}'
            edit.click()
            console.confirm("Save", **{label: text})
            assert dict(exact(api.request("GET", path).text))[field] == exact(text)

            if path != variable:
                console.button("View", console.row("exact")).click()
            shown = (console.variable("order") if path == variable else console.dialog).locator("pre")
            expect(shown).to_contain_text(f'"round": {number}')
            assert exact(shown.text_content()) == exact(text)
            console.page.keyboard.press("Escape")

            edit.click()
            expect(box).to_have_value(re.compile(f'"round": {number}'))
            console.confirm("Save", **{label: box.input_value().replace('"round"', '"again"')})
            assert dict(exact(api.request("GET", path).text))[field] == exact(text.replace('"round"', '"again"'))


def test_any_value_survives_being_sent_and_browsed(console):
    rng = random.Random(41)
    text = f"[{','.join(arbitrary(rng) for _ in range(20))}]"
    console.api.put("queues/browsed", {})
    console.open("/queues/browsed")
    console.button("Send a message").click()
    console.fill(Body=text)
    console.button("Send", console.dialog).click()
    console.button("Done", console.dialog).click()
    console.main.get_by_role("row").last.get_by_role("button").first.click()
    assert exact(console.dialog.locator("pre").text_content()) == exact(text)
    assert dict(dict(exact(console.api.request("GET", "queues/browsed/messages").text))["items"][0])["body"] == exact(
        text
    )


def test_a_form_is_edited_as_an_object_and_stays_a_form(console):
    api, form = console.api, "application/x-www-form-urlencoded"
    api.deploy(process("posted", '<receive operation="go" variable="order" createInstance="yes"/><wait for="1h"/>'))
    instance = api.call("posted", "go", "zip=1011", headers={"content-type": form})["instanceId"]
    console.open(f"/instances/{instance}")
    console.button("Edit order").click()
    console.confirm("Save", Value=console.dialog.get_by_label("Value").input_value().replace("1011", "10115"))
    order = api.get(f"instances/{instance}/variables/order")
    assert (order["contentType"], order["value"]) == (form, {"zip": "10115"})


def test_a_message_shows_its_properties_and_sender_as_they_are(console_of, guarded):
    properties = {"big": 9007199254740993, "empty": "", "path": 'C:\\in "x"', "digits": "42"}
    guarded.holder("shop", "sender").post("queues/q/batch", {"messages": [{"body": 1, "properties": properties}]})
    console = console_of(guarded.node)
    console.page.request.post(f"{guarded.node.url}/api/v1/session", data={"token": guarded.admin.token})
    console.open("/queues/q")
    console.main.get_by_role("row").last.get_by_role("button").first.click()
    facts = console.dialog.locator(".facts > div")
    for name, value in {**properties, "Sender": "shop"}.items():
        expect(facts.filter(has=console.page.get_by_text(name, exact=True)).locator("dd")).to_have_text(str(value))
    expect(console.dialog.locator(".scalar.text")).to_have_count(3)


def overrule(console, theirs, unchanged, **typed):
    """Saves into a conflict, which shows `theirs` and changes nothing, and then saves again."""
    console.fill(**typed)
    before = unchanged()
    console.button("Save", console.dialog).click()
    expect(console.dialog.locator(":focus")).to_contain_text(re.compile(f"Someone else.*{theirs}", re.DOTALL))
    assert unchanged() == before
    for label, text in typed.items():
        expect(console.dialog.get_by_label(label.replace("_", " "), exact=True)).to_have_value(text)
    console.confirm("Save")


def test_a_second_operator_is_shown_the_firsts_change_and_loses_nothing(console):
    api = console.api
    console.refusals.add(412)
    api.put("settings/contested", 1)
    console.open("/settings")
    console.button("Change", console.row("contested")).click()
    api.put("settings/contested", 222)
    overrule(console, "222", lambda: api.get("settings/contested"), Value="3")
    assert api.get("settings/contested")["value"] == 3

    api.put("schedules/contested", {"cron": "@yearly", "queue": "contested"})
    console.open("/schedules")
    console.button("Change", console.row("contested")).click()
    api.patch("schedules/contested", {"parameters": {"store": 222}})
    overrule(console, "222", lambda: api.get("schedules/contested"), Cron_expression_or_interval="@monthly")
    assert [api.get("schedules/contested")[name] for name in ("cron", "parameters")] == ["@monthly", {"store": 222}]


def test_edit_variables_opens_the_one_that_failed_and_saves_all_that_were_changed(console):
    api = console.api
    steps = '<assign variable="a">1</assign><assign variable="note">"x\\r\\ny"</assign>'
    instance = waiting(api, "edited", f'{steps}<assign variable="a">$order.total | tonumber</assign>')
    console.refusals.add(412)
    console.open(f"/instances/{instance}")
    console.button("Edit variables").click()
    choice, box = console.dialog.get_by_label("Variable", exact=True), console.dialog.get_by_label("Value")
    expect(choice).to_have_value("order")
    console.fill(Value='{"total": "5"}')
    choice.select_option("note")
    console.fill(Value=box.input_value().replace("y", "z"))
    choice.select_option("a")
    expect(box).to_have_value("1")
    api.patch(f"instances/{instance}/variables", {"order": {"total": "222"}})

    overrule(console, "222", lambda: api.instance(instance)["variables"], Value="2")

    assert api.instance(instance)["variables"] == {"a": 2, "note": "x\r\nz", "order": {"total": "5"}}


def test_a_schedule_shows_its_true_ticks_and_what_became_of_one(console_of, common_node):
    console = console_of(common_node, timezone_id="Asia/Tokyo")
    api, ticks = console.api, console.dialog.get_by_role("listitem")
    api.deploy(process("ticked", '<receive operation="go" createInstance="yes"/>'))
    made = api.put("schedules/hourly", {"cron": "@every 1h", "process": "ticked", "operation": "go"})
    api.put("schedules/unheard", {"cron": "0 2 1 1 *", "timezone": "America/New_York", "topic": "unheard"})
    assert api.post("schedules/hourly/run")["outcome"] == "sent"
    assert len(api.instances(process="ticked")) == 1
    api.post("processes/ticked/versions/1/retire")

    console.open("/schedules")
    expect(console.row("hourly")).to_contain_text("target retired")
    console.button("Change", console.row("hourly")).click()
    expect(ticks).to_have_count(5)
    shown = [datetime.fromisoformat(one.get_attribute("datetime")) for one in ticks.locator("time").all()]
    assert shown == [datetime.fromisoformat(made["nextAt"]) + timedelta(hours=n) for n in range(5)]
    console.page.keyboard.press("Escape")
    console.button("Run now", console.row("hourly")).click()
    console.button("Run now", console.dialog).click()
    expect(console.dialog.locator(":focus")).to_contain_text(re.compile("became a dead letter.*is retired"))
    assert len(api.browse("DLQ.ticked")) == 1
    console.page.keyboard.press("Escape")

    console.button("View", console.row("unheard")).click()
    expect(ticks.first).to_have_text(re.compile(r"-01-01 02:00:00 EST \d+-01-01 16:00:00 your time"))
    console.page.keyboard.press("Escape")
    console.button("Run now", console.row("unheard")).click()
    console.button("Run now", console.dialog).click()
    expect(console.dialog.locator(":focus")).to_contain_text("went nowhere")


def test_the_sign_in_pages_command_makes_a_token_with_which_a_viewer_reads_whole_values(console_of, new_node, database):
    password = urlsplit(database.url).password
    node = new_node("--database-url", f"{database.url}?password={password}").start()
    node.api.put("settings/long", ["x" * 300, "the end"])
    node.api.put("schedules/long", {"cron": "@yearly", "queue": "q", "parameters": {"store": "the end"}})
    node.api.post("tokens", {"name": "root", "role": "admin"})
    console = console_of(node)
    console.refusals.add(401)
    console.open("/settings")
    command = console.main.locator("code").text_content()
    assert password not in command
    proxied = node.api.request("GET", "session", headers={"x-forwarded-for": "192.0.2.1"})
    assert proxied.json()["database"] == {"option": "--database-url", "value": None}

    made = run_baton(
        *shlex.split(command.replace("admin", "viewer", 1))[1:], env={"PGPASSWORD": password}, cwd=node.folder
    )
    console.page.get_by_label("Token").fill(made.stdout.strip())
    console.page.keyboard.press("Enter")
    for path in ["/settings", "/schedules"]:
        console.open(path)
        expect(console.button("Change")).to_be_disabled()
        console.button("View").click()
        expect(console.dialog).to_contain_text("the end")
        console.check_accessibility()
        console.page.keyboard.press("Escape")
