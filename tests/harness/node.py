"""The real `baton` binary, run with none of the caller's settings, and with its output kept for failure reports."""

import contextlib
import fcntl
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .client import Client
from .system import ROOT
from .waiting import eventually

BINARY = Path(os.getenv("BATON_BIN") or ROOT / os.getenv("CARGO_TARGET_DIR", "target") / "debug/baton").resolve()
EXAMPLES = ROOT / "process-defs"
# The flags that open the two ports which are off by default.
JMS_PORTS = ("--openwire", "127.0.0.1:0", "--amqp", "127.0.0.1:0")


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    foreign = re.compile(r"BATON_(?!POSTGRES_BIN$|LOG$).*|DATABASE_URL|PG.*|OTEL_.*|.*_PROXY", re.IGNORECASE)
    inherited = {name: value for name, value in os.environ.items() if not foreign.fullmatch(name)}
    return {**inherited, "BATON_STOMP": "127.0.0.1:0", **(extra or {})}


def run_baton(*args: str | Path, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.CompletedProcess:
    """Runs a command that ends by itself, such as `check`."""
    return subprocess.run([BINARY, *args], env=environment(env), capture_output=True, text=True, timeout=120, **options)


class Node:
    """One `baton serve` on a free port. Every start gets new ports; `api`, `url` and the addresses follow them.

    Its output is kept in `folder`, which is also its working directory. `options` go to `subprocess.Popen`.
    """

    def __init__(
        self, folder: Path, args: Sequence[str | Path], env: Mapping[str, str] | None = None, **options: Any
    ) -> None:
        self.folder = folder
        self.args = list(args)
        self.env = dict(env or {})
        self.url = ""
        self.api = Client(lambda: self.url)
        self._options = {"cwd": folder, **options}
        self._process: subprocess.Popen[bytes] | None = None
        self._starts = 0

    @property
    def pid(self) -> int:
        assert self._process, "the node was never started"
        return self._process.pid

    @property
    def stomp(self) -> tuple[str, int]:
        return self._address("STOMP")

    @property
    def openwire(self) -> tuple[str, int]:
        return self._address("OpenWire")

    @property
    def amqp(self) -> tuple[str, int]:
        return self._address("AMQP")

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        """Standard output and standard error since the latest start."""
        return self._read(self._starts, "out") + self._read(self._starts, "err")

    @property
    def all_logs(self) -> str:
        return "\n".join(self._read(start, "out") + self._read(start, "err") for start in range(1, self._starts + 1))

    def resident_mb(self, *, peak: bool = False) -> float:
        """It reads /proc, so it needs Linux."""
        found = re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+) kB", Path(f"/proc/{self.pid}/status").read_text())
        assert found
        return int(found[1]) * 1024 / 1e6

    def launch(self) -> "Node":
        """Starts the process, without waiting for it to be ready."""
        assert not self.running, "the node is already running"
        self._starts += 1
        with self._file(self._starts, "out").open("wb") as out, self._file(self._starts, "err").open("wb") as err:
            self._process = subprocess.Popen(
                [BINARY, "serve", *self.args],
                env=environment({"BATON_LISTEN": "127.0.0.1:0", **self.env}),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                **self._options,
            )
        return self

    def start(self) -> "Node":
        self.url = self.launch().wait_for_log(r"^Baton is ready at (https?://\S+)\n")[1]
        return self

    def wait_for_log(self, pattern: str) -> re.Match[str]:
        def probe() -> re.Match[str] | None:
            was_running = self.running
            found = re.search(pattern, self.log, re.MULTILINE)
            assert found or was_running, f"baton ended before it logged {pattern!r}:\n{self.log}"
            return found

        return eventually(probe, timeout=60)

    def signal(self, number: int) -> None:
        assert self._process, "the node was never started"
        self._process.send_signal(number)
        if number == signal.SIGSTOP and self.running:
            # Its other threads run on until one of them has taken the signal.
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self, timeout: float = 60) -> int:
        """Waits for the process to end, and returns its exit code."""
        assert self._process, "the node was never started"
        return self._process.wait(timeout)

    def stop(self) -> None:
        """Asks for a graceful stop, and checks that it was one."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        self.wait()

    def restart(self) -> "Node":
        """Starts again, after a graceful stop if the node is still running."""
        if self.running:
            self.stop()
        return self.start()

    def close(self) -> None:
        """Ends the node and any embedded PostgreSQL that it started, whatever state they are in."""
        self.api.close()
        if self.running:
            self.kill()
        if "--database-url" not in self.args:
            named = self.args[self.args.index("--data-dir") + 1] if "--data-dir" in self.args else None
            data_dir = Path(self._options["cwd"], named or self.env.get("BATON_DATA_DIR", "baton-data"))
            _end_embedded_postgres(data_dir / "postgres")

    def _address(self, protocol: str) -> tuple[str, int]:
        found = self.wait_for_log(rf"^{protocol} is at (\S+):(\d+)\n")
        return found[1], int(found[2])

    def _file(self, start: int, stream: str) -> Path:
        return self.folder / f"start-{start}.{stream}"

    def _read(self, start: int, stream: str) -> str:
        return self._file(start, stream).read_text(errors="replace")


def _end_embedded_postgres(cluster: Path) -> None:
    """The cluster's folder is locked for as long as any of its processes lives."""

    def ended(folder: int) -> bool:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError, ValueError):
                os.kill(int((cluster / "postmaster.pid").read_text().partition("\n")[0]), signal.SIGQUIT)
            return False
        return True

    if cluster.is_dir():
        folder = os.open(cluster, os.O_RDONLY)
        try:
            eventually(lambda: ended(folder))
        finally:
            os.close(folder)
