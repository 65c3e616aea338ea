# SPDX-License-Identifier: GPL-2.0
"""swiotlb.c and the bitmap allocator in user space: the build, and the benchmark."""

import statistics
from pathlib import Path

from ... import bench, git, kernel, settings, steps
from ...arch import X86
from ...bench import NO_SLOWER, Row

# These sum up many cases, or name one, and so need them all.
SUMMARIES = ("geomean", "worst", "4k-32-2t")
TARGETS = {"fit": 15, "fail-time": 50}


def build(*args: str) -> Path:
    return kernel.build_programs("tools/testing/swiotlb", X86, *args)


def _row(line: str) -> Row:
    case, unit, stock, ours, limit, stock_tail, our_tail = line.split("\t")
    return Row(case, unit, "native" if unit == "ns" else "count", float(stock), float(ours),
               None if limit == "-" else float(limit), higher_is_better=unit != "ns",
               target=TARGETS.get(case, NO_SLOWER),
               note="" if our_tail == "-" else f"p99.9: {stock_tail} against {our_tail} ns")


def _summaries(cells: list[Row]) -> list[Row]:
    grid = [row for row in cells if row.case.endswith(("t-64m", "t-1g"))]
    worst = min((row for row in cells if row.kind == "native"), key=lambda row: row.ratio)
    pair = next(row for row in grid if row.case == "4k-32-2t-1g")
    stock, ours, limit = map(statistics.geometric_mean,
                             zip(*((row.stock, row.tollfree, row.limit) for row in grid)))
    return [Row("geomean", "ns", "native", stock, ours, limit, target=3),
            Row("worst", "ns", "native", worst.stock, worst.tollfree, worst.limit,
                target=NO_SLOWER, note=worst.case),
            Row("4k-32-2t", "ns", "native", pair.stock, pair.tollfree, pair.limit, target=4)]


def rows() -> list[Row]:
    stock = settings.BUILD / "bench" / "stock-swiotlb.c"
    steps.write(stock, git.raw("show", "base:kernel/dma/swiotlb.c"))
    program = build("bench", f"STOCK={stock}") / "bench"
    everything = any(map(bench.wanted, SUMMARIES))
    cells = [_row(line) for line in steps.step(
        "Timing swiotlb natively", [program, *([] if everything else settings.CASES.split())],
        timeout=1800).splitlines()]
    return _summaries(cells) + cells if everything else cells
