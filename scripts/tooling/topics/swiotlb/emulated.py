# SPDX-License-Identifier: GPL-2.0
"""Stock against Tollfree in QEMU, through fio, iperf3 and dma_map_benchmark."""

import dataclasses
import functools
import json
import re
import resource
import statistics
from collections.abc import Callable

from ... import bench, kernel, tree
from ...arch import X86
from ...bench import Row
from ...guest import VIRTIO_DMA
from ...kernel import Kernel
from ...settings import TREE
from . import disks

ROUNDS = 5
FIO_IOS = 8000
FIO_CASES = {f"fio-{name}-{rw}-{jobs}j": f"--filename={disk} --rw=rand{rw} --numjobs={jobs} "
             f"--number_ios={FIO_IOS // jobs}"
             for name, disk in disks.DISKS.items() for rw in ("read", "write") for jobs in (1, 4)}
DMA_CASES = {"dma-map-4k": "-g 1 -t 1", "dma-map-4k-2t": "-g 1 -t 2", "dma-map-64k": "-g 16 -t 1"}
# Two cards on one hub inside QEMU. The second gets a namespace, so that packets have to leave.
CARDS = [arg for n in (0, 1) for arg in ("-netdev", f"hubport,id=net{n},hubid=0", "-device",
                                         f"virtio-net-pci,netdev=net{n},romfile=,{VIRTIO_DMA}")]
IPERF = """set -e
mkfifo /tmp/step
unshare -n sh -c 'echo >/tmp/step; read _ </tmp/step; ip addr add 10.0.0.2/24 dev eth1
    ip link set eth1 up; exec iperf3 -s -1 --forceflush' >/tmp/server &
read _ </tmp/step
ip link set eth1 netns $!
echo >/tmp/step
ip addr add 10.0.0.1/24 dev eth0
ip link set eth0 up
until grep -q listening /tmp/server; do sleep 0.1; done
iperf3 -c 10.0.0.2 -t 3 -J
"""
# The benchmark's driver takes over QEMU's spare PCI test device.
DMA_BIND = "echo 1b36 0005 >/sys/bus/pci/drivers/dma_map_benchmark/new_id\n"


def _host_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _fio(built: Kernel) -> dict[str, float]:
    before = _host_seconds()
    out = disks.guest(built, "Timing fio", cpus=4).run(
        f"{disks.FIO} --bs=4k --iodepth=256" + "".join(
            f" --name={case} --stonewall {options}" for case, options in FIO_CASES.items())).out
    seen = {"fio-host-cpu": (_host_seconds() - before) * 1e6 / FIO_IOS / len(FIO_CASES)}
    for job in disks.jobs(out):
        seen[job["jobname"]] = job["read"]["iops"] + job["write"]["iops"]
        busy_us = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"] * 1000
        seen[f"{job['jobname']}-cpu"] = busy_us / FIO_IOS
    return seen


def _iperf(built: Kernel) -> dict[str, float]:
    machine = dataclasses.replace(disks.guest(built, "Timing iperf3"), debian=["iperf3"],
                                  disks=False, qemu_args=CARDS)
    received = json.loads(machine.run(IPERF).out)["end"]["sum_received"]
    return {"iperf3": received["bits_per_second"] / 1e6}


def _dma_map(built: Kernel) -> dict[str, float]:
    # Its Makefile puts all kernel headers ahead of the C library's, and needs just one.
    program = kernel.build_programs("tools/testing/selftests/dma", X86,
                                    f"CFLAGS=-O2 -idirafter {TREE}/include") / "dma_map_benchmark"
    machine = dataclasses.replace(disks.guest(built, "Timing dma_map_benchmark"), debian=[],
                                  disks=False, files=[program],
                                  qemu_args=["-device", "pci-testdev"])
    out = machine.run(f"set -e\n{DMA_BIND}" + "".join(
        f"dma_map_benchmark -s 1 {options}\n" for options in DMA_CASES.values())).out
    times = [float(us) for us in re.findall(r"map latency\(us\):([\d.]+)", out)]
    return {case: sum(times[2 * n:2 * n + 2]) for n, case in enumerate(DMA_CASES)}


@dataclasses.dataclass
class Load:
    measure: Callable[[Kernel], dict[str, float]]
    # Each case and its unit.
    units: dict[str, str]


LOADS = (
    Load(_fio, {case + suffix: unit for suffix, unit in (("", "IOPS"), ("-cpu", "us/io"))
                for case in FIO_CASES} | {"fio-host-cpu": "us/io"}),
    Load(_iperf, {"iperf3": "Mbit/s"}),
    Load(_dma_map, dict.fromkeys(DMA_CASES, "us")),
)


def kernels() -> dict[str, Kernel]:
    return {side: kernel.built("io", X86, *kernel.GUEST, "io", source=source)
            for side, source in (("tollfree", TREE), ("stock", tree.stock()))}


def rows() -> list[Row]:
    found = []
    for load in LOADS:
        if not any(map(bench.wanted, load.units)):
            continue
        samples = bench.interleave({side: functools.partial(load.measure, built)
                                    for side, built in kernels().items()}, ROUNDS)
        for case, unit in load.units.items():
            stock, ours = samples["stock"][case], samples["tollfree"][case]
            found.append(Row(case, unit, "emulated", statistics.median(stock),
                             statistics.median(ours), higher_is_better=not unit.startswith("us"),
                             target=bench.no_slower(stock)))
    return found
