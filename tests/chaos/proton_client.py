"""Qpid Proton as one of the programs of programs.py. It uses a random node, and ends when anything goes wrong there."""

import os
import random
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from proton import Message, ProtonException
from proton.handlers import TransactionHandler
from proton.utils import BlockingConnection

# A node that says nothing for this many seconds is given up on.
PATIENCE = 3
ORDERS: SimpleQueue[list[str]] = SimpleQueue()


class Client(TransactionHandler):
    def __init__(self, port: str) -> None:
        self.connection = BlockingConnection(f"127.0.0.1:{port}", timeout=PATIENCE, heartbeat=2 * PATIENCE)
        self.relay = self.connection.create_sender(None)
        self.outcome: bool | None = None

    def on_transaction_committed(self, _: Any) -> None:
        self.outcome = True

    def on_transaction_commit_failed(self, _: Any) -> None:
        self.outcome = False

    on_transaction_aborted = on_transaction_commit_failed

    def in_transaction(self, ending: str, messages: list[Message], also: Callable[[Any], None] | None = None) -> bool:
        transaction = self.connection.container.declare_transaction(self.connection.conn, self, True)
        self.connection.wait(lambda: transaction.id)
        if also:
            also(transaction)
        deliveries = [transaction.send(self.relay.link, message) for message in messages]
        # Links have no order among them, so the sends must have arrived before the discharge.
        self.connection.wait(lambda: all(delivery.settled for delivery in deliveries))
        for delivery in deliveries:
            delivery.settle()
        self.outcome = None
        transaction.discharge(failed=ending == "ABORT")
        self.connection.wait(lambda: self.outcome is not None)
        return bool(self.outcome)

    def send(self) -> None:
        while True:
            ending, queue, *bodies = ORDERS.get()
            messages = [Message(body, address=queue, durable=True) for body in bodies]
            if ending == "SEND":
                for message in messages:
                    self.relay.send(message)
            print(len(bodies) if ending == "SEND" or self.in_transaction(ending, messages) else 0, flush=True)

    def work(self) -> None:
        tasks = self.connection.create_receiver("tasks", credit=10)
        while True:
            task = tasks.receive(timeout=None)
            print(task.body, flush=True)
            ending, reply, result = ORDERS.get()
            messages = [Message(reply, address=task.reply_to), Message(result, address="results")]
            committed = self.in_transaction(ending, messages, lambda one: one.accept(tasks.fetcher.unsettled.popleft()))
            print(int(committed), flush=True)


def read_orders() -> None:
    for line in sys.stdin:
        ORDERS.put(line.rstrip("\n").split("\t"))
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=read_orders, daemon=True).start()
    try:
        getattr(Client(random.choice(sys.argv[2:])), sys.argv[1])()
    except ProtonException:
        os._exit(0)
