"""Brokers for a bridge to talk to. Each listens on loopback only, keeps its port and its data when it is killed, and
takes messages of up to a mebibyte."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from .activemq import HOME, activemq_command
from .messaging import Address, Wire
from .node import Node
from .system import reserve_port
from .waiting import eventually

LARGEST = 1 << 20
# Debian's, unless this names the folder of another's programs.
RABBITMQ = Path(os.getenv("RABBITMQ_BIN", "/usr/lib/rabbitmq/bin"))


class Broker:
    """Call `start` first, and `close` last."""

    kind = ""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cleanup = contextlib.ExitStack()
        self.address: Address = ("127.0.0.1", reserve_port(self.cleanup))
        # For a bridge that speaks OpenWire.
        self.openwire_address: Address = ("127.0.0.1", reserve_port(self.cleanup))
        self._process: subprocess.Popen[bytes] | None = None

    def address_for(self, scheme: str) -> Address:
        """Where a bridge connects whose address begins like this."""
        return self.openwire_address if scheme else self.address

    def start(self) -> None:
        raise NotImplementedError

    def kill(self) -> None:
        if self._process:
            _end(self._process)
            self._process = None

    def close(self) -> None:
        self.kill()
        self.cleanup.close()

    def _spawn(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> subprocess.Popen[bytes]:
        with (self.folder / "output.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.folder, env=env, start_new_session=True, **streams)

    def _serve(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
        self._process = process = self._spawn(command, env)

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError((self.folder / "output.log").read_text())
            Wire(self.address).drop()
            return True

        eventually(answers, timeout=240, tolerate=(OSError, AssertionError))


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Baton(Broker):
    kind = "baton"

    def __init__(self, folder: Path, database_url: str) -> None:
        super().__init__(folder)
        ports = ["--stomp", f"127.0.0.1:{self.address[1]}", "--openwire", f"127.0.0.1:{self.openwire_address[1]}"]
        self.openwire = f"tcp://{ports[-1]}"
        self.node = Node(folder, ["--database-url", database_url, *ports, "--max-body", str(LARGEST)])
        self.cleanup.callback(self.node.close)

    def start(self) -> None:
        self.node.start()

    def kill(self) -> None:
        if self.node.running:
            self.node.kill()


class ActiveMq(Broker):
    kind = "activemq"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.openwire = f"tcp://127.0.0.1:{reserve_port(self.cleanup)}"

    def start(self) -> None:
        limit = f"?wireFormat.maxFrameSize={LARGEST}"
        connectors = f"{limit},{self.openwire},tcp://127.0.0.1:{self.openwire_address[1]}{limit}"
        self._serve(activemq_command(self.folder, self.address[1], connectors))

    def jms(self, *arguments: str) -> list[str]:
        """Runs Jms.java, and gives the lines that it prints."""
        program = ["java", "-cp", f"{HOME}/lib/*", Path(__file__).with_name("Jms.java"), self.openwire, *arguments]
        return subprocess.run(program, check=True, timeout=240, stdout=subprocess.PIPE, text=True).stdout.splitlines()


class RabbitMq(Broker):
    """With a port mapper of its own, so that Erlang neither starts nor uses the machine's."""

    kind = "rabbitmq"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        mapper, distribution = reserve_port(self.cleanup), reserve_port(self.cleanup)
        (folder / "plugins").write_text("[rabbitmq_stomp].\n")
        (folder / "rabbitmq-env.conf").write_text("")
        settings = {
            "listeners.tcp": "none",
            "stomp.listeners.tcp.1": f"127.0.0.1:{self.address[1]}",
            "max_message_size": LARGEST,
        }
        (folder / "rabbitmq.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
        self._env = {
            "PATH": f"{RABBITMQ}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": str(mapper),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
            "RABBITMQ_NODENAME": "bridge@localhost",
            "RABBITMQ_DIST_PORT": str(distribution),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "logs"),
        }
        self.cleanup.callback(_end, self._spawn(["epmd"], self._env))

    def start(self) -> None:
        self._serve([RABBITMQ / "rabbitmq-server"], self._env)

    def control(self, *arguments: str) -> None:
        subprocess.run([RABBITMQ / "rabbitmqctl", *arguments], env=self._env, check=True, timeout=120)
