# SPDX-License-Identifier: GPL-2.0
"""Guests whose memory is unaccepted, on the kernel's software model of TDX."""

import dataclasses
import functools
import re
from pathlib import Path

from ... import kernel
from ...arch import X86
from ...guest import Guest
from ...kernel import Kernel
from ...steps import Failure

MIB = 1 << 20
# The model's default cost for each 4 KiB.
COST_NS = 8000
COUNTERS = "cat /sys/kernel/debug/unaccepted_memory /sys/kernel/debug/x86/tdx_accept\n"
UNTIL_ALL_ACCEPTED = "until grep -q 'Unaccepted: *0 kB' /proc/meminfo; do sleep 0.2; done\n"
FILES = "/sys/kernel/debug/x86/tdx_accept_model"
HUGE_POOL = "/sys/kernel/mm/hugepages/hugepages-1048576kB/nr_hugepages"
# The flavours of the smallest kernel that runs the model.
SMALL = ("small", "boot", "accept")
# qemu64 has no 1 GiB pages.
HUGE_CPU = "qemu64,+pdpe1gb"


@functools.cache
def programs() -> list[Path]:
    out = kernel.build_programs("tools/testing/selftests/unaccepted_memory", X86)
    return [out / name for name in ("accept_test", "exhaust_test", "kexec_test", "accept_bench")]


def guest(built: Kernel, title: str, model: str, *, gib: int, cpus: int = 2, append: str = "",
          cpu: str = "", nodes: int = 1) -> Guest:
    numa = [arg for node in range(nodes) if nodes > 1 for arg in (
        "-object", f"memory-backend-ram,id=ram{node},size={gib * 1024 // nodes}M",
        "-numa", f"node,memdev=ram{node},"
                 f"cpus={cpus // nodes * node}-{cpus // nodes * (node + 1) - 1}")]
    return Guest(built, title, cpus=cpus, memory=f"{gib}G", cpu=cpu, files=programs(),
                 append=f"tdx_accept_model={model} {append}", timeout=600,
                 qemu_args=["-smp", f"{cpus},sockets={nodes}", *numa])


def timed(machine: Guest) -> Guest:
    """The host's own page faults take milliseconds, so get them over with before power-on."""
    free = re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())
    if free and int(free[1]) >> 20 <= int(machine.memory.removesuffix("G")):
        raise Failure(f"{machine.title} needs {machine.memory}iB of free memory. For smaller "
                      "guests, pick cases such as CASES='eat-1g tail-1g'.")
    return dataclasses.replace(machine, qemu_args=[*machine.qemu_args, "-mem-prealloc"])


def ipi_chain(background: bool) -> str:
    """A script that sends synchronous IPIs, one after another, and reports how that went.

    Each change of the machine check interval calls a function on all CPUs twice.
    """
    return f"""set -e
uptime() {{ cut -d' ' -f1 /proc/uptime; }}
accepted() {{ awk '/^background_bytes/ {{ print $2 }}' /sys/kernel/debug/unaccepted_memory; }}
ipis() {{ awk '/CAL:/ {{ print $2 + $3 }}' /proc/interrupts; }}
echo {COST_NS} >{FILES}/cost_ns
{"echo 1 >/sys/kernel/mm/accept_ahead/background" if background else ""}
bytes=$(accepted) calls=$(ipis) i=0
echo start $(uptime)
while [ $((i += 1)) -le 1000 ]; do
    echo $((300 + i % 2)) >/sys/devices/system/machinecheck/machinecheck0/check_interval
done
echo end $(uptime)
echo accepted $(($(accepted) - bytes))
echo ipis $(($(ipis) - calls))
"""


def values(text: str) -> dict[str, float]:
    """The "name value" lines of the counters and of accept_bench."""
    return {name: float(value) for name, value in re.findall(r"^(\S+) +([\d.]+)$", text, re.M)}
