"""Exact frames on a bare socket: windows, split deliveries, timeouts, and what no client should send."""

import struct

import pytest
from proton import Described, Message, symbol, ulong

from harness import eventually
from harness.amqp import (
    ACCEPTED,
    AMQP_HEADER,
    AMQP_PORT,
    REJECTED,
    RELEASED,
    SASL_HEADER,
    decoded,
    encode,
    framed,
    source,
    target,
)

SENDER = encode("attach", "s", 0, False, None, None, source("a"), target("q"))
DEEP = b"\0\x53\x11\xd0" + struct.pack(">II", 3005, 1) + b"\0\x53\x01" * 1000 + b"\x40"
BAD_FRAMES = {
    "of 8 to 65536 bytes": struct.pack(">IBBH", 1 << 31, 2, 0, 0),
    "found one of 3": struct.pack(">IBBH", 3, 2, 0, 0),
    "data offset": struct.pack(">IBBH", 8, 9, 0, 0),
    "expected a performative": framed(b"\x40"),
    "more bytes of a value": framed(b"\0\x53\x12\xd0\xff\xff\xff\xff"),
    "at most 32 levels": framed(DEEP),
    "`handle` has the wrong type": encode("detach", "0"),
    "a link that is attached": encode("transfer", 5, 0, b"t"),
    "a session that has begun": encode("end", channel=9),
    "a channel that is not in use": encode("begin", None, 0, 1, 1),
    "a channel up to 4095": encode("begin", None, 0, 1, 1, channel=5000),
    "a handle that is not in use": SENDER + SENDER,
    "`delivery-id`": SENDER + encode("transfer", 0),
    "on an open connection": encode("open", "again"),
}


def test_a_bad_frame_closes_only_its_own_connection_with_the_cause(amqp_node, amqp_wire, proton):
    bystander = proton(amqp_node)
    receiver = bystander.receiver("q")

    for cause, frame in BAD_FRAMES.items():
        (wire := amqp_wire(amqp_node)).socket.sendall(frame)
        assert cause in wire.refusal()[1]

    assert bystander.rest(receiver, "q") == []


@pytest.mark.parametrize("greeting", [b"AMQP\0\0\x09\x01", b"GET / HTTP/1.1\r\n\r\n"])
def test_another_protocol_is_told_which_one_is_spoken(amqp_node, amqp_wire, greeting):
    (wire := amqp_wire(amqp_node, opens=False)).socket.sendall(greeting)

    assert wire.input.read() == SASL_HEADER


def test_sasl_asks_for_a_response_that_was_left_out(amqp_node, amqp_wire):
    wire = amqp_wire(amqp_node, opens=False)
    wire.socket.sendall(SASL_HEADER + encode("sasl-init", symbol("PLAIN")))
    assert wire.input.read(8) == SASL_HEADER
    assert list(wire.expect("sasl-mechanisms")[0]) == ["PLAIN", "ANONYMOUS"]
    wire.expect("sasl-challenge")

    wire.socket.sendall(encode("sasl-response", b"\0guest\0guest") + AMQP_HEADER + encode("open", "c"))

    assert wire.expect("sasl-outcome")[0] == 0
    assert wire.input.read(8) == AMQP_HEADER
    wire.expect("open")


def test_the_frames_of_deliveries_may_alternate_and_one_may_be_aborted(amqp_node, amqp_wire):
    wire, texts = amqp_wire(amqp_node), [letter * 150_000 for letter in "abc"]
    payloads = [Message(text).encode() for text in texts]
    for handle in range(3):
        wire.attach_sender(handle, "q")

    for start in range(0, len(payloads[0]), 50_000):
        for handle, payload in enumerate(payloads):
            wire.transfer(handle, None if start else handle, payload[start : start + 50_000], more=True)
            wire.flow()
    wire.transfer(1, None, b"", aborted=True)
    wire.transfer(0, None, b"")
    wire.transfer(2, None, b"")

    assert [wire.expect("disposition")[1] for _ in range(2)] == [0, 2]
    assert [message["body"] for message in amqp_node.api.browse("q")] == [texts[0], texts[2]]


def test_a_malformed_message_is_rejected_alone(amqp_node, amqp_wire):
    (wire := amqp_wire(amqp_node)).attach_sender(0, "q")

    wire.transfer(0, 0, b"\0\x53\x77\xa1\x02\xff\xff")
    wire.transfer(0, 1, Message("good").encode())

    assert "UTF-8" in wire.expect("disposition")[4].value[0].value[1]
    assert wire.expect("disposition")[4] == ACCEPTED


def test_deliveries_keep_to_the_window_and_the_frame_size(amqp_node, amqp_wire):
    texts = ["a" * 3000, "b", "c" * 1000]
    for text in texts:
        amqp_node.api.send("q", text)
    wire, payloads = amqp_wire(amqp_node, window=2, frame_size=512), {}
    wire.attach_receiver(0, source("q"), credit=3)

    more = True
    while len(payloads) < 3 or more:
        frame = wire.expect("transfer")
        more = frame[5]
        assert frame.size <= 512
        payloads[frame[1]] = payloads.get(frame[1], b"") + frame.payload
        if wire.transfers % 2 == 0:
            # The answer would come after any frame that was sent beyond the window.
            wire.write("flow", wire.transfers - 2, 2, 0, 1, None, None, None, None, False, True)
            wire.expect("flow")
            wire.flow()

    assert [decoded(payloads[number]).body for number in range(3)] == texts


def test_a_link_can_be_detached_in_the_middle_of_a_message(amqp_node, amqp_wire):
    amqp_node.api.send("q", "a" * 3000)
    wire = amqp_wire(amqp_node, window=1, frame_size=512)
    wire.attach_receiver(0, source("q"), credit=1)
    wire.expect("transfer")

    wire.write("detach", 0, True)
    wire.expect("detach")
    wire.flow(echo=True)

    wire.expect("flow")
    assert len(amqp_node.api.take("q")) == 1


def test_one_disposition_settles_a_range_on_several_links_and_is_answered_after_its_commit(amqp_node, amqp_wire):
    wire, api = amqp_wire(amqp_node), amqp_node.api
    for handle, queue in enumerate("ab"):
        api.send(queue, "x")
        wire.attach_receiver(handle, source(queue), credit=5)
        wire.expect("transfer")

    wire.write("disposition", True, 0, 1 << 30, False, ACCEPTED)

    assert wire.expect("disposition")[3] is True
    assert api.browse("a") == api.browse("b") == []
    wire.flow(1, 1, 3, echo=True)
    assert wire.expect("flow").fields[4:7] == [1, 1, 3]


def test_a_released_message_comes_first_for_the_credit_that_follows_it(amqp_node, amqp_wire):
    for text in "ab":
        amqp_node.api.send("q", text)
    (wire := amqp_wire(amqp_node)).attach_receiver(0, source("q"), credit=1)
    wire.expect("transfer")

    wire.socket.sendall(encode("disposition", True, 0, None, True, RELEASED) + encode("flow", 1, 9, 0, 9, 0, 1, 1))

    assert wire.expect("transfer").message.body == "a"


def test_the_default_outcome_counts_for_what_has_none(amqp_node, amqp_wire):
    wire, api = amqp_wire(amqp_node), amqp_node.api
    for text in "ab":
        api.send("q", text)
    wire.attach_receiver(0, source("q", REJECTED), credit=2)
    wire.expect("transfer")
    wire.expect("transfer")

    wire.write("disposition", True, 0, None, True)
    wire.write("end")

    wire.expect("end")
    assert [message["body"] for message in api.browse("DLQ.q")] == ["a", "b"]


def test_a_transaction_cannot_commit_a_delivery_that_has_gone_back_to_its_queue(amqp_node, amqp_wire):
    amqp_node.api.send("q", "a")
    (wire := amqp_wire(amqp_node)).attach_receiver(0, source("q"), credit=1)
    wire.expect("transfer")
    wire.write("detach", 0, True)
    wire.write("attach", "control", 1, False, None, None, source("a"), Described(ulong(0x30), []))
    wire.transfer(1, 0, Message(Described(ulong(0x31), [])).encode())
    *_, declared = (wire.expect(name) for name in ("detach", "attach", "flow", "disposition"))
    transaction = bytes(declared[4].value[0])

    wire.write("disposition", True, 0, None, True, Described(ulong(0x34), [transaction, ACCEPTED]))
    wire.transfer(1, 1, Message(Described(ulong(0x32), [transaction])).encode())

    assert wire.expect("disposition")[4].value[0].value[0] == "amqp:transaction:rollback"


def test_each_side_keeps_to_the_idle_timeout_of_the_other(start_node, amqp_wire):
    node = start_node(*AMQP_PORT, "--idle-timeout", "2s")
    wire = amqp_wire(node, idle=200)
    assert wire.opened[4] == 1000

    wire.expect("empty")
    condition, cause = wire.refusal()

    assert (condition, "silence" in cause) == ("amqp:resource-limit-exceeded", True)


def test_a_client_that_does_not_open_is_dropped(start_node, amqp_wire):
    wire = amqp_wire(start_node(*AMQP_PORT, "--handshake-timeout", "1s"), opens=False)

    wire.socket.sendall(AMQP_HEADER)

    assert wire.input.read(8) == AMQP_HEADER
    assert "--handshake-timeout" in wire.refusal()[1]


def test_a_client_that_vanishes_gives_its_messages_back(amqp_node, amqp_wire):
    amqp_node.api.send("q", "a")
    (wire := amqp_wire(amqp_node)).attach_receiver(0, source("q"), credit=1)
    wire.expect("transfer")

    wire.drop()

    assert eventually(lambda: amqp_node.api.receive("q"))[0]["deliveryCount"] == 2


def test_a_node_that_stops_tells_its_clients_to_connect_again(amqp_node, amqp_wire):
    wire = amqp_wire(amqp_node)

    amqp_node.stop()

    assert wire.refusal() == ("amqp:connection:forced", "this node is stopping; connect again")
