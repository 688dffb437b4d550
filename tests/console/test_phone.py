"""The console at a phone's width."""

from playwright.sync_api import expect

from harness import EXAMPLES
from harness.scenario import process

LONG = "accounts.receivable.invoices.awaiting.approval.emea"
# What sticks out of the window, unless it ends in an ellipsis or is in something, like a diagram, that scrolls.
OVERFLOWING = """() => {
    const frame = (element) => {
        const parent = element.parentElement;
        if (!parent) return true;
        const { overflowX, textOverflow } = getComputedStyle(parent);
        const scrolls = /auto|scroll/.test(overflowX) && !parent.matches("dialog, .table");
        const isMeant = scrolls || textOverflow === "ellipsis";
        return !isMeant && !parent.matches("svg, .unseen") && frame(parent);
    };
    const width = document.documentElement.clientWidth;
    const outside = [...document.body.querySelectorAll("*")].filter((element) => {
        const box = element.getBoundingClientRect();
        return box.width > 1 && (box.right > width + 1 || box.left < -1) && !element.matches(".skip") && frame(element);
    });
    const page = document.documentElement.scrollWidth > width ? ["the page"] : [];
    return [...page, ...outside.slice(0, 3).map((element) => element.outerHTML.slice(0, 100))];
}"""


def test_nothing_overflows_on_any_page_or_in_its_dialogs(console):
    api, page = console.api, console.page
    api.deploy(EXAMPLES / "order.xml")
    api.deploy(
        process(
            LONG,
            '<receive operation="go" variable="invoice" createInstance="yes"/>'
            f'<send queue="{LONG}"><body>$invoice</body></send><assign variable="n">$invoice.id | tonumber</assign>',
        )
    )
    waiting = api.call("order", "place", {"orderId": LONG})["instanceId"]
    failed = api.call(LONG, "go", {"id": LONG})["instanceId"]
    api.call("order", "pay", {"orderId": LONG.upper()})
    api.put(f"schedules/{LONG}", {"cron": "@yearly", "timezone": "America/New_York", "queue": LONG})
    api.put("settings/approvalLimitsByRegionAndCurrency", {"queue": LONG})
    api.deploy_library("canonical-contracts-of-all-regions", {f"{LONG}/{LONG}.csv": LONG})
    api.put("subscriptions/audit", {"topic": LONG})
    api.publish(LONG, {})
    job = api.post("jobs", {"action": "retry", "ids": [failed], "reason": LONG})["id"]
    page.set_viewport_size({"width": 375, "height": 700})
    found = {}

    def look(where):
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.locator(".loading")).to_have_count(0)
        for section in page.get_by_role("navigation", name="Sections").get_by_role("link").all() if not where else []:
            expect(section).to_be_in_viewport(ratio=1)
        if overflowing := page.evaluate(OVERFLOWING):
            found[where] = overflowing

    sections = ["", "processes", "deploy", "instances", "unmatched", "queues", "map", "libraries", "jobs"]
    things = [f"processes/{LONG}", f"instances/{waiting}", f"topics/{LONG}", f"jobs/{job}"]
    things.append("libraries/canonical-contracts-of-all-regions")
    dialogs = {
        f"instances/{failed}": ["Edit variables", "Terminate"],
        f"queues/{LONG}": ["Send a message"],
        f"queues/{LONG}?tab=policy": ["Change the policy"],
        "schedules": ["Change", "View"],
        "settings": ["Change", "View"],
    }
    for path in [*sections, *things, *dialogs]:
        console.open(f"/{path}")
        look(path)
        for name in dialogs.get(path, []):
            console.button(name).click()
            look(f"{path}: {name}")
            page.keyboard.press("Escape")
        tabs = console.main.locator(".tabs a:not([aria-current])") if "?" not in path else None
        for href in tabs.evaluate_all("all => all.map(tab => tab.getAttribute('href'))") if tabs else []:
            console.open(href)
            look(href)
    assert found == {}
