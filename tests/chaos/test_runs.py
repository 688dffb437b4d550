"""A short chaos run with every kind of fault finds nothing, and runs with a planted bug find that bug.

Each run has a new seed, which a failure shows. CHAOS_SEED sets it.
"""

import os
import secrets

import pytest

from chaos.plan import Plan
from chaos.programs import PROTOCOLS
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
# The messages of one queue are hidden from the alarms, until those have rung.
DELAYING = """
    create sequence baton.delayed;
    create function baton.delay() returns trigger language plpgsql as $$ begin
        perform nextval('baton.delayed'); new.hidden_until = now() + interval '3 seconds'; return new;
    end $$;
    create trigger delays before insert on baton.messages for each row
    when (new.queue = 'slow') execute function baton.delay()"""


@pytest.fixture
def seed():
    seed = int(os.getenv("CHAOS_SEED") or secrets.randbelow(10**9))
    print(f"CHAOS_SEED={seed}")
    return seed


def found(report, rule):
    return " ".join(finding.detail for finding in report.findings if finding.rule == rule)


@pytest.mark.timeout(600)
def test_every_promise_holds_through_every_kind_of_fault(seed, tmp_path):
    report = run(Plan(seed, instances=600, faults=10, rate=60, clients=16, time_limit=400), tmp_path)
    print(report)
    assert not report.findings, f"the nodes' logs are in {tmp_path}"
    assert len(report.faults) == 10
    assert report.counts["completed"] >= 600
    assert report.counts["close_races"] > 0
    assert set(report.programs) >= {f"{protocol} enter" for protocol in PROTOCOLS}
    assert set(report.effects) >= {"booked", "entered", "won", "rang", "quoted", "worked"}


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
def test_an_alarm_that_overlooks_a_queue_is_caught_beating_timely_messages(seed, tmp_path):
    def plant(nemesis):
        database = nemesis.cluster.database
        database.query(DELAYING)
        nemesis.wait("delay some", lambda: database.query("select 1 from baton.delayed where last_value > 12"))

    report = run(Plan(seed, instances=0, faults=0, rate=60, clients=4), tmp_path, plant)
    print(report)
    assert "before its alarm was due, and lost" in found(report, "timely")


@pytest.mark.long
def test_a_failover_to_a_standby_that_is_not_waited_for_is_caught_losing_messages(seed, tmp_path):
    def plant(nemesis):
        cluster, instances = nemesis.cluster, nemesis.cluster.board.instances
        cluster.databases.add_standby()
        cluster.databases.cut_standby_off(0)
        cluster.database.query("alter system reset synchronous_standby_names")
        cluster.database.query("select pg_reload_conf()")
        enough = instances.value + 50
        nemesis.wait("see the load go on", lambda: instances.value > enough)
        cluster.databases.fail_over()
        cluster.proxy.lead_to(cluster.databases.primary.port)
        nemesis.wait_until_ready()

    report = run(Plan(seed, instances=0, faults=0, rate=60, clients=16, patience=3), tmp_path, plant)
    print(report)
    assert "outcome=acknowledged" in found(report, "lost")


@pytest.mark.long
def test_a_commit_that_is_confirmed_but_rolled_back_is_caught(seed, tmp_path):
    def plant(nemesis):
        # Only a STOMP client's entries have this property.
        for _ in range(6):
            nemesis.spring("teller", "roll_back")

    report = run(Plan(seed, instances=0, faults=0, clients=16), tmp_path, plant)
    print(report)
    assert "kind='enter'" in found(report, "lost")
