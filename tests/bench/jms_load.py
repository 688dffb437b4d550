"""The runs of JmsLoad.java, each on a fresh Baton and on a fresh ActiveMQ."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.jms import java, url_of
from harness.node import JMS_PORTS

from . import peers
from .rig import CLIENTS, Figures, Rig, run_for_json

# The producers, the messages in a transaction, and the durable subscribers.
LOADS = {
    "one producer": (1, 1, 0),
    "many producers": (CLIENTS, 1, 0),
    "transactions": (1, 100, 0),
    "topic": (1, 1, 10),
}


def _rate(rig: Rig, url: str, load: str) -> Figures:
    # The client compiles its code as it runs, and so does ActiveMQ.
    command = [*java(Path(__file__).with_name("JmsLoad.java"), flags=[]), url, 3 * rig.warmup, rig.seconds]
    return {"rate": run_for_json(*command, *LOADS[load])["perSecond"]}


def _baton(load: str, rig: Rig) -> Figures:
    with rig.database() as database, rig.node(database, *JMS_PORTS) as node:
        return _rate(rig, url_of(node), load)


def _activemq(load: str, rig: Rig) -> Figures:
    with peers.running_activemq() as broker:
        return _rate(rig, broker.openwire, load)


RUNS: dict[str, Callable[[Rig], Figures]] = {
    f"{prefix} {load}": partial(run, load)
    for load in LOADS
    for prefix, run in [("JMS", _baton), ("ActiveMQ JMS", _activemq)]
}
