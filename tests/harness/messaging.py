"""Two STOMP clients with one face: stomp.py, and a bare socket for what no well-behaved client would send."""

import contextlib
import itertools
import queue
import socket
import ssl
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import stomp

Address = tuple[str, int]
Headers = Mapping[str, object] | None
PATIENCE = 30
MARKER = "marker"


@dataclass
class Frame:
    command: str
    headers: dict[str, str]
    body: bytes

    def __getitem__(self, name: str) -> str:
        return self.headers[name]

    @property
    def text(self) -> str:
        return self.body.decode()


def texts(messages: list[Frame]) -> list[str]:
    return [message.text for message in messages]


def encode(command: str, headers: Headers = None, body: bytes | str = b"") -> bytes:
    """Nothing is escaped and nothing is added."""
    head = "".join(f"{name}:{value}\n" for name, value in (headers or {}).items())
    return f"{command}\n{head}\n".encode() + (body.encode() if isinstance(body, str) else body) + b"\0"


class Peer:
    """What both clients can do. A method that sends a frame waits for its receipt."""

    version = "1.2"

    def __init__(self) -> None:
        self._numbers = itertools.count(1)
        self._messages: deque[Frame] = deque()

    def write(self, command: str, headers: Headers = None, body: bytes | str = b"") -> None:
        raise NotImplementedError

    def read(self) -> Frame | None:
        """The next frame, or None once the server has closed the connection."""
        raise NotImplementedError

    def expect(self, command: str) -> Frame:
        """The next frame, which must be this command. Messages that come before it are kept for `take`."""
        while (frame := self.read()) and frame.command == "MESSAGE" != command:
            self._messages.append(frame)
        assert frame, f"expected {command}, and the connection closed"
        assert frame.command == command, frame
        return frame

    def do(self, command: str, headers: Headers = None, body: bytes | str = b"") -> None:
        receipt = f"receipt-{next(self._numbers)}"
        self.write(command, {**(headers or {}), "receipt": receipt}, body)
        assert self.expect("RECEIPT")["receipt-id"] == receipt

    def send(self, destination: str, body: bytes | str, headers: Headers = None, **more: object) -> None:
        self.do("SEND", {"destination": destination, **(headers or {}), **more}, body)

    def subscribe(self, destination: str, headers: Headers = None, **more: object) -> str:
        all_headers = {"destination": destination, "id": f"s{next(self._numbers)}", **(headers or {}), **more}
        self.do("SUBSCRIBE", all_headers)
        return str(all_headers["id"])

    def naming(self, message: Frame) -> dict[str, str]:
        """The headers by which an ACK or NACK names the message."""
        if self.version == "1.2":
            return {"id": message["ack"]}
        return {"message-id": message["message-id"], "subscription": message["subscription"]}

    def ack(self, message: Frame, **more: object) -> None:
        self.do("ACK", {**self.naming(message), **more})

    def nack(self, message: Frame, **more: object) -> None:
        self.do("NACK", {**self.naming(message), **more})

    def next(self) -> Frame:
        return self._messages.popleft() if self._messages else self.expect("MESSAGE")

    def take(self, count: int) -> list[Frame]:
        return [self.next() for _ in range(count)]

    def rest(self, destination: str, headers: Headers = None) -> list[Frame]:
        """The messages that come before a marker sent now, which shows without waiting that no others do."""
        self.send(destination, MARKER, headers)
        return list(itertools.takewhile(lambda message: message.body != MARKER.encode(), iter(self.next, None)))

    def disconnect(self) -> None:
        self.do("DISCONNECT")


class Stomp(Peer, stomp.ConnectionListener):
    """stomp.py. `options` go to its connection."""

    def __init__(self, address: Address, version: str = "1.2", headers: Headers = None, **options: Any) -> None:
        super().__init__()
        self.version = version
        self.heart_beats = 0
        self._frames: queue.Queue[Frame | None] = queue.Queue()
        kind = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}[version]
        self.connection = kind([address], auto_decode=False, try_loopback_connect=False, **options)
        self.connection.set_listener("test", self)
        self.connection.connect(headers=dict(headers or {}))
        self.connected = self.expect("CONNECTED")

    def on_message(self, frame: Any) -> None:
        self._frames.put(Frame(frame.cmd, dict(frame.headers), frame.body))

    on_connected = on_receipt = on_error = on_message

    def on_heartbeat(self) -> None:
        self.heart_beats += 1

    def on_disconnected(self) -> None:
        self._frames.put(None)

    def write(self, command: str, headers: Headers = None, body: bytes | str = b"") -> None:
        as_text = {name: str(value) for name, value in (headers or {}).items()}
        if command == "SEND":
            self.connection.send(as_text.pop("destination"), body, headers=as_text)
        else:
            self.connection.send_frame(command, as_text, body)

    def read(self) -> Frame | None:
        return self._frames.get(timeout=PATIENCE)

    def disconnect(self) -> None:
        self.connection.disconnect(receipt="goodbye")

    def drop(self) -> None:
        """Closes the socket without a word."""
        with contextlib.suppress(OSError, AttributeError):
            self.connection.transport.socket.shutdown(socket.SHUT_RDWR)


class Wire(Peer):
    """A socket that is read only when the test asks. `headers` go into its CONNECT."""

    def __init__(
        self, address: Address, headers: Headers = None, *, connects: bool = True, tls: ssl.SSLContext | None = None
    ) -> None:
        super().__init__()
        self.socket = socket.create_connection(address, timeout=PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=address[0])
        self._input = self.socket.makefile("rb")
        self.heart_beats = 0
        if connects:
            self.write("CONNECT", {"accept-version": "1.2", "host": "/", **(headers or {})})
            self.connected = self.expect("CONNECTED")
            self.version = self.connected["version"]

    def write(self, command: str, headers: Headers = None, body: bytes | str = b"") -> None:
        self.socket.sendall(encode(command, headers, body))

    def read(self) -> Frame | None:
        while (line := self._input.readline()) == b"\n":
            self.heart_beats += 1
        if not line:
            return None
        headers = {}
        while header := self._input.readline().rstrip(b"\n").decode():
            name, _, value = header.partition(":")
            headers.setdefault(name, value)
        body = self._input.read(int(headers.get("content-length", 0)))
        while (byte := self._input.read(1)) != b"\0":
            if not byte:
                return None
            body += byte
        return Frame(line.decode().strip(), headers, body)

    def refusal(self) -> Frame:
        """The ERROR frame, after which the server must close the connection."""
        error = self.expect("ERROR")
        assert self.read() is None
        return error

    def drop(self) -> None:
        self._input.close()
        self.socket.close()


class Clients:
    """Makes clients for one broker, and drops them all at the end."""

    def __init__(self) -> None:
        self._made: list[Stomp | Wire] = []

    def stomp(self, address: Address, *args: Any, **options: Any) -> Stomp:
        self._made.append(client := Stomp(address, *args, **options))
        return client

    def wire(self, address: Address, *args: Any, **options: Any) -> Wire:
        self._made.append(client := Wire(address, *args, **options))
        return client

    def close(self) -> None:
        for client in self._made:
            client.drop()
