"""Runs the measurements and prints their table. Progress goes to standard error."""

import argparse
import sys
import traceback
from pathlib import Path

from harness.postgres import TUNING, Postgres

from . import growth, rates
from .chart import chart
from .rig import Rig
from .targets import table

REPEATED = [rates.correlate, rates.straight, rates.latency, rates.queue]
LONG = [growth.waiting, growth.backlog, growth.steady, growth.timers, growth.wal, growth.tenfold, growth.idle]


def main() -> None:
    names = [measurement.__name__ for measurement in REPEATED + LONG]
    parser = argparse.ArgumentParser(prog="make bench ARGS=")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--rounds", type=int, default=3, help="of the comparisons with peers; the rest run once")
    parser.add_argument("--seconds", type=int, default=10, help="for which each rate is measured")
    parser.add_argument("--warmup", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the large cases, for a trial")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the comparisons with peers in")
    options = parser.parse_args()
    if unknown := set(options.only) - set(names):
        parser.error(f"expected any of {', '.join(names)}, found {', '.join(unknown)}")

    rounds, failed = [], set()
    with Postgres(**TUNING) as postgres:
        rig = Rig(postgres, options.warmup, options.seconds, options.scale)
        for measurement in REPEATED * options.rounds + LONG:
            if measurement.__name__ not in (options.only or names):
                continue
            try:
                rounds.append(measurement(rig))
                print(", ".join(f"{name} {value:,.2f}" for name, value in rounds[-1].items()), file=sys.stderr)
            except Exception:
                # The other figures have taken too long to be thrown away.
                traceback.print_exc()
                failed.add(measurement.__name__)
    if options.scale != 1:
        print(f"A trial: the large cases had {options.scale} times their stated size.")
    print(table(rounds))
    if options.chart:
        options.chart.write_text(chart(rounds))
    if failed:
        sys.exit(f"These failed, and their rows are missing or have fewer rounds: {', '.join(sorted(failed))}")


main()
