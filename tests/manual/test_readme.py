"""The README's commands run as written, and the manual's links lead somewhere."""

import re
import subprocess

from harness.node import environment
from harness.system import ROOT

README = (ROOT / "README.md").read_text()


def test_the_quick_start_prints_what_it_shows(new_node):
    # The server is the one that `make run` starts, on a free port and in a folder of its own.
    assert "```sh\nmake run\n```" in README
    recipe = subprocess.run(["make", "--dry-run", "run"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    flags = re.search(r" -- serve (.*)", recipe)[1].split()
    node = new_node(*(ROOT / flag if (ROOT / flag).is_dir() else flag for flag in flags)).start()

    lines = re.search(r"```console\n(.*?)```", README, re.DOTALL)[1].splitlines()
    script = "\n".join(f"{line[2:]}; echo" for line in lines if line.startswith("$ "))
    script = script.replace("http://127.0.0.1:8080", node.url)
    printed = subprocess.run(
        ["sh", "-ec", script], env=environment(), capture_output=True, text=True, check=True
    ).stdout

    shown = [line for line in lines if not line.startswith("$ ")]
    assert shown
    for actual, expected in zip(filter(None, printed.splitlines()), shown, strict=True):
        assert re.fullmatch(".*".join(map(re.escape, expected.split("…"))), actual)


def test_the_readme_lists_every_section_and_each_section_its_pages():
    pages = sorted(ROOT.glob("docs/*/*.md"))

    assert [page for page in pages if f"(docs/{page.parent.name}/README.md)" not in README] == []
    unlisted = [page for page in pages if f"({page.name})" not in page.with_name("README.md").read_text()]
    assert [page for page in unlisted if page.name != "README.md"] == []


def without_blocks(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """GitHub's names for the headings. It numbers those that repeat."""
    found = []
    for heading in re.findall(r"^#+ (.*)", without_blocks(page), re.MULTILINE):
        found.append(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-"))
    return {f"{name}-{found[:at].count(name)}".removesuffix("-0") for at, name in enumerate(found)}


def test_every_relative_link_leads_to_a_file_and_to_a_heading_in_it():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []
