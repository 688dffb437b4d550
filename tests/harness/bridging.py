"""A bridge's configuration and state, and a relay on loopback that can come between a bridge and its peer."""

import contextlib
import json
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .client import Client, Json
from .messaging import Address
from .waiting import eventually

Table = Mapping[str, Any]
# What an address begins with.
STOMP, OPENWIRE = "", "tcp://"
# How the acknowledgement of a queue's message begins, and how a receipt does.
CONFIRMATIONS = {STOMP: (b"ACK\n", b"RECEIPT\n"), OPENWIRE: (b"\x16\0\0\0\0\0\x01\x64", b"\0\0\0\x0a\x1e")}


def write_config(
    path: Path, address: Address | list[Address], routes: Mapping[str, Table], scheme: str = STOMP, **settings: Any
) -> Path:
    """One bridge, `erp`. A route's key is `in.NAME` or `out.NAME`. In other keys, `_` stands for `-`."""

    def toml(value: object) -> str:
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(name)} = {toml(one)}" for name, one in value.items()) + "}"
        return json.dumps(value)

    addresses = [f"{scheme}{host}:{port}" for host, port in (address if isinstance(address, list) else [address])]
    tables = {"bridges.erp": {"address": addresses, **settings}}
    tables |= {f"bridges.erp.{name}": dict(route) for name, route in routes.items()}
    lines = [
        [f"[{title}]", *(f"{key.replace('_', '-')} = {toml(one)}" for key, one in keys.items())]
        for title, keys in tables.items()
    ]
    path.write_text("\n\n".join(map("\n".join, lines)) + "\n")
    return path


def route(api: Client, name: str, until: Callable[[Json], object] = bool, timeout: float = 90) -> Json:
    def look() -> Json:
        return next((one for bridge in api.items("bridges") for one in bridge["routes"] if one["name"] == name), None)

    return eventually(look, lambda found: found and until(found), timeout=timeout)


def running(found: Json) -> bool:
    return found["state"] == "running"


def counted(**least: int) -> Callable[[Json], bool]:
    return lambda found: all(found["counts"][name] >= count for name, count in least.items())


class Relay:
    """Serves inside a `with` block, over TLS if it is given a context."""

    def __init__(self, target: Address, tls: ssl.SSLContext | None = None) -> None:
        self._target, self._tls = target, tls
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.address: Address = self._listener.getsockname()
        # A connection is closed instead of passing this on.
        self.hangs_up_on: bytes | None = None
        # Once one direction of a connection has carried so many of a frame, it carries nothing more.
        self.swallows_after: dict[bytes, int] = {}
        # The name that stands for Baton's in the `server` header.
        self.poses_as = b"Baton"
        self.swallowed: set[bytes] = set()
        self.hang_ups = 0
        self.connections = 0

    def __enter__(self) -> "Relay":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _cut(self._listener, *self._sockets)
        for one in [self._listener, *self._sockets]:
            one.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._listener.accept()[:1], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        self.connections += 1
        try:
            client = self._tls.wrap_socket(client, server_side=True) if self._tls else client
            server = socket.create_connection(self._target)
        except OSError:
            return client.close()
        self._sockets += [client, server]
        for end in client, server:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._carry, args=(server, client), daemon=True).start()
        self._carry(client, server)

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        seen, swallowing = b"", False
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                seen += data
                if self.hangs_up_on and self.hangs_up_on in seen[-len(data) - len(self.hangs_up_on) :]:
                    self.hang_ups += 1
                    break
                over = {frame for frame, most in list(self.swallows_after.items()) if seen.count(frame) > most}
                self.swallowed |= over
                swallowing = swallowing or bool(over)
                if not swallowing:
                    sink.sendall(data.replace(b"\nserver:Baton/", b"\nserver:%s/" % self.poses_as))
        _cut(source, sink)


def _cut(*sockets: socket.socket) -> None:
    for one in sockets:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(one, socket.SHUT_RDWR)
