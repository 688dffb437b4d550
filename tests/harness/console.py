"""The console in Chromium, against a real server. The tests of one file share the browser, and most share a server.

Any error in the browser's console, a breach of the Content-Security-Policy included, fails the test, as does a request
to another origin.
"""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pytest
from playwright.sync_api import Browser, ConsoleMessage, Locator, Page, expect, sync_playwright

from .node import Node
from .postgres import Postgres
from .system import ROOT

PATIENCE_MS = 30_000
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
AXE = ROOT / "web/node_modules/axe-core/axe.min.js"

expect.set_options(timeout=PATIENCE_MS)


class Console:
    """One tab. Controls are found as people find them, by role and name."""

    def __init__(self, page: Page, node: Node) -> None:
        self.page = page
        self.node = node
        self.api = node.api
        self.errors: list[str] = []
        # The browser logs every refusal as an error, so a test names the statuses that it provokes.
        self.refusals: set[int] = set()
        self.loads = 0
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog")
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", self._log)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self._requested(request.url, request.resource_type))

    def open(self, path: str) -> None:
        """Loads the console if need be, and otherwise goes there as the back button would."""
        if self.loads:
            self.page.evaluate(
                "path => { history.pushState(null, '', path); dispatchEvent(new Event('popstate')) }", path
            )
        else:
            self.page.goto(self.node.url + path)

    def button(self, name: str, within: Locator | None = None) -> Locator:
        return (within or self.main).get_by_role("button", name=name, exact=True)

    def follow(self, name: str) -> None:
        self.main.get_by_role("link", name=name).first.click()

    def region(self, name: str) -> Locator:
        return self.main.get_by_role("region", name=name)

    def row(self, text: str) -> Locator:
        return self.main.get_by_role("row").filter(has_text=text)

    def variable(self, name: str) -> Locator:
        return self.main.get_by_role("group", name=f"${name}", exact=True)

    def fill(self, **fields: str) -> None:
        """Fields of the dialog, by label, with underscores for spaces."""
        for label, text in fields.items():
            self.dialog.get_by_label(label.replace("_", " "), exact=True).fill(text)

    def confirm(self, button: str, **fields: str) -> None:
        """Submits the dialog, and waits until the server has agreed."""
        self.fill(**fields)
        self.button(button, self.dialog).click()
        expect(self.dialog).to_have_count(0)

    def shows(self, text: str | re.Pattern[str]) -> None:
        expect(self.main).to_contain_text(text)

    def has_status(self, status: str) -> None:
        expect(self.main.locator(".page-head .status").first).to_have_text(status)

    def take_errors(self) -> list[str]:
        errors, self.errors = self.errors, []
        return errors

    def check_accessibility(self) -> None:
        expect(self.page.locator(".loading")).to_have_count(0)
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text())
        found = self.page.evaluate("axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)")
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], node["html"], node["failureSummary"]) for one in serious for node in one["nodes"][:3]] == []

    def _log(self, message: ConsoleMessage) -> None:
        refusal = re.match(r"Failed to load resource: the server responded with a status of (\d+)", message.text)
        if message.type == "error" and not (refusal and int(refusal[1]) in self.refusals):
            self.errors.append(f"{message.text} ({message.location['url']})")

    def _requested(self, url: str, kind: str) -> None:
        self.loads += kind == "document"
        if not url.startswith(f"{self.node.url}/"):
            self.errors.append(f"a request went to {url}")


# For a file, not for the session: Playwright keeps an event loop running, which would be in other tests' way.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    assert program, "Chromium is not on PATH; `make test` installs it"
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program, args=FLAGS)) as it,
    ):
        yield it


@pytest.fixture(scope="module")
def common_node(shared_postgres: Postgres, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Node]:
    """Tests that share it give their processes and queues names of their own."""
    database = shared_postgres.create_database()
    with closing(Node(tmp_path_factory.mktemp("node"), ["--database-url", database.url])) as node:
        yield node.start()
    shared_postgres.drop_database(database)
    assert " panicked at " not in node.all_logs


@pytest.fixture
def console_of(browser: Browser) -> Iterator[Callable[..., Console]]:
    """Opens a tab for a node. Options go to Playwright's `new_page`."""
    consoles: list[Console] = []

    def new(node: Node, **options: Any) -> Console:
        consoles.append(Console(browser.new_page(viewport={"width": 1280, "height": 900}, **options), node))
        return consoles[-1]

    yield new
    errors = [error for console in consoles for error in console.errors]
    for console in consoles:
        console.page.close()
    assert errors == []


@pytest.fixture
def console(console_of: Callable[..., Console], common_node: Node) -> Console:
    return console_of(common_node)
