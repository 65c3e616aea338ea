# SPDX-License-Identifier: GPL-2.0
"""Guests that run enclaves on the kernel's software model of SGX."""

import functools
import re
from pathlib import Path

from ... import kernel, tree
from ...arch import X86
from ...guest import Guest
from ...kernel import Kernel
from ...steps import Failure

# The last commit before any fix or feature.
STOCK = "x86/sgx: Add a software model"


@functools.cache
def programs(directory: str = "sgx_memory") -> Path:
    return kernel.build_programs(f"tools/testing/selftests/{directory}", X86, static=False)


def stock() -> Kernel:
    return kernel.for_bench(X86, tree.stock(STOCK))


def guest(built: Kernel, title: str, *names: str, epc: str = "8M", cpus: int = 2) -> Guest:
    """A guest with these programs of selftests/sgx_memory on its PATH."""
    return Guest(built, title, cpus=cpus, append=f"sgx_model={epc}", timeout=1200,
                 files=[programs() / name for name in names])


def counts(text: str) -> dict[str, int]:
    """The "name value" lines of the counters and of count_bench."""
    return {name: int(value) for name, value in re.findall(r"^(\S+) (\d+)$", text, re.M)}


def pages_lost(creep_output: str) -> int:
    if not (found := re.search(r"EPC pages lost: (-?\d+)", creep_output)):
        raise Failure(f"the creep detector did not finish:\n{creep_output}")
    return int(found[1])
