# SPDX-License-Identifier: GPL-2.0
"""Guests that bounce all I/O to their two disks, and fio in them."""

import json
import re
from typing import Any

from ...guest import Guest
from ...kernel import Kernel

DISKS = {"virtio-blk": "/dev/vda", "nvme": "/dev/nvme0n1"}
STATS = "cat /sys/kernel/debug/swiotlb/io_tlb_stats"
# The NVMe driver finds its disk in the background.
WAIT = "".join(f"""i=0
until [ -b {disk} ]; do
    [ $((i += 1)) -le 600 ] || {{ echo "the kernel found no {name} disk" >&2; exit 1; }}
    sleep 0.1
done
""" for name, disk in DISKS.items())
FIO = f"{WAIT}fio --output-format=json --ioengine=libaio --direct=1 --thread --group_reporting"


def guest(built: Kernel, title: str, *, cpus: int = 2, slots: str = "") -> Guest:
    return Guest(built, title, cpus=cpus, append=f"swiotlb={slots and slots + ','}force",
                 debian=["fio"], disks=True, timeout=900)


def verify(options: str) -> str:
    """A script that writes to both disks at once, and reads back and checks what it wrote."""
    return (f"{FIO} --rw=randwrite --verify=crc32c --verify_fatal=1 --verify_state_save=0 {options}"
            + "".join(f" --name={name} --new_group --filename={disk}"
                      for name, disk in DISKS.items()) + " || exit\n")


def jobs(output: str) -> list[Any]:
    return list(json.JSONDecoder().raw_decode(output, output.index("{"))[0]["jobs"])


def counters(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+) (\d+)$", output, re.M)}


def failures(seen: dict[str, int]) -> int:
    return sum(count for name, count in seen.items() if name.startswith("failed_"))
