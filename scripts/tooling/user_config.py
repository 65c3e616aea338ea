# SPDX-License-Identifier: GPL-2.0
"""The user's kernel, in BUILD/ARCH. Its .config is theirs: we add to it and never start over.

We remember each option that we have set. It is not set again, so what the user changes in
menuconfig stays, while the options of a new feature still arrive.
"""

import itertools
import json
from pathlib import Path
from typing import Any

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


def _record(user: Kernel) -> Path:
    return user.out / ".config.tollfree"


def configure() -> Kernel:
    user = kernel()
    current = user.options()
    # "origin" is the config that the user started from, or None if it was ours.
    past: dict[str, Any] = {"origin": {} if current else None, "applied": {}}
    if current and _record(user).exists():
        past = json.loads(_record(user).read_bytes())
    start = current
    if settings.CONFIG and (given := kconfig.starting_point(settings.CONFIG)) != past["origin"]:
        start, past = given, {"origin": given, "applied": {}}

    offered = kconfig.ours(user.arch, *(GUEST if past["origin"] is None else ["tollfree"]))
    new = {name: value for name, value in offered.items() if past["applied"].get(name) != value}
    asked = kconfig.merge(kconfig.read(Path(path).expanduser())
                          for path in steps.split("FRAGMENTS", settings.FRAGMENTS))
    changes = kconfig.merge([new, asked])
    if start is not current or kconfig.unmet(changes, current):
        config = user.resolve(kconfig.merge([start, changes]),
                              "olddefconfig" if start else "allnoconfig")
        user.check(asked, "FRAGMENTS asks")
        if current and start is not current:
            _keep_copy(user.config)
        steps.write(user.config, config.encode())
    # An option that this commit does not have yet, as in a bisection, is offered again later.
    actual = user.options()
    past["applied"] |= {name: value for name, value in new.items()
                        if name in actual or value == "n"}
    steps.write(_record(user), json.dumps(past).encode())
    return user


def bootable() -> Kernel:
    """The user's kernel or, if it lacks what the guest needs, a copy that has it.

    The additions include test-only options, which must not slip into a config that is shipped.
    """
    user = configure()
    essential = kconfig.ours(user.arch, "boot")
    theirs = json.loads(_record(user).read_bytes())["origin"] is not None
    needed = kconfig.ours(user.arch, "guest", "boot") if theirs else essential
    if not (lacking := kconfig.unmet(needed, user.options())):
        return user
    copy = Kernel(f"guest-{user.name}", user.arch)
    say(f"Note: your config stays as it is. The guest boots a copy, in {copy.out}, that adds "
        + ", ".join(lacking))
    config = copy.resolve(kconfig.merge([user.options(), needed]), "olddefconfig")
    copy.check(essential, "the guest asks")
    steps.write(copy.config, config.encode())
    return copy
