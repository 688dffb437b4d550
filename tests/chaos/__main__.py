"""Long chaos runs: `python -m chaos`. It exits with 1 on any violation, and then keeps that run's logs."""

import argparse
import math
import secrets
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor, as_completed

from .board import PROCESSES
from .plan import Plan
from .run import run_and_tell
from .summary import Summary


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=...", formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="picks the workload and the faults")
    parser.add_argument("--seeds", type=int, default=1, help="runs, from that seed on, that share the totals")
    parser.add_argument("--at-once", type=int, default=1, help="how many of those runs go on at a time")
    parser.add_argument("--instances", type=int, default=100_000, help="the least number to run in all")
    parser.add_argument("--faults", type=int, default=100, help="how many to deal out in all")
    parser.add_argument("--rate", type=int, default=Plan.rate, help="instances a second in each run, at most")
    parser.add_argument("--clients", type=int, default=Plan.clients, help="senders at work at once in each run")
    parser.add_argument("--time-limit", type=int, help="seconds for each run's load and faults, if not by its size")
    options = parser.parse_args()
    instances, faults = (math.ceil(total / options.seeds) for total in (options.instances, options.faults))
    time_limit = options.time_limit or 300 + 15 * faults + options.at_once * instances // 100
    seeds = range(options.seed, options.seed + options.seeds)

    total, broken = Summary(), []
    with ProcessPoolExecutor(options.at_once, PROCESSES) as pool:
        plans = [Plan(seed, instances, faults, options.rate, options.clients, time_limit) for seed in seeds]
        runs = {pool.submit(run_and_tell, plan): plan.seed for plan in plans}
        for ended in as_completed(runs):
            if error := ended.exception():
                traceback.print_exception(error)
                broken.append(runs[ended])
                continue
            total += ended.result()
            print(ended.result(), end="\n\n", flush=True)
            # After each run, so that the sums are there if the rest are cut short.
            if total.seeds[1:]:
                print(f"The sums of {len(total.seeds)} runs of {options.seeds}:\n\n{total}\n", flush=True)
    if broken:
        print(f"The runs with these seeds broke off before their verdict, and are in no sum: {broken}")
    return int(bool(total.findings or broken))


if __name__ == "__main__":
    sys.exit(main())
