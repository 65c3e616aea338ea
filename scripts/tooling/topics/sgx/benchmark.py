# SPDX-License-Identifier: GPL-2.0
"""The SGX rows of `make bench`. Stock is the model with the driver as the base has it."""

import functools
import math
import re
import statistics

from ... import bench, kernel
from ...arch import X86
from ...bench import Row
from ...kernel import Kernel
from . import model

# The unit, the lines of count_bench whose largest is taken, the target and the limit.
COUNTS: dict[str, tuple[str, tuple[str, ...], float, float | None]] = {
    "willneed": ("faults", ("willneed",), math.inf, 0),
    "ahead-up": ("faults", ("ahead-up",), 64, 1),
    "ahead-down": ("faults", ("ahead-down",), 64, 1),
    "sparse": ("pages", ("sparse",), 0.99, None),
    "protect": ("rounds", ("protect.etrack", "protect.ipi_rounds"), 256, 1),
    "trim": ("rounds", ("trim.etrack", "trim.ipi_rounds"), 256, 1),
    "remove": ("flushes", ("remove.zaps",), 64, 1),
}
METHODS = ("plain", "touch", "hint", "ahead")
# Up to twice the EPC. That is small, because swapping is slow under emulation.
TIMED_EPC = "4M"
TIMED = [f"{method}-{1 << order}" for method in METHODS for order in range(12)]
ROUNDS = 5


def _va_leak(sides: dict[str, Kernel]) -> list[Row]:
    lost = {side: model.pages_lost(
        model.guest(built, f"sgx va-leak on {side}", "creep", epc="128M")
        .run("creep -n -m grow -s 4 -c 100", check=False).out) for side, built in sides.items()}
    return [Row("va-leak", "pages", "count", lost["stock"], lost["tollfree"], limit=0,
                target=math.inf, note="EPC lost in 100 cycles of 4 MiB")]


def _counts(sides: dict[str, Kernel]) -> list[Row]:
    seen = {side: model.counts(model.guest(built, f"sgx counts on {side}", "count_bench",
                                           epc="128M").run("count_bench").out)
            for side, built in sides.items()}
    return [Row(case, unit, "count", max(seen["stock"][line] for line in lines),
                max(seen["tollfree"][line] for line in lines), limit=limit, target=target)
            for case, (unit, lines, target, limit) in COUNTS.items()]


def _time_once(side: str, built: Kernel) -> dict[str, float]:
    out = model.guest(built, f"sgx times on {side}", "grow_bench", epc=TIMED_EPC).run(
        "grow_bench 3").out
    return {f"{method}-{pages}": float(time)
            for pages, line in re.findall(r"^# +(\d+) pages:(.*)", out, re.M)
            for method, time in re.findall(r"([a-z]+) +([\d.]+)", line)}


def _times(sides: dict[str, Kernel]) -> list[Row]:
    seen = bench.interleave({side: functools.partial(_time_once, side, built)
                             for side, built in sides.items()}, ROUNDS)
    return [Row(case, "us", "emulated", statistics.median(seen["stock"][case]),
                statistics.median(seen["tollfree"][case]),
                target=bench.no_slower(seen["stock"][case])) for case in TIMED]


def rows() -> list[Row]:
    sides = {"stock": model.stock(), "tollfree": kernel.for_bench(X86)}
    groups = ((_va_leak, ["va-leak"]), (_counts, list(COUNTS)), (_times, TIMED))
    return [row for measure, cases in groups if any(map(bench.wanted, cases))
            for row in measure(sides) if bench.wanted(row.case)]
