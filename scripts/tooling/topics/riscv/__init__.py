# SPDX-License-Identifier: GPL-2.0
"""Lazy TLB fences on RISC-V."""

import re

from ...arch import RISCV
from ...bench import Row
from ...guest import Guest
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure
from ...topic import Topic
from . import checks, harts, measure


class Riscv(Topic):
    name = "riscv"
    arches = (RISCV,)
    options = ("RISCV_LAZY_FENCE", "RISCV_FENCE_STATS")
    kunitconfig = "arch/riscv/mm/tests/.kunitconfig"
    kunit_glob = "riscv_fence_policy"

    def run(self, kernel: Kernel) -> list[str]:
        if not kernel.has("RISCV_LAZY_FENCE"):
            return ["lazy fences are off: every new user page gets a fence, unless with Svvptc"]
        machine = Guest(kernel, "Mapping pages", files=[harts.programs() / "fence_bench"])
        outcome = machine.with_user_settings().run(
            "dmesg | grep riscv-fence:; fence_bench anon file cow fork-exec || exit\n"
            "cat /sys/kernel/debug/riscv_fence_stats 2>/dev/null || true")
        lines = [f"mode: {said}" for said in re.findall(r"riscv-fence: (.*)", outcome.out)]
        if not lines:
            raise Failure(f"the kernel chose no fence mode. Its log is {outcome.console_log}")
        count = {name: int(total)
                 for name, total in re.findall(r"^(\w+) +(\d+) ", outcome.out, re.M)}
        if not count:
            return [*lines, "no counts: they need CONFIG_RISCV_FENCE_STATS"]
        fenced = sum(count[f"local_{why}"] for why in ("map", "fault", "upgrade"))
        return [*lines, "counts for boot, first touch, a mapped file, copy-on-write and exec:",
                f"  preventive fences: {count['skipped']} skipped, {fenced} run",
                f"  spurious faults, each with a fence: {count['spurious_faults']}",
                f"  fences saved: {count['skipped'] - count['spurious_faults']}"]

    def test(self, results: Results) -> None:
        checks.quick(results)

    def test_full(self, results: Results) -> None:
        checks.full(results)

    def bench(self) -> list[Row]:
        return measure.rows()


TOPIC = Riscv()
