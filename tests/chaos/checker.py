"""The rules that a run must keep. They read a ledger and results, and know nothing of Baton's insides or the faults."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .ledger import Act, Effect, Ledger, Outcome, Results

# An act that is applied has all the effects of one of these sets, once each.
FATES = {
    "place": [{"placed", "charged", "booked"}],
    "pay": [{"paid"}, {"late"}],
    "enter": [{"entered"}],
    "open": [{"opened"}],
    "finish": [{"won"}],
    "finish by queue": [{"won"}, {"dead"}],
    "finish by topic": [{"won"}, {"dead"}],
    "quote": [{"priced", "quoted"}],
    "job": [{"done"}],
    "work": [{"worked", "answered"}],
    "audit": [set()],
}
# Baton keeps times in whole milliseconds.
ROUNDING_MS = 2


@dataclass(frozen=True)
class Finding:
    rule: str
    detail: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.detail}"


class Evidence:
    def __init__(self, ledger: Ledger, results: Results) -> None:
        self.ledger, self.results = ledger, results
        self.acts = {act.id: act for act in ledger.acts}
        self.by_act: dict[int | None, list[Effect]] = defaultdict(list)
        self.by_what: dict[str, list[Effect]] = defaultdict(list)
        for effect in results.effects:
            self.by_act[effect.act].append(effect)
            self.by_what[effect.what].append(effect)

    def effects_of(self, act: Act) -> list[str]:
        return [effect.what for effect in self.by_act.get(act.id, ())]

    def keys(self, *whats: str) -> Counter[str]:
        return Counter(effect.key for what in whats for effect in self.by_what[what])

    def alarms(self) -> dict[str, int]:
        """When that of each race is due."""
        return {effect.key: effect.detail for effect in self.by_what["opened"]}

    def finishes(self) -> Iterator[tuple[Act, int, Effect | None]]:
        """Each message for a race, with the time at which the alarm is due, and its effect if it won."""
        due, wins = self.alarms(), {effect.act: effect for effect in self.by_what["won"]}
        for act in self.ledger.acts:
            if act.kind.startswith("finish") and act.key in due:
                yield act, due[act.key], wins.get(act.id)

    def audits(self, *outcomes: Outcome) -> Counter[str]:
        return Counter(act.key for act in self.ledger.acts if act.kind == "audit" and act.outcome in outcomes)


def lost(seen: Evidence) -> Iterator[str]:
    """What was acknowledged has all its effects. What is unknown has all or none."""
    for act in seen.ledger.acts:
        effects = set(seen.effects_of(act))
        if (effects or act.outcome is Outcome.ACKNOWLEDGED) and not any(fate <= effects for fate in FATES[act.kind]):
            yield f"{act} has only the effects {sorted(effects)}"
    for key in seen.keys("late").keys() - seen.keys("paid").keys():
        yield f"a payment for {key} was refused as late, and none was taken"
    for key in seen.keys("charged").keys() - seen.audits(Outcome.ACKNOWLEDGED, Outcome.UNKNOWN).keys():
        yield f"{key} was published, and the durable subscriber never got to acknowledge it"


def twice(seen: Evidence) -> Iterator[str]:
    for act in seen.ledger.acts:
        effects = seen.effects_of(act)
        if len(set(effects)) < len(effects) or sum(fate <= set(effects) for fate in FATES[act.kind]) > 1:
            yield f"{act} has the effects {effects}"
    once_each = {
        "paid": seen.keys("paid"),
        "worked": seen.keys("worked"),
        "consumed": seen.audits(Outcome.ACKNOWLEDGED),
    }
    for what, counts in once_each.items():
        yield from (f"{key} was {what} {count} times" for key, count in counts.items() if count > 1)


def invented(seen: Evidence) -> Iterator[str]:
    """Every effect comes from an act that may have been applied, and nobody saw what was never committed."""
    for effect in seen.results.effects:
        act = seen.acts.get(effect.act)
        if effect.act is None and effect.what in ("rang", "closed"):
            continue
        if act is None or act.key != effect.key or not any(effect.what in fate for fate in FATES[act.kind]):
            yield f"nothing that a client did explains {effect}"
        elif act.outcome is Outcome.REFUSED:
            yield f"{act} has the effect {effect}"
    for key in {key for key, _ in seen.ledger.calls} - seen.keys("paid").keys():
        yield f"the bank was called for {key}, which was never paid"
    for key in seen.audits(*Outcome).keys() - seen.keys("charged").keys():
        yield f"the subscriber got {key}, which was never published"


def torn(seen: Evidence) -> Iterator[str]:
    """A transaction's sends are applied together or not at all."""
    applied = defaultdict(set)
    for act in seen.ledger.acts:
        if act.atomic:
            applied[act.burst].add(bool(seen.effects_of(act)))
    yield from (
        f"only part of the transaction of act {first} was applied" for first in applied if len(applied[first]) > 1
    )


def order(seen: Evidence) -> Iterator[str]:
    """By one way and for one key, nothing passes an act that was acknowledged before it began, or is ahead of it on its
    connection."""
    newest: dict[tuple[str, str | None], int] = {}
    newest_in_burst: dict[tuple[str, int | None], int] = {}
    for act in (seen.acts[effect.act] for effect in seen.by_what["entered"] if effect.act in seen.acts):
        ahead = newest.get((act.key, act.queue), -1)
        if act.outcome is Outcome.ACKNOWLEDGED and ahead >= act.acknowledged_at:
            yield f"act {ahead} passed {act}"
        elif act.burst is not None and newest_in_burst.get((act.key, act.burst), -1) > act.id:
            yield f"a later frame on its connection passed {act}"
        newest[act.key, act.queue], newest_in_burst[act.key, act.burst] = max(ahead, act.id), act.id


def one_owner(seen: Evidence) -> Iterator[str]:
    """An account has one instance at a time, whose count goes up by one with each entry."""
    live: dict[str, Effect] = {}
    for effect in (effect for effect in seen.results.effects if effect.what in ("entered", "closed")):
        last = live.pop(effect.key, None)
        expected = (last.detail if last else 0) + (effect.what == "entered")
        if (last and last.instance != effect.instance) or effect.detail != expected:
            yield f"{effect} follows {last}"
        if effect.what == "entered":
            live[effect.key] = effect


def one_winner(seen: Evidence) -> Iterator[str]:
    due, winners = seen.alarms(), seen.keys("won", "rang")
    for key in due.keys() | winners.keys():
        if winners[key] != (key in due):
            yield f"{key} has {winners[key]} winners"
    for alarm in seen.by_what["rang"]:
        if alarm.detail < due.get(alarm.key, 0):
            yield f"the alarm of {alarm.key} rang {due[alarm.key] - alarm.detail} ms early"


def _is_timely(act: Act, due: int) -> bool:
    return act.answered_ms is not None and act.answered_ms < due - ROUNDING_MS


def timely(seen: Evidence) -> Iterator[str]:
    """A message wins if its sender had Baton's answer before the alarm was due, and loses if it was sent after that."""
    for act, due, win in seen.finishes():
        if not win and _is_timely(act, due):
            yield f"{act} was answered {due - act.answered_ms:.0f} ms before its alarm was due, and lost"
        elif win and act.began_ms > due + ROUNDING_MS:
            yield f"{act} began {act.began_ms - due:.0f} ms after its alarm was due, and won"


def close_races(seen: Evidence) -> int:
    """Those that put the rule to the test: the message was timely, and was taken only when the alarm was overdue."""
    return sum(bool(win) and _is_timely(act, due) and win.detail > due for act, due, win in seen.finishes())


def call_keys(seen: Evidence) -> Iterator[str]:
    """Each order's calls share an Idempotency-Key, which no other order has, and the order got the bank's answer."""
    by_order, by_key = defaultdict(set), defaultdict(set)
    for order_key, call_key in seen.ledger.calls:
        by_order[order_key].add(call_key)
        by_key[call_key].add(order_key)
    yield from (f"the calls for {key} had the keys {sorted(keys)}" for key, keys in by_order.items() if len(keys) > 1)
    yield from (f"{sorted(orders)} share the key {key}" for key, orders in by_key.items() if len(orders) > 1)
    for effect in seen.by_what["charged"]:
        if effect.detail not in by_order[effect.key]:
            yield f"{effect} has an answer that the bank never gave it"


def answers(seen: Evidence) -> Iterator[str]:
    """An answer names the instance that took the message, and a reply is the one to its own request."""
    for effect in seen.results.effects:
        answer = seen.acts[effect.act].answer if effect.act in seen.acts else None
        # An entry in an inbox may go on to the next instance.
        if answer and effect.what in ("placed", "opened", "won", "quoted"):
            is_right_price = effect.what != "quoted" or answer.get("price") == effect.act * 3
            if answer.get("instanceId") != effect.instance or not is_right_price:
                yield f"the answer {answer} does not fit {effect}"


def stuck(seen: Evidence) -> Iterator[str]:
    for process, counts in seen.results.instances.items():
        yield from (f"{n} of {process} are {status}" for status, n in counts.items() if n and status != "completed")
    for queue, counts in seen.results.queues.items():
        if counts["leased"] or (counts["waiting"] and queue != "results" and not queue.startswith("DLQ.")):
            yield f"{queue} has {counts['waiting']} messages waiting and {counts['leased']} leased"
    yield from (f"the payment for {key} is still held" for key in seen.keys("held"))


def counters(seen: Evidence) -> Iterator[str]:
    """Baton's counters agree with each other and with what the effects show."""
    instances = Counter(process for process, _ in {(e.process, e.instance) for e in seen.results.effects if e.instance})
    for process in instances.keys() | seen.results.instances.keys():
        counted = sum(seen.results.instances.get(process, {}).values())
        if counted != instances[process]:
            yield f"{process} counts {counted} instances, and {instances[process]} had effects"
    entered = Counter(act.queue for act in seen.ledger.acts if act.queue and seen.effects_of(act))
    dead_letters = seen.by_what["dead"] + seen.by_what["late"]
    # A message that has waited in a process has left its queue as consumed.
    turned_away = Counter(
        e.process for e in dead_letters if not re.search("had waited|while it was held", e.detail or "")
    )
    entered.update(f"DLQ.{effect.process}" for effect in dead_letters)
    entered["results"] = len(seen.results.effects) - len(dead_letters) - len(seen.by_what["held"])
    entered["audit"], entered["tasks"] = len(seen.by_what["charged"]), len(seen.by_what["done"])
    for queue in entered.keys() | seen.results.queues.keys():
        counts = Counter(seen.results.queues.get(queue, {}))
        accounted = sum(counts[place] for place in ("consumed", "deadLettered", "removed", "leased", "waiting"))
        if not counts["in"] == accounted == entered[queue] or counts["deadLettered"] != turned_away[queue]:
            yield f"{queue} counts {dict(counts)}, and the effects show {entered[queue]} messages"


def complaints(seen: Evidence) -> Iterator[str]:
    yield from seen.ledger.complaints


RULES: list[Callable[[Evidence], Iterator[str]]] = [
    lost, twice, invented, torn, order, one_owner, one_winner, timely, call_keys, answers, stuck, counters, complaints,
]  # fmt: skip


def check(ledger: Ledger, results: Results) -> list[Finding]:
    seen = Evidence(ledger, results)
    return [Finding(rule.__name__.replace("_", " "), detail) for rule in RULES for detail in rule(seen)]
