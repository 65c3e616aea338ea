# SPDX-License-Identifier: GPL-2.0
"""Guests whose memory is unaccepted, on the kernel's software model of TDX."""

import functools
import re
from pathlib import Path

from ... import kernel
from ...arch import X86
from ...guest import Guest
from ...kernel import Kernel

MIB = 1 << 20
COUNTERS = "cat /sys/kernel/debug/unaccepted_memory /sys/kernel/debug/x86/tdx_accept\n"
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


def values(text: str) -> dict[str, float]:
    """The "name value" lines of the counters and of accept_bench."""
    return {name: float(value) for name, value in re.findall(r"^(\S+) +([\d.]+)$", text, re.M)}
