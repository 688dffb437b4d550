"""What one run or several came to. It is made of counts, so that those of several seeds can be added up."""

from collections import Counter
from dataclasses import dataclass, field, fields

from .checker import Evidence, Finding, close_races
from .cluster import TURN_TIMEOUT
from .ledger import Ledger, Outcome, Results

SHOWN_PER_RULE = 5


@dataclass
class Summary:
    seeds: list[int] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    outcomes: Counter[str] = field(default_factory=Counter)
    # The acknowledged acts of the clients that are programs.
    programs: Counter[str] = field(default_factory=Counter)
    effects: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    lock_times: list[float] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def count(self, ledger: Ledger, results: Results) -> None:
        applied = {effect.act for effect in results.effects}
        unknown = [act.id in applied for act in ledger.acts if act.outcome is Outcome.UNKNOWN and act.kind != "audit"]
        self.outcomes.update(act.outcome.value for act in ledger.acts)
        acknowledged = [act for act in ledger.acts if act.outcome is Outcome.ACKNOWLEDGED]
        self.programs.update(f"{act.protocol} {act.kind}" for act in acknowledged if act.protocol)
        self.effects.update(effect.what for effect in results.effects)
        self.counts.update(
            completed=sum(counts["completed"] for counts in results.instances.values()),
            unknown=len(unknown),
            unknown_but_applied=sum(unknown),
            repeated=sum(act.attempts > 1 for act in ledger.acts),
            close_races=close_races(Evidence(ledger, results)),
            calls=len(ledger.calls),
        )

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    def __str__(self) -> str:
        counts, effects, rules = self.counts, self.effects, Counter(finding.rule for finding in self.findings)
        rows = {
            "Seeds" if self.seeds[1:] else "Seed": ", ".join(map(str, self.seeds)),
            "Time": f"{counts['seconds']:,} s",
            "Instances completed": f"{counts['completed']:,}",
            "Faults": f"{self.faults.total():,}: {_listed(self.faults) or 'none'}",
            "Clients' acts": f"{self.outcomes.total():,}: {_listed(self.outcomes)}",
            "Acknowledged over OpenWire and AMQP": _listed(self.programs) or "none",
            "Sends of unknown outcome": f"{counts['unknown']:,}, of which {counts['unknown_but_applied']:,} had been"
            " applied",
            "Requests repeated with their key": f"{counts['repeated']:,}",
            "Races": f"{effects['won']:,} won by the message, {effects['rang']:,} by the alarm",
            "Timely messages that won although the alarm was overdue": f"{counts['close_races']:,}",
            "Entries on the hot keys": f"{effects['entered']:,}",
            "HTTP calls": f"{counts['calls']:,} for {effects['charged']:,} orders",
            "A frozen node's locks were gone after": f"{max(self.lock_times, default=0):.1f} s at most, with a turn"
            f" timeout of {TURN_TIMEOUT} s",
            "Effects checked": f"{effects.total():,}",
            "Violations": _listed(rules) or "none",
        }
        lines = ["| Run | Result |", "| --- | --- |", *(f"| {name} | {value} |" for name, value in rows.items())]
        for rule in rules:
            lines += [str(finding) for finding in self.findings if finding.rule == rule][:SHOWN_PER_RULE]
        return "\n".join(lines)


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items()))
