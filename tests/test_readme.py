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


def test_the_readme_lists_every_page():
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"(docs/{page.name})" not in README] == []


def test_every_link_in_the_manual_leads_to_a_file():
    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
        broken += [f"{page.name}: {target}" for target in targets if not (page.parent / target).exists()]
    assert broken == []
