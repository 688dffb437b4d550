"""Clients that follow the manual's advice on what to repeat, and write down all that they do and are told."""

import asyncio
import json
import time
from collections.abc import Callable
from random import Random
from typing import Any, TypeVar

from .board import NODES, Board
from .ledger import Act, Ledger, Outcome, now_ms
from .wire import PATIENCE, Connection, Frame, Http, Stomp, frame

IN_DOUBT = "may or may not have taken effect"
C = TypeVar("C", bound=Connection)


class Balancer:
    """Picks a node at random, and for a while avoids one that has failed."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self._random = Random()
        self._avoided_until = [0.0] * NODES

    async def pick(self) -> int:
        while True:
            up = [node for node in range(NODES) if self.board.http[node]]
            if healthy := [node for node in up if self._avoided_until[node] < time.monotonic()]:
                return self._random.choice(healthy)
            await asyncio.sleep(0.1)
            if up:
                return self._random.choice(up)

    def avoid(self, node: int, asked_at: float) -> None:
        now = time.monotonic()
        self._avoided_until[node] = max(self._avoided_until[node], now + (4 if now - asked_at >= PATIENCE else 0.2))


class Client:
    """Does one thing at a time, on connections of its own."""

    def __init__(self, ledger: Ledger, balancer: Balancer) -> None:
        self.ledger, self.balancer, self.board = ledger, balancer, balancer.board
        self._connections: dict[tuple[type, int], Any] = {}

    async def connect(self, kind: type[C]) -> tuple[int, C]:
        while True:
            node, began = await self.balancer.pick(), time.monotonic()
            known = self._connections.get((kind, node))
            if known and known.is_open:
                return node, known
            if known:
                known.close()
            try:
                if port := (self.board.http if kind is Http else self.board.stomp)[node]:
                    self._connections[kind, node] = await kind.open(port)
                    return node, self._connections[kind, node]
            except OSError:
                self.balancer.avoid(node, began)

    async def post(self, kind: str, key: str, path: str, queue: str | None = None, **fields: Any) -> Act:
        """Repeats the request, with its Idempotency-Key and on any node, for as long as its outcome is unknown."""
        act, in_doubt = self.ledger.begin(kind, key, queue), False
        while True:
            node, http = await self.connect(Http)
            began = time.monotonic()
            try:
                status, answer = await http.post(path, {"id": act.id, "key": key, **fields}, act.id)
            except OSError:
                http.close()
                status, answer = 503, {"detail": IN_DOUBT}
            if status == 503:
                self.balancer.avoid(node, began)
                in_doubt |= IN_DOUBT in answer["detail"]
                if not in_doubt:
                    act.outcome = Outcome.REFUSED
                    return act
            elif (status, kind) == (202, "quote"):
                in_doubt = True
            elif status < 300:
                self.ledger.acknowledge(act, answer if path.startswith("processes/") else None)
                return act
            elif (status, kind) == (404, "finish"):
                act.outcome, act.answered_ms = Outcome.REFUSED, now_ms()
                return act
            else:
                self.ledger.complaints.append(f"{act} was answered with {answer}")
                return act
            act.attempts += 1

    async def send(
        self, kind: str, queue: str, bodies: list[dict[str, Any]], ending: str | None = None, **headers: Any
    ) -> list[Act]:
        """Writes SENDs without waiting in between. With an `ending`, COMMIT or ABORT, they are a transaction."""
        node, stomp = await self.connect(Stomp)
        acts, began = [self.ledger.begin(kind, body["key"], queue) for body in bodies], time.monotonic()
        first, frames = acts[0].id, []
        for act, body in zip(acts, bodies, strict=True):
            act.burst, act.atomic = first, ending is not None
            own = {"transaction": first} if ending else {"receipt": act.id}
            frames.append(frame("SEND", {"destination": f"/queue/{queue}", **own, **headers}, {"id": act.id, **body}))
        stomp.write(*(transaction(first, frames, ending) if ending else frames))
        if ending == "ABORT":
            refuse(acts)
        awaited = {str(first): acts} if ending else {str(act.id): [act] for act in acts}
        try:
            while awaited:
                self.note(await stomp.read(), awaited)
        except OSError:
            stomp.close()
            self.balancer.avoid(node, began)
        return acts

    async def consume(self, queue: str, settle: Callable[[Frame, Any], tuple[Act, list[str]]]) -> None:
        """For ever. `settle` gives the act and the frames for a message, the last with the act's id as its receipt."""
        while True:
            node, stomp = await self.connect(Stomp)
            subscription = {"destination": f"/queue/{queue}", "id": 1, "ack": "client-individual", "prefetch-count": 50}
            stomp.write(frame("SUBSCRIBE", subscription))
            awaited: dict[str, list[Act]] = {}
            try:
                while True:
                    got = await stomp.read()
                    if got.command == "MESSAGE":
                        act, frames = settle(got, json.loads(got.body))
                        awaited[str(act.id)] = [act]
                        stomp.write(*frames)
                    elif (act := self.note(got, awaited)).outcome is Outcome.ACKNOWLEDGED:
                        self.board.pulse(act.kind)
            except OSError:
                stomp.close()
                self.balancer.avoid(node, time.monotonic())

    def note(self, answer: Frame, awaited: dict[str, list[Act]]) -> Act:
        """An ERROR that blames a frame says that none from there on has taken effect, unless it is in doubt."""
        if answer.command != "RECEIPT":
            if answer.headers.get("receipt-id") == next(iter(awaited), "") and IN_DOUBT not in answer.body:
                refuse([act for acts in awaited.values() for act in acts])
            raise ConnectionError(answer.body)
        acts = awaited.pop(answer.headers["receipt-id"])
        for act in acts:
            if act.outcome is Outcome.UNKNOWN:
                self.ledger.acknowledge(act)
        return acts[0]


def refuse(acts: list[Act]) -> None:
    for act in acts:
        act.outcome = Outcome.REFUSED


def transaction(name: int, frames: list[str], ending: str) -> list[str]:
    return [frame("BEGIN", {"transaction": name}), *frames, frame(ending, {"transaction": name, "receipt": name})]
