"""What holds for every action in the console: it is done once, and its outcome is seen."""

import pytest
from playwright.sync_api import expect

from harness import eventually


def changes(console):
    """The requests that change something, from now on."""
    sent = []
    console.page.on("request", lambda request: request.method != "GET" and sent.append(request))
    return sent


def slow_double_click(console, button):
    """The second click comes when the first has had its effect."""
    box = button.bounding_box()
    mouse = console.page.mouse
    mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    mouse.down()
    mouse.up()
    return lambda: (mouse.down(click_count=2), mouse.up(click_count=2))


def test_a_double_click_acts_once_and_a_result_comes_into_view(console):
    api, page = console.api, console.page
    api.put("schedules/twice", {"cron": "@yearly", "queue": "twice", "paused": True})
    api.put("queues/twice", {})
    sent = changes(console)

    console.open("/schedules")
    second_click = slow_double_click(console, console.button("Resume", console.row("twice")))
    expect(console.button("Pause", console.row("twice"))).to_be_enabled()
    second_click()

    page.set_viewport_size({"width": 1280, "height": 400})
    console.open("/queues/twice")
    console.button("Send a message").click()
    send = console.button("Send", console.dialog)
    send.evaluate("button => { button.click(); button.click() }")
    expect(console.dialog.locator(":focus")).to_contain_text("stored")
    expect(console.dialog.locator(":focus")).to_be_in_viewport(ratio=1)
    expect(send).to_be_disabled()

    assert [request.url.rsplit("/", 1)[1] for request in sent] == ["resume", "messages"]
    assert not api.get("schedules/twice")["paused"]
    assert len(api.browse("twice")) == 1


def test_an_action_whose_answer_was_lost_is_done_once_when_tried_again(console):
    api, page = console.api, console.page
    api.put("schedules/lost", {"cron": "@yearly", "queue": "lost"})
    sent = changes(console)

    def lose(route):
        route.fetch()
        route.fulfill(status=502, body="")

    console.refusals.add(502)
    page.route("**/schedules/lost/run", lose, times=1)
    console.open("/schedules")
    console.button("Run now", console.row("lost")).click()
    console.button("Run now", console.dialog).click()
    expect(console.dialog.locator(":focus")).to_contain_text("502")
    console.confirm("Run now")
    assert len(api.browse("lost")) == 1

    console.button("Run now", console.row("lost")).click()
    console.confirm("Run now")
    assert len(api.browse("lost")) == 2
    first, again, other = (request.headers["idempotency-key"] for request in sent)
    assert first == again != other


def test_a_failure_is_shown_in_the_forms_words_even_after_its_dialog_was_closed(console):
    api, page = console.api, console.page
    api.put("queues/worded", {"maxDepth": 5})
    console.refusals.add(400)
    page.set_viewport_size({"width": 1280, "height": 400})
    console.open("/queues/worded?tab=policy")
    console.button("Change the policy").click()
    console.fill(Redelivery_delays="1s soon")
    console.button("Save", console.dialog).click()
    expect(console.dialog.locator(":focus")).to_contain_text("In “Redelivery delays”, entry 2: ")
    expect(console.dialog.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(console.dialog.get_by_label("Redelivery delays")).to_have_attribute("aria-invalid", "true")

    held = []
    page.route(
        "**/api/v1/queues/worded", lambda one: held.append(one) if one.request.method == "PUT" else one.fallback()
    )
    console.button("Save", console.dialog).click()
    console.button("Cancel", console.dialog).click()
    eventually(lambda: page.evaluate("0") or held)[0].fallback()
    expect(page.get_by_role("region", name="Policy of worded").get_by_role("alert")).to_contain_text("soon")
    assert api.queue("worded")["policy"]["redeliveryDelays"] == []


def hold(console, address):
    """A function that waits for the next request there, which is held until the test lets it go."""
    held = []
    console.page.route(address, lambda route: held.append(route), times=1)
    return lambda: eventually(lambda: console.page.evaluate("0") or held)[0]


@pytest.mark.parametrize("way_out", ["close", "reload"])
def test_a_send_whose_answer_was_lost_is_done_once_from_a_new_dialog(console, way_out):
    api, name = console.api, f"reopened.{way_out}"
    api.put(f"queues/{name}", {})
    console.refusals.add(502)
    console.open(f"/queues/{name}")
    console.page.route("**/messages", lambda route: route.fetch() and route.fulfill(status=502), times=1)
    for told, stored in [("502", 1), ("is stored", 1), ("is stored", 2)]:
        console.button("Send a message").click()
        console.button("Send", console.dialog).click()
        expect(console.dialog.locator(":focus")).to_contain_text(told)
        assert len(api.browse(name)) == stored
        console.page.reload() if way_out == "reload" else console.page.keyboard.press("Escape")


def test_a_slow_action_is_done_once_though_its_dialog_is_closed_and_opened_again(console):
    console.api.put("schedules/slow", {"cron": "@yearly", "queue": "slow"})
    console.open("/schedules")
    slow = hold(console, "**/slow/run")
    console.button("Run now", console.row("slow")).click()
    console.button("Run now", console.dialog).click()
    expect(console.dialog.get_by_text("No answer yet")).to_be_visible()
    console.button("Cancel", console.dialog).click()

    console.button("Run now", console.row("slow")).click()
    slow().fallback()
    expect(console.page.locator(".toast")).to_have_text("The tick is sent")
    console.confirm("Run now")
    assert len(console.api.browse("slow")) == 1


def test_an_answer_that_comes_after_its_dialog_was_closed_is_reported_truly_and_disturbs_nothing(console):
    api, page = console.api, console.page
    console.open("/topics/unwanted")
    publication = hold(console, "**/topics/unwanted/messages")
    console.button("Publish a message").click()
    console.button("Send", console.dialog).click()
    console.button("Cancel", console.dialog).click()
    publication().fallback()
    report = page.get_by_role("region", name="Send a message")
    expect(report).to_contain_text("so it is not stored")
    console.check_accessibility()

    # A new queue's dialog goes on to its page, but not once the operator has turned to something else.
    console.refusals.add(404)
    console.open("/queues")
    reading = hold(console, "**/api/v1/queues/belated")
    console.button("New queue").click()
    console.fill(Name="belated", Most_messages="9")
    console.button("Create", console.dialog).click()
    console.button("Cancel", console.dialog).click()
    console.button("New topic").click()
    console.fill(Subscription="half typed")
    reading().fallback()
    expect(page.locator(".toast")).to_contain_text("belated is ready")
    expect(console.dialog.get_by_label("Subscription", exact=True)).to_have_value("half typed")
    expect(page.locator(".report")).to_have_count(1)
    assert api.queue("belated")["policy"]["maxDepth"] == 9
