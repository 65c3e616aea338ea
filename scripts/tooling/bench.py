# SPDX-License-Identifier: GPL-2.0
"""Benchmark results: interleaved runs, the table and the TSV file."""

import dataclasses
import fnmatch
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Literal

from . import chart, settings, steps

HEADER = ("case", "unit", "kind", "stock", "tollfree", "ratio", "limit")
NO_SLOWER = 0.97


@dataclasses.dataclass
class Row:
    case: str
    unit: str
    kind: Literal["native", "count", "emulated", "modelled"]
    stock: float
    tollfree: float
    # The best possible value, in the same unit.
    limit: float | None = None
    higher_is_better: bool = False
    # The lowest ratio that meets the goal.
    target: float | None = None
    # Shown in the table after the verdict, and not saved.
    note: str = ""

    @property
    def ratio(self) -> float:
        """Above 1 is better than stock."""
        top, bottom = self.stock, self.tollfree
        if self.higher_is_better:
            top, bottom = bottom, top
        if top == bottom:
            return 1.0
        return top / bottom if bottom else math.inf

    def cells(self) -> list[str]:
        return [self.case, self.unit, self.kind, _number(self.stock), _number(self.tollfree),
                f"{self.ratio:.2f}", "-" if self.limit is None else _number(self.limit)]

    def verdict(self) -> str:
        if self.target is None:
            return ""
        return f"{'meets' if self.ratio >= self.target else 'MISSES'} {self.target:g}x"


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def wanted(case: str) -> bool:
    """Whether CASES=, a list of globs, asks for this case."""
    return any(fnmatch.fnmatch(case, glob) for glob in settings.CASES.split() or ["*"])


def interleave(sides: Mapping[str, Callable[[], Mapping[str, float]]],
               rounds: int) -> dict[str, dict[str, list[float]]]:
    """Call each side in turn, starting with another each round. Returns samples[side][name]."""
    samples: dict[str, dict[str, list[float]]] = {side: {} for side in sides}
    order = list(sides)
    for _ in range(rounds):
        for side in order:
            for name, value in sides[side]().items():
                samples[side].setdefault(name, []).append(value)
        order = order[1:] + order[:1]
    return samples


def no_slower(stock_samples: Sequence[float]) -> float:
    """The target for "no slower": 0.97, or the spread of stock against itself if that is wider."""
    middle = statistics.median(stock_samples)
    spread = (max(stock_samples) - min(stock_samples)) / middle if middle else 0
    return round(min(NO_SLOWER, 1 / (1 + spread)), 2)


def report(topic: str, rows: Sequence[Row]) -> None:
    table = [[*HEADER, ""], *([*row.cells(), f"{row.verdict()} {row.note}".strip()]
                              for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    for line in table:
        print("  ".join(cell.rjust(width) if 3 <= n < len(HEADER) else cell.ljust(width)
                        for n, (cell, width) in enumerate(zip(line, widths))).rstrip())
    tsv = settings.BUILD / "bench" / f"{topic}.tsv"
    steps.write(tsv, "".join("\t".join(line[:-1]) + "\n" for line in table).encode())
    steps.write(tsv.with_suffix(".svg"),
                chart.bars(f"{topic}: times better than stock",
                           [(f"{row.case} ({row.kind})", row.ratio) for row in rows]).encode())
    print(f"Saved as {tsv} and {tsv.with_suffix('.svg').name}")
