# SPDX-License-Identifier: GPL-2.0
"""The user's kernel, in BUILD/ARCH. Its .config is theirs: we add to it and never start over.

We remember each option that we have set. It is not set again, so what the user changes in
menuconfig stays, while the options of a new feature still arrive.
"""

import itertools
import json
from pathlib import Path

from . import arch, kconfig, settings, steps
from .kernel import GUEST, Kernel
from .steps import say


def _keep_copy(config: Path) -> None:
    names = (config.with_name(f"config.saved.{n}") for n in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    steps.write(copy, config.read_bytes())
    say(f"Note: the previous config is kept as {copy}")


def kernel() -> Kernel:
    target = arch.named(settings.ARCH)
    return Kernel(target.name, target)


def configure(*, to_boot: bool) -> Kernel:
    user = kernel()
    record = user.out / ".config.tollfree"
    current = user.options()
    past = json.loads(record.read_bytes()) if current and record.exists() else {}
    origin = past.get("origin")
    applied = past.get("applied", {})

    start = current
    if settings.CONFIG and (given := kconfig.starting_point(settings.CONFIG)) != origin:
        start, origin, applied = given, given, {}
    # Someone else's config gets CONFIG_TOLLFREE, and the guest's drivers only when it is booted.
    if origin is None and (past or not current):
        flavours = GUEST
    else:
        flavours = GUEST[1:] if to_boot else GUEST[1:2]
        origin = origin or {}
    offered = kconfig.ours(user.arch, *flavours)
    new = {name: value for name, value in offered.items() if applied.get(name) != value}
    asked = kconfig.merge(kconfig.read(Path(path).expanduser())
                          for path in steps.split("FRAGMENTS", settings.FRAGMENTS))
    essential = kconfig.ours(user.arch, "boot") if to_boot else {}
    if again := kconfig.unmet(essential, start).keys() - new.keys():
        say(f"Note: turning on what the guest needs to boot: {', '.join(sorted(again))}")
    changes = kconfig.merge([new, essential, asked])

    if start is not current or kconfig.unmet(changes, current):
        config = user.resolve(kconfig.merge([start, changes]),
                              "olddefconfig" if start else "allnoconfig")
        user.check(asked, "FRAGMENTS asks")
        user.check(essential, "the guest asks")
        if current and start is not current:
            _keep_copy(user.config)
        steps.write(user.config, config.encode())
    # An option that this commit does not have yet, as in a bisection, is offered again later.
    actual = user.options()
    applied |= {name: value for name, value in new.items() if name in actual or value == "n"}
    steps.write(record, json.dumps({"origin": origin, "applied": applied}).encode())
    return user
