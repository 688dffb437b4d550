"""OpenWire's limits, its refusals and its tokens, on the wire. tests/jms has what a Java program sees."""

import itertools
import struct
import zlib
from contextlib import ExitStack, closing

import pytest

from harness import eventually
from harness.openwire import (
    BEGIN,
    BLOB,
    COMMIT,
    CONNECTION_ERROR,
    DISPATCH,
    KEEP_ALIVE,
    MAP,
    OBJECT,
    PRODUCER_ACK,
    RESPONSE,
    STREAM,
    TEXT,
    TOPIC,
    Wire,
    framed,
    greeting,
    nested,
    text,
)

MIB = 1 << 20


@pytest.fixture
def node(start_node):
    return start_node("--openwire", "127.0.0.1:0", "--max-body", "2MiB")


@pytest.fixture
def dial():
    names = (f"ID:wire-{number}" for number in itertools.count())
    with ExitStack() as cleanup:
        yield lambda node, name=None: cleanup.enter_context(closing(Wire(node.openwire, name or next(names))))


@pytest.fixture
def connect(node, dial):
    def connect(token=None, name=None, **options):
        wire = dial(node, name)
        assert wire.log_in(token, **options) == ""
        return wire

    return connect


def zeros(length):
    return struct.pack(">i", length) + zlib.compress(bytes(length))


def counts(api, queue):
    return api.queue(queue)["counts"]


def test_a_bad_frame_closes_only_its_own_connection_with_the_cause(api, connect):
    bystander = connect()
    dispatch = bytes([DISPATCH]) + bytes(5) + nested(122, text("a"), bytes(16)) + b"\0\x01"
    whole = bytes([24]) + bytes(5) + bystander.message("q")[1]
    for frame, cause in [
        (framed(bytes([99]) + bytes(5)), "found OpenWire's type 99"),
        (framed(b""), "expected 1 more bytes"),
        (framed(whole[:-3]), "more bytes"),
        (framed(whole + b"!"), "expected no more bytes"),
        (framed(dispatch * 1000), "at most 8 structures"),
        (b"\x7f\xff\xff\xff\x05", "at most 262144 bytes"),
        (framed(bytes([RESPONSE]) + bytes(9)), "a command that a connected client may send"),
    ]:
        wire = connect()
        wire.tell(wire.message("before"))
        wire.socket.sendall(frame)
        assert cause in wire.last_words()

    assert bystander.ask(bystander.message("q")) == ""
    assert (counts(api, "before")["waiting"], counts(api, "q")["waiting"]) == (7, 1)


def test_a_client_that_does_not_begin_as_it_should_is_told_why(node, dial):
    for start, cause in [
        (b"CONNECT\naccept-version:1.2\n\n\0", "WireFormatInfo as the first frame"),
        (b"AMQP\0\1\0\0", "WireFormatInfo as the first frame"),
        (greeting(version=6), "version 9 of OpenWire or a later one"),
        (greeting() + framed(bytes([4]) + bytes(5) + nested(121, text("a"), bytes(8))), "expected ConnectionInfo"),
    ]:
        wire = dial(node)
        wire.socket.sendall(start)
        assert cause in wire.last_words()


def test_a_message_that_cannot_be_taken_is_refused_and_the_connection_goes_on(node, api, connect):
    wire = connect()
    for message, cause in [
        (wire.message("q", bytes(2 * MIB + 1)), "MessageFormatException: expected a body of at most 2097152 bytes"),
        (wire.message("q", bytes(20 * MIB)), "at most 2097152 bytes"),
        (wire.message("q", zeros(50 * MIB), compressed=True), "at most 2097152 bytes"),
        (wire.message("q", b"not compressed", compressed=True), "compressed with zlib"),
        (wire.message("q", b"\x0c\0\0\0\x01" * 10_000, STREAM), "at most 32 levels"),
        (wire.message("q", bytes(MIB), STREAM), "at most 250000 values"),
        (wire.message("q", b"\x7f\xff\xff\xff", MAP), "in a message's body"),
        (wire.message("q", b"\0\0\0\x03\xed\xa0\xbd", TEXT), "half of a surrogate pair"),
        (wire.message("q", properties=bytes(MIB + 1)), "bytes of properties"),
        (wire.message("q", body=BLOB), "BlobMessage is not supported"),
        (wire.message("q.*"), "InvalidDestinationException"),
        (wire.message(",".join(map(str, range(65)))), "1 to 64 destinations"),
    ]:
        assert cause in wire.ask(message)

    assert wire.ask(wire.message("q", bytes(2 * MIB))) == ""
    assert wire.ask(wire.message("q", zeros(2 * MIB), compressed=True)) == ""
    assert counts(api, "q")["waiting"] == 2


def test_a_refused_asynchronous_send_is_reported_and_gives_its_window_back(node, connect):
    wire = connect()
    assert wire.ask(wire.producer("q", window=4096)) == ""
    wire.tell(wire.message("q", b"broken", TEXT))

    answers = {frame.kind: frame for frame in (wire.read(), wire.read())}

    assert "in a message's body" in answers[CONNECTION_ERROR].refusal
    assert answers[PRODUCER_ACK].fields.endswith(struct.pack(">i", 1024 + len(b"broken")))
    node.wait_for_log("An asynchronous send was refused")


def test_a_refused_send_fails_the_commit_of_its_transaction(api, connect):
    wire = connect()
    wire.tell(wire.transaction(BEGIN))
    wire.tell(wire.message("q", transaction=1))
    wire.tell(wire.message("q", bytes(4 * MIB), transaction=1))

    refusal = wire.ask(wire.transaction(COMMIT))

    assert refusal.startswith("TransactionRolledBackException")
    assert "at most 2097152 bytes" in refusal
    assert wire.ask(wire.message("q")) == ""
    assert counts(api, "q")["waiting"] == 1


def test_a_send_that_a_failover_client_repeats_is_taken_once(api, connect):
    first = connect(name="ID:a", failover=1)
    repeated = first.message("q")
    assert first.ask(repeated) == ""
    first.close()
    second = connect(name="ID:a", failover=2)

    assert [second.ask(repeated), second.ask(first.message("q"))] == ["", ""]
    assert counts(api, "q")["waiting"] == 2


def test_a_producer_gets_its_window_back_after_a_failover(connect):
    wire = connect(failover=2)

    assert wire.ask(wire.producer("q", window=4096)) == ""
    assert wire.until(PRODUCER_ACK).fields.endswith(struct.pack(">i", 4096))


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_replayed_transaction_commits_unless_its_acknowledgement_may_be_lost(api, connect, is_lost):
    wire = connect(failover=2)
    wire.tell(wire.consumer("in"))
    wire.tell(wire.transaction(BEGIN))
    wire.tell(wire.message("out", transaction=1))
    if is_lost:
        next(wire.ids)

    refusal = wire.ask(wire.transaction(COMMIT))

    assert refusal.partition(":")[0] == ("TransactionRolledBackException" if is_lost else "")
    assert len(api.receive("out")) == (0 if is_lost else 1)


def test_a_silent_client_gets_keep_alives_and_then_loses_its_messages(api, connect):
    api.send("q", "order")
    wire = connect(silence_ms=1500)
    wire.tell(wire.consumer("q"))

    wire.until(DISPATCH)
    wire.until(KEEP_ALIVE)

    assert "found silence" in wire.last_words()
    assert [message["body"] for message in api.take("q")] == ["order"]


@pytest.mark.parametrize("part", ["body", "properties"])
def test_a_consumer_that_stops_reading_holds_bounded_memory_and_loses_nothing(node, api, connect, part):
    # One property of bytes, just within the limit.
    long = {"properties": b"\0\0\0\x01\0\x01p\x0a" + (MIB - 99).to_bytes(4, "big") + bytes(MIB - 99)}
    long = long if part == "properties" else {"content": bytes(MIB)}
    total, producer, stalled = 120, connect(), connect()
    assert stalled.ask(stalled.consumer("q")) == ""
    before = node.resident_mb()
    for _ in range(total):
        assert producer.ask(producer.message("q", body=OBJECT, **long)) == ""

    assert node.resident_mb() - before < 50, "120 MiB were sent"
    stalled.close()
    eventually(lambda: counts(api, "q")["waiting"] == total)


def test_a_token_is_the_password_and_its_role_and_patterns_apply(node, guarded, dial, connect):
    for password in [None, "wrong"]:
        assert dial(node).log_in(password).startswith("SecurityException: for the password")
    shop = connect(guarded.holder("shop", "sender", "shop.*").token)
    viewer = connect(guarded.holder("viewer", "viewer").token)

    for wire, command in [
        (shop, shop.producer("bank.in")),
        (shop, shop.message("bank.in")),
        (shop, shop.message("shop.in,bank.in")),
        (shop, shop.consumer("bank.in")),
        (shop, shop.consumer("shop.in,bank.in")),
        (shop, shop.consumer(">", TOPIC)),
        (viewer, viewer.message("shop.in")),
        (viewer, viewer.consumer("shop.in")),
    ]:
        assert wire.ask(command).startswith("JMSSecurityException")

    assert shop.ask(shop.message("shop.in")) == ""
    assert counts(guarded.admin, "shop.in")["waiting"] == 1
    guarded.revoke("shop")
    assert "may not go on" in shop.last_words()


def test_a_client_without_a_token_must_log_in_within_the_handshake_timeout(start_node, guarded, dial):
    wire = dial(start_node("--openwire", "127.0.0.1:0", "--handshake-timeout", "1s"))
    wire.socket.sendall(greeting())

    assert "--handshake-timeout" in wire.last_words()


def test_a_client_over_the_limit_of_connections_is_told_so_as_it_logs_in(start_node, dial):
    node = start_node("--openwire", "127.0.0.1:0", "--max-connections", "2")
    assert [dial(node).log_in() for _ in range(2)] == ["", ""]

    assert dial(node).log_in().startswith("ResourceAllocationException: the server is at its limit of 2 connections")
