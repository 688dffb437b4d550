"""Queues, subscriptions and the map in the console: an action touches what it showed, and says what it did."""

import re
import subprocess

from playwright.sync_api import expect
from proton import Message, float32, short

from harness import eventually
from harness.bridging import counted, route, write_config
from harness.node import JMS_PORTS
from harness.scenario import send_all


def bodies(api, queue):
    return [message["body"] for message in api.browse(queue)]


def rows(console):
    return console.main.locator("tbody tr")


def test_a_rows_action_touches_that_row_alone_and_says_why_if_it_cannot(console):
    api = console.api
    api.put("queues/copies", {"journal": "1h"})
    api.send("copies", 7)
    for entries in (1, 2, 3):
        api.take("copies")
        console.open("/queues/copies?tab=journal")
        expect(rows(console)).to_have_count(entries)
        console.button("Replay", rows(console).first).click()
        console.confirm("Replay")
        assert bodies(api, "copies") == [7]

    api.post("queues/copies/journal/replay")
    console.follow("Messages")
    expect(rows(console)).to_have_count(4)
    console.button("Delete", rows(console).first).click()
    console.confirm("Delete")
    expect(rows(console)).to_have_count(3)
    console.button("Move", rows(console).first).click()
    console.refusals.add(422)
    for name, cause in [("copies", "another queue"), ("..", "no URL can hold")]:
        console.fill(To_the_queue=name)
        console.button("Move", console.dialog).click()
        expect(console.dialog.get_by_role("alert")).to_contain_text(cause)
    console.confirm("Move", To_the_queue="copies.aside")
    assert (bodies(api, "copies"), bodies(api, "copies.aside")) == ([7, 7], [7])

    receipts = [message["receipt"] for message in api.receive("copies", max=2)]
    api.post("queues/copies/nack", {"receipts": receipts, "requeue": False})
    api.send("DLQ.copies", 888888)
    console.open("/queues/DLQ.copies")
    expect(rows(console)).to_have_count(3)
    expect(console.button("Resubmit", console.row("888888"))).to_have_count(0)
    console.button("Resubmit", rows(console).first).click()
    console.confirm("Resubmit")
    assert (bodies(api, "copies"), bodies(api, "DLQ.copies")) == ([7], [7, 888888])

    # A second operator is quicker.
    expect(rows(console)).to_have_count(2)
    console.button("Resubmit", rows(console).first).click()
    api.post("queues/DLQ.copies/resubmit")
    console.button("Resubmit", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("Nothing was resubmitted: no such message")
    console.button("Cancel", console.dialog).click()
    console.button("Resubmit all").click()
    expect(console.dialog).to_contain_text("1 message is not dead-lettered")
    expect(console.button("Resubmit", console.dialog)).to_be_disabled()


def test_a_purge_goes_by_the_typed_selector_and_takes_only_what_it_counted(console):
    api = console.api
    for n, region in enumerate(["eu", "us", "eu"]):
        api.send("regions", n, **{"property.region": region})
    console.open("/queues/regions")
    expect(rows(console)).to_have_count(3)
    held = []
    console.page.route("**/count?*", lambda request: held.append(request), times=1)
    console.main.get_by_label("Selector").fill("region = 'eu'")
    console.main.get_by_role("button", name="Purge").click()
    expect(console.dialog).to_contain_text("Loading")
    expect(console.button("Purge", console.dialog)).to_be_disabled()
    held[0].continue_()
    expect(console.dialog).to_contain_text("2 messages in regions where region = 'eu' will be deleted")

    api.send("regions", 3, **{"property.region": "eu"})
    expect(console.page.locator("main .figure").first).to_have_text("In4")
    console.button("Purge", console.dialog).dblclick()
    expect(console.page.locator(".toast")).to_have_text("Deleted 2 messages")
    assert bodies(api, "regions") == [1, 3]


def test_a_period_of_the_journal_is_replayed_once_though_the_answer_is_lost(console_of, common_node):
    console = console_of(common_node, timezone_id="UTC")
    api = console.api
    api.put("queues/period", {"journal": "1h"})
    send_all(api, "period", [0, 1, 2])
    seconds = []
    for _ in range(3):
        eventually(lambda: not seconds or api.get("connectivity")["until"][:19] > seconds[-1])
        api.take("period")
        seconds.append(api.items("queues/period/journal")[-1]["leftAt"][:19])
    # A field gives a whole minute back without its seconds.
    second = seconds[1].removesuffix(":00")
    console.open("/queues/period?tab=journal")
    console.button("Replay all").click()
    expect(console.dialog).to_contain_text("3 messages")
    console.fill(Left_the_queue_from=second, Until=second)
    expect(console.dialog).to_contain_text("1 message in the journal")

    def lose_answer(request):
        request.fetch()
        request.fulfill(status=502)

    console.refusals.add(502)
    console.page.route("**/journal/replay", lose_answer, times=1)
    console.button("Replay", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("502")
    console.confirm("Replay")
    assert bodies(api, "period") == [1]


def test_a_topic_and_a_queue_are_set_up_before_any_traffic(console):
    api = console.api
    console.refusals |= {400, 404, 412}
    console.open("/queues")
    console.button("New queue").click()
    console.confirm("Create", Name="fresh", Most_deliveries="3")
    expect(console.main.get_by_role("heading", level=1)).to_have_text("fresh")
    console.open("/queues")
    console.button("New queue").click()
    console.fill(Name="fresh")
    console.button("Create", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("already")
    console.button("Cancel", console.dialog).click()
    assert api.queue("fresh")["policy"]["maxDeliveries"] == 3

    console.button("New topic").click()
    console.confirm("Subscribe", Subscription="sales.all", Topic="sales")
    expect(console.main.get_by_role("heading", level=1)).to_have_text("sales")
    for amount in (5, 50, 500):
        api.publish("sales", amount, **{"property.amount": str(amount)})

    console.button("Add a subscription").click()
    trial = console.dialog.get_by_role("group", name="Recent messages")
    console.fill(Subscription="sales.all", Selector="amount >")
    expect(trial).to_contain_text("expected")
    console.fill(Selector="amount > 10")
    expect(trial).to_contain_text("2 of the last 3 messages")
    console.check_accessibility()
    console.button("Subscribe", console.dialog).click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("already a subscription")
    console.confirm("Subscribe", Subscription="sales.big")
    assert [api.get(f"subscriptions/sales.{name}")["selector"] for name in ("all", "big")] == [None, "amount > 10"]

    console.button("Change", console.row("sales.big")).click()
    api.put("subscriptions/sales.big", {"topic": "sales", "selector": "amount > 20"})
    console.fill(Selector="amount > 100")
    console.button("Save", console.dialog).click()
    expect(console.dialog).to_contain_text("amount > 20")
    assert api.get("subscriptions/sales.big")["selector"] == "amount > 20"
    console.confirm("Save")
    assert api.get("subscriptions/sales.big")["selector"] == "amount > 100"

    console.button("End", console.row("sales.all")).click()
    expect(console.dialog).to_contain_text("3 messages")
    console.confirm("End")
    assert (api.request("GET", "subscriptions/sales.all").status_code, bodies(api, "sales.all")) == (404, [])

    console.button("Publish a message").click()
    console.button("Send", console.dialog).click()
    expect(console.dialog).to_contain_text("so it is not stored")
    assert bodies(api, "sales.big") == []


def test_a_policy_is_not_saved_over_a_second_operators_change(console):
    api = console.api
    api.put("queues/shared", {"maxDeliveries": 3})
    console.open("/queues/shared?tab=policy")
    console.button("Change the policy").click()
    console.fill(Time_to_live="2h")
    api.put("queues/shared", {"maxDeliveries": 77})
    console.refusals.add(412)
    console.button("Save", console.dialog).click()
    expect(console.dialog).to_contain_text("77")
    assert api.queue("shared")["policy"]["ttl"] is None
    console.confirm("Save")
    policy = api.queue("shared")["policy"]
    assert (policy["maxDeliveries"], policy["ttl"]) == (77, "2h")


def test_the_suggested_command_takes_over_no_subscription(console):
    api, commands = console.api, []
    for topic in ("left", "right"):
        console.open(f"/topics/{topic}")
        command = console.region("Durable subscriptions").locator(".command code")
        expect(command).to_contain_text(f'"{topic}"')
        commands.append(command.inner_text())
    api.put("subscriptions/right.audit", {"topic": "elsewhere"})
    for command in commands:
        subprocess.run(f"{command} --noproxy '*'", shell=True, check=True, capture_output=True)
    topics = {one["name"]: one["topic"] for one in api.items("subscriptions") if one["name"].endswith("audit")}
    assert topics == {"left.audit": "left", "right.audit": "elsewhere"}


def test_the_rate_chart_shows_the_current_interval(console):
    """The week's intervals are two hours long, and the earlier traffic is put into the answer."""

    def with_earlier_traffic(request):
        series = request.fetch().json()
        series["points"][0]["in"] = 1
        request.fulfill(json=series)

    send_all(console.api, "burst", list(range(600)))
    eventually(lambda: console.api.get("statistics/queues/burst", window="7d"), lambda it: it["total"]["in"])
    console.page.route("**/statistics/queues/burst?*", with_earlier_traffic)
    console.open("/queues/burst?window=7d")
    label = console.region("Messages a minute").get_by_role("img").get_attribute("aria-label")
    assert not re.search(r"at most 0\b", label), label


def test_a_bridge_is_a_consumer_and_the_map_draws_it_with_moves_and_patterns(console_of, start_node, tmp_path, peer):
    routes = {"out.b": {"from": "/queue/leaving", "to": "/queue/far"}, "in.a": {"from": "/queue/far", "to": "arrived"}}
    console = console_of(start_node("--config", write_config(tmp_path / "baton.toml", peer.address, routes)))
    api = console.api
    api.put("subscriptions/all.prices", {"topic": "prices.>"})
    api.publish("prices.eu", 1)
    api.post("queues/all.prices/move", {"to": "leaving"})
    route(api, "a", counted(forwarded=1))
    console.open("/queues/leaving?tab=consumers")
    console.shows("Consumers (1)")
    expect(console.row("erp · b")).to_contain_text("Bridge")

    console.open("/map")
    expect(console.main.locator(".route title").filter(has_text="1 message")).to_have_count(6)
    assert set(console.main.locator(".route title").all_text_contents()) == {
        f"{way}: 1 message"
        for way in [
            "clients to topic prices.eu",
            "topic prices.eu to topic prices.>",
            "topic prices.> to queue all.prices",
            "queue all.prices to queue leaving",
            "queue leaving to bridge erp",
            "bridge erp to queue arrived",
        ]
    }
    console.main.get_by_label("Filter by name").fill("ERP")
    expect(console.main.locator(".box")).to_have_count(3)


def test_the_map_opens_nothing_after_a_drag_and_keeps_its_place(console):
    for n in range(30):
        console.api.put(f"subscriptions/wide.{n:02}", {"topic": "wide"})
    console.open("/map")
    view, mouse = console.main.get_by_role("group", name="Connectivity map"), console.page.mouse
    node = view.get_by_role("link").filter(has_text="wide.15")
    console.button("Zoom in").click()
    node.scroll_into_view_if_needed()

    def place():
        return view.evaluate("view => [view.scrollTop, view.querySelector('svg').getAttribute('height')]")

    before, box = place(), node.bounding_box()
    mouse.move(box["x"] + 20, box["y"] + 20)
    mouse.down()
    mouse.move(box["x"] + 20, box["y"] - 40, steps=6)
    mouse.up()
    left = place()
    assert (left[0] > before[0], console.page.url.endswith("/map")) == (True, True)

    node.click()
    expect(console.main.get_by_role("heading", level=1)).to_have_text("wide.15")
    console.page.go_back()
    expect(node).to_be_in_viewport()
    assert place() == left


def test_a_jms_consumer_and_a_map_message_are_shown_in_jmss_terms(console_of, start_node, proton):
    node = start_node(*JMS_PORTS)
    console = console_of(node)
    billing = proton(node, client_id="billing-1")
    billing.receiver("invoices")
    billing.send("invoices", "paid")
    entries = {"sku": "A-17", "count": short(12), "price": float32(4.5)}
    billing.send("stock", Message(body=entries, id="ID:till-4:17", properties={"shelf no": short(7), "rush": True}))

    console.open("/queues/invoices?tab=consumers")
    expect(console.row("billing-1")).to_contain_text("AMQP")

    console.open("/queues/stock")
    expect(console.row("A-17")).to_contain_text("map")
    console.row("A-17").get_by_role("button").first.click()
    for text in ["MapMessage", "count: short, price: float", "ID:till-4:17"]:
        expect(console.page.get_by_text(text, exact=True)).to_be_visible()
    expect(console.page.get_by_role("group", name="Properties")).to_contain_text("7 short")
    console.check_accessibility()
