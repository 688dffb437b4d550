"""The pages of libraries: their versions, files and users."""

import pytest
from playwright.sync_api import expect

from harness.libraries import greeter, shop
from harness.scenario import process

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_library_shows_its_users_files_and_versions_and_is_deleted_once_unused(console_of, node, theme):
    console = console_of(node, color_scheme=theme)
    api = console.api
    console.open("/libraries")
    console.shows("No libraries yet")
    api.deploy_library("shop", shop())
    api.deploy(greeter())
    api.deploy_library("shop", shop("Hi") | {f"{MARKUP}.csv": MARKUP})

    console.open("/processes/greeter")
    console.follow("Library shop v1")
    console.follow("maps/greeting.xsl")
    console.shows("Hello")
    console.main.get_by_label("Version").select_option("2")
    console.shows(">Hi<")
    console.check_accessibility()
    console.follow("All files")
    console.follow(MARKUP)
    expect(console.region(f"{MARKUP}.csv")).to_contain_text(f"{MARKUP}.csv")
    expect(console.main.locator("img")).to_have_count(0)

    console.follow("Libraries")
    expect(console.row("shop")).to_contain_text("v2")
    console.check_accessibility()
    console.follow("shop")
    expect(console.row("greeter")).to_contain_text("Version 1 older")
    expect(console.button("Delete")).to_be_disabled()
    console.check_accessibility()
    console.follow("Versions")
    expect(console.row("Version 1")).to_be_visible()

    api.deploy(process("greeter", '<receive operation="ask" createInstance="yes"/>'))
    console.refusals.add(404)
    console.button("Delete").click()
    console.confirm("Delete")
    console.shows("No libraries yet")
