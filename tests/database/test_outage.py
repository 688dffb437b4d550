"""Without PostgreSQL a node refuses promptly, and it recovers by itself with nothing lost."""

import itertools
import threading
import time

import pytest

from harness import EXAMPLES, Reply, eventually
from harness.scenario import in_background, process, take_bodies, together, wait_for_counts


def wait_until_ready(api):
    eventually(lambda: api.request("GET", "/health/ready").status_code == 200)


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_requests_get_a_prompt_503_and_the_node_recovers_by_itself(private_postgres, api, ending):
    api.deploy(EXAMPLES / "order.xml")
    placed = api.call("order", "place", {"orderId": 1})
    getattr(private_postgres, ending)()

    requests = [
        ("POST", "processes/order/operations/place", {"orderId": 2}),
        ("POST", "queues/letters/messages", "dear all"),
        ("POST", "queues/letters/receive"),
        ("GET", "instances"),
    ]
    began = time.monotonic()
    responses = together(lambda request: api.request(*request), requests * 10)
    assert time.monotonic() - began < 10
    assert {response.status_code for response in responses} == {503}
    assert all("PostgreSQL" in response.json()["detail"] for response in responses)
    assert all("Retry-After" in response.headers for response in responses)
    eventually(lambda: api.request("GET", "/health/ready").status_code == 503)
    assert api.request("GET", "/health/live").status_code == 200

    private_postgres.start()
    wait_until_ready(api)
    assert api.call("order", "pay", {"orderId": 1})["instanceId"] == placed["instanceId"]
    wait_for_counts(api, "order", completed=1)
    assert api.receive("letters", wait="0s") == []


def test_a_request_does_not_hang_when_the_database_falls_silent(proxy, new_node):
    api = new_node("--database-url", proxy.url).start().api

    def send():
        return api.request("POST", "queues/letters/messages", "dear all", headers={"Idempotency-Key": "1"})

    trap = proxy.trap("dear all", "delay")
    caught_out = in_background(send)
    assert trap.sprung.wait(30)
    proxy.fall_silent()
    trap.release.set()
    assert "may or may not have taken effect" in caught_out.result().json()["detail"]
    assert send().status_code == 503
    proxy.come_up()
    eventually(send, lambda response: response.status_code == 202)
    assert take_bodies(api, "letters") == ["dear all"]


def test_an_answer_that_arrives_during_an_outage_is_kept(private_postgres, api, partner):
    answer = threading.Event()
    url = partner.on("/slow", Reply("at last", after=answer))
    activities = f'<receive operation="go" createInstance="yes"/><invoke url="{url}" variable="got" timeout="5m"/>'
    api.deploy(process("caller", activities))
    instance = api.call("caller", "go")["instanceId"]
    partner.wait_for("/slow")
    private_postgres.crash()
    answer.set()
    eventually(lambda: api.request("GET", "/health/ready").status_code == 503)
    private_postgres.start()
    wait_until_ready(api)
    assert api.wait_for_status(instance)["variables"]["got"] == "at last"
    assert len(partner.requests()) == 1


def test_callers_who_repeat_with_their_keys_get_through_crashes_once_and_in_order(private_postgres, api):
    relay = """
        <receive queue="in" variable="item" createInstance="yes"/>
        <send queue="out"><body>$item</body></send>"""
    api.deploy(process("relay", relay))
    enough, accepted = threading.Event(), []

    def send(item):
        def attempt():
            return api.request("POST", "queues/in/messages", item, headers={"Idempotency-Key": str(item)}).status_code

        assert eventually(attempt, lambda status: status != 503, timeout=60) == 202
        accepted.append(item)

    def keep_sending(caller):
        for n in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            send([caller, n])

    def wait_for_more():
        goal = len(accepted) + 40
        eventually(lambda: len(accepted) >= goal)

    callers = in_background(together, keep_sending, range(4))
    try:
        for _ in range(2):
            wait_for_more()
            private_postgres.crash()
            private_postgres.start()
        wait_for_more()
    finally:
        enough.set()
    callers.result()
    assert sorted(take_bodies(api, "out", len(accepted)), key=lambda item: item[0]) == sorted(accepted)
