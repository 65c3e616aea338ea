# SPDX-License-Identifier: GPL-2.0
"""A commit that adds an option leaves the machine code alone while that option is off."""

from ... import git, kconfig, steps, tree
from ...arch import RISCV
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure

# The other commits add only files, or are fixes that apply with every option off.
SUBJECTS = ("riscv: mm: Count TLB fences", "riscv: mm: Recover from stale user entries")
# What has a hook in it, itself or through update_mmu_cache().
OBJECTS = ("arch/riscv/kernel/entry.o", "arch/riscv/kernel/traps.o", "mm/memory.o",
           *(f"arch/riscv/mm/{name}.o"
             for name in ("context", "fault", "hugetlbpage", "pgtable", "tlbflush")))


def _code(target: Kernel, commit: str) -> dict[str, bytes]:
    git.raw("checkout", "--quiet", "--detach", commit, cwd=target.source)
    wanted = {name: value for name, value in kconfig.ours(RISCV, "small", "guest", "boot").items()
              if "FENCE" not in name}
    steps.write(target.config, target.resolve(wanted, "allnoconfig").encode())
    target.make(f"Compiling {target.title}", *OBJECTS)
    return {name: steps.capture([f"{RISCV.cross_compile}objdump", "-dr", target.out / name])
            for name in OBJECTS}


def means_stock(results: Results) -> None:
    target = Kernel("off-riscv", RISCV, tree.stock(SUBJECTS[0]))
    for subject in SUBJECTS:
        with results.case(f"off means stock: {subject}"):
            commit = git.text("rev-parse", f"HEAD^{{/^{subject}}}").strip()
            before, after = _code(target, f"{commit}^"), _code(target, commit)
            if changed := [name for name in OBJECTS if before[name] != after[name]]:
                raise Failure(f"the code differs in {', '.join(changed)}")
