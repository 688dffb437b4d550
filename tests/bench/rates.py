"""The measurements of throughput and latency. Each gives its figures by name, and has a database to itself."""

import tempfile
from contextlib import closing
from pathlib import Path

from harness.brokers import ActiveMq, Broker, RabbitMq
from harness.scenario import together

from . import feeding, floor, stomp_load
from .rig import CLIENTS, Rig, run_for_json

Figures = dict[str, float]


def _dbos(rig: Rig, workload: str, clients: int = CLIENTS) -> dict:
    with rig.database() as database:
        script = Path(__file__).parent / "dbos/load.js"
        return run_for_json("node", script, database.url, workload, clients, rig.warmup, rig.seconds)


def _baton(rig: Rig, workload: str, clients: int = CLIENTS) -> dict:
    with rig.server() as (node, _):
        return {**rig.load(node, workload, clients), "memory": node.resident_mb(peak=True)}


def correlate(rig: Rig) -> Figures:
    own = _baton(rig, "correlate")
    return {
        "correlate": own["perSecond"],
        "memory": own["memory"],
        "floor": floor.correlate(rig),
        "DBOS correlate": _dbos(rig, "correlate")["perSecond"],
        **_fed(rig),
        "SOAP correlate": _baton(rig, "soap-correlate")["perSecond"],
        "two nodes": _two_nodes(rig),
    }


def _fed(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        return {"fed": feeding.correlate_on(rig, node.api), "memory, fed": node.resident_mb(peak=True)}


def _two_nodes(rig: Rig) -> float:
    with rig.server() as (one, database), rig.node(database) as other:
        reports = together(lambda node: rig.load(node, "correlate", CLIENTS // 2), [one, other])
        assert "deadlock detected" not in rig.postgres.log
        return sum(report["perSecond"] for report in reports)


def straight(rig: Rig) -> Figures:
    own = _baton(rig, "straight")
    return {
        "straight": own["perSecond"],
        "memory, straight": own["memory"],
        "DBOS straight": _dbos(rig, "straight")["perSecond"],
        "SOAP straight": _baton(rig, "soap-straight")["perSecond"],
    }


def latency(rig: Rig) -> Figures:
    own, peer = (run(rig, "correlate", 1)["latencyMs"]["p50"] for run in (_baton, _dbos))
    return {"latency": own, "DBOS latency": peer}


def _broker(rig: Rig, kind: type[Broker]) -> float:
    with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as broker:
        broker.start()
        # Both compile their code as they run.
        return stomp_load.rate(rig, broker.address, "bench", warmup=3 * rig.warmup)


def queue(rig: Rig) -> Figures:
    with rig.server() as (node, _):
        own = {"queue": stomp_load.rate(rig, node.stomp, "bench"), "memory, queue": node.resident_mb(peak=True)}
    return {**own, "RabbitMQ": _broker(rig, RabbitMq), "ActiveMQ": _broker(rig, ActiveMq)}
