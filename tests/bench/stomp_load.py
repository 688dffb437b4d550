"""One STOMP load generator for every broker: each producer awaits its receipt, and one consumer acknowledges each
message. The rate is of messages that were both confirmed and delivered."""

import asyncio
import re
from collections.abc import Callable

import uvloop

from harness.messaging import Address

from .rig import CLIENTS, Rig

BODY = "m" * 1024
ACK = re.compile(rb"\nack:([^\n]*)")


def _frame(command: str, headers: dict[str, str], body: str = "") -> bytes:
    return "".join([command, *(f"\n{name}:{value}" for name, value in headers.items()), "\n\n", body, "\0"]).encode()


class _Connection(asyncio.Protocol):
    """Writes `opening` once it is connected, and then `answer`'s result for each frame."""

    def __init__(self, opening: bytes, answer: Callable[[bytes], bytes], errors: list[object]) -> None:
        self.opening, self.answer, self.errors, self.partial = opening, answer, errors, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.write = transport.write
        self.write(_frame("CONNECT", {"accept-version": "1.2", "host": "/", "login": "guest", "passcode": "guest"}))

    def connection_lost(self, error: Exception | None) -> None:
        self.errors.append(error or "the broker closed the connection")

    def data_received(self, data: bytes) -> None:
        frames = (self.partial + data).split(b"\0")
        self.partial = frames.pop()
        self.write(b"".join(self._react(frame.lstrip(b"\r\n")) for frame in frames))

    def _react(self, frame: bytes) -> bytes:
        if frame.startswith((b"MESSAGE", b"RECEIPT")):
            return self.answer(frame)
        if frame.startswith(b"CONNECTED"):
            return self.opening
        self.errors.append(frame[:500])
        return b""


async def _measure(rig: Rig, address: Address, queue: str, selector: str | None, warmup: int) -> float:
    destination = {"destination": f"/queue/{queue}"}
    send = _frame("SEND", {**destination, "persistent": "true", "receipt": "sent", "kind": "new"}, BODY)
    # Only RabbitMQ needs to be told the window that the others have by default.
    subscription = {**destination, "id": "1", "ack": "client-individual", "prefetch-count": "1000"}
    subscribe = _frame("SUBSCRIBE", subscription | ({"selector": selector} if selector else {}))
    counts, errors = {"confirmed": 0, "delivered": 0}, []

    def confirmed(_: bytes) -> bytes:
        counts["confirmed"] += 1
        return send

    def delivered(message: bytes) -> bytes:
        counts["delivered"] += 1
        return b"ACK\nid:%s\n\n\0" % ACK.findall(message)[0]

    connect, transports = asyncio.get_running_loop().create_connection, []
    for opening, answer in [(subscribe, delivered)] + [(send, confirmed)] * CLIENTS:
        transports.append((await connect(lambda o=opening, a=answer: _Connection(o, a, errors), *address))[0])
    await asyncio.sleep(warmup)
    before = dict(counts)
    await asyncio.sleep(rig.seconds)
    assert not errors, errors[0]
    for transport in transports:
        transport.abort()
    return min(counts[kind] - before[kind] for kind in counts) / rig.seconds


def rate(rig: Rig, address: Address, queue: str, selector: str | None = None, warmup: int | None = None) -> float:
    return uvloop.run(_measure(rig, address, queue, selector, warmup or rig.warmup))
