"""A short chaos run with every kind of fault finds nothing, and runs with a planted bug find that bug.

Each run has a new seed, which a failure shows. CHAOS_SEED sets it.
"""

import os
import secrets

import pytest

from chaos.plan import Plan
from chaos.run import run

# Once in every five rows, the database says that it has done what it has not.
UNRELIABLE = """
    create function baton.skip() returns trigger language plpgsql as 'begin return null; end';
    create sequence baton.insertions;
    create sequence baton.deletions;
    create trigger loses before insert on baton.messages for each row
    when (new.queue = 'entries' and nextval('baton.insertions') % 5 = 0) execute function baton.skip();
    create trigger repeats before delete on baton.messages for each row
    when (old.queue = 'jobs' and nextval('baton.deletions') % 5 = 0) execute function baton.skip()"""


@pytest.fixture
def seed():
    seed = int(os.getenv("CHAOS_SEED") or secrets.randbelow(10**9))
    print(f"CHAOS_SEED={seed}")
    return seed


def found(report, rule):
    return " ".join(finding.detail for finding in report.findings if finding.rule == rule)


@pytest.mark.timeout(600)
def test_every_promise_holds_through_every_kind_of_fault(seed, tmp_path):
    report = run(Plan(seed, instances=600, faults=8, rate=60, clients=16, time_limit=400), tmp_path)
    print(report)
    assert not report.findings, f"the nodes' logs are in {tmp_path}"
    assert len(report.faults) == 8
    assert report.completed >= 600
    kinds = {effect.what for effect in report.results.effects}
    assert kinds >= {"booked", "entered", "won", "rang", "quoted", "worked"}


def test_a_database_that_skips_writes_is_caught_losing_and_repeating_messages(seed, tmp_path):
    def plant(nemesis):
        database = nemesis.cluster.database
        database.query(UNRELIABLE)
        enough = "select 1 from baton.insertions i, baton.deletions d where least(i.last_value, d.last_value) > 25"
        nemesis.wait("skip some", lambda: database.query(enough))

    # A lost message is counted as waiting for ever.
    report = run(Plan(seed, instances=0, faults=0, clients=16, patience=3), tmp_path, plant)
    print(report)
    assert "kind='enter'" in found(report, "lost")
    assert "kind='job'" in found(report, "twice")
    assert "entries counts" in found(report, "counters")


@pytest.mark.long
def test_a_commit_that_is_confirmed_but_rolled_back_is_caught(seed, tmp_path):
    def plant(nemesis):
        # Only a STOMP client's entries have this property.
        for _ in range(6):
            nemesis.spring("teller", "roll_back")

    report = run(Plan(seed, instances=0, faults=0, clients=16), tmp_path, plant)
    print(report)
    assert "kind='enter'" in found(report, "lost")
