"""Java programs on Debian's JMS client and Spring, and one JVM that runs the scenarios of tests/jms."""

import fcntl
import hashlib
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import pytest

from .node import Node
from .system import ROOT

SCENARIOS = ROOT / "tests/jms"
JARS = [
    *["activemq-client", "hawtbuf", "slf4j-api", "slf4j-nop", "commons-logging"],
    *[f"geronimo-{api}spec" for api in ("jms_1.1_", "j2ee-management-1.1-", "jta-1.2-")],
    *[f"spring3-{part}" for part in ("aop", "beans", "context", "core", "jms", "messaging", "transaction")],
]
CLASS_PATH = ":".join(f"/usr/share/java/{jar}.jar" for jar in JARS)
# Only Debian and its kin package the client. There, a test that lacks it fails.
HAS_CLIENT = bool(shutil.which("apt-get"))
# For a JVM that lives briefly, beside other tests.
FRUGAL = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xshare:auto"]


def skip_without_client() -> None:
    if not HAS_CLIENT:
        pytest.skip("this system has no package of ActiveMQ's client")


def compiled(folder: Path) -> Path:
    """The classes of the folder's sources. They are kept in the virtual environment, for all of pytest's workers."""
    sources = sorted(folder.glob("*.java"))
    classes = Path(sys.prefix, "classes", hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16])
    classes.parent.mkdir(exist_ok=True)
    with (classes.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not classes.exists():
            partial = tempfile.mkdtemp(dir=classes.parent)
            javac = ["javac", *(f"-J{flag}" for flag in FRUGAL), "-proc:none", "-cp", CLASS_PATH, "-d", partial]
            subprocess.run([*javac, *sources], check=True, timeout=170)
            Path(partial).rename(classes)
    return classes


def java(source: Path, flags: list[str] = FRUGAL) -> list[str]:
    """The command that runs the program."""
    return ["java", *flags, "-cp", f"{compiled(source.parent)}:{CLASS_PATH}", source.stem]


def url_of(node: Node, scheme: str = "tcp") -> str:
    return "{}://{}:{}".format(scheme, *node.openwire)


def scenarios(*classes: str) -> list[str]:
    """As `Topics.someMethod`, with those that a class inherits."""

    def methods(name: str) -> list[str]:
        source = (SCENARIOS / f"{name}.java").read_text()
        [parent] = re.findall(rf"class {name} extends (\w+)", source)
        own = re.findall(r"^    public void (\w+)\(\)", source, re.MULTILINE)
        return own if parent == "Scenario" else methods(parent) + own

    return [f"{name}.{method}" for name in classes for method in methods(name)]


class Jvm:
    """It is started when it is first needed, and anew after a scenario that did not pass."""

    def __init__(self, command: list[str]) -> None:
        self._command = command
        self._process: subprocess.Popen[str] | None = None

    def run(self, scenario: str, *urls: str, broker: str = "baton", **steps: Callable[[], object]) -> None:
        """Its connections go to each of `urls` in turn. It may ask for any of `steps`, and gets the result as text."""
        __tracebackhide__ = True
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self._process = process = self._process or subprocess.Popen(self._command, text=True, bufsize=1, **pipes)
        try:
            print(scenario, broker, *urls, file=process.stdin)
            while (line := process.stdout.readline()) not in ("passed\n", "failed\n", ""):
                if line.startswith("? "):
                    print(steps[line[2:-1]](), file=process.stdin)
                else:
                    print(line, end="")
            assert line == "passed\n", f"{scenario} failed, as its output shows"
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
            self._process = None


@pytest.fixture(scope="session")
def jvm() -> Iterator[Jvm]:
    skip_without_client()
    with closing(Jvm(java(SCENARIOS / "Scenarios.java"))) as jvm:
        yield jvm
