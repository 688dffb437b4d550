"""OpenWire by hand, for what ActiveMQ's client would never send and for a client that misbehaves."""

import itertools
import socket
import struct
from dataclasses import dataclass

QUEUE, TOPIC, TEMPORARY_QUEUE = 100, 101, 102
BYTES, MAP, OBJECT, STREAM, TEXT, BLOB = 24, 25, 26, 27, 28, 29
KEEP_ALIVE, CONNECTION_ERROR, PRODUCER_ACK, DISPATCH, RESPONSE, EXCEPTION = 10, 16, 19, 21, 30, 31
BEGIN, COMMIT, ROLLBACK = 0, 2, 4
NULL = b"\0"


def text(value: str | None) -> bytes:
    return NULL if value is None else struct.pack(">?H", True, len(value.encode())) + value.encode()


def counted(value: bytes | None) -> bytes:
    return NULL if value is None else struct.pack(">?i", True, len(value)) + value


def nested(kind: int, *fields: bytes) -> bytes:
    return bytes([1, kind]) + b"".join(fields)


def longs(*values: int) -> bytes:
    return struct.pack(f">{len(values)}q", *values)


def framed(payload: bytes) -> bytes:
    return struct.pack(">i", len(payload)) + payload


def greeting(version: int = 12, silence_ms: int = 0) -> bytes:
    options = struct.pack(">i", 1) + text("MaxInactivityDuration")[1:] + b"\x06" + longs(silence_ms)
    return framed(b"\x01ActiveMQ" + struct.pack(">i", version) + counted(options))


@dataclass
class Frame:
    kind: int
    # What follows the command's id and its flag.
    fields: bytes

    @property
    def refusal(self) -> str:
        """As `JMSSecurityException: cause`, or empty for a response that refuses nothing."""
        if self.kind == RESPONSE:
            return ""
        rest, texts = self.fields[{EXCEPTION: 5, CONNECTION_ERROR: 1}[self.kind] :], []
        for _ in range(2):
            end = 3 + int.from_bytes(rest[1:3])
            texts.append(rest[3:end].decode())
            rest = rest[end:]
        return f"{texts[0].rpartition('.')[2]}: {texts[1]}"


class Wire:
    """One connection with one session and one producer. A method that makes a command gives its type and fields."""

    def __init__(self, address: tuple[str, int], name: str = "ID:wire") -> None:
        self.socket = socket.create_connection(address, timeout=30)
        self._input = self.socket.makefile("rb")
        self.name = name
        self.ids = itertools.count(1)
        self._sequence = itertools.count(1)

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def read(self) -> Frame | None:
        """None once the server has closed its side."""
        payload = self._input.read(int.from_bytes(self._input.read(4)))
        return Frame(payload[0], payload[6:]) if payload else None

    def until(self, *kinds: int) -> Frame:
        return next(frame for frame in iter(self.read, None) if frame.kind in kinds)

    def last_words(self) -> str:
        """Why the server closes the connection, which it must do."""
        refusal = self.until(CONNECTION_ERROR).refusal
        assert self.read() is None
        return refusal

    def tell(self, command: tuple[int, bytes], *, wants_response: bool = False) -> None:
        self.socket.sendall(framed(struct.pack(">Bi?", command[0], next(self.ids), wants_response) + command[1]))

    def ask(self, command: tuple[int, bytes]) -> str:
        """The refusal, if any."""
        self.tell(command, wants_response=True)
        return self.until(RESPONSE, EXCEPTION).refusal

    def log_in(self, token: str | None = None, *, silence_ms: int = 0, failover: int = 0) -> str:
        """`failover` is 1 on the first socket of a failover client, and 2 on a later one."""
        self.socket.sendall(greeting(silence_ms=silence_ms))
        flags = bytes([0, 1, 1, failover > 0, failover > 1])
        return self.ask((3, self._connection() + text(self.name) + text(token) + NULL + NULL + flags + NULL))

    def producer(self, to: str, kind: int = QUEUE, window: int = 0) -> tuple[int, bytes]:
        return 6, self._producer() + nested(kind, text(to)) + NULL + struct.pack(">?i", False, window)

    def consumer(self, source: str, kind: int = QUEUE, prefetch: int = 1000) -> tuple[int, bytes]:
        consumer = nested(122, text(self.name), longs(1, 1))
        return 5, consumer + b"\0" + nested(kind, text(source)) + struct.pack(">i", prefetch) + bytes(18)

    def transaction(self, step: int, number: int = 1) -> tuple[int, bytes]:
        return 7, self._connection() + self._transaction(number) + bytes([step])

    def message(
        self,
        to: str,
        content: bytes = b"x",
        body: int = BYTES,
        *,
        kind: int = QUEUE,
        properties: bytes | None = None,
        compressed: bool = False,
        transaction: int | None = None,
    ) -> tuple[int, bytes]:
        head = self._producer() + nested(kind, text(to)) + self._transaction(transaction) + NULL
        identity = nested(110, NULL, self._producer(), longs(next(self._sequence), 0))
        headers = bytes(7) + b"\x01" + longs(0) + b"\x04" + NULL + longs(1) + NULL
        rest = NULL + NULL + bytes([compressed]) + bytes(34) + (bytes(3) if body == BLOB else b"")
        return body, head + identity + headers + counted(content) + counted(properties) + rest

    def _connection(self) -> bytes:
        return nested(120, text(self.name))

    def _producer(self) -> bytes:
        return nested(123, text(self.name), longs(1, 1))

    def _transaction(self, number: int | None) -> bytes:
        return NULL if number is None else nested(111, longs(number), self._connection())
