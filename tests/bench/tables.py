"""How figures are written: in Markdown tables, whose last column says whether the target was met."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple


class Row(NamedTuple):
    cells: list[str]
    # None for a figure that has no target.
    met: bool | None

    def __str__(self) -> str:
        return _line([*self.cells, {True: "met", False: "MISSED", None: ""}[self.met]])


def _line(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float], unit: str = "") -> str:
    """The median, with the least and the greatest."""
    ends = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return f"{number(median(values))}{unit}{ends}"


def heading(title: str, columns: Sequence[str]) -> str:
    return "\n".join([f"\n## {title}\n", _line([*columns, ""]), _line(["---"] * (len(columns) + 1))])
