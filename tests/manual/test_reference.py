"""The generated pages of the reference say what this binary says."""

import pytest

from harness.manual_reference import FOLDER, PAGES


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (FOLDER / name).read_text() == PAGES[name](), f"docs/reference/{name} is stale: run `make docs`"
