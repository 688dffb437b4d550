"""A TCP proxy on loopback between a node and its PostgreSQL, which can interfere with one chosen commit."""

import contextlib
import itertools
import socket
import threading
import time
from dataclasses import dataclass, field
from random import Random
from typing import Literal
from urllib.parse import urlsplit

from .postgres import Database

COMMIT = b"Q\0\0\0\x0bCOMMIT\0"
ROLLBACK = b"Q\0\0\0\x0dROLLBACK\0"

# The commit waits to be released; the connection is cut instead of it; or it is cut once PostgreSQL has committed.
# `roll_back` is a lie that no node can see through: PostgreSQL rolls back, and the node takes that for the commit.
# With `silence` nothing more passes on that one connection, as when a firewall forgets it. With `silence_answer` the
# commit is the last thing to pass.
Mishap = Literal["delay", "lose_commit", "lose_answer", "roll_back", "silence", "silence_answer"]
# The seconds after which PostgreSQL's keepalive probes would have ended a silent connection that the node has closed.
KEEPALIVE = 20


@dataclass
class Silence:
    """What the node has done with a connection since it fell silent."""

    written_to: threading.Event = field(default_factory=threading.Event)
    closed: threading.Event = field(default_factory=threading.Event)


@dataclass
class Trap:
    marker: bytes
    mishap: Mishap
    then_outage: bool
    sprung: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)
    silence: Silence = field(default_factory=Silence)


class Proxy:
    """Serves inside a `with` block. `url` is the database's, by way of the proxy."""

    def __init__(self, database: Database) -> None:
        port = urlsplit(database.url).port
        self.lead_to(port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._lock = threading.Lock()
        # Each connection from a node, with the one to PostgreSQL.
        self._sockets: dict[socket.socket, socket.socket] = {}
        # Connections whose server has vanished, and whether writing to one gets it reset.
        self._forsaken: dict[socket.socket, bool] = {}
        self._silent: dict[socket.socket, Silence] = {}
        self._trap: Trap | None = None
        self._down = False
        self._flowing = threading.Event()
        self._flowing.set()
        self.url = database.url.replace(f":{port}/", f":{self._listener.getsockname()[1]}/")

    def __enter__(self) -> "Proxy":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._trap:
            self._trap.release.set()
        self._flowing.set()
        _cut(self._listener)
        self.go_down()
        for one in [self._listener, *self._forsaken]:
            one.close()

    def trap(self, marker: str, mishap: Mishap, *, then_outage: bool = False) -> Trap:
        """Waits for the commit of the next transaction that sends `marker` to PostgreSQL."""
        self._trap = Trap(marker.encode(), mishap, then_outage)
        return self._trap

    def lead_to(self, *ports: int) -> None:
        """New connections go to these servers in turn."""
        self._ports = itertools.cycle(ports)

    def go_down(self) -> None:
        with self._lock:
            self._down = True
            _cut(*(self._sockets.keys() - self._forsaken.keys()), *self._sockets.values())

    def fall_silent(self) -> None:
        """Holds back PostgreSQL's answers and keeps every connection open, as a broken network does."""
        self._flowing.clear()

    def silence_one(self, dice: Random) -> Silence:
        """Nothing more passes on one of the open connections, whatever it is doing. Neither end is told."""
        with self._lock:
            return self._silence(dice.choice([one for one in self._sockets if one not in self._forsaken]), Silence())

    def vanish(self, *, resets: bool = False) -> None:
        """Plays a failover. PostgreSQL loses the open connections and the node is not told, but new ones work.

        With `resets`, a connection is cut once the node writes to it, as by a server that has taken over the address.
        """
        with self._lock:
            self._forsaken.update(dict.fromkeys(self._sockets, resets))
            _cut(*self._sockets.values())

    def come_up(self) -> None:
        self._down = False
        self._flowing.set()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                node, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(node,), daemon=True).start()

    def _serve(self, node: socket.socket) -> None:
        with contextlib.suppress(OSError), socket.socket() as postgres:
            with self._lock:
                if self._down:
                    raise ConnectionRefusedError
                postgres.connect(("127.0.0.1", next(self._ports)))
                self._sockets[node] = postgres
            for end in node, postgres:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ends = (node, postgres, threading.Event())
            answers = threading.Thread(target=self._relay_answers, args=ends, daemon=True)
            answers.start()
            self._relay_requests(*ends)
            answers.join()
            with self._lock:
                del self._sockets[node]
        if self._forsaken.get(node, True):
            node.close()

    def _relay_requests(self, node: socket.socket, postgres: socket.socket, answer_is_lost: threading.Event) -> None:
        trap = None
        with contextlib.suppress(OSError):
            while data := node.recv(1 << 20):
                if node in self._silent:
                    self._silent[node].written_to.set()
                    continue
                # Connections are cut one by one, and a quick node must not get through on one that is left.
                if self._down:
                    break
                if self._trap and self._trap.marker in data:
                    trap = self._trap
                if trap and COMMIT in data and not trap.sprung.is_set():
                    if trap.mishap == "lose_commit":
                        self._spring(trap)
                        break
                    if trap.mishap == "lose_answer":
                        answer_is_lost.set()
                    elif trap.mishap == "roll_back":
                        data = data.replace(COMMIT, ROLLBACK)
                        self._spring(trap)
                    elif trap.mishap in ("silence", "silence_answer"):
                        self._silence(node, trap.silence).written_to.set()
                        self._spring(trap)
                        if trap.mishap == "silence":
                            continue
                    else:
                        self._spring(trap)
                        trap.release.wait()
                postgres.sendall(data)
        if node in self._silent:
            self._silent[node].closed.set()
            time.sleep(KEEPALIVE)
        self._hang_up(node, postgres)

    def _relay_answers(self, node: socket.socket, postgres: socket.socket, answer_is_lost: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while data := postgres.recv(1 << 20):
                if self._trap and answer_is_lost.is_set():
                    self._spring(self._trap)
                    break
                self._flowing.wait()
                if node not in self._silent:
                    node.sendall(data)
        self._hang_up(node, postgres)

    def _silence(self, node: socket.socket, silence: Silence) -> Silence:
        self._forsaken[node], self._silent[node] = False, silence
        return silence

    def _hang_up(self, node: socket.socket, postgres: socket.socket) -> None:
        _cut(postgres)
        if node not in self._forsaken:
            _cut(node)

    def _spring(self, trap: Trap) -> None:
        if trap.then_outage:
            self.go_down()
        trap.sprung.set()


def _cut(*sockets: socket.socket) -> None:
    for one in sockets:
        with contextlib.suppress(OSError):
            one.shutdown(socket.SHUT_RDWR)
