# SPDX-License-Identifier: GPL-2.0
"""The SGX tests. Live runs are judged by counts, never by time."""

import dataclasses
import re

from ... import kernel, steps, suites
from ...arch import X86
from ...guest import Guest
from ...kernel import Kernel
from ...results import Results
from ...steps import Failure
from . import model

# Each program's EPC. Some tests fill it, and swapping is slow under emulation.
PROGRAMS = {"enclave_test": "4M", "tracking_test": "1M", "race_test": "4M",
            "batch_test": "4M", "willneed_test": "2M", "ahead_test": "16M", "stress_test": "1M"}
WITHOUT_SGX2 = "without_sgx2"
# Each of these tests in race_test fails on the driver as the base has it.
FAULTS = ("two_faults_add_one_page", "fault_in_the_gap_of_removal",
          "fault_in_the_gap_of_a_refused_tcs", "fault_waits_for_removal",
          "trimming_frees_version_arrays", "interrupted_mmap")


def _kselftest(results: Results, machine: Guest, script: str) -> None:
    """The model has all that these tests need, so a skip is a failure."""
    skipped = results.counts["skipped"]
    suites.kselftest(results, machine, script)
    if results.counts["skipped"] > skipped:
        results.failed(machine.title, "a test was skipped")


def _kernels_own(results: Results, built: Kernel, tag: str) -> None:
    directory = model.programs("sgx")
    machine = dataclasses.replace(model.guest(built, f"sgx selftests{tag}"),
                                  files=[directory / "test_sgx", directory / "test_encl.elf"])
    _kselftest(results, machine, f"cd {directory} && ./test_sgx")


def _program(results: Results, built: Kernel, name: str, tag: str = "", cpus: int = 2,
             env: str = "") -> None:
    machine = model.guest(built, f"sgx {name}{tag}", name, epc=PROGRAMS[name], cpus=cpus)
    _kselftest(results, machine, f"{env} {name} -T {WITHOUT_SGX2}")


def _on_the_model(results: Results, built: Kernel, tag: str = "") -> None:
    machine = model.guest(built, f"sgx KUnit{tag}")
    # The driver warns about any failure of EPA, and one test injects such a failure.
    suites.kunit_qemu(results, dataclasses.replace(machine, expected_warning="sgx_alloc_va_page"),
                      "sgx_*")
    _kernels_own(results, built, tag)
    for name in PROGRAMS:
        _program(results, built, name, tag, cpus=4 if name == "stress_test" else 2)
    _kselftest(results, model.guest(built, f"sgx advice without SGX2{tag}", "willneed_test",
                                    epc="2M,sgx1"), f"willneed_test -t {WITHOUT_SGX2}")


def _creep(results: Results, built: Kernel, mode: str, options: str, epc: str = "8M") -> None:
    """Judge a live run, and then the file that it saved."""
    machine = model.guest(built, f"sgx creep -m {mode} {options} with {epc} of EPC", "creep",
                          epc=epc)
    _kselftest(results, machine,
               f"creep -n -m {mode} {options} -o /tmp/samples >/tmp/live && "
               "grep -q 'EPC pages lost: 0' /tmp/live || { cat /tmp/live; exit 1; }\n"
               "creep -n -j /tmp/samples")


def _not_started(results: Results, built: Kernel, size: str, reason: str) -> None:
    machine = model.guest(built, f"sgx model refuses {size}", epc=size)
    with results.case(machine.title):
        outcome = machine.run("test ! -e /dev/sgx_enclave && "
                              "test $(cat /proc/sys/kernel/tainted) = 0")
        if f"ignoring '{size}': {reason}" not in outcome.console:
            raise Failure(f"the kernel did not say why{steps.tail(outcome.console_log)}")


def _faults_of_stock(results: Results) -> None:
    """The tests of the fixes must fail without them."""
    machine = model.guest(model.stock(), "sgx faults before their fixes", "race_test", "creep")
    with results.case(machine.title):
        outcome = machine.run("creep -n -m grow -s 2 -c 12; race_test "
                              + " ".join(f"-t {name}" for name in FAULTS), check=False)
        for name in ("EPC in use: creep", *(f"sgx.{name}" for name in FAULTS)):
            if not re.search(rf"^not ok \d+ {name}$", outcome.out, re.M):
                raise Failure(f"no 'not ok' for {name}{steps.tail(outcome.out_log)}")


def quick(results: Results) -> None:
    built = kernel.for_tests(X86)
    suites.native(results, "sgx creep_test", [model.programs() / "creep_test"])
    _on_the_model(results, built)
    _creep(results, built, "build", "-s 1 -c 12", epc="8M,sgx1")
    _creep(results, built, "grow", "-s 2 -c 12")


def full(results: Results) -> None:
    built = kernel.for_tests(X86)
    _not_started(results, built, "8Q", "expected a size")
    _not_started(results, built, "64G", "not enough memory")
    _creep(results, built, "build", "-s 3 -c 10", epc="2M")
    _program(results, built, "race_test", " on four CPUs", cpus=4)
    _program(results, built, "stress_test", " at length", cpus=4, env="SGX_STRESS_STEPS=200")
    _faults_of_stock(results)
    _on_the_model(results, kernel.for_tests(X86, "kasan"), " with KASAN")
