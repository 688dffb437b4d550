"""Each of the chaos checker's rules, on a sound history that is doctored to break it."""

from dataclasses import replace

import pytest

from chaos.checker import RULES, Evidence, check, close_races
from chaos.ledger import Effect, Ledger, Outcome, Results


class History:
    """An order, two races, a quote, a job, and four entries of which the last two are a transaction."""

    def __init__(self):
        self.ledger, self.effects = Ledger(), []
        self.pay = self.act("pay", "o", "payments")
        self.place = self.act("place", "o", answer={"instanceId": "order"})
        self.had("order", ("placed", self.place), ("paid", self.pay), ("charged", self.place, "key-1"))
        self.had("bookkeeper", ("booked", self.place))
        self.ledger.calls += [("o", "key-1")] * 2
        self.audit = self.act("audit", "o")
        self.finish = self.act("finish", "r")
        self.had("race", ("opened", self.act("open", "r"), 50), ("won", self.finish, 45))
        self.late = self.act("finish by queue", "s", "finishes")
        sent(self.finish, 30, 40)
        sent(self.late, 55, 60)
        self.had("race", ("opened", self.act("open", "s"), 50), instance="race 2")
        self.effects += [Effect("rang", None, "s", "race", "race 2", 50), Effect("dead", self.late.id, "s", "finishes")]
        self.quote = self.act("quote", "q")
        self.quote.answer = {"instanceId": "quote", "price": self.quote.id * 3}
        self.had("quote", ("priced", self.quote), ("quoted", self.quote))
        self.work = self.act("work", "j")
        self.had("job", ("worked", self.work), ("answered", self.work), ("done", self.act("job", "j", "jobs")))
        self.entries = [self.act("enter", "a", "entries") for _ in range(4)]
        for entry in self.entries[2:]:
            entry.burst, entry.atomic, entry.acknowledged_at = self.entries[2].id, True, len(self.ledger.acts)
        self.had("account", *(("entered", entry, n) for n, entry in enumerate(self.entries, start=1)))
        self.effects.append(Effect("closed", None, "a", "account", "account", 4))
        processes = {"order": 1, "bookkeeper": 1, "race": 2, "quote": 1, "job": 1, "account": 1}
        self.instances = {name: {"completed": count} for name, count in processes.items()}
        self.queues = {name: counts(consumed=1) for name in ("payments", "audit", "jobs", "tasks")}
        self.queues |= {"entries": counts(consumed=4), "results": counts(waiting=len(self.effects) - 1)}
        self.queues |= {"finishes": counts(deadLettered=1), "DLQ.finishes": counts(waiting=1)}

    def act(self, kind, key, queue=None, answer=None):
        act = self.ledger.begin(kind, key, queue)
        self.ledger.acknowledge(act, answer)
        return act

    def had(self, process, *effects, instance=None):
        for what, act, *detail in effects:
            self.effects.append(Effect(what, act.id, act.key, process, instance or process, *detail))

    def effect(self, what, number=0):
        return [effect for effect in self.effects if effect.what == what][number]

    def drop(self, what, number=0):
        self.effects.remove(self.effect(what, number))

    def swap_entries(self, one, other):
        one, other = self.effect("entered", one), self.effect("entered", other)
        one.act, other.act = other.act, one.act

    def broken_rules(self):
        return {finding.rule for finding in check(self.ledger, Results(self.effects, self.instances, self.queues))}


def counts(**places):
    return {"in": sum(places.values()), "waiting": 0, "leased": 0, **places}


def sent(act, began_ms, answered_ms):
    act.began_ms, act.answered_ms = began_ms, answered_ms


def unknown(*acts):
    for act in acts:
        act.outcome = Outcome.UNKNOWN


DOCTORINGS = {
    "lost": {
        "an acknowledged act has no effect": lambda h: h.drop("entered"),
        "a topic's copy for a process is missing": lambda h: h.drop("booked"),
        "a topic's copy for a subscriber is missing": lambda h: h.ledger.acts.remove(h.audit),
        "an order's only payment is late": lambda h: setattr(h.effect("paid"), "what", "late"),
        "a race's loser is no dead letter": lambda h: h.drop("dead"),
        "an unknown act is half applied": lambda h: (unknown(h.work), h.drop("answered")),
    },
    "twice": {
        "an effect is repeated": lambda h: h.effects.append(h.effect("booked")),
        "a message is both taken and late": lambda h: h.effects.append(Effect("late", h.pay.id, "o")),
        "two workers commit one task": lambda h: h.had("job", ("worked", h.act("work", "j"))),
        "two acknowledgements of one message are confirmed": lambda h: h.act("audit", "o"),
    },
    "invented": {
        "an effect has no act": lambda h: h.effects.append(Effect("entered", 999, "b")),
        "a refused act has an effect": lambda h: setattr(h.finish, "outcome", Outcome.REFUSED),
        "a message reaches another key": lambda h: setattr(h.effect("paid"), "key", "p"),
        "a payment is a dead letter": lambda h: setattr(h.effect("paid"), "what", "dead"),
        "a call has no step": lambda h: h.ledger.calls.append(("p", "key-2")),
        "a delivery was never published": lambda h: h.act("audit", "p"),
    },
    "torn": {"half of a transaction is applied": lambda h: (unknown(*h.entries), h.drop("entered", 3))},
    "order": {
        "an entry passes one that was acknowledged": lambda h: h.swap_entries(0, 1),
        "a frame passes another on its connection": lambda h: h.swap_entries(2, 3),
    },
    "one owner": {
        "a second instance has the key": lambda h: setattr(h.effect("entered", 1), "instance", "other"),
        "a step forgets the one before": lambda h: setattr(h.effect("entered", 1), "detail", 1),
    },
    "one winner": {
        "both win": lambda h: h.effects.append(replace(h.effect("rang"), key="r")),
        "neither wins": lambda h: h.drop("rang"),
        "an alarm is early": lambda h: setattr(h.effect("rang"), "detail", 49),
    },
    "timely": {
        "a message that was accepted in time loses": lambda h: sent(h.late, 30, 40),
        "a request is refused before the alarm is due": lambda h: (
            h.drop("won"),
            setattr(h.finish, "outcome", Outcome.REFUSED),
        ),
        "a message that was sent too late wins": lambda h: sent(h.finish, 55, 60),
    },
    "call keys": {
        "a repeated call has a new key": lambda h: h.ledger.calls.append(("o", "key-2")),
        "two orders share a key": lambda h: h.ledger.calls.append(("p", "key-1")),
        "an order goes on without a call": lambda h: h.ledger.calls.clear(),
    },
    "answers": {
        "a receipt names another instance": lambda h: h.place.answer.update(instanceId="other"),
        "a reply is another request's": lambda h: h.quote.answer.update(price=1),
    },
    "stuck": {
        "an instance has an incident": lambda h: h.instances.update(job={"incident": 1}),
        "a message stays on its queue": lambda h: h.queues.update(jobs=counts(waiting=1)),
        "a message stays leased": lambda h: h.queues.update(audit=counts(leased=1)),
        "an early message stays held": lambda h: setattr(h.effect("paid"), "what", "held"),
    },
    "counters": {
        "an instance is counted twice": lambda h: h.instances.update(job={"completed": 2}),
        "a queue's counts do not add up": lambda h: h.queues["jobs"].update(consumed=2),
        "a queue counts more than it had": lambda h: h.queues.update(jobs=counts(consumed=2)),
        "a dead letter is counted as consumed": lambda h: h.queues.update(finishes=counts(consumed=1)),
    },
    "complaints": {"a client gets a 500": lambda h: h.ledger.complaints.append("500")},
}


def test_a_sound_history_breaks_no_rule():
    assert History().broken_rules() == set()


@pytest.mark.parametrize(("rule", "case"), [(rule, case) for rule, cases in DOCTORINGS.items() for case in cases])
def test_a_doctored_history_breaks_its_rule(rule, case):
    history = History()
    DOCTORINGS[rule][case](history)
    assert rule in history.broken_rules()


def test_every_rule_has_a_doctored_history():
    assert {rule.__name__.replace("_", " ") for rule in RULES} == set(DOCTORINGS)


def test_an_unknown_act_may_be_applied_late_or_not_at_all():
    history = History()
    unknown(history.entries[0], history.act("enter", "a", "entries"))
    history.swap_entries(0, 1)
    assert history.broken_rules() == set()


@pytest.mark.parametrize("answered_ms", [60, None])
def test_a_message_that_was_under_way_when_the_alarm_fell_due_may_win_or_lose(answered_ms):
    history = History()
    sent(history.finish, 40, answered_ms)
    sent(history.late, 40, answered_ms)
    assert history.broken_rules() == set()


def test_a_race_is_close_if_its_timely_message_is_taken_after_the_alarm_was_due():
    history = History()
    assert close_races(Evidence(history.ledger, Results(history.effects))) == 0
    history.effect("won").detail = 900
    assert close_races(Evidence(history.ledger, Results(history.effects))) == 1
    assert history.broken_rules() == set()


def test_acts_that_overlap_in_time_may_be_applied_in_either_order():
    history = History()
    history.entries[0].acknowledged_at += 1
    history.swap_entries(0, 1)
    assert history.broken_rules() == set()
