"""A long chaos run: `python -m chaos`. It exits with 1 on any violation, and then keeps the nodes' logs."""

import argparse
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

from .plan import Plan
from .run import run


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=...", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="picks the workload and the faults")
    parser.add_argument("--instances", type=int, default=100_000, help="the least number to run")
    parser.add_argument("--faults", type=int, default=100, help="how many to deal out")
    parser.add_argument("--rate", type=int, default=Plan.rate, help="instances a second, at most")
    parser.add_argument("--clients", type=int, default=Plan.clients, help="senders at work at once")
    parser.add_argument("--time-limit", type=int, default=Plan.time_limit, help="seconds for load and faults")
    plan = Plan(**vars(parser.parse_args()))
    folder = Path(tempfile.mkdtemp(prefix="baton-chaos-"))
    print(f"Seed {plan.seed}. The nodes' logs are in {folder}", file=sys.stderr)
    report = run(plan, folder, tell=lambda line: print(line, file=sys.stderr))
    print(report)
    if not report.findings:
        shutil.rmtree(folder)
    return int(bool(report.findings))


if __name__ == "__main__":
    sys.exit(main())
