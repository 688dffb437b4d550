"""Runs the measurements and prints a table for each part. Progress goes to standard error."""

import argparse
import sys
import traceback
from pathlib import Path

from harness.postgres import TUNING, Postgres

from . import mappings, speed
from .cases import Case, all_cases
from .chart import chart
from .connectors import rows as connectors
from .parts import PARTS
from .rig import Rig
from .stage import Stopped
from .tables import Row, heading
from .targets import TARGETS, WITH_PEERS


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument(
        "only", nargs="*", help="growth, memory, neighbours, speed, peers, connectors, mappings, or any of --list"
    )
    parser.add_argument("--list", action="store_true", help="print the names, and run nothing")
    parser.add_argument("--rounds", type=int, default=3, help="of each rate and latency")
    parser.add_argument("--long-rounds", type=int, default=1, help="of the measures of speed that take minutes")
    parser.add_argument("--seconds", type=int, default=10, help="for which each rate is measured")
    parser.add_argument("--warmup", type=int, default=3, help="seconds before each rate; some peers get more")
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


def _names(cases: list[Case]) -> dict[str, set[str]]:
    """Each thing that can be run, with all the names that choose it."""
    names = {case.name: {case.name, case.part, case.name.partition(".")[0]} for case in cases}
    names |= {f"speed.{target.name}": {f"speed.{target.name}", "speed"} for target in TARGETS}
    for name in WITH_PEERS:
        names[f"speed.{name}"].add("peers")
    names |= {f"connectors.{name}": {f"connectors.{name}", "connectors"} for name in connectors.names()}
    names |= {f"mappings.{name}": {f"mappings.{name}", "mappings"} for name in mappings.NAMES}
    return names


def main() -> None:
    options, cases, failed = _options(), all_cases(), set()
    names = _names(cases)
    if unknown := set(options.only).difference(*names.values()):
        sys.exit(f"Nothing is named {', '.join(sorted(unknown))}. --list prints the names.")
    chosen = [name for name, known_as in names.items() if not options.only or known_as & set(options.only)]
    if options.list:
        print("\n".join(chosen))
        return

    measures = speed.Speed([target for target in TARGETS if f"speed.{target.name}" in chosen])
    mapped = mappings.Mappings([name for name in mappings.NAMES if f"mappings.{name}" in chosen], options.rounds)
    with Postgres(**TUNING) as postgres:
        rig = Rig(postgres, options.warmup, options.seconds, options.scale, options.patience)
        rows = _run_cases(rig, [case for case in cases if case.name in chosen], failed)
        if mapped.names:
            print(heading(mappings.TITLE, mappings.COLUMNS), flush=True)
            for row in mapped.rows(rig):
                rows.append(row)
                print(row, flush=True)
        measures.measure(rig, options.rounds, options.long_rounds)
    if measures.targets:
        print(heading(speed.TITLE, speed.COLUMNS), *measures.rows(), sep="\n")
    modules = [name for name in connectors.names() if f"connectors.{name}" in chosen]
    beside = connectors.measure(modules, options.seconds, options.rounds)
    if beside.targets:
        print(heading(connectors.TITLE, speed.COLUMNS), *beside.rows(), sep="\n")
    verdicts = [row.met for row in rows + measures.rows() + beside.rows()]
    print(f"\n{verdicts.count(True)} met, {verdicts.count(False)} missed.")
    for reason in sorted(set(measures.missing.values())):
        print(f"{reason}, so its targets were not measured.")
    if (measures.targets or beside.targets) and options.rounds < 3:
        print("A trial: a target of speed needs three rounds.")
    if options.scale != 1:
        print(f"A trial: the growth cases and the large ones had {options.scale} times their stated size.")
    if options.chart:
        options.chart.write_text(chart(measures.rounds))
    if failed := failed | mapped.failed | measures.failed | beside.failed:
        sys.exit(f"These failed: {', '.join(sorted(failed))}")


main()
