"""ActiveMQ's client goes on at a second node when its first is killed, and nothing is lost or repeated."""

import pytest

from harness.jms import url_of
from harness.node import JMS_PORTS
from harness.scenario import in_background, take_bodies


@pytest.fixture
def first(proxy, new_node):
    return new_node("--database-url", proxy.url, *JMS_PORTS).start()


@pytest.fixture
def second(start_node):
    return start_node(*JMS_PORTS)


@pytest.fixture
def url(first, second):
    """The client is not to try the port of the dead node again, which another test may have by then."""
    return f"failover:({url_of(first)},{url_of(second)})?randomize=false&maxReconnectAttempts=3"


@pytest.mark.parametrize("commits", [True, False])
def test_a_send_that_the_client_repeats_is_taken_once(jvm, proxy, first, second, url, commits):
    trap = proxy.trap("in doubt", "delay" if commits else "silence")

    def kill_at_the_commit():
        assert trap.sprung.wait(30)
        first.kill()
        trap.release.set()
        if not commits:
            proxy.go_down()

    killing = in_background(kill_at_the_commit)
    jvm.run("Failover.sendsThroughTheKill", url)

    killing.result()
    assert take_bodies(second.api, "orders", 3) == ["before", "in doubt", "after"]


def test_a_transaction_that_is_open_at_the_kill_takes_effect_once(jvm, first, second, url):
    for number in range(6):
        second.api.send("orders", number)

    jvm.run("Failover.movesMessagesInTransactionsThroughTheKill", url, kill=first.kill)

    assert sorted(map(int, take_bodies(second.api, "done", 6))) == list(range(6))
    counts = second.api.queue("orders")["counts"]
    assert (counts["in"], counts["consumed"]) == (6, 6)


def test_the_client_has_all_that_it_had_at_the_second_node(jvm, first, second, url):
    def kill_and_publish():
        first.kill()
        second.api.publish("prices", "missed")

    scenario = "Failover.keepsItsClientIdSubscriptionAndTemporaryQueueThroughTheKill"
    jvm.run(scenario, url, kill_and_publish=kill_and_publish)
