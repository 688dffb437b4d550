"""In the console: finding instances and messages, sending an unmatched message on, and deploying."""

import io
import json
import re
import zipfile

from playwright.sync_api import expect

from harness import EXAMPLES, eventually
from harness.scenario import together

ORDER = (EXAMPLES / "order.xml").read_text()


def orders(api, name):
    api.deploy(ORDER.replace('name="order"', f'name="{name}"'))
    return lambda operation, key, **query: api.call(name, operation, {"orderId": key}, **query).get("instanceId")


def test_a_mistyped_payment_is_sent_on_from_the_order_that_waits(console):
    api, page, call = console.api, console.page, orders(console.api, "typo")
    order = call("place", 4711)
    call("pay", 47111, ttl="50ms")
    for key in (4171, 9000):
        call("pay", key)
    eventually(lambda: api.items("unmatched", state="dead", process="typo"))
    console.open(f"/instances/{order}")
    likely = console.region("Waiting for").get_by_role("listitem").filter(has_text="may have been meant")
    expect(likely).to_contain_text([re.compile("A held message.*4171"), re.compile("A dead letter.*47111")])
    console.check_accessibility()

    # The first answer is lost, and the second try is a double click.
    console.button("Deliver", likely.last).click()
    console.fill(Reason="The bank added a digit", Your_name="Ann")
    console.refusals.add(502)
    page.route("**/deliver", lambda route: route.fetch() and route.fulfill(status=502), times=1)
    console.button("Deliver", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("502")
    console.button("Deliver", console.dialog).dblclick()
    expect(console.dialog).to_have_count(0)
    console.has_status("completed")
    console.follow("Timeline")
    console.shows("Delivery by Ann")
    assert api.instance(order)["variables"]["payment"] == {"orderId": 47111}
    assert api.items("unmatched", state="dead", process="typo") == []
    assert len(api.items("unmatched", process="typo")) == 2


def test_the_unmatched_page_suggests_the_order_for_a_mistyped_payment(console):
    call = orders(console.api, "swapped")
    order = call("place", 86420)
    call("pay", 84620)
    console.open("/unmatched?process=swapped")
    console.shows(re.compile("an instance waits with .*86420"))
    console.button("Deliver").click()
    console.confirm("Deliver")
    assert console.api.instance(order)["variables"]["payment"] == {"orderId": 84620}


def test_any_message_on_the_channel_is_read_whole_and_delivered(console):
    api, call = console.api, orders(console.api, "stray")
    first, second, third = (call("place", key) for key in ("S-1000", "S-2000", "S-3000"))
    api.call("stray", "pay", {"orderId": "none", "note": "x" * 5000 + " the end"})
    console.open(f"/instances/{first}")
    console.follow("All unmatched there")
    console.main.locator("summary").click()
    console.button("Load all").click()
    console.shows("the end")
    console.button("Deliver").click()
    console.confirm("Deliver", Reason="Asked the customer")
    assert api.instance(first)["status"] == "completed"
    console.shows("No such message")

    # Another operator gets there first.
    call("pay", "unknown")
    console.open("/unmatched?process=stray")
    console.button("Deliver").click()
    console.fill(Find_the_instance="s2000")
    expect(console.dialog).to_contain_text(f"stray {second[-8:]} waits for it")
    api.post(f"unmatched/{api.items('unmatched', process='stray')[0]['number']}/deliver", {"instance": third})
    console.refusals.add(404)
    console.button("Deliver", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("may have been taken")
    assert api.instance(second)["status"] == "running"


def test_a_suspended_order_says_that_it_has_its_payment(console):
    call = orders(console.api, "paused")
    order = call("place", "P-1")
    console.api.act(order, "suspend")
    console.open(f"/instances/{order}")
    expect(console.button("Send it")).to_be_visible()
    call("pay", "P-1")
    console.shows("is in its inbox")
    expect(console.button("Send it")).to_have_count(0)
    assert len(console.api.items(f"instances/{order}/inbox")) == 1


def test_the_search_finds_ids_other_spellings_and_old_messages(console):
    api, page, call = console.api, console.page, orders(console.api, "sought")
    placed = api.call("sought", "place", {"orderId": "Ab-77"}, correlationId="req-5")
    call("pay", "Old-1")
    call("pay", "Gone-1", ttl="50ms")
    for number in range(210):
        call("pay", f"new {number}")
    eventually(lambda: api.items("unmatched", state="dead", process="sought"))
    console.open("/")
    short, options = placed["instanceId"][-8:], page.get_by_role("listbox").get_by_role("option")
    hits = dict.fromkeys([short, placed["messageId"], "req-5", " aB-77 "], short)
    for text, hit in (hits | {"old-1": "Old-1.*held", "gone-1": "Gone-1.*dead"}).items():
        page.get_by_role("combobox", name="Search").fill(text)
        expect(options.last).to_contain_text(f"Search variables for {text.strip()}")
        expect(options.first).to_contain_text(re.compile(hit))


def test_waits_are_listed_soonest_first_and_older_versions_show(console):
    api = console.api
    process = """<process name="many" xmlns="urn:baton:process"><receive operation="go" createInstance="yes"/>
      <forEach in="[range(12; 0; -1)]" variable="n" parallel="yes"><wait for="{$n}d"/></forEach></process>"""
    api.deploy(process)
    instance = api.call("many", "go", {})["instanceId"]
    api.deploy(process.replace("12", "13"))
    console.open(f"/instances/{instance}")
    timers = console.region("Waiting for").get_by_role("listitem").filter(has_text="A timer")
    expect(timers.first).to_contain_text(re.compile("due in (23 h|1 d)"))
    console.button("Show all").click()
    expect(timers).to_have_count(12)
    console.open("/processes/many")
    console.follow("1 on version 1")
    expect(console.main.get_by_label("Version", exact=True)).to_have_value("1")


def test_a_process_with_only_a_schedule_is_run_now(console):
    console.api.deploy(EXAMPLES / "nightly-report.xml")
    console.open("/processes/nightly-report")
    console.button("Run now").click()
    console.confirm("Run now")
    expect(console.button("Send a message")).to_have_count(0)
    assert len(eventually(lambda: console.api.instances(process="nightly-report"))) == 1


def test_a_limited_admin_retires_its_own_process(console_of, guarded):
    orders(guarded.admin, "shop")
    console = console_of(guarded.node)
    console.refusals.add(401)
    console.open("/processes/shop?tab=versions")
    console.page.get_by_label("Token").fill(guarded.holder("me", "admin", "shop*").token)
    console.page.keyboard.press("Enter")
    console.button("Retire").click()
    console.confirm("Retire")
    assert guarded.admin.get("processes/shop")["retired"]
    expect(console.button("Deploy")).to_be_disabled()


def source(name, activity="<empty/>", schema=""):
    return f"""<process name="{name}" xmlns="urn:baton:process">
<receive operation="go" createInstance="yes" {schema}/>
{activity}
</process>"""


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return content.getvalue()


def choose(console, *files):
    chosen = [(name, text.encode() if isinstance(text, str) else text) for name, text in files]
    payloads = [{"name": name, "mimeType": "application/octet-stream", "buffer": text} for name, text in chosen]
    console.page.locator("input[type=file]").set_input_files(payloads)


def test_an_error_in_a_zip_is_shown_at_its_line_and_a_corrected_file_replaces_it(console):
    api = console.api
    api.deploy_zip({"kept.xml": source("kept")})
    broken = ('<?xml version="1.0" encoding="UTF-16"?>' + source("fixed", "<emty/><!-- Größe -->")).encode("utf-16")
    console.refusals.add(422)
    padding = {f"top/notes/{n}.txt": "" for n in range(30)}
    console.open("/deploy")
    choose(console, ("all.zip", zipped({"top/kept.xml": source("kept"), "top/flows/fixed.xml": broken} | padding)))
    console.shows("32 files")
    console.button("Deploy").click()
    line = console.region("flows/fixed.xml").locator(".code-line.removed")
    expect(line).to_have_text("3<emty/><!-- Größe -->")
    expect(line).to_be_in_viewport()
    expect(console.page.locator(":focus")).to_contain_text("Nothing was deployed")

    choose(console, ("fixed.xml", source("fixed")))
    expect(console.row("flows/fixed.xml")).to_contain_text("replaced")
    console.check_accessibility()
    console.button("Deploy").dblclick()
    console.shows("Deployed: fixed v1Unchanged: kept v1")
    assert api.get("processes/fixed/versions/1")["file"] == "flows/fixed.xml"


def test_files_of_one_name_both_stay_and_the_top_folder_is_no_difference(console):
    api = console.api
    console.open("/deploy")
    choose(console, ("process.xml", source("one")), ("process.xml", source("two")))
    console.shows("2 files")
    for name in ("three", "four"):
        choose(console, (f"{name}.zip", zipped({f"{name}/process.xml": source(name)})))
        console.shows(f"{name}/process.xml")
    choose(console, ("process.xml", source("five")))
    console.main.get_by_label("What other-2/process.xml replaces").select_option("four/process.xml")
    console.button("Deploy").click()
    console.shows("Deployed: ")
    assert {one["name"] for one in api.items("processes")} & {"one", "two", "three", "four", "five"} == {
        *("one", "two", "three", "five")
    }

    for top, activity in [("a/", "<empty/>"), ("b/c/", "<exit/>")]:
        files = {f"{top}p.xml": source("moved", activity, 'schema="s/in.json"'), f"{top}s/in.json": '{"title": "In"}'}
        api.deploy_files(files)
    console.open("/processes/moved?tab=versions")
    expect(console.region("Changes").get_by_role("heading", level=3)).to_have_text(["b/c/p.xml"])


def test_a_message_is_sent_from_a_sample_that_has_the_awaited_key(console):
    api = console.api
    api.deploy_zip({name: (EXAMPLES / "patterns" / name).read_text() for name in ("auction.xml", "bid.schema.json")})
    instance = api.call("auction", "open", {"lot": 'Vase "7"', "duration": "1h"}, wait="0s")["instanceId"]
    console.open(f"/instances/{instance}")
    console.button("Send it").first.click()
    body = console.dialog.get_by_label("Body", exact=True)
    expect(body).to_have_value(re.compile("bidder"))
    assert json.loads(body.input_value()) == {"lot": 'Vase "7"', "bidder": "text", "amount": 1}
    console.button("Send", console.dialog).click()
    expect(console.dialog).to_contain_text(instance[-8:])
    assert api.instance(instance)["variables"]["bid"]["lot"] == 'Vase "7"'


def drop(console, target, *paths):
    """As from a file manager, so that the browser itself reads the folders."""
    box, session = target.bounding_box(), console.page.context.new_cdp_session(console.page)
    data = {"items": [], "files": [str(path) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": box["x"] + 5, "y": box["y"] + 5, "data": data})


def test_a_dropped_folder_keeps_its_paths_and_a_corrected_file_replaces_its_namesake(console, tmp_path):
    # A browser lists a folder 100 entries at a time.
    files = {f"shop/notes/{n}.txt": "" for n in range(120)} | {
        "shop/flows/in.xml": source("inbound", "<emty/>", 'schema="../schemas/in.json"'),
        "shop/schemas/in.json": '{"required": ["id"]}',
        "shop/.git/config": "",
        "bare/.hidden": "",
    }
    for path, text in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    console.refusals.add(422)
    console.open("/deploy")
    zone, heading = console.main.get_by_text("Drop files"), console.main.get_by_role("heading", level=1)
    drop(console, zone, tmp_path / "bare")
    expect(console.main.get_by_role("alert")).to_contain_text("There is no file")
    drop(console, zone, tmp_path / "shop")
    console.shows("122 files")
    console.button("Deploy").click()
    expect(console.region("shop/flows/in.xml").locator(".code-line.removed")).to_have_text("3<emty/>")

    broken = tmp_path / "shop/flows/in.xml"
    broken.write_text(broken.read_text().replace("emty", "empty"))
    # Beside the zone, which must not cost the operator the page.
    heading.scroll_into_view_if_needed()
    drop(console, heading, broken)
    expect(console.row("shop/flows/in.xml")).to_contain_text("replaced")
    console.button("Deploy").click()
    console.shows("Deployed: inbound v1")
    assert console.api.get("processes/inbound/versions/1")["file"] == "shop/flows/in.xml"
    assert console.api.try_call("inbound", "go", {}).is_client_error


def test_an_inbox_shows_its_message_behind_any_number_of_others(console):
    api, call = console.api, orders(console.api, "crowded")
    order = call("place", "C-1")
    api.act(order, "suspend")
    together(lambda number: call("pay", f"other {number}"), range(205), threads=8)
    call("pay", "C-1")
    together(lambda number: call("pay", f"later {number}"), range(205), threads=8)
    console.open(f"/instances/{order}?tab=related")
    expect(console.row('{"orderId":"C-1"}')).to_be_visible()
    assert len(api.items(f"instances/{order}/inbox")) == 1
