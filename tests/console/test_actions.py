"""What holds for every action in the console: it is done once, and its outcome is seen."""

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
    expect(page.get_by_role("alert")).to_contain_text("Policy of worded: ")
    assert api.queue("worded")["policy"]["redeliveryDelays"] == []
