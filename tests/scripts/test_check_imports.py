"""The check of imports finds what it is for, in small projects made for the purpose."""

import subprocess
import sys

import pytest

from harness import ROOT

# `store` is imported by `node`, so the crate has a circle if the store imports `node`.
CRATE = {
    "lib.rs": "mod node;\nmod store;\nmod time;\npub use node::{Node, start};",
    "node.rs": "use crate::store::Rows;",
    "store/mod.rs": "mod rows;",
    "time.rs": "",
}


@pytest.fixture
def check(tmp_path):
    def complaints(files, folder="connectors/mail/src"):
        for name, text in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text)
        command = [sys.executable, ROOT / "scripts/check_imports.py", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == bool(done.stderr)
        return done.stderr.splitlines()

    return complaints


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("rows.rs", "use crate::node::Node;"),
        ("rows.rs", "use crate::{\n    time::{Date, Zone},\n    node::{self, Node},\n};"),
        ("rows.rs", "use crate::Node;"),
        ("rows.rs", "use super::super::node;"),
        ("mod.rs", "use super::node;"),
        ("rows.rs", """fn open() { split('"'); get("http://"); crate::start(); }"""),
        ("rows.rs", "#[cfg(test)]\nmod tests;\nuse crate::node;"),
    ],
)
def test_a_circle_is_found_however_the_import_is_written(check, file, text):
    heading, *steps = check(CRATE | {f"store/{file}": text})

    assert heading == "connectors/mail/src: these modules import each other in a circle"
    assert sorted(steps) == [
        "  node imports store, in connectors/mail/src/node.rs",
        f"  store imports node, in connectors/mail/src/store/{file}",
    ]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("rows.rs", "use crate::{store::Pool, time::{Date, node}};"),
        ("rows.rs", "use super::node;"),
        ("rows.rs", '/// See [`crate::node`].\nconst A: &str = r#"a "crate::node" b"#;'),
        ("rows.rs", "#[cfg(test)]\nmod tests {\n    use crate::node;\n}"),
        ("tests.rs", "use crate::node;"),
    ],
)
def test_what_only_looks_like_a_circle_passes(check, file, text):
    assert check(CRATE | {f"store/{file}": text}) == []


def test_a_circle_inside_a_folder_is_found(check):
    inside = {"store/rows.rs": "use super::pool::Pool;", "store/pool.rs": "use crate::{store::rows::Rows, time};"}

    assert check(CRATE | inside)[0] == "connectors/mail/src/store: these modules import each other in a circle"


def test_a_longer_circle_is_found_in_the_binary_and_allowed_in_the_interpreter(check):
    files = {"a.rs": "use crate::b;", "b.rs": "use crate::c;", "c.rs": "use crate::a;"}

    assert check(files | {"lib.rs": ""}, "engine/interpreter/src") == []
    steps = check(files | {"main.rs": ""}, "cli/src")[1:]
    assert sorted(steps) == [f"  {one} imports {other}, in cli/src/{one}.rs" for one, other in ("ab", "bc", "ca")]


@pytest.mark.parametrize("line", ["from api.test_soap import FILES", "from . import test_soap", "import api.test_soap"])
def test_an_import_of_a_test_file_is_found(check, line):
    found = check({"api/test_forms.py": f"import pytest\nfrom harness import latest_state\n{line}"}, "tests")

    assert found == ["tests/api/test_forms.py:3: imports test_soap; move what is shared to tests/harness"]
