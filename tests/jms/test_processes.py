"""A Java program exchanges messages with processes, HTTP and STOMP. WithProcesses.java is that program."""

import pytest

from harness import eventually
from harness.jms import url_of
from harness.node import JMS_PORTS
from harness.scenario import process, take_bodies


@pytest.fixture
def node(start_node):
    return start_node(*JMS_PORTS)


def test_a_process_answers_with_the_id_that_the_producer_gave_its_request(jvm, node, api):
    activities = """
        <receive queue="quotes" variable="order" headers="request" createInstance="yes"/>
        <send inReplyTo="request"><body>$order.total * 10</body></send>"""
    api.deploy(process("quote", activities))

    jvm.run("WithProcesses.asksByMessageId", url_of(node))


def test_a_java_worker_answers_a_process(jvm, node, api):
    activities = """
        <receive operation="rate" variable="given" createInstance="yes"/>
        <invoke queue="ratings" variable="rating"><body>7</body></invoke>"""
    api.deploy(process("rate", activities))
    started = api.call("rate", "rate", {})

    jvm.run("WithProcesses.answersAProcess", url_of(node))

    assert api.wait_for_status(started["instanceId"])["variables"]["rating"] == "rated 7"


def test_a_process_reads_a_map_and_a_stream_as_json_and_sends_a_map(jvm, node, api):
    activities = """
        <receive queue="orders" variable="order" headers="headers" createInstance="yes"/>
        <send queue="seen"><body>{order: $order}</body></send>
        <if>
          <condition>$order | type == "object"</condition>
          <send queue="invoices" as="map" headers="headers"><body>{count: $order.count}</body></send>
        </if>"""
    api.deploy(process("invoice", activities))

    jvm.run("WithProcesses.sendsAMapAndAStreamAndGetsAMap", url_of(node))

    seen = sorted((body["order"] for body in take_bodies(api, "seen", 2)), key=str)
    assert seen == [["fig", 2], {"item": "pear 🍐", "count": 3}]


def test_messages_from_http_and_stomp_arrive_as_text_and_bytes(jvm, node, api, clients):
    api.send("orders", "é🚀", correlationId="c-1")
    clients.wire(node.stomp).send("/queue/orders", b"\0\xff", {"content-length": 2, "count": 7})

    jvm.run("WithProcesses.getsWhatHttpAndStompSent", url_of(node))


def test_a_java_consumer_and_one_on_stomp_share_a_queue_and_no_message(jvm, node, start_node, clients):
    # A message from another node wakes both consumers at once.
    elsewhere = start_node().api
    clients.wire(node.stomp).subscribe("/queue/orders", ack="client")

    def counts():
        return elsewhere.queue("orders")["counts"]

    def send():
        for number in range(100):
            elsewhere.send("orders", number)
        eventually(lambda: counts()["waiting"] == 0)
        assert counts()["leased"] == 100

    jvm.run("WithProcesses.listens", url_of(node), send=send)


def test_an_asynchronous_producer_waits_for_room_in_a_full_queue(jvm, node, api):
    api.put("queues/narrow", {"maxDepth": 5})

    def wait_until_full():
        eventually(lambda: api.queue("narrow")["counts"]["waiting"] == 5)

    jvm.run("WithProcesses.sendsToAFullQueue", url_of(node), wait_until_full=wait_until_full)
