"""Clients that are programs of their own: ActiveMQ's over OpenWire, and Qpid Proton over AMQP.

A program gets its role and the nodes' ports. It is told what to do line by line, with tabs between the fields:

| Role | It writes | It is told | It answers |
| --- | --- | --- | --- |
| `send` | | SEND, COMMIT or ABORT; a queue; the bodies | How many of them, from the first on, were confirmed |
| `work` | A task's body | COMMIT or ABORT; the reply; the result | 1 if the commit was confirmed, or else 0 |

It may end at any moment, and is then started again. It must end when its input does.
"""

import asyncio
import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from harness.jms import HAS_CLIENT, java

from .board import ACCOUNTS, Board
from .clients import refuse
from .ledger import Ledger, Outcome

HERE = Path(__file__).parent
PROTOCOLS = ["OpenWire", "AMQP"] if HAS_CLIENT else ["AMQP"]


class Program:
    def __init__(self, protocol: str, role: str, ledger: Ledger, board: Board) -> None:
        self.protocol, self.ledger, self.board = protocol, ledger, board
        if protocol == "OpenWire":
            self._command = [*java(HERE / "JmsClient.java"), role, *map(str, board.openwire)]
        else:
            self._command = [sys.executable, HERE / "proton_client.py", role, *map(str, board.amqp)]
        self._process: asyncio.subprocess.Process | None = None

    async def keep_sending(self, dice: Random) -> None:
        """Entries on the hot keys, one by one and in transactions."""
        while not self.board.enough.value:
            ending = dice.choice(["SEND", "COMMIT", "COMMIT", "ABORT"])
            acts = [self.ledger.begin("enter", dice.choice(ACCOUNTS), "entries") for _ in range(dice.randint(1, 4))]
            for act in acts:
                act.protocol, act.burst, act.atomic = self.protocol, acts[0].id, ending != "SEND"
            if ending == "ABORT":
                refuse(acts)
            bodies = [json.dumps({"id": act.id, "key": act.key, "slow": False}) for act in acts]
            for act in acts[: int(await self._ask([ending, "entries", *bodies]) or 0)]:
                self.ledger.acknowledge(act)
            await asyncio.sleep(0.1)

    async def keep_working(self, dice: Random) -> None:
        """Acknowledges, answers and reports in one transaction, which it sometimes aborts."""
        while True:
            if task := await self._ask([]):
                act = self.ledger.begin("work", json.loads(task)["key"])
                act.protocol, ending = self.protocol, "ABORT" if dice.random() < 0.1 else "COMMIT"
                if ending == "ABORT":
                    act.outcome = Outcome.REFUSED
                if await self._ask([ending, act.id, json.dumps(["worked", act.id, act.key, {}, None])]) == "1":
                    self.ledger.acknowledge(act)

    async def _ask(self, fields: Sequence[Any]) -> str:
        """The program's next line, which is empty if it has ended."""
        pipe = asyncio.subprocess.PIPE
        self._process = self._process or await asyncio.create_subprocess_exec(*self._command, stdin=pipe, stdout=pipe)
        if fields:
            self._process.stdin.write("\t".join(map(str, fields)).encode() + b"\n")
        if not (line := await self._process.stdout.readline()):
            if await self._process.wait():
                self.ledger.complaints.append(f"the {self.protocol} client failed, as standard error shows")
            self._process = None
            await asyncio.sleep(0.5)
        return line.decode().strip()

    async def close(self) -> None:
        if self._process:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
