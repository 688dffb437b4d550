"""The workload. It runs in a process of its own, so that dealing out faults never holds it up."""

import asyncio
import contextlib
import itertools
import json
import re
import time
from multiprocessing.connection import Connection as Pipe
from random import Random
from typing import Any

from .board import ACCOUNTS, SLOW_RATE, Board
from .clients import Balancer, Client, transaction
from .ledger import Act, Ledger, Outcome
from .plan import Plan
from .programs import PROTOCOLS, Program
from .wire import CONTENT_LENGTH, Frame, frame

# How long senders get to finish what they have begun, once the faults are over.
WINDING_DOWN = 60


class Sender(Client):
    """Each scenario makes all its choices from `dice`, and says how many instances it has surely started."""

    bank = ""

    async def order(self, key: str, dice: Random) -> int:
        is_early, by_stomp, delay = dice.random() < 0.4, dice.random() < 0.6, dice.choice([0, 0, 0, 30])
        bank = f"{self.bank}/{dice.choices(['pays', 'fails-once', 'hangs-up-once', 'dawdles'], [14, 2, 1, 3])[0]}"

        async def place() -> Act:
            return await self.post("place", key, "processes/order/operations/place", bank=bank)

        # STOMP has no Idempotency-Key, so an order may get a second payment, which is late.
        async def pay() -> Act:
            if by_stomp:
                return (await self.send("pay", "payments", [{"key": key}], AMQ_SCHEDULED_DELAY=delay))[0]
            return await self.post("pay", key, "queues/payments/messages", "payments")

        for step in (pay, place) if is_early else (place, pay):
            while (await step()).outcome is not Outcome.ACKNOWLEDGED:
                pass
        return 2

    async def entries(self, _: str, dice: Random) -> int:
        way = dice.choice(["operation", "operation", "queue", "SEND", "COMMIT", "COMMIT", "ABORT"])
        bodies = [{"key": dice.choice(ACCOUNTS), "slow": dice.random() < 0.1} for _ in range(dice.randint(1, 4))]
        if way == "operation":
            for body in bodies:
                act = await self.post("enter", path="processes/account/operations/enter", **body)
                if act.outcome is Outcome.ACKNOWLEDGED:
                    self.board.pulse(act.key)
        elif way == "queue":
            await self.post("enter", path="queues/entries/messages", queue="entries", **bodies[0])
        else:
            await self.send("enter", "entries", bodies, None if way == "SEND" else way, origin="teller")
        return 0

    async def race(self, key: str, dice: Random) -> int:
        patience, lead, way = dice.choice([5, 20, 50, 100, 400, 2000]), dice.random() * 1.2, dice.random()
        if not await self._open(key, patience):
            return 0
        await asyncio.sleep(min(patience, 100) * lead / 1000)
        if way < 0.4:
            await self.send("finish by queue", "finishes", [{"key": key}])
        elif way < 0.7:
            await self.post("finish by topic", key, "topics/finishes/messages")
        else:
            await self.post("finish", key, "processes/race/operations/finish")
        return 1

    async def slow_races(self, key: str, dice: Random) -> int:
        """The messages are sent together and in time, and their queue hands most of them over too late."""
        keys = [f"{key}.{n}" for n in range(SLOW_RATE // 2)]
        opened = [one for one in keys if await self._open(one, dice.choice([200, 400, 800]))]
        if opened:
            await self.send("finish by queue", "slow", [{"key": one} for one in opened])
        return len(opened)

    async def _open(self, key: str, patience: int) -> bool:
        opening = await self.post("open", key, "processes/race/operations/open", patience=patience)
        return opening.outcome is Outcome.ACKNOWLEDGED

    async def quote(self, key: str, _: Random) -> int:
        if (await self.post("quote", key, "processes/quote/operations/quote?wait=2s")).outcome is Outcome.ACKNOWLEDGED:
            self.board.pulse("quote")
            return 2
        return 0

    async def jobs(self, key: str, dice: Random) -> int:
        bodies = [{"key": f"{key}.{n}", "wait": dice.randint(1, 300)} for n in range(dice.randint(1, 3))]
        acts = await self.send("job", "jobs", bodies, dice.choice([None, "COMMIT"]))
        return sum(act.outcome is Outcome.ACKNOWLEDGED for act in acts)


class Load:
    def __init__(self, plan: Plan, board: Board) -> None:
        self.plan, self.board, self.ledger, self.balancer = plan, board, Ledger(), Balancer(board)
        self._dice = Random(f"{plan.seed} consumers")
        self._called: set[str] = set()
        self._due = 0.0
        self._senders, self._workers = (
            [Program(protocol, role, self.ledger, board) for protocol in PROTOCOLS] for role in ("send", "work")
        )

    async def run(self) -> None:
        bank = await asyncio.start_server(self._bank, "127.0.0.1", 0)
        Sender.bank = f"http://127.0.0.1:{bank.sockets[0].getsockname()[1]}"
        roles = [("tasks", self._work), ("audit", self._audit)] * 3
        consumers = [asyncio.create_task(Client(self.ledger, self.balancer).consume(*role)) for role in roles]
        senders = [asyncio.create_task(self._keep_sending(number)) for number in range(self.plan.clients)]
        senders.append(asyncio.create_task(self._keep_racing_slowly()))
        senders += (asyncio.create_task(one.keep_sending(self._dice_of(one))) for one in self._senders)
        consumers += (asyncio.create_task(one.keep_working(self._dice_of(one))) for one in self._workers)
        await until(self.board.enough)
        _, unfinished = await asyncio.wait(senders, timeout=WINDING_DOWN)
        if unfinished:
            self.ledger.complaints.append(f"{len(unfinished)} clients never got an answer to their last request")
        for sender in unfinished:
            sender.cancel()
        self.board.sent.value = True
        await until(self.board.over)
        for task in senders + consumers:
            if task.done() and not task.cancelled():
                task.result()
            task.cancel()
        for program in self._senders + self._workers:
            await program.close()

    def _dice_of(self, program: Program) -> Random:
        return Random(f"{self.plan.seed} {program.protocol}")

    async def _keep_sending(self, number: int) -> None:
        sender = Sender(self.ledger, self.balancer)
        scenarios = [sender.order] * 3 + [sender.entries, sender.race] * 2 + [sender.quote, sender.jobs]
        for turn in itertools.takewhile(lambda _: not self.board.enough.value, itertools.count()):
            dice = Random(f"{self.plan.seed} {number} {turn}")
            scenario = dice.choice(scenarios)
            started = await scenario(f"{scenario.__name__}-{number}-{turn}", dice)
            self.board.instances.value += started
            # After a fault the clients catch up on two seconds at most, at full speed.
            self._due = max(self._due, time.monotonic() - 2) + started / self.plan.rate
            await asyncio.sleep(self._due - time.monotonic())

    async def _keep_racing_slowly(self) -> None:
        """One sender alone uses the slow queue, at half its rate, so that its backlog stays short."""
        sender = Sender(self.ledger, self.balancer)
        for turn in itertools.takewhile(lambda _: not self.board.enough.value, itertools.count()):
            started = await sender.slow_races(f"slow-{turn}", Random(f"{self.plan.seed} slow {turn}"))
            self.board.instances.value += started
            await asyncio.sleep(1)

    def _work(self, task: Frame, job: Any) -> tuple[Act, list[str]]:
        """Acknowledges, answers and reports in one transaction, which it sometimes aborts."""
        act = self.ledger.begin("work", job["key"])
        inside = {"transaction": act.id}
        frames = [
            frame("ACK", {"id": task.headers["ack"], **inside}),
            frame("SEND", {"destination": task.headers["reply-to"], **inside}, act.id),
            frame("SEND", {"destination": "/queue/results", **inside}, ["worked", act.id, act.key, {}, None]),
        ]
        if self._dice.random() < 0.1:
            act.outcome = Outcome.REFUSED
        return act, transaction(act.id, frames, "ABORT" if act.outcome is Outcome.REFUSED else "COMMIT")

    def _audit(self, message: Frame, order: Any) -> tuple[Act, list[str]]:
        act = self.ledger.begin("audit", order["key"])
        if self._dice.random() < 0.05:
            act.outcome = Outcome.REFUSED
        verdict = "NACK" if act.outcome is Outcome.REFUSED else "ACK"
        return act, [frame(verdict, {"id": message.headers["ack"], "receipt": act.id})]

    async def _bank(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answers a call with its Idempotency-Key, after whatever trouble its path asks for."""
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                order = json.loads(await reader.readexactly(int(CONTENT_LENGTH.search(head)[1])))["key"]
                mood, key = head.split()[1].decode(), re.search(rb"idempotency-key: *(\S*)|$", head, re.I)[1] or b""
                self.ledger.calls.append((order, key.decode()))
                is_first = order not in self._called
                self._called.add(order)
                if is_first and mood == "/hangs-up-once":
                    return
                if mood == "/dawdles":
                    await asyncio.sleep(0.5)
                status = 503 if is_first and mood == "/fails-once" else 200
                start = f"HTTP/1.1 {status} \r\ncontent-type: text/plain\r\ncontent-length: {len(key)}\r\n\r\n"
                writer.write(start.encode() + key)


async def until(flag: Any) -> None:
    while not flag.value:
        await asyncio.sleep(0.05)


def main(plan: Plan, board: Board, pipe: Pipe) -> None:
    load = Load(plan, board)
    asyncio.run(asyncio.wait_for(load.run(), plan.time_limit + 10 * WINDING_DOWN))
    pipe.send(load.ledger)
