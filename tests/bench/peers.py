"""The other systems, each started afresh for one measurement. One that is not installed raises `Missing`."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from harness.activemq import HOME
from harness.brokers import RABBITMQ, ActiveMq, Broker, RabbitMq
from harness.namespace import bring_up_loopback

from . import stomp_load
from .rig import CLIENTS, Rig, run_for_json

HERE = Path(__file__).parent
# Where `make bench` puts Node.js if the machine's own is too old for Restate.
NEWER_NODE = Path(sys.prefix, "node-22/bin/node")
# Restate looks for a newer release when it starts. In a network of its own it reaches nothing, and any port is free.
OWN_NETWORK = ["unshare", "--map-root-user", "--net"]
INGRESS, ADMIN = 8080, 9070
B = TypeVar("B", bound=Broker)


class Missing(Exception):
    """Says which peer, and what it lacks."""


def _node(peer: str, least: int) -> str:
    for node in filter(None, map(shutil.which, ["node", NEWER_NODE])):
        if int(subprocess.check_output([node, "--version"]).removeprefix(b"v").partition(b".")[0]) >= least:
            return node
    raise Missing(f"{peer} needs Node.js {least} or newer")


def _installed(peer: str, folder: Path, pattern: str) -> Path:
    for found in folder.glob(pattern):
        return found
    raise Missing(f"{peer} is not installed")


def dbos(rig: Rig, workload: str, clients: int = CLIENTS) -> Any:
    _installed("DBOS", HERE, "dbos/node_modules/@dbos-inc/dbos-sdk")
    command = [_node("DBOS", 20), HERE / "dbos/load.js", workload, clients, rig.warmup, rig.seconds]
    with rig.database() as database:
        return run_for_json(*command, database.url)


def restate(rig: Rig, workload: str) -> Any:
    server = _installed("Restate", HERE, "restate/node_modules/@restatedev/restate-server-*/bin/restate-server")
    # Its service and clients take longer than DBOS to reach their full speed.
    load = [_node("Restate", 22), HERE / "restate/load.js", workload, CLIENTS, 2 * rig.warmup, rig.seconds]
    if not shutil.which("unshare") or subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode:
        raise Missing("Restate needs a network namespace, which this user cannot make")
    return run_for_json(*OWN_NETWORK, sys.executable, "-m", __name__, server, *load, INGRESS, ADMIN)


@contextmanager
def _running(kind: type[B]) -> Iterator[B]:
    with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as broker:
        broker.start()
        yield broker


def running_activemq() -> AbstractContextManager[ActiveMq]:
    _installed("ActiveMQ", Path(HOME), "bin/activemq.jar")
    return _running(ActiveMq)


def _by_stomp(rig: Rig, running: AbstractContextManager[Broker]) -> float:
    with running as broker:
        # Both compile their code as they run.
        return stomp_load.rate(rig, broker.address, "bench", warmup=3 * rig.warmup)


def rabbitmq(rig: Rig) -> float:
    _installed("RabbitMQ", RABBITMQ, "rabbitmq-server")
    return _by_stomp(rig, _running(RabbitMq))


def activemq(rig: Rig) -> float:
    return _by_stomp(rig, running_activemq())


def _beside_restate(server: str, *load: str) -> int:
    """Runs inside the namespace. Restate gets one partition in place of 24, as the machine is small."""
    bring_up_loopback()
    env = os.environ | {
        "DO_NOT_TRACK": "1",
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_INGRESS__BIND_ADDRESS": f"127.0.0.1:{INGRESS}",
        "RESTATE_ADMIN__BIND_ADDRESS": f"127.0.0.1:{ADMIN}",
        "RESTATE_LOGGING": "ERROR",
    }
    flags = ["--listen-mode=tcp", "--bind-ip=127.0.0.1", "--advertised-host=127.0.0.1", "--default-num-partitions=1"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([server, *flags], cwd=folder, env=env, stdout=subprocess.DEVNULL) as running,
    ):
        try:
            return subprocess.run(load, env=env, timeout=600).returncode
        finally:
            running.kill()


if __name__ == "__main__":
    sys.exit(_beside_restate(*sys.argv[1:]))
