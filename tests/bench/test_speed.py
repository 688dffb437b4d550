"""How the benchmark judges its figures, and that every name in it leads somewhere."""

from bench import endurance, rates
from bench.cases import all_cases
from bench.parts import PARTS
from bench.speed import Speed
from bench.targets import TARGETS, Target

RATE = Target("rate", "A rate", "own: n", "/s", "peer: n", least=2, of_peer=True)
LATENCY = Target("latency", "A latency", "own: n", " ms", "peer: n", most=0.5, of_peer=True)


def row(target, *rounds, missing=None):
    speed = Speed([target])
    speed.rounds = [dict(zip(["own: n", "peer: n"], figures, strict=False)) for figures in rounds]
    speed.missing = missing or {}
    return speed.rows()[0]


def test_a_peers_slow_rounds_meet_no_target():
    assert row(RATE, (200, 100), (200, 90), (210, 100)).met is True
    assert row(RATE, (200, 110), (200, 50), (210, 50)).met is False
    assert row(LATENCY, (5, 10), (5, 11), (4, 10)).met is True
    assert row(LATENCY, (5, 9), (5, 20), (4, 20)).met is False


def test_one_fast_round_of_batons_meets_no_target():
    assert row(RATE, (900, 100), (190, 100), (190, 100)).met is False


def test_a_missing_peer_is_named_and_its_target_is_neither_met_nor_missed():
    found = row(RATE, (200,), missing={"peer": "The peer is not installed"})

    assert found.met is None
    assert "Not measured: The peer is not installed" in str(found)


def test_every_target_has_its_runs_and_every_part_has_cases():
    figures = {figure for target in TARGETS for figure in (target.figure, target.yardstick) if figure}

    assert {figure.partition(": ")[0] for figure in figures} == {*rates.RUNS, *endurance.RUNS}
    assert {case.part for case in all_cases()} == set(PARTS)
