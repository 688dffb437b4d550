"""What a Java program sees through ActiveMQ's client. `make activemq` runs the same scenarios on ActiveMQ as well.

The scenarios are the Java methods beside this file. Differences.java has those whose results differ on purpose.
"""

import os
from contextlib import ExitStack, closing

import pytest

from harness import Node
from harness.brokers import ActiveMq
from harness.jms import scenarios, url_of
from harness.node import JMS_PORTS

BETWEEN_CONNECTIONS = scenarios("Queues", "Topics", "Temporaries", "Extensions")
OTHERS = scenarios("Bodies", "CompressedBodies", "Acknowledging", "Spring", "Differences")


@pytest.fixture(scope="module")
def nodes(shared_postgres, migrated, tmp_path_factory):
    flags = ["--database-url", shared_postgres.create_database(like=migrated).url, *JMS_PORTS]
    with ExitStack() as cleanup:
        nodes = [cleanup.enter_context(closing(Node(tmp_path_factory.mktemp("node"), flags))) for _ in range(2)]
        yield [node.start() for node in nodes]
    assert not [node for node in nodes if " panicked at " in node.all_logs], "a node panicked"


@pytest.mark.parametrize("scenario", BETWEEN_CONNECTIONS + OTHERS)
def test_on_one_node(jvm, nodes, scenario):
    jvm.run(scenario, url_of(nodes[0]))


@pytest.mark.parametrize("scenario", [one for one in BETWEEN_CONNECTIONS if "Idle" not in one])
def test_across_two_nodes(jvm, nodes, scenario):
    jvm.run(scenario, *map(url_of, nodes))


if os.getenv("WITH_ACTIVEMQ"):

    @pytest.fixture(scope="module")
    def activemq(tmp_path_factory):
        with closing(ActiveMq(tmp_path_factory.mktemp("activemq"))) as broker:
            broker.start()
            yield broker

    @pytest.mark.parametrize("scenario", BETWEEN_CONNECTIONS + OTHERS)
    def test_on_activemq(jvm, activemq, scenario):
        jvm.run(scenario, activemq.openwire, broker="activemq")
