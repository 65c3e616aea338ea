# SPDX-License-Identifier: GPL-2.0
"""The SGX rows of `make bench`. Stock is the model with the driver as the base has it."""

from ... import bench, kernel
from ...arch import X86
from ...bench import Row
from ...kernel import Kernel
from . import model


def _va_leak(sides: dict[str, Kernel]) -> Row:
    lost = {side: model.pages_lost(
        model.guest(built, f"sgx va-leak on {side}", "creep", epc="128M")
        .run("creep -n -m grow -s 4 -c 100", check=False).out) for side, built in sides.items()}
    return Row("va-leak", "pages", "count", lost["stock"], lost["tollfree"], limit=0,
               target=float("inf"), note="EPC lost in 100 cycles of 4 MiB")


def rows() -> list[Row]:
    sides = {"stock": model.stock(), "tollfree": kernel.for_bench(X86)}
    return [_va_leak(sides)] if bench.wanted("va-leak") else []
