"""The little that the load's process shares with the one that deals out faults."""

import multiprocessing

NODES = 3
ACCOUNTS = ("account-1", "account-2", "account-3")
# Each of these goes up only while some part of Baton works: a hot key's lock, a queue, the timers, mail, the calls.
PULSES = (*ACCOUNTS, "quote", "work", "audit")
# The messages a second that the queue `slow` delivers.
SLOW_RATE = 8
PROCESSES = multiprocessing.get_context("spawn")


class Board:
    def __init__(self) -> None:
        # 0 while the node is down, so that nothing is sent to a port that has come free.
        self.http = PROCESSES.RawArray("i", NODES)
        self.stomp = PROCESSES.RawArray("i", NODES)
        # These stay a node's own, since a `failover:` URL cannot change.
        self.openwire = PROCESSES.RawArray("i", NODES)
        self.amqp = PROCESSES.RawArray("i", NODES)
        self.pulses = PROCESSES.RawArray("q", len(PULSES))
        # At least this many have been asked for and acknowledged.
        self.instances = PROCESSES.RawValue("q")
        # Senders finish what they have begun; they have; consumers and the bank stop too.
        self.enough, self.sent, self.over = (PROCESSES.RawValue("b") for _ in range(3))

    def pulse(self, name: str) -> None:
        self.pulses[PULSES.index(name)] += 1
