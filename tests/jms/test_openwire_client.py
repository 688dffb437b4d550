"""What ActiveMQ's client does only with unusual options, when its socket breaks, or when a queue is full."""

import pytest

from harness.jms import scenarios, url_of


@pytest.mark.parametrize("scenario", scenarios("ClientOptions", "Reconnecting"))
def test_scenario(jvm, start_node, scenario):
    jvm.run(scenario, url_of(start_node("--openwire", "127.0.0.1:0")))


@pytest.mark.parametrize("scenario", scenarios("FullQueues"))
def test_at_a_full_queue(jvm, start_node, scenario):
    node = start_node("--openwire", "127.0.0.1:0")
    node.api.put("queues/full", {"maxDepth": 1})
    jvm.run(scenario, url_of(node))
