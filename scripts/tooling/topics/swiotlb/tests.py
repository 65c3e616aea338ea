# SPDX-License-Identifier: GPL-2.0
"""The allocator's part of make test and make test-full."""

import dataclasses
import re

from ... import arch, kernel, packages, steps, suites, workspace
from ...arch import RISCV, X86
from ...guest import Guest
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure
from . import disks, native

KUNIT_GLOB = "swiotlb"
NATIVE = ("failures-lists", "failures-static", "failures-dynamic", "pools-static", "pools-dynamic",
          "model-static", "model-dynamic", "threads-tsan", "threads-tsan_dynamic")
FUZZ_SECONDS = 60
# A request that is larger than the pool would never be served.
SMALL_REQUESTS = "echo 128 >/sys/block/vda/queue/max_sectors_kb || exit\n"
HOTPLUG = """cpus=/sys/devices/system/cpu cycles=0
while [ ! -e /tmp/done ]; do
    cpu=$((cycles % 3 + 1))
    echo 0 >$cpus/cpu$cpu/online && sleep 0.2 && echo 1 >$cpus/cpu$cpu/online || exit
    echo $((cycles % 2)) >/sys/kernel/debug/swiotlb/io_tlb_track_hiwater
    echo hotplugs $((cycles += 1)) >/tmp/cycles
    sleep 0.2
done &
"""


def _in_guests(results: Results, built: Kernel) -> None:
    suites.kunit_qemu(results, Guest(built, f"KUnit swiotlb on {built.title}", cpus=4), KUNIT_GLOB)
    program = kernel.build_programs("tools/testing/selftests/swiotlb", built.arch) / "bounce_test"
    for name, disk in disks.DISKS.items():
        machine = disks.guest(built, f"Bouncing to {name} on {built.title}", cpus=4)
        suites.kselftest(results, dataclasses.replace(machine, debian=[], files=[program]),
                         f"{disks.WAIT}SWIOTLB_SCRATCH_DISK={disk} bounce_test")


def _stress(results: Results, built: Kernel) -> None:
    """Each batch of fio's is about as large as the 1 MiB pool, and CPUs go and come."""
    machine = disks.guest(built, f"Exhausting swiotlb on {built.title}", cpus=4, slots="512")
    with results.case(machine.title):
        seen = disks.counters(machine.run(
            SMALL_REQUESTS + HOTPLUG
            + disks.verify("--bsrange=4k-128k --iodepth=64 --iodepth_batch=16 --numjobs=4 "
                           "--size=8m --offset_increment=8m")
            + f"touch /tmp/done\nwait $! || exit\ncat /tmp/cycles\n{disks.STATS}").out)
        if not disks.failures(seen) or not seen.get("hotplugs") or seen["bad_calls"]:
            raise Failure(f"expected failed maps, hotplugs and no bad calls, but saw {seen}")


def _native(results: Results, *names: str, seeds: int = 40) -> None:
    programs = native.build()
    for name in names:
        suites.native(results, f"swiotlb {name}, native",
                      ["env", f"SEEDS={seeds}", programs / name], timeout=1800)


def _fuzz() -> None:
    packages.need("clang", "libclang-rt-dev")
    program = native.build("fuzz") / "fuzz-clang"
    with workspace.scratch("fuzz") as corpus:
        steps.step("Fuzzing swiotlb", [program, f"-max_total_time={FUZZ_SECONDS}", "-len_control=0",
                                       f"-artifact_prefix={program}-", corpus],
                   timeout=10 * FUZZ_SECONDS)


def _compiles(target: arch.Arch, flavour: str, *objects: str) -> None:
    built = kernel.configured(flavour, target, flavour)
    output = built.make(f"Compiling swiotlb for {built.title}", "W=1", "kernel/dma/", *objects)
    if warnings := re.findall(r".*swiotlb.*: warning: .*", output):
        raise Failure("\n".join(warnings))


def quick(results: Results) -> None:
    _native(results, *NATIVE)
    _in_guests(results, kernel.for_tests(X86))
    _stress(results, kernel.for_tests(X86))


def full(results: Results) -> None:
    _native(results, "model-static", "model-dynamic", seeds=500)
    with results.case("swiotlb under libFuzzer"):
        _fuzz()
    # This kernel's pool is dynamic.
    _in_guests(results, kernel.for_tests(RISCV))
    for variant in ("kasan", "rt"):
        _in_guests(results, kernel.for_tests(X86, variant))
        _stress(results, kernel.for_tests(X86, variant))
    for name, flavour, *objects in (("i386", "highmem"), ("arm64", "restricted"),
                                    ("x86_64", "xen", "drivers/xen/swiotlb-xen.o")):
        with results.case(f"swiotlb compiles for {name} with {flavour}"):
            _compiles(arch.named(name), flavour, *objects)
