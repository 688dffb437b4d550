#!/usr/bin/env python3
"""Fails if the top-level modules of a crate import each other in a circle, or if anything imports a test file.

Cargo forbids circles between crates, but not inside one. This reads Rust as text: a module imports another if it names
it, or something that the crate's root takes from it, after `crate::` or after as many `super::` as lead to the root.
Unit tests may import anything.

Usage: check_imports.py [ROOT]
"""

import ast
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

# Each is one recursive structure: activities that run activities, and a tree that is read and written.
MAY_HAVE_CIRCLES = {"engine/interpreter/src", "engine/xml/src"}
ROOT_FILES = ("lib.rs", "main.rs")
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)


def code(file: Path) -> str:
    return UNIT_TESTS.sub("", COMMENT_OR_LITERAL.sub("", file.read_text()))


def names_after(prefix: str, text: str) -> Iterator[str]:
    """`a` for `prefix::a::b`, and `a` and `d` for `prefix::{a::{b, c}, d}`."""
    for found in re.finditer(rf"(?<![\w:]){prefix}::(?:(\w+)|\{{([^;]*)\}})", text):
        group = found[1] or found[2]
        while "{" in group and (flatter := re.sub(r"\{[^{}]*\}", "", group)) != group:
            group = flatter
        yield from re.findall(r"(?:^|,)\s*(\w+)", group)


def imports(source: Path) -> dict[str, dict[str, Path]]:
    """For each top-level module, those that it imports, each with a file that does so."""
    paths = {file: file.relative_to(source).with_suffix("").parts for file in sorted(source.rglob("*.rs"))}
    roots = [source / name for name in ROOT_FILES if source / name in paths]
    paths = {file: path for file, path in paths.items() if file not in roots and "tests" not in path}
    graph: dict[str, dict[str, Path]] = {path[0]: {} for path in paths.values()}

    uses = re.findall(r"\buse (?:self::|crate::)?(\w+)::([^;]+);", "".join(map(code, roots)))
    home = {name: module for module, names in uses if module in graph for name in re.findall(r"\w+", names)}
    home |= {module: module for module in graph}

    for file, path in paths.items():
        to_root = "::".join("super" for part in path if part != "mod")
        for name in names_after(f"(?:crate|{to_root})", code(file)):
            if home.get(name, path[0]) != path[0]:
                graph[path[0]].setdefault(home[name], file)
    return graph


def circles(root: Path) -> Iterator[str]:
    """One circle for each crate that has any."""
    sources = {
        file.parent for depth in ("*", "*/*") for name in ROOT_FILES for file in root.glob(f"{depth}/src/{name}")
    }
    for source in sorted(sources - {root / folder for folder in MAY_HAVE_CIRCLES}):
        graph = imports(source)
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            yield f"{source.relative_to(root)}: these modules import each other in a circle"
            for module, imported in pairwise(reversed(error.args[1])):
                yield f"  {module} imports {imported}, in {graph[module][imported].relative_to(root)}"


def imported_tests(root: Path) -> Iterator[str]:
    for file in sorted(root.glob("tests/**/*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom) and (test := re.search(r"\btest_\w+", ast.unparse(node))):
                yield f"{file.relative_to(root)}:{node.lineno}: imports {test[0]}; move what is shared to tests/harness"


if __name__ == "__main__":
    project = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1]
    sys.exit("\n".join([*circles(project), *imported_tests(project)]) or 0)
