"""The part on speed: it makes the runs that the chosen targets need, round by round, and judges their figures."""

import sys
import time
import traceback
from statistics import median

from . import endurance, rates
from .peers import Missing
from .rig import Figures, Rig
from .tables import Row, number, spread
from .targets import Target

TITLE = "Speed: medians, with the least and the greatest. Against a peer, its best round decides"
COLUMNS = ["Measure", "Rounds", "Baton", "Against", "Ratio in each round", "To the peer's best", "Target"]


def _runs_of(target: Target) -> list[str]:
    return [figure.partition(": ")[0] for figure in (target.figure, target.yardstick) if figure]


class Speed:
    def __init__(self, targets: list[Target]) -> None:
        self.targets = targets
        self.rounds: list[Figures] = []
        # By run: why its peer is missing.
        self.missing: dict[str, str] = {}
        self.failed: set[str] = set()

    def measure(self, rig: Rig, rounds: int, long_rounds: int) -> None:
        needed = {run for target in self.targets for run in _runs_of(target)}
        for runs in [rates.RUNS] * rounds + [endurance.RUNS] * long_rounds:
            self.rounds.append({})
            for name in [name for name in runs if name in needed and name not in self.missing]:
                began = time.monotonic()
                try:
                    figures = runs[name](rig)
                except Missing as reason:
                    self.missing[name] = str(reason)
                    print(f"{reason}. Going on without it.", file=sys.stderr)
                except Exception:
                    # The other figures have taken too long to be thrown away.
                    traceback.print_exc()
                    self.failed.add(name)
                else:
                    self.rounds[-1] |= {f"{name}: {figure}": value for figure, value in figures.items()}
                    listed = ", ".join(f"{figure} {number(value)}" for figure, value in figures.items())
                    print(f"{name}: {listed} (in {time.monotonic() - began:.0f} s)", file=sys.stderr)

    def rows(self) -> list[Row]:
        return [self._row(target) for target in self.targets]

    def _all(self, figure: str) -> list[float]:
        return [one[figure] for one in self.rounds if figure in one]

    def _row(self, target: Target) -> Row:
        _, title, figure, unit, yardstick, least, most, of_peer = target
        bound = f"≥ {least}" if least else f"≤ {most}" if most else ""
        own = self._all(figure)
        ratios = [one[figure] / one[yardstick] for one in self.rounds if figure in one and one.get(yardstick)]
        if not (ratios if yardstick else own):
            reason = next((self.missing[run] for run in _runs_of(target) if run in self.missing), "a run failed")
            return Row([title, "0", spread(own, unit) if own else "", f"Not measured: {reason}", "", "", bound], None)
        judged = median(ratios or own)
        if of_peer:
            judged = median(own) / (min if most else max)(self._all(yardstick))
        compared = [spread(self._all(yardstick), unit), spread(ratios)] if yardstick else ["", ""]
        cells = [title, str(len(ratios or own)), spread(own, unit), *compared, number(judged) * of_peer, bound]
        return Row(cells, judged >= least if least else judged <= most if most else None)
