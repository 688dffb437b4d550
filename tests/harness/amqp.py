"""Two AMQP clients: Qpid Proton, and a bare socket for exact frames and for what no well-behaved client would send."""

import contextlib
import itertools
import socket
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import pytest
from proton import Data, Delivery, Described, Link, Message, ProtonException, symbol, uint, ulong
from proton.handlers import TransactionHandler
from proton.reactor import Container, LinkOption, Transaction
from proton.utils import BlockingConnection, BlockingReceiver

from .messaging import MARKER, PATIENCE, Address
from .node import Node

AMQP_PORT = ("--amqp", "127.0.0.1:0")
AMQP_HEADER, SASL_HEADER = b"AMQP\0\1\0\0", b"AMQP\3\1\0\0"
PERFORMATIVES = ["open", "begin", "attach", "flow", "transfer", "disposition", "detach", "end", "close"]
SASL = ["sasl-mechanisms", "sasl-init", "sasl-challenge", "sasl-response", "sasl-outcome"]
CODES = {name: code for first, names in ((0x10, PERFORMATIVES), (0x40, SASL)) for code, name in enumerate(names, first)}
ACCEPTED, REJECTED, RELEASED = (Described(ulong(code), []) for code in (0x24, 0x25, 0x26))


def bodies(messages: list[Message]) -> list[Any]:
    """Proton gives binary data as a view of memory that it frees with the message, so that is copied."""
    return [bytes(one.body) if isinstance(one.body, memoryview) else one.body for one in messages]


class Capabilities(LinkOption):
    """Of the broker's end of the link."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def apply(self, link: Link) -> None:
        capabilities = (link.source if link.is_receiver else link.target).capabilities
        capabilities.put_array(False, Data.SYMBOL)
        capabilities.enter()
        for name in self._names:
            capabilities.put_symbol(name)


class Proton(BlockingConnection):
    """With a `client_id`, no other connection may have it."""

    def __init__(self, address: Address, client_id: str | None = None, container_id: str = "", **options: Any) -> None:
        container = Container()
        container.container_id = client_id or container_id or container.container_id
        if client_id:
            options["desired_capabilities"] = ["sole-connection-for-container"]
        scheme = "amqps" if "ssl_domain" in options else "amqp"
        super().__init__("{}://{}:{}".format(scheme, *address), timeout=PATIENCE, container=container, **options)
        self._senders: dict[str | None, Any] = {}
        self._numbers = itertools.count(1)

    def sender(self, address: str | None) -> Any:
        if address not in self._senders:
            self._senders[address] = self.create_sender(address)
        return self._senders[address]

    def send(self, to: str | None, *messages: Any, **fields: Any) -> None:
        """Each is a message or a body. It waits until all are accepted."""
        link = self.sender(to).link
        sent = [link.send(one if isinstance(one, Message) else Message(one, **fields)) for one in messages]
        self.wait(lambda: all(delivery.settled for delivery in sent))
        assert all(one.remote_state == Delivery.ACCEPTED for one in sent), [one.remote.condition for one in sent]
        for delivery in sent:
            delivery.settle()

    def rejection(self, to: str | None, message: Message) -> Any:
        """The condition with which the message is rejected."""
        delivery = self.sender(to).send(message, error_states=[])
        assert delivery.remote_state == Delivery.REJECTED
        return delivery.remote.condition

    def receiver(self, address: str | None, *options: LinkOption, name: str = "", **more: Any) -> BlockingReceiver:
        """Without `credit`, it asks for one message at a time."""
        return self.create_receiver(address, options=list(options), name=name or f"r{next(self._numbers)}", **more)

    def take(self, receiver: BlockingReceiver, count: int = 1) -> list[Message]:
        """Waits for the messages and accepts them."""
        messages = []
        for _ in range(count):
            messages.append(receiver.receive())
            if receiver.fetcher.unsettled:
                receiver.accept()
        return messages

    def rest(self, receiver: BlockingReceiver, to: str, **fields: Any) -> list[Any]:
        """The bodies that come before a marker sent now, which shows without waiting that no others do."""
        self.send(to, MARKER, **fields)
        return list(iter(lambda: bodies(self.take(receiver))[0], MARKER))

    def detach(self, receiver: BlockingReceiver) -> None:
        """Without closing the link, so that a durable subscription stays."""
        receiver.link.detach()
        self.sync()

    def sync(self) -> None:
        """Waits until all that it has said has taken effect."""
        self.create_sender(None, name=f"s{next(self._numbers)}").close()

    def begin(self, *, settles: bool = True) -> Transaction:
        """`settles` says whether it settles what it accepts at once, as JMS clients do."""
        transaction = self.container.declare_transaction(self.conn, TransactionHandler(), settles)
        self.wait(lambda: transaction.id)
        return transaction

    def discharge(self, transaction: Transaction, *, commits: bool) -> Any:
        """The condition with which that is refused, or None."""
        transaction.discharge(not commits)
        delivery = transaction._discharge
        self.wait(lambda: delivery.remote_state)
        return delivery.remote.condition


@dataclass
class Frame:
    name: str
    fields: list[Any]
    payload: bytes
    size: int
    # It owns the memory of the binary fields.
    data: Data | None = None

    def __getitem__(self, index: int) -> Any:
        return self.fields[index] if index < len(self.fields) else None

    @property
    def message(self) -> Message:
        return decoded(self.payload)


def decoded(payload: bytes) -> Message:
    (message := Message()).decode(payload)
    return message


def framed(body: bytes, channel: int = 0, kind: int = 0) -> bytes:
    return struct.pack(">IBBH", 8 + len(body), 2, kind, channel) + body


def encode(name: str, *fields: Any, channel: int = 0, payload: bytes = b"") -> bytes:
    """A plain number is written as a uint."""
    (data := Data()).put_object(Described(ulong(CODES[name]), [uint(it) if type(it) is int else it for it in fields]))
    return framed(data.encode() + payload, channel, int(name in SASL))


def source(address: str, default_outcome: Described | None = None, filters: dict | None = None) -> Described:
    named = filters and {symbol(key): value for key, value in filters.items()}
    return Described(ulong(0x28), [address, *[None] * 6, named, default_outcome])


def target(address: str | None) -> Described:
    return Described(ulong(0x29), [address])


class Wire:
    """A socket that is read only when the test asks. With `opens`, it skips SASL and begins a session."""

    def __init__(
        self, address: Address, *, opens: bool = True, window: int = 1 << 30, frame_size: int = 1 << 20, idle: int = 0
    ) -> None:
        self.socket = socket.create_connection(address, timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.window, self.transfers = window, 0
        if opens:
            self.socket.sendall(AMQP_HEADER)
            self.write("open", "wire", None, frame_size, None, idle)
            self.write("begin", None, 0, window, 1 << 30)
            assert self.input.read(8) == AMQP_HEADER
            self.opened = self.expect("open")
            self.expect("begin")

    def write(self, name: str, *fields: Any, **options: Any) -> None:
        self.socket.sendall(encode(name, *fields, **options))

    def read(self) -> Frame | None:
        """The next frame, which may be `empty`, or None once the server has closed the connection."""
        if len(header := self.input.read(8)) < 8:
            return None
        if not (body := self.input.read(struct.unpack(">I", header[:4])[0] - 8)):
            return Frame("empty", [], b"", 8)
        used = (data := Data()).decode(body)
        data.rewind()
        data.next()
        value = data.get_object()
        name = next(name for name, code in CODES.items() if code == value.descriptor)
        self.transfers += name == "transfer"
        return Frame(name, value.value, body[used:], len(body) + 8, data)

    def expect(self, name: str) -> Frame:
        while (frame := self.read()) and frame.name == "empty" != name:
            pass
        assert frame, f"expected {name}, and the connection closed"
        assert frame.name == name, frame
        return frame

    def attach_sender(self, handle: int, address: str | None, name: str = "", own_address: str = "wire") -> None:
        self.write("attach", name or f"s{handle}", handle, False, None, None, source(own_address), target(address))
        self.expect("attach")
        self.expect("flow")

    def attach_receiver(self, handle: int, node: Described, credit: int) -> None:
        self.write("attach", f"r{handle}", handle, True, None, None, node, target(None))
        assert self.expect("attach")[5] is not None
        self.flow(handle, 0, credit)

    def flow(
        self, handle: int | None = None, count: int | None = None, credit: int | None = None, **flags: bool
    ) -> None:
        link = handle, count, credit, None, flags.get("drain", False), flags.get("echo", False)
        self.write("flow", self.transfers, self.window, 0, 1 << 30, *link)

    def transfer(self, handle: int, number: int | None, payload: bytes, **flags: bool) -> None:
        settled, more, aborted = (flags.get(name, False) for name in ("settled", "more", "aborted"))
        self.write("transfer", handle, number, b"t", 0, settled, more, None, None, False, aborted, payload=payload)

    def refusal(self) -> tuple[str, str]:
        """The condition and description of the close, after which the server must close the connection."""
        while (frame := self.read()) and frame.name != "close":
            pass
        assert frame, "the connection closed without a cause"
        assert self.read() is None
        return tuple(frame[0].value[:2])

    def drop(self) -> None:
        self.input.close()
        self.socket.close()


@pytest.fixture
def amqp_node(start_node: Callable[..., Node]) -> Node:
    return start_node(*AMQP_PORT)


@pytest.fixture
def proton() -> Iterator[Callable[..., Proton]]:
    """Connects to a node."""

    def close(connection: Proton) -> None:
        with contextlib.suppress(ProtonException):
            connection.close()

    def connect(node: Node, *args: Any, **options: Any) -> Proton:
        cleanup.callback(close, connection := Proton(node.amqp, *args, **options))
        return connection

    with contextlib.ExitStack() as cleanup:
        yield connect


@pytest.fixture
def amqp_wire() -> Iterator[Callable[..., Wire]]:
    """Connects to a node."""

    def connect(node: Node, **options: Any) -> Wire:
        cleanup.callback((wire := Wire(node.amqp, **options)).drop)
        return wire

    with contextlib.ExitStack() as cleanup:
        yield connect
