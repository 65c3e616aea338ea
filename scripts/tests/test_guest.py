# SPDX-License-Identifier: GPL-2.0
"""make run, in a real guest."""

from conftest import write


def test_text_files_and_boot_parameters_reach_the_guest(project):
    write(project.repo, {"data/input": "from the host\n"})
    done = project.make("run", "FILES=data/input getconf", "APPEND=tollfree.word=$x,y",
                        """CMD=echo "$(echo 'a  b')" $HOME \\# '$(error x)'
                        cat data/input; getconf PAGESIZE; echo oops >/dev/stderr
                        grep -o 'tollfree[^ ]*' /proc/cmdline; ls /dev/vda /dev/nvme0n1""")
    assert done.stdout.splitlines() == ["a  b /root # $(error x)", "from the host", "4096",
                                        "tollfree.word=$x,y", "/dev/nvme0n1", "/dev/vda"]
    assert "oops\n" in done.stderr


def test_status_and_all_output_come_back_in_spite_of_a_daemon(project):
    done = project.run("scripts/tollfree", "run", CMD="sleep 999 & seq 50000; exit 42")
    assert done.returncode == 42
    assert done.stdout.split() == [str(n) for n in range(1, 50001)]


def test_panic(project):
    message = project.refused("run", "CMD=true", "APPEND=rdinit=/nowhere")
    assert "Kernel panic" in message and "The full log is" in message


def test_hang(project):
    assert "the guest hung" in project.refused("run", "CMD=sleep 999", "TIMEOUT=2")


def test_guest_that_stops_early_is_no_success(project):
    assert "stopped before" in project.refused("run", "CMD=reboot -f")


def test_warning_fails_a_topic(project):
    write(project.repo, {"scripts/tooling/topics/swiotlb.py": """
import types
from ..arch import X86
from ..guest import Guest
TOPIC = types.SimpleNamespace(name="swiotlb", arches=[X86], options=["DISK", "NET"], run=lambda k:
    [Guest(k, "demo").run("echo 'WARNING: CPU: 0 PID: 1 at x.c:1' >/dev/kmsg").out])
"""})
    done = project.run("make", "run")
    assert done.returncode != 0
    for part in ("options on: DISK", "options off: NET", "the kernel warned", "Verdict: FAIL"):
        assert part in done.stdout


def test_bad_settings_are_refused_before_the_build(project):
    assert "no-such-program" in project.refused("run", "FILES=no-such-program")
    assert "number of seconds" in project.refused("run", "TIMEOUT=soon")
    assert "guests run only" in project.refused("run", "ARCH=arm64")
    assert not (project.repo / "build/x86_64").exists()
