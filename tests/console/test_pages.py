"""What holds for every page of the console: how it is served, markup as text, accessibility, size and layout."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from harness import EXAMPLES, ROOT
from harness.scenario import process, wait_for_counts

BETSY = ROOT.parent / "shared/conformance/betsy"
MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_is_served_under_a_strict_policy_and_leaves_the_api_alone(common_node):
    def get(path, accept="*/*"):
        return common_node.api.request("GET", path, headers={"accept": accept})

    page = get("/")
    policy = page.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert (page.headers["content-type"], page.headers["cache-control"]) == ("text/html; charset=utf-8", "no-cache")
    for path in ["/processes/a.b", "/instances/7", "/queues/DLQ.a%2Fb.js"]:
        assert get(path).text == page.text
    assert get("/map", "text/html").text == page.text
    script = get(re.search(r'src="(/assets/[^"]+)"', page.text)[1])
    assert "immutable" in script.headers["cache-control"]
    assert "javascript" in script.headers["content-type"]

    assert get("/", "application/json").json()["api"] == "/api/v1"
    for path, accept in [
        ("/api/v1/nothing", "text/html"),
        ("/assets/nothing.js", "*/*"),
        ("/processes", "*/*"),
        ("/processes/a?wsdl", "text/html"),
    ]:
        assert (get(path, accept).status_code, get(path, accept).headers["content-type"]) == (
            404,
            "application/problem+json",
        )


def test_an_empty_server_shows_the_commands_to_get_started(console_of, node):
    console = console_of(node)
    for path, command in [
        ("/", "baton demo"),
        ("/processes", "/deployments"),
        ("/instances", "baton demo"),
        ("/queues", "/queues/hello"),
        ("/map", "baton demo"),
    ]:
        console.open(path)
        expect(console.main.locator(".command").first).to_contain_text(re.compile(f"(?=.*{node.url}).*{command}"))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_every_page_shows_markup_as_text_and_is_accessible(console_of, common_node, theme):
    console = console_of(common_node, color_scheme=theme)
    api, name, queue = console.api, f"marked.{theme}", f"{theme}/{MARKUP[:-1]}?#%"
    escaped = MARKUP.replace("<", "&lt;")
    key = f'<correlation set="{escaped}" key=".body.id"'
    api.deploy(
        process(
            name,
            f"""
        <receive operation="go" variable="order" createInstance="yes">{key} initiate="yes"/></receive>
        <send queue="{{$order.to}}"><body>$order</body></send>
        <if><condition>$order.fails</condition><assign variable="x">error($order.id)</assign></if>
        <receive name="{escaped}" operation="more">{key}/></receive>""",
        )
    )
    waiting, failed = (
        api.call(name, "go", {"id": MARKUP + end, "to": queue, "fails": bool(end)})["instanceId"] for end in ["", "2"]
    )
    api.call(name, "more", {"id": MARKUP.upper()})
    api.put(f"schedules/{theme}", {"cron": "@yearly", "queue": queue})
    api.put(f"settings/{theme}", [MARKUP])
    api.put(f"subscriptions/{theme}", {"topic": theme, "selector": f"a = '{MARKUP}'"})
    job = api.post("jobs", {"action": "retry", "ids": [failed], "reason": MARKUP})["id"]

    for path in [
        "/",
        f"/processes/{name}",
        f"/processes/{name}?tab=source",
        f"/instances?process={name}",
        f"/instances/{waiting}",
        f"/instances/{failed}?tab=timeline",
        "/unmatched",
        "/queues",
        f"/queues/{quote(queue, safe='')}",
        f"/topics/{theme}",
        "/map",
        "/schedules",
        f"/jobs/{job}",
        "/settings",
    ]:
        console.open(path)
        console.shows(MARKUP[1:-1])
        expect(console.main.locator("img")).to_have_count(0)
        console.check_accessibility()

    console.open("/map")
    expect(
        console.main.locator(".route").filter(has_text=f"process {name} to queue").locator(".observed")
    ).to_have_count(1)
    console.main.get_by_role("link").filter(has_text=f"{theme}/<img").click()
    expect(console.main.get_by_role("heading", level=1)).to_have_text(queue)


def work_meter(console):
    """A function that gives the page's work since its last call, in ms of CPU time, and so whatever the load."""
    session = console.page.context.new_cdp_session(console.page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    before = 0

    def spent():
        nonlocal before
        total = next(
            one["value"] for one in session.send("Performance.getMetrics")["metrics"] if one["name"] == "TaskDuration"
        )
        since, before = total - before, total
        return since * 1000

    return spent


def test_a_megabyte_variable_and_ten_thousand_events_leave_the_page_responsive(console):
    api = console.api
    api.deploy(
        process(
            "long",
            """<receive operation="go" variable="big" createInstance="yes"/>
        <forEach in="[range(11)]"><forEach in="[range(240)]" variable="n"><assign variable="last">$n</assign></forEach>
        <wait for="1ms"/></forEach>""",
        )
    )
    instance = api.call("long", "go", {"rows": [{"n": n, "text": "x" * 80} for n in range(11_000)]})["instanceId"]
    wait_for_counts(api, "long", completed=1)
    events = len(api.history(instance))
    assert events > 10_000
    console.open("/jobs")
    spent = work_meter(console)
    costs = {}

    console.open(f"/instances/{instance}")
    console.shows(f"{events:,} of {events:,}")
    costs["opening"] = spent()
    console.button("Load all", console.variable("big")).click()
    console.button("Next part").click()
    console.shows("Part 2 of")
    costs["loading the variable"] = spent()
    console.follow("Timeline")
    for position in [1, 5000, events - 1]:
        console.main.get_by_label("History").fill(str(position))
        expect(console.main.get_by_role("option", selected=True)).to_have_attribute("aria-posinset", str(position))
        costs[f"sliding to {position}"] = spent()

    assert max(costs.values()) < 1500, costs
    assert console.page.evaluate("document.querySelectorAll('*').length") < 1000
    print(costs)


def test_a_queue_of_large_messages_is_browsed_by_their_starts(console):
    for n in range(12):
        console.api.send("large", f"number {n} " + "x" * 1_000_000)
    with console.page.expect_response(re.compile("/queues/large/messages")) as browsed:
        console.open("/queues/large")
    assert len(browsed.value.body()) < 50_000
    assert {(one["contentType"], one["truncated"] > 1_000_000) for one in browsed.value.json()["items"]} == {
        ("text/plain", True)
    }
    console.button("Show more").click()
    console.row("number 11").get_by_role("button").first.click()
    console.button("Load all", console.dialog).click()
    expect(console.dialog).to_contain_text("Part 1 of 51")


# Draws each process in turn within one page, and measures what the browser made of it.
FLAWS = """async names => {
  const flaws = [];
  const apart = (a, b) => a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top;
  const within = (a, b) => a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  const rect = element => element.getBoundingClientRect();
  for (const [name, activities] of names) {
    history.replaceState(null, "", `/processes/${encodeURIComponent(name)}`);
    dispatchEvent(new Event("popstate"));
    const drawing = await new Promise(found => {
      const look = new MutationObserver(() => {
        const svg = document.querySelector(`[aria-label="Diagram of ${name}"] svg`);
        if (svg) { look.disconnect(); found(svg); }
      });
      look.observe(document.body, { childList: true, subtree: true });
    });
    const bodies = [...drawing.querySelectorAll(".body")].map(body => [body.parentNode, rect(body)]);
    const frames = [...drawing.querySelectorAll(".frame")].map(rect);
    const boxes = drawing.querySelectorAll(".box").length;
    if (boxes < activities) flaws.push(`${name}: ${boxes} boxes for ${activities} activities`);
    bodies.forEach(([group, box], at) => {
      const flaw = what => flaws.push(`${name}: ${group.textContent} ${what}`);
      if (!within(box, rect(drawing))) flaw("is outside the drawing");
      if (bodies.slice(at + 1).some(([, other]) => !apart(box, other))) flaw("overlaps another box");
      if (frames.some(frame => !apart(box, frame) && !within(box, frame))) flaw("crosses a frame");
      for (const text of group.querySelectorAll(":scope > text")) {
        if (!within(rect(text), box) || text.textContent.endsWith("…")) flaw("is clipped");
      }
    });
  }
  return flaws;
}"""


def flaws_of(console):
    def activities(name):
        nodes = console.api.get(f"processes/{name}/versions/1")["nodes"]
        return sum(1 for node in nodes if node["element"] and node["shape"] not in ("sequence", "scope"))

    names = [(one["name"], activities(one["name"])) for one in console.api.items("processes")]
    console.open("/jobs")
    console.shows("No jobs yet")
    return len(names), console.page.evaluate(FLAWS, names)


def test_every_example_is_drawn_without_overlaps_or_clipped_labels(console_of, start_node, tmp_path):
    drawn, flaws = flaws_of(console_of(start_node("--deploy", EXAMPLES, "--files", tmp_path)))
    assert drawn == len(set(EXAMPLES.rglob("*.xml")) - set(EXAMPLES.rglob("*.test.xml")))
    assert flaws == []


@pytest.mark.skipif(not BETSY.is_dir(), reason="the public WS-BPEL suite is not beside the repository")
def test_every_process_of_the_public_suite_is_drawn_without_overlaps_or_clipped_labels(console_of, node):
    files = [
        path
        for path in BETSY.glob("**/*.*")
        if "sa-rules" not in path.parts and path.suffix in (".bpel", ".wsdl", ".xsd", ".xsl", ".xslt")
    ]
    node.api.deploy_zip(
        {
            str(path.relative_to(BETSY)): path.read_bytes().replace(b"PARTNER_IP_AND_PORT", b"127.0.0.1")
            for path in files
        }
    )
    drawn, flaws = flaws_of(console_of(node))
    assert drawn == sum(path.suffix == ".bpel" for path in files)
    assert flaws == []
