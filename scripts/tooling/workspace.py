# SPDX-License-Identifier: GPL-2.0
"""The BUILD directory: whose it is, who is using it, and whether it has room."""

import contextlib
import fcntl
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .settings import BUILD, LOGS
from .steps import Failure, say

MARKER = BUILD / ".tollfree"


def claim() -> None:
    """Make sure that BUILD is ours before anything is written to it or removed from it."""
    if bad := re.search(r"""[\s:#$%;'"\\()&|<>*?`=,]""", str(BUILD)):
        what = "a space" if bad[0] == " " else repr(bad[0])
        raise Failure(f"the build directory '{BUILD}' has {what} in its path, which Kbuild cannot "
                      "handle. Choose another with BUILD=, or move the checkout.")
    if not MARKER.exists():
        if BUILD.exists() and (not BUILD.is_dir() or set(os.listdir(BUILD)) - {"lost+found"}):
            raise Failure(f"{BUILD} holds files that Tollfree did not put there. "
                          "Set BUILD= to a new or empty directory.")
        BUILD.mkdir(parents=True, exist_ok=True)
        MARKER.touch()
    LOGS.mkdir(exist_ok=True)


def need_space(size: int, purpose: str) -> None:
    free = shutil.disk_usage(BUILD).free
    if free < size:
        raise Failure(f"too little disk space in {BUILD}: {purpose} needs {size >> 20} MiB and "
                      f"{free >> 20} MiB are free. Free some, or set BUILD= to another disk.")


@contextlib.contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Keep two commands from working in one directory at once."""
    directory.mkdir(parents=True, exist_ok=True)
    handle = os.open(directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another command that is using {directory}")
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


@contextlib.contextmanager
def scratch(name: str) -> Iterator[Path]:
    """An empty directory that goes away afterwards, or on its next use if we were killed.

    Users of the same name take turns.
    """
    path = BUILD / "tmp" / name / "files"
    with locked(path.parent):
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)
