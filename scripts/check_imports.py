#!/usr/bin/env python3
"""Fails if the modules of a crate, or of a folder in one, import each other in a circle, or if a test file is imported.

Cargo forbids circles between crates, but not inside one. This reads Rust as text: a module imports another if it names
it, or something that their folder's root takes from it, in a path that starts with `crate` or `super`.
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
ROOT_FILES = ("lib.rs", "main.rs", "mod.rs")
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|\bb?r(#*)".*?"\1|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'""", re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*mod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)


def code(file: Path) -> str:
    return UNIT_TESTS.sub("", COMMENT_OR_LITERAL.sub("", file.read_text()))


def paths_in(text: str) -> list[list[str]]:
    """Each path, with `a::{b, c::d}` read as `a::b` and `a::c::d`."""

    def spread(group: re.Match[str]) -> str:
        return ",".join(group[1] + item.strip() for item in group[2].split(",") if item.strip())

    while (flatter := re.sub(r"((?:\w+::)+)\{([^{}]*)\}", spread, text)) != text:
        text = flatter
    return [path.split("::") for path in re.findall(r"\w+(?:::\w+)+", text)]


def imports(source: Path, folder: Path) -> dict[str, dict[str, Path]]:
    """For each module in the folder, those in it that it imports, each with a file that does so."""
    own = list(folder.relative_to(source).parts)
    roots = [file for file in (*(folder / name for name in ROOT_FILES), folder.with_suffix(".rs")) if file.exists()]
    files = [file for file in sorted(folder.rglob("*.rs")) if file not in roots]
    modules = {
        file: [part for part in file.relative_to(source).with_suffix("").parts if part != "mod"] for file in files
    }
    modules = {file: module for file, module in modules.items() if "tests" not in module}
    graph: dict[str, dict[str, Path]] = {module[len(own)]: {} for module in modules.values()}

    uses = re.findall(r"\buse (?:self::|crate::)?(\w+)::([^;]+);", "".join(map(code, roots)))
    home = {name: module for module, names in uses if module in graph for name in re.findall(r"\w+", names)}
    home |= {module: module for module in graph}

    for file, module in modules.items():
        for path in paths_in(code(file)):
            up = path.count("super")
            whole = path[1:] if path[0] == "crate" else module[: len(module) - up] + path[up:] if up else []
            imported = home.get(whole[len(own)]) if len(whole) > len(own) and whole[: len(own)] == own else None
            if imported and imported != module[len(own)]:
                graph[module[len(own)]].setdefault(imported, file)
    return graph


def circles(root: Path) -> Iterator[str]:
    """One circle for each folder that has any."""
    sources = {path for depth in ("*", "*/*") for path in root.glob(f"{depth}/src")}
    for source in sorted(sources - {root / folder for folder in MAY_HAVE_CIRCLES}):
        for folder in sorted({file.parent for file in source.rglob("*.rs")}):
            graph = imports(source, folder)
            try:
                TopologicalSorter(graph).prepare()
            except CycleError as error:
                yield f"{folder.relative_to(root)}: these modules import each other in a circle"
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
