"""The reader's terminal. Each command has a process of its own, and variables and `cd` last from one to the next."""

import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

from .node import BINARY, environment
from .postgres import programs


class Job:
    """A command, in a process group of its own."""

    def __init__(self, script: str, env: dict[str, str], log: Path) -> None:
        self._log = log
        with log.open("wb") as out:
            self._process = subprocess.Popen(
                ["bash", "-aeo", "pipefail", "-c", script],
                cwd=env["PWD"],
                env=env,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def finish(self, typed: str = "") -> int:
        self._process.communicate(typed.encode(), timeout=60)
        return self._process.returncode

    def close(self) -> None:
        # Once it has been waited for, its id may be another's.
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.communicate()


class Shell:
    """Works in `folder`, and keeps its own files in `private`."""

    def __init__(self, folder: Path, private: Path) -> None:
        self._private = private
        self._jobs: list[Job] = []
        (private / "baton").symlink_to(BINARY)
        for name, options in [("lenient", ""), ("strict", "fail\n")]:
            (private / name).mkdir()
            (private / name / ".curlrc").write_text(f"silent\nshow-error\n{options}")
        path = os.pathsep.join(map(str, [private, Path(sys.executable).parent, programs(), os.environ["PATH"]]))
        self.env = environment({"PATH": path, "PWD": str(folder), "PYTHONUNBUFFERED": "1"})

    def start(self, script: str, *, strict: bool = True) -> Job:
        """If `strict`, curl fails on a 4xx or 5xx."""
        env = self.env | {"CURL_HOME": str(self._private / ("strict" if strict else "lenient"))}
        self._jobs.append(Job(script, env, self._private / f"{len(self._jobs)}.log"))
        return self._jobs[-1]

    def run(self, command: str, *, strict: bool = True) -> str:
        """Returns both output streams. If `strict`, the command must succeed."""
        saved = self._private / "env"
        job = self.start(f"trap 'env -0 >\"{saved}\"' EXIT\n{command}", strict=strict)
        assert job.finish() == 0 or not strict, f"`{command}` failed:\n{job.output}"
        self.env = dict(entry.split("=", 1) for entry in saved.read_text().split("\0") if entry)
        return job.output

    def close(self) -> None:
        for job in self._jobs:
            job.close()
