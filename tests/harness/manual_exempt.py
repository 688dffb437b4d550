"""What the manual shows and no test runs: why, and what is checked instead."""

import re
import shlex
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

from .node import environment
from .system import ROOT


def _output(*command: str, **env: str) -> str:
    env = environment({"MAKEFLAGS": "", **env})
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def make_has_the_recipe(command: str) -> None:
    arguments = shlex.split(command, comments=True)[1:]
    recipe = _output("make", "--dry-run", *arguments)
    for name, value in (argument.split("=", 1) for argument in arguments if "=" in argument):
        assert re.search(rf"\$\({name}\)", (ROOT / "Makefile").read_text()), f"the Makefile does not read {name}"
        assert value in recipe
    if flags := re.findall(r"--[a-z-]+", " ".join(arguments)):
        script = re.findall(r"python -m (\S+)", recipe)[-1]
        usage = _output(sys.executable, "-m", script, "--help", PYTHONPATH="tests")
        assert set(flags) <= set(re.findall(r"--[a-z-]+", usage))


def compose_has_its_files(_: str) -> None:
    compose = (ROOT / "docker-compose.yml").read_text()
    assert "build: ." in compose
    for path in ["Dockerfile", *re.findall(r"- \./([^:]+):", compose)]:
        assert (ROOT / path).exists()


class Exemption(NamedTuple):
    # Matches the start of a command, or of a whole block that has no commands.
    pattern: str
    reason: str
    check: Callable[[str], None]


EXEMPT = [
    Exemption(r"make run\b", "It builds for release. manual/test_readme.py serves with its flags", make_has_the_recipe),
    Exemption(r"make (chaos|simulate|fuzz|bench)\b", "It builds, and then runs for minutes", make_has_the_recipe),
    Exemption(r"docker compose up --build$", "It needs Docker and a registry", compose_has_its_files),
]


def exemption(text: str) -> Exemption | None:
    return next((row for row in EXEMPT if re.match(row.pattern, text)), None)
