"""What ActiveMQ's client does only with unusual options, or when its socket breaks."""

import pytest

from harness.jms import scenarios, url_of


@pytest.mark.parametrize("scenario", scenarios("ClientOptions", "Reconnecting"))
def test_scenario(jvm, start_node, scenario):
    jvm.run(scenario, url_of(start_node("--openwire", "127.0.0.1:0")))
