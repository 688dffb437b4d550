"""The console on a server that demands tokens, and on one that has bridges."""

from playwright.sync_api import expect

from harness import EXAMPLES
from harness.bridging import counted, route, write_config


def sign_in(console, token):
    console.page.get_by_label("Token").fill(token)
    console.page.keyboard.press("Enter")


def test_signing_in_leads_to_the_page_that_was_asked_for_with_what_the_role_allows(console_of, guarded):
    guarded.admin.deploy(EXAMPLES / "order.xml")
    instance = guarded.admin.call("order", "place", {"orderId": 1})["instanceId"]
    console = console_of(guarded.node)
    console.refusals.add(401)
    top = console.page.get_by_role("banner")

    console.open(f"/instances/{instance}")
    sign_in(console, "not a token")
    expect(console.main.get_by_role("alert")).to_contain_text("token")
    console.check_accessibility()
    sign_in(console, guarded.holder("shop", "sender").token)
    console.shows("A sender may not read")
    console.button("Sign out").click()

    sign_in(console, guarded.holder("watcher", "viewer").token)
    expect(top).to_contain_text("watcher")
    expect(console.button("Suspend")).to_be_disabled()
    expect(console.button("Send it")).to_be_disabled()
    console.button("Sign out", top).click()

    token = guarded.holder("on-call", "operator").token
    sign_in(console, token)
    console.button("Suspend").click()
    console.confirm("Suspend", Reason="checking")
    expect(console.region("Suspended")).to_contain_text("By on-call")
    assert token not in console.page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    console.open("/processes")
    expect(console.button("Deploy")).to_be_disabled()

    guarded.revoke("on-call")
    expect(console.page.get_by_label("Token")).to_be_visible()
    assert console.loads == 1


def test_a_limited_token_sees_its_own_part_without_refusals(console_of, guarded):
    guarded.admin.deploy(EXAMPLES / "order.xml")
    guarded.admin.deploy(EXAMPLES / "quote.xml")
    console = console_of(guarded.node)
    console.page.request.post(
        f"{guarded.node.url}/api/v1/session", data={"token": guarded.holder("shop", "operator", "order").token}
    )
    for path, text in [("/", "No incidents"), ("/queues", "No queues"), ("/map", "order"), ("/processes", "order")]:
        console.open(path)
        console.shows(text)
        expect(console.page.locator(".loading")).to_have_count(0)
    expect(console.row("quote")).to_have_count(0)


def test_the_overview_shows_a_bridges_routes_and_follows_their_state(
    console_of, start_node, new_node, shared_postgres, tmp_path
):
    database = shared_postgres.create_database()
    peer = new_node("--database-url", database.url).start()
    routes = {"out.b": {"from": "/queue/leaving", "to": "/queue/sent"}}
    node = start_node("--config", write_config(tmp_path / "baton.toml", peer.stomp, routes))
    node.api.send("leaving", {})
    route(node.api, "b", counted(forwarded=1))
    console = console_of(node)
    console.open("/")
    bridges = console.region("Bridges")
    expect(bridges).to_contain_text("runningOut from queue leaving to /queue/sent100")

    peer.stop()
    expect(bridges).to_contain_text("Last error")
    shared_postgres.drop_database(database)
