"""Runs an outside test suite against a fresh server: `python -m harness.suite SCRIPT [ARGUMENT]...`.

The script gets the server's URL and then the arguments. Its exit code becomes ours.
"""

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from .node import Node


def main(script: str, *arguments: str) -> int:
    with tempfile.TemporaryDirectory() as folder, closing(Node(Path(folder), ["--data-dir", "data"])) as node:
        node.start()
        result = subprocess.run([sys.executable, script, node.url, *arguments])
        node.stop()
        return result.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
