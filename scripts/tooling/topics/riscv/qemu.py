# SPDX-License-Identifier: GPL-2.0
"""Build Debian's QEMU with the test hart from scripts/qemu/."""

import functools
import shutil
from pathlib import Path

from ... import kernel, packages, settings, steps, workspace
from ...arch import RISCV

PACKAGES = ("dpkg-dev", "gcc", "libfdt-dev", "libglib2.0-dev", "libpixman-1-dev", "meson",
            "ninja-build", "patch", "pkgconf", "xz-utils", "zlib1g-dev", RISCV.qemu_package)
OURS = settings.REPO / "scripts/qemu"
TOP = settings.BUILD / "qemu"
SOURCE = TOP / "source"
OUT = TOP / "out"
# One board, few devices and -O1 keep the build short.
CONFIGURE = ("--target-list=riscv64-softmmu", "--without-default-features", "--enable-fdt=system",
             "--without-default-devices", "--with-devices-riscv64=test_hart", "--extra-cflags=-O1",
             "--with-git-submodules=ignore", "--disable-werror",
             "--disable-debug-info", "--disable-install-blobs", "--disable-tools")
# The firmware is the installed QEMU's.
FIRMWARE = ("-L", "/usr/share/qemu")


class Unavailable(Exception):
    """This machine cannot have the test hart. The text says why."""


def _fetch() -> Path:
    """Download the source package with an apt state of our own. The machine's stays as it is."""
    download = TOP / "download"
    if not download.exists():
        with workspace.scratch("qemu-apt") as apt:
            for folder in ("lists/partial", "cache", "none", "download"):
                (apt / folder).mkdir(parents=True)
            (apt / "sources.list").write_text("deb-src %s %s main\n" % packages.debian_mirror())
            apt_get = ["apt-get", f"-oDir::Etc::sourcelist={apt}/sources.list",
                       f"-oDir::Etc::sourceparts={apt}/none", f"-oDir::State::lists={apt}/lists",
                       f"-oDir::Cache={apt}/cache"]
            steps.step("Listing Debian's source packages", [*apt_get, "update", "--error-on=any"])
            steps.step("Fetching QEMU's source", [*apt_get, "source", "--download-only", "qemu"],
                       cwd=apt / "download")
            (apt / "download").rename(download)
    return next(download.glob("*.dsc"))


def _unpack() -> None:
    """Leave a patched source tree, or none."""
    patch, applied = (OURS / "test_hart.patch").read_bytes(), TOP / "applied.patch"
    if applied.exists() and applied.read_bytes() == patch:
        return
    applied.unlink(missing_ok=True)
    for folder in (SOURCE, OUT):
        shutil.rmtree(folder, ignore_errors=True)
    workspace.need_space(512 << 20, "building QEMU")
    steps.step("Unpacking QEMU", ["dpkg-source", "--no-copy", "-x", _fetch(), SOURCE])
    try:
        steps.capture(["patch", "-p1", "--fuzz=0", "--batch", "--forward"], data=patch, cwd=SOURCE)
    except steps.Failure as error:
        version = (SOURCE / "VERSION").read_text().strip()
        shutil.rmtree(SOURCE)
        raise Unavailable(f"scripts/qemu/test_hart.patch is for QEMU 7.2 and does not fit this "
                          f"machine's {version}") from error
    steps.write(applied, patch)


@functools.cache
def build() -> Path:
    if not shutil.which("apt-get"):
        raise Unavailable("the test hart is built from Debian's QEMU source, which needs apt")
    packages.need(*PACKAGES)
    env = kernel.compiler_env(SOURCE)
    with workspace.locked(TOP):
        _unpack()
        for file in OURS.glob("*.[ch]"):
            steps.write(SOURCE / "target/riscv" / file.name, file.read_bytes())
        if not (OUT / "build.ninja").exists():
            OUT.mkdir(exist_ok=True)
            steps.step("Configuring QEMU", [SOURCE / "configure", *CONFIGURE], cwd=OUT, env=env)
        steps.step("Building QEMU", ["ninja", f"-j{settings.JOBS}", RISCV.qemu], cwd=OUT, env=env)
    return OUT / RISCV.qemu
