"""What an AMQP message is to another AMQP client, to HTTP, to STOMP and to a process."""

import json
import time
import uuid
from xml.etree import ElementTree

import pytest
from proton import (
    UNDESCRIBED,
    Array,
    Data,
    Described,
    Message,
    byte,
    char,
    float32,
    int32,
    short,
    symbol,
    timestamp,
    ulong,
    ushort,
)

from harness import EXAMPLES, eventually
from harness.amqp import AMQP_PORT, bodies, source
from harness.scenario import process

ID = uuid.UUID(int=7)
NESTED = {"id": ID, "at": timestamp(5), "lines": [{"sku": symbol("A"), "count": ushort(2)}], 3: None}
START = '<receive queue="in" variable="m" headers="h" createInstance="yes"/>'
ECHO = """<process name="Echo" targetNamespace="urn:t" xmlns:t="urn:t"
    xmlns="http://docs.oasis-open.org/wsbpel/2.0/process/executable">
  <import importType="http://schemas.xmlsoap.org/wsdl/" namespace="urn:t" location="t.wsdl"/>
  <partnerLinks><partnerLink name="client" partnerLinkType="t:Link" myRole="desk"/></partnerLinks>
  <variables><variable name="m" messageType="t:Note"/></variables>
  <sequence>
    <receive partnerLink="client" operation="ask" variable="m" createInstance="yes"/>
    <reply partnerLink="client" operation="ask" variable="m"/>
  </sequence>
</process>"""
ECHO_WSDL = """<definitions targetNamespace="urn:t" xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:t="urn:t"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:l="http://docs.oasis-open.org/wsbpel/2.0/plnktype">
  <types><x:schema targetNamespace="urn:t"><x:element name="note" type="x:string"/></x:schema></types>
  <message name="Note"><part name="note" element="t:note"/></message>
  <portType name="Desk"><operation name="ask"><input message="t:Note"/><output message="t:Note"/></operation></portType>
  <l:partnerLinkType name="Link"><l:role name="desk" portType="t:Desk"/></l:partnerLinkType>
</definitions>"""


def test_a_message_keeps_its_bare_message_and_annotations(amqp_node, proton):
    client = proton(amqp_node)
    values = [None, "é", b"\xff", 7, True, ID, NESTED, [byte(1), short(2), float32(0.5), char("x")]]
    values += [Described(symbol("order"), [1]), Array(UNDESCRIBED, Data.INT, 1, 2)]
    fields = {
        "id": ID,
        "correlation_id": b"\0\1",
        "subject": "order",
        "address": "somewhere",
        "reply_to": "/topic/replies",
        "content_encoding": "utf-8",
        "creation_time": 12.5,
        "group_id": "g",
        "group_sequence": 3,
        "reply_to_group_id": "h",
        "durable": True,
        "priority": 7,
        "annotations": {symbol("x-opt-mine"): [ulong(1)]},
        "properties": {"z": ushort(1), "a": timestamp(2), "n": None},
    }
    sent = [Message(value, **fields) for value in values] + [Message(it, inferred=True) for it in (b"data", [1, "a"])]
    client.send("q", *sent)

    received = client.take(client.receiver("q"), len(sent))

    assert [message.encode() for message in received] == [message.encode() for message in sent]


def test_a_large_body_keeps_the_types_that_jms_lacks(amqp_node, proton):
    client = proton(amqp_node)
    sent = Message([{**NESTED, "id": uuid.uuid4(), "at": timestamp(at)} for at in range(4000)])

    client.send("q", sent)

    assert amqp_node.api.browse("q")[0]["body"][-1]["at"] == 3999
    assert client.take(client.receiver("q"))[0].encode() == sent.encode()


def test_http_can_pass_on_all_the_types_of_a_large_stream(amqp_node, proton):
    api, client = amqp_node.api, proton(amqp_node)
    client.send("q", [short(1)] * 1000)

    [taken] = api.take("q")
    api.post("queues/back/batch", {"messages": [{"body": taken["body"], "contentType": taken["contentType"]}]})

    assert {type(item) for item in client.take(client.receiver("back"))[0].body} == {short}


def test_http_and_a_process_read_a_map_as_an_object_and_a_list_as_an_array(amqp_node, proton):
    api, client = amqp_node.api, proton(amqp_node)
    api.deploy(process("p", START + '<send queue="out"><body>[$m.lines[0].count + 1, $h.properties.n]</body></send>'))

    client.send("in", NESTED, properties={"n": int32(5)})
    client.send("q", NESTED, [1, "a"], 7, '{"a": 1}')

    assert api.take("out")[0]["body"] == [3, 5]
    as_json = {"id": str(ID), "at": 5, "lines": [{"sku": "A", "count": 2}], "3": None}
    assert [message["body"] for message in api.take("q", 4)] == [as_json, [1, "a"], 7, {"a": 1}]


@pytest.mark.parametrize("content_type", [None, "application/xml", "text/xml; charset=iso-8859-1"])
def test_a_string_has_its_own_characters_whatever_its_xml_declares(amqp_node, proton, content_type):
    amqp_node.api.deploy(process("p", START + '<send queue="out"><body>$m | xpath("string(/a)")</body></send>'))

    proton(amqp_node).send("in", "<?xml version='1.0' encoding='ISO-8859-1'?><a>é</a>", content_type=content_type)

    assert amqp_node.api.take("out")[0]["body"] == "é"


def test_application_properties_can_name_the_group(amqp_node, proton):
    groups = [{"JMSXGroupID": 7, "JMSXGroupSeq": 2}, {"JMSXGroupID": ""}]

    proton(amqp_node).send("q", *[Message("x", properties=one) for one in groups])

    found = [(one["group"], one["properties"]) for one in amqp_node.api.browse("q")]
    assert found == [("7", {"JMSXGroupSeq": 2}), (None, {})]


def test_a_process_sends_each_kind_of_body_with_its_types(amqp_node, proton):
    sends = """<send queue="out" as="map" types="id:short">
          <property name="n" type="byte">1</property><body>$m</body></send>
        <send queue="out" as="stream"><body>[$m.id, "x"]</body></send>
        <send queue="out" as="bytes"><body>$m</body></send>
        <send queue="out" replyTo="/topic/t"><body>$m</body></send>"""
    amqp_node.api.deploy(process("p", START + sends))
    client = proton(amqp_node)

    amqp_node.api.send("in", {"id": 7})

    a_map, a_stream, some_bytes, a_text = messages = client.take(client.receiver("out"), 4)
    assert [message.annotations["x-opt-jms-msg-type"] for message in messages] == [2, 4, 3, 5]
    assert (type(a_map.body["id"]), type(a_map.properties["n"])) == (short, byte)
    assert (a_stream.body, json.loads(bytes(some_bytes.body))) == ([7, "x"], {"id": 7})
    assert (json.loads(a_text.body), a_text.content_type) == ({"id": 7}, "application/json")
    assert (a_text.address, a_text.reply_to, a_text.durable) == ("out", "topic://t", True)


@pytest.mark.parametrize("request_id", ["plain", "ID:jms", ID, ulong(7), b"\1"], ids=lambda it: type(it).__name__)
def test_a_process_replies_with_the_id_of_the_request(amqp_node, proton, request_id):
    amqp_node.api.deploy(process("p", START + '<send inReplyTo="h"><body>$m.n + 1</body></send>'))
    client = proton(amqp_node)
    replies = client.receiver(None, dynamic=True)

    client.send("in", {"n": 1}, id=request_id, reply_to=replies.remote_source.address)

    [reply] = client.take(replies)
    assert (reply.body, reply.correlation_id) == ("2", request_id)


@pytest.mark.parametrize(
    ("example", "queue", "body"),
    [("replier.xml", "replier.in", "hello"), ("patterns/return-address.xml", "rates.requests", {"currency": "USD"})],
)
def test_the_examples_reply_with_the_id_of_the_request(amqp_node, proton, example, queue, body):
    amqp_node.api.deploy(EXAMPLES / example)

    proton(amqp_node).send(queue, body, id="ID:a-1", reply_to="answers")

    assert amqp_node.api.take("answers")[0]["correlationId"] == "ID:a-1"


def test_a_standard_process_replies_with_the_id_of_the_request(amqp_node, proton):
    descriptor = """<deployment xmlns="urn:baton:deployment"><process name="Echo">
      <provide partnerLink="client" operation="ask" queue="in"/></process></deployment>"""
    amqp_node.api.deploy_zip({"t.wsdl": ECHO_WSDL, "echo.bpel": ECHO, "baton.xml": descriptor})
    client = proton(amqp_node)
    replies = client.receiver(None, dynamic=True)

    client.send("in", '<note xmlns="urn:t">é</note>', id=ID, reply_to=replies.remote_source.address)

    [reply] = client.take(replies)
    assert (ElementTree.fromstring(reply.body).text, reply.correlation_id) == ("é", ID)


def test_messages_cross_to_and_from_stomp(amqp_node, proton, clients):
    client, other = proton(amqp_node), clients.wire(amqp_node.stomp)
    other.subscribe("/topic/prices.>")
    from_stomp = client.receiver("q")

    client.send("topic://prices.eu", "é", subject="price", correlation_id="c", properties={"n": 1}, reply_to="back")
    other.send("q", b"\xff", {"content-length": 1, "type": "raw", "priority": 9, "n": "1", "JMSXGroupID": "g"})

    frame, [message] = other.next(), client.take(from_stomp)
    assert (frame.text, frame["destination"], frame["reply-to"]) == ("é", "/topic/prices.eu", "/queue/back")
    assert (frame["type"], frame["correlation-id"], frame["n"]) == ("price", "c", "1")
    assert (bytes(message.body), message.subject, message.priority, message.group_id) == (b"\xff", "raw", 9, "g")
    assert message.properties == {"n": "1"}


def test_a_message_is_delayed_by_its_annotations(amqp_node, proton):
    client, hour = proton(amqp_node), 3_600_000
    now = int(time.time() * 1000)

    client.send("q", "later", annotations={symbol("x-opt-delivery-time"): timestamp(now + hour)})
    client.send("q", "later", annotations={symbol("x-opt-delivery-delay"): hour})
    client.send("q", "soon", annotations={symbol("x-opt-delivery-delay"): 1})

    assert bodies(client.take(receiver := client.receiver("q"))) == ["soon"]
    assert client.rest(receiver, "q") == []


def test_an_expired_message_does_not_expire_again_as_a_dead_letter(amqp_node, proton):
    client = proton(amqp_node)

    client.send("q", "old", expiry_time=1, properties={"mine": ushort(1)})
    client.send("q", "lasting", ttl=3600)

    [lasting], [dead] = client.take(client.receiver("q")), client.take(client.receiver("DLQ.q"))
    assert lasting.body == "lasting"
    assert 3000 < lasting.ttl <= 3600
    assert (dead.body, dead.expiry_time, dead.ttl, type(dead.properties["mine"])) == ("old", 0, 0, ushort)
    assert "deadLetterReason" in dead.properties


def test_a_long_message_takes_many_frames_each_way(amqp_node, proton):
    client = proton(amqp_node, max_frame_size=4096)
    long = [bytes(range(2, 256)) * count for count in (100, 2000, 8000)]

    client.send("q", *long, inferred=True)

    assert bodies(client.take(client.receiver("q", credit=10), 3)) == long


def test_a_message_that_cannot_be_taken_is_rejected_and_the_link_goes_on(start_node, proton):
    client = proton(start_node(*AMQP_PORT, "--max-body", "64KiB"))
    deep = []
    for _ in range(32):
        deep = [deep]
    causes = {
        "--max-body": [Message(b"x" * 65_537), Message(b"x" * 1_000_000)],
        "bytes of properties": [Message(properties={"a": "x" * 70_000})],
        "32 levels": [Message(deep)],
        "without `*`": [Message(reply_to="a*")],
        "AMQ_SCHEDULED_REPEAT": [Message(properties={"AMQ_SCHEDULED_REPEAT": 3})],
    }

    for cause, messages in causes.items():
        for message in messages:
            assert cause in client.rejection("q", message).description
    client.send("q", b"x" * 65_536)

    assert [len(body) for body in client.rest(client.receiver("q"), "q")] == [65_536]


def test_a_send_that_qpid_jms_repeats_after_a_failover_is_taken_once(amqp_node, amqp_wire):
    for numbers in ([1, 2], [2, 3]):
        wire = amqp_wire(amqp_node)
        wire.attach_sender(0, "q", name="qpid-jms:sender:ID:c:1:1:q", own_address="ID:c:1:1")
        for delivery, number in enumerate(numbers):
            wire.transfer(0, delivery, Message(str(number), id=f"ID:c:1:1-{number}").encode())
            assert wire.expect("disposition")[4].descriptor == 0x24

    assert [message["body"] for message in amqp_node.api.browse("q")] == [1, 2, 3]


def test_a_consumer_that_stops_reading_leaves_the_messages_in_the_queue(amqp_node, amqp_wire, proton):
    client, count = proton(amqp_node), 600
    client.send("q", *[b"x" * 60_000] * count)

    amqp_wire(amqp_node).attach_receiver(0, source("q"), credit=1_000_000)
    eventually(lambda: amqp_node.api.queue("q")["counts"]["leased"])

    assert len(client.take(client.receiver("q", credit=50), count // 4)) == count // 4
