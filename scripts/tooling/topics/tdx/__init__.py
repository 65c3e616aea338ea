# SPDX-License-Identifier: GPL-2.0
"""Memory acceptance in confidential guests."""

from ...arch import X86
from ...bench import Row
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure
from ...topic import Topic
from . import benchmark, model, tests


class Tdx(Topic):
    name = "tdx"
    arches = (X86,)
    options = ("UNACCEPTED_MEMORY_AHEAD", "UNACCEPTED_MEMORY_STATS", "INTEL_TDX_ACCEPT_SKIP_1G")
    kunitconfig = "mm/tests"
    kunit_glob = tests.KUNIT_GLOB

    def run(self, kernel: Kernel) -> list[str]:
        for option in ("INTEL_TDX_ACCEPT_MODEL", "UNACCEPTED_MEMORY_STATS", "HUGETLBFS"):
            if not kernel.has(option):
                return [f"Nothing to show: without TDX hardware, this needs CONFIG_{option}."]
        machine = model.timed(model.guest(kernel, "Accepting memory on the TDX model", "4k", gib=2))
        seen = model.values(machine.with_user_settings().run(
            f"if grep -q 'Unaccepted: *0 kB' /proc/meminfo; then echo none_left 1\n"
            f"else accept_bench -s 256 -p {benchmark.PACE_NS} || exit; fi\n{model.COUNTERS}"
            f"echo violations $(cat {model.FILES}/violations)").out)
        if seen.get("violations") != 0:
            raise Failure("the model did not start, or saw unaccepted memory in use")
        lines = ["On a software MODEL of TDX that spends 8 us on each 4 KiB, not on hardware."]
        if "none_left" not in seen:
            lines += [
                f"A task touched 256 MiB and accepted "
                f"{seen['foreground_bytes@256'] / model.MIB:.0f} MiB itself; workers accepted "
                f"{seen['background_bytes@256'] / model.MIB:.0f} MiB (modelled).",
                f"Its p99.99 first touch took {seen['p9999_ns@256'] / 1000:.0f} us (modelled)."]
        return [*lines, "Accept calls since boot (count): " + ", ".join(
            f"{label} {seen[f'{size}_ok']:.0f} of {seen[f'{size}_calls']:.0f}"
            for size, label in (("4k", "4 KiB"), ("2m", "2 MiB"), ("1g", "1 GiB"))) + " succeeded."]

    def test(self, results: Results) -> None:
        tests.quick(results)

    def test_full(self, results: Results) -> None:
        tests.full(results)

    def bench(self) -> list[Row]:
        return benchmark.rows()


TOPIC = Tdx()
