"""The runs that measure throughput and latency. Each has a database to itself."""

from collections.abc import Callable

from harness.scenario import together

from . import feeding, floor, jms_load, peers, stomp_load
from .rig import CLIENTS, Figures, Rig


def _baton(rig: Rig, workload: str) -> Figures:
    with rig.server() as (node, _):
        return {"rate": rig.load(node, workload)["perSecond"], "memory": node.resident_mb(peak=True)}


def _fed(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        return {"rate": feeding.correlate_on(rig, node.api), "memory": node.resident_mb(peak=True)}


def _queue(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        return {"rate": stomp_load.rate(rig, node.stomp, "bench"), "memory": node.resident_mb(peak=True)}


def _one_client(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        return {"latency": rig.load(node, "correlate", 1)["latencyMs"]["p50"], "memory": node.resident_mb(peak=True)}


def _two_nodes(rig: Rig) -> Figures:
    with rig.server() as (one, database), rig.node(database) as other:
        reports = together(lambda node: rig.load(node, "correlate", CLIENTS // 2), [one, other])
        assert "deadlock detected" not in rig.postgres.log
        return {"rate": sum(report["perSecond"] for report in reports)}


# In the order of a round, which keeps each of Baton's runs next to those that it is compared with.
RUNS: dict[str, Callable[[Rig], Figures]] = {
    "Restate straight": lambda rig: {"rate": peers.restate(rig, "straight")["perSecond"]},
    "straight": lambda rig: _baton(rig, "straight"),
    "DBOS straight": lambda rig: {"rate": peers.dbos(rig, "straight")["perSecond"]},
    "Restate plain": lambda rig: {"rate": peers.restate(rig, "plain")["perSecond"]},
    "SOAP straight": lambda rig: _baton(rig, "soap-straight"),
    "Restate correlate": lambda rig: {"rate": peers.restate(rig, "correlate")["perSecond"]},
    "correlate": lambda rig: _baton(rig, "correlate"),
    "floor": lambda rig: {"rate": floor.correlate(rig)},
    "through queues": _fed,
    "DBOS correlate": lambda rig: {"rate": peers.dbos(rig, "correlate")["perSecond"]},
    "SOAP correlate": lambda rig: _baton(rig, "soap-correlate"),
    "two nodes": _two_nodes,
    "one client": _one_client,
    "DBOS one client": lambda rig: {"latency": peers.dbos(rig, "correlate", 1)["latencyMs"]["p50"]},
    "RabbitMQ": lambda rig: {"rate": peers.rabbitmq(rig)},
    "queue": _queue,
    "ActiveMQ": lambda rig: {"rate": peers.activemq(rig)},
    **jms_load.RUNS,
}
