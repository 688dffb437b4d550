"""Runs the measurements and prints a table for each part. Progress goes to standard error."""

import argparse
import sys
import traceback
from pathlib import Path

from harness.postgres import TUNING, Postgres

from . import endurance, rates, targets
from .cases import Case, all_cases
from .chart import chart
from .parts import PARTS
from .rig import Rig
from .stage import Stopped
from .tables import Row, heading

REPEATED = [rates.correlate, rates.straight, rates.latency, rates.queue]
LONG = [endurance.waiting, endurance.backlog, endurance.steady, endurance.timers, endurance.wal, endurance.idle]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("only", nargs="*", help="parts, files of cases, cases or measures of speed; by default all")
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument("--rounds", type=int, default=3, help="of the comparisons with peers; the rest run once")
    parser.add_argument("--seconds", type=int, default=10, help="for which each rate is measured")
    parser.add_argument("--warmup", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the growth cases and the large ones, for a trial")
    parser.add_argument("--patience", type=float, default=90, help="the seconds after which a case is given up")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the comparisons with peers in")
    return parser.parse_args()


def _run_cases(rig: Rig, cases: list[Case], failed: set[str]) -> list[Row]:
    rows = []
    for name, part in PARTS.items():
        if chosen := [case for case in cases if case.part == name]:
            print(heading(part.title, ["Case", "Name", *part.columns]), flush=True)
        for case in chosen:
            try:
                cells, met = part.measure(rig, case)
            except Stopped as reason:
                cells, met = [str(reason)], False
            except Exception:
                traceback.print_exc()
                failed.add(case.name)
                cells, met = ["failed"], False
            rows.append(Row([case.title, case.name, *cells, *[""] * (len(part.columns) - len(cells))], met))
            print(rows[-1], flush=True)
    return rows


def main() -> None:
    options, cases, failed = _options(), all_cases(), set()
    names = {case.name: {case.name, case.part, case.name.partition(".")[0]} for case in cases}
    names |= {measure.__name__: {measure.__name__, "speed"} for measure in REPEATED + LONG}
    if unknown := set(options.only).difference(PARTS, *names.values()):
        sys.exit(f"Nothing is named {', '.join(sorted(unknown))}. --list prints the names.")
    chosen = [name for name, known_as in names.items() if not options.only or known_as & set(options.only)]
    if options.list:
        print("\n".join(chosen))
        return

    rounds = []
    with Postgres(**TUNING) as postgres:
        rig = Rig(postgres, options.warmup, options.seconds, options.scale, options.patience)
        rows = _run_cases(rig, [case for case in cases if case.name in chosen], failed)
        for measure in REPEATED * options.rounds + LONG:
            if measure.__name__ not in chosen:
                continue
            try:
                rounds.append(measure(rig))
                print(", ".join(f"{name} {value:,.2f}" for name, value in rounds[-1].items()), file=sys.stderr)
            except Exception:
                # The other figures have taken too long to be thrown away.
                traceback.print_exc()
                failed.add(measure.__name__)
    if speed := list(targets.rows(rounds)):
        print(heading("Speed", targets.COLUMNS), *speed, sep="\n")
    verdicts = [row.met for row in rows + speed]
    print(f"\n{verdicts.count(True)} met, {verdicts.count(False)} missed.")
    if options.scale != 1:
        print(f"A trial: the growth cases and the large ones had {options.scale} times their stated size.")
    if options.chart:
        options.chart.write_text(chart(rounds))
    if failed:
        sys.exit(f"These failed, and their rows are missing or have fewer rounds: {', '.join(sorted(failed))}")


main()
