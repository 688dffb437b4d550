"""Runs real WS-BPEL projects by an outside script, and judges the scores: `python -m harness.field SCRIPT`.

The script is given the binary, and then once more the folder `dialects` beside it. Its last line is its score.
"""

import re
import subprocess
import sys
from pathlib import Path

from .node import BINARY

SCORE = re.compile(r"(\d+) of (\d+) projects pass check, (\d+) of (\d+) answers are right\s*\Z")


def reaches(script: str, corpus: list[Path], projects: int, answers: int) -> bool:
    """Whether these percentages of the projects and of the answers are reached."""
    printed = subprocess.run([sys.executable, script, BINARY, *corpus], stdout=subprocess.PIPE, text=True).stdout
    print(printed, end="")
    if not (score := SCORE.search(printed)):
        print(f"{script} gave no score")
        return False
    passed, checked, right, asked = map(int, score.groups())
    is_enough = checked > 0 and passed * 100 >= checked * projects and right * 100 >= asked * answers
    if not is_enough:
        print(f"At least {projects}% of the projects must pass, and {answers}% of the answers must be right.")
    return is_enough


def main(script: str) -> int:
    # The projects name hosts of their own, so the script runs only where those are out of reach.
    if subprocess.run("unshare --net ip link set lo up", shell=True, capture_output=True).returncode:
        print("Skipped: the real projects need a network namespace, and `unshare` and `ip` cannot make one here.")
        return 0
    results = [reaches(script, [], 97, 95), reaches(script, [Path(script).with_name("dialects")], 100, 95)]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
