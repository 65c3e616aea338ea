# SPDX-License-Identifier: GPL-2.0
"""The allocator of DMA bounce buffers."""

from ...arch import RISCV, X86
from ...bench import Row
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure
from ...topic import Topic
from . import disks, emulated, native, tests


class Swiotlb(Topic):
    name = "swiotlb"
    arches = (X86, RISCV)
    options = ("SWIOTLB_BITMAP",)
    kunitconfig = "kernel/dma"
    kunit_glob = tests.KUNIT_GLOB

    def run(self, kernel: Kernel) -> list[str]:
        outcome = disks.guest(kernel, "Bouncing fio's I/O").with_user_settings().run(
            disks.verify("--bsrange=4k-32k --size=16m --iodepth=32") + f"{disks.STATS} || true")
        lines = [f"fio wrote {job['write']['io_bytes'] >> 20} MiB to {job['jobname']} and verified "
                 f"{job['read']['io_bytes'] >> 20} MiB" for job in disks.jobs(outcome.out)]
        if not kernel.has("SWIOTLB_BITMAP"):
            return [*lines, "through the stock allocator, which has no counters."]
        seen = disks.counters(outcome.out)
        maps = seen.get("cache_hits", 0) + seen.get("cache_misses", 0)
        if not maps:
            raise Failure("no I/O was bounced. Does APPEND= override swiotlb=force?")
        return [*lines, f"{maps} buffers bounced, {seen['cache_hits'] / maps:.0%} of them from "
                f"a CPU's cache; {disks.failures(seen)} maps failed (count)"]

    def test(self, results: Results) -> None:
        tests.quick(results)

    def test_full(self, results: Results) -> None:
        tests.full(results)

    def bench(self) -> list[Row]:
        return native.rows() + emulated.rows()


TOPIC = Swiotlb()
