# SPDX-License-Identifier: GPL-2.0
"""Kbuild targets, CONFIG= and FRAGMENTS=."""

import gzip
import lzma

import pytest
from conftest import write

DEFAULT = {"TOLLFREE", "CONSOLE", "DISK"}


def choose(project, old, new):
    """What menuconfig does."""
    config = project.repo / "build/x86_64/.config"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))


def test_kbuild_gets_its_settings_and_none_of_ours(project):
    done = project.make("-j3", "show", "CC=distcc gcc", "CMD=$(error expanded)", "BUILD=build")
    assert done.stdout == "x86_64|distcc gcc|-j3|\n"


def test_failed_target_fails(project):
    assert project.run("make", "no-such-target").returncode != 0


def test_unknown_arch_and_topic(project):
    assert "no such architecture" in project.refused("ARCH=z80")
    assert "the topics are" in project.refused("test", "TOPIC=nonsense")


def test_choices_survive_and_new_options_arrive(project):
    project.make()
    assert project.config() == DEFAULT
    choose(project, "CONFIG_DISK=y", "# CONFIG_DISK is not set")
    choose(project, "# CONFIG_NET is not set", "CONFIG_NET=y")
    write(project.repo, {"configs/swiotlb/guest.config": "CONFIG_EXTRA=y\n"})
    project.make()
    assert project.config() == {"TOLLFREE", "CONSOLE", "NET", "EXTRA"}


def test_options_come_back_after_a_bisection(project):
    project.git("checkout", "base")
    project.make()
    assert "TOLLFREE" not in project.config()
    project.git("checkout", "tollfree")
    project.make()
    assert project.config() == DEFAULT


@pytest.mark.parametrize("name, encode", [
    ("config", bytes), ("config.gz", gzip.compress), ("config.xz", lzma.compress),
    ("my config", lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b" \r\n\r\n"))])
def test_start_from_a_config(project, name, encode):
    (project.top / name).write_bytes(encode(b"CONFIG_NET=y\n# CONFIG_TOLLFREE is not set\n"))
    project.make(f"CONFIG=../{name}")
    assert project.config() == {"NET", "TOLLFREE"}
    choose(project, "# CONFIG_WIFI is not set", "CONFIG_WIFI=y")
    project.make(f"CONFIG=../{name}")
    project.make()
    assert project.config() == {"NET", "TOLLFREE", "WIFI"}


def test_replaced_config_is_saved(project):
    project.make()
    before = (project.repo / "build/x86_64/.config").read_text()
    write(project.top, {"config": "CONFIG_NET=y\n"})
    project.make("CONFIG=../config")
    assert (project.repo / "build/x86_64/config.saved.1").read_text() == before


def test_fragments_merge_in_order(project):
    write(project.top, {"a": "CONFIG_NET=y\nCONFIG_EXTRA=y\n", "b c": "CONFIG_EXTRA=n"})
    project.make("FRAGMENTS=../a '../b c'")
    assert project.config() == DEFAULT | {"NET"}


def test_fragment_pasted_with_no_break_spaces(project):
    write(project.top, {"a": "# CONFIG_DISK is not set\n".replace(" ", "\N{NO-BREAK SPACE}")})
    project.make("FRAGMENTS=../a")
    assert project.config() == DEFAULT - {"DISK"}


@pytest.mark.parametrize("text, message", [
    ("CONFIG_EXTRA=y\nCONFIG_WIFI=y\n", "CONFIG_WIFI=y: it depends on NET"),
    ("CONFIG_TYPO=y\n", "CONFIG_TYPO=y: this kernel has no such option"),
    ("\nEXTRA=y\n", "line 2")])
def test_bad_fragment_changes_nothing(project, text, message):
    project.make()
    write(project.top, {"fragment": text})
    assert message in project.refused("FRAGMENTS=../fragment")
    assert project.config() == DEFAULT


def test_unreadable_config(project):
    (project.top / "config.gz").write_bytes(gzip.compress(b"CONFIG_NET=y\n")[:-9])
    assert "cannot read" in project.refused("CONFIG=../config.gz")
    assert "cannot read" in project.refused("FRAGMENTS=nowhere")


def test_booting_leaves_the_users_config_alone(project):
    write(project.top, {"config": "CONFIG_NET=y\n"})
    project.make("run", "CONFIG=../config")
    assert project.config() == {"NET", "TOLLFREE"}
    assert project.config("guest-x86_64") == DEFAULT | {"NET"}
