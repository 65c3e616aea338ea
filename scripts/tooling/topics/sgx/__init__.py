# SPDX-License-Identifier: GPL-2.0
"""SGX enclave memory."""

from ...arch import X86
from ...bench import Row
from ...kernel import Kernel
from ...results import Results
from ...topic import Topic
from . import benchmark, model, tests


class Sgx(Topic):
    name = "sgx"
    arches = (X86,)
    options = ("X86_SGX_BATCH", "X86_SGX_FAULT_AHEAD", "X86_SGX_WILLNEED", "X86_SGX_STATS")
    kunitconfig = "arch/x86/kernel/cpu/sgx/tests/policy"
    kunit_glob = "sgx_ahead_policy"

    def run(self, kernel: Kernel) -> list[str]:
        for option in ("X86_SGX_MODEL", "X86_SGX_STATS"):
            if not kernel.has(option):
                return [f"Nothing to show: without SGX hardware, this needs CONFIG_{option}."]
        machine = model.guest(kernel, "Running an enclave on the SGX model", "creep", epc="32M")
        out = machine.with_user_settings().run(
            "creep -n -m grow -s 4 -c 10 && cat /sys/kernel/debug/x86/sgx_stats").out
        seen = model.counts(out)
        return ["On a software MODEL of SGX, not on hardware. It gives no confidentiality.",
                "An enclave grew by 4 MiB, wrote it twice and trimmed it, ten times over.",
                f"It added {seen['eaug']} pages in {seen['faults']} faults, and trimmed them with "
                f"{seen['ipi_rounds']} IPI rounds and {seen['zaps']} zaps (count).",
                f"EPC pages lost: {model.pages_lost(out)} (count)."]

    def test(self, results: Results) -> None:
        tests.quick(results)

    def test_full(self, results: Results) -> None:
        tests.full(results)

    def bench(self) -> list[Row]:
        return benchmark.rows()


TOPIC = Sgx()
