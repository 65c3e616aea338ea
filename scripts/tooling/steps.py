# SPDX-License-Identifier: GPL-2.0
"""Run programs: progress on the terminal, the full output in a log, its tail on failure."""

import contextlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import settings

Command = Sequence[str | Path]
TICK = 0.05


class Failure(Exception):
    """A problem to report to the user in one message."""


def say(text: str) -> None:
    """Progress goes to stderr, so that stdout carries results alone."""
    print(text, file=sys.stderr, flush=True)


def split(variable: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Failure(f"{variable}: {error}") from error


def log_path(name: str) -> Path:
    return settings.LOGS / (re.sub(r"[^\w.+]+", "-", name).strip("-").lower() + ".log")


def read(log: Path) -> str:
    return log.read_text(errors="replace") if log.exists() else ""


def tail(log: Path, lines: int = 25) -> str:
    shown = "".join(f"\n  | {line}" for line in read(log).splitlines()[-lines:])
    return f"{shown}\n  The full log is {log}"


def write(path: Path, data: bytes) -> None:
    """Replace a file atomically, or leave it and its time stamp alone if it is up to date."""
    if path.is_file() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    draft.write_bytes(data)
    draft.replace(path)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back, here and in child processes, until the block ends."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK,
                                    {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def capture(command: Command, *, data: bytes = b"", cwd: Path | None = None,
            env: Mapping[str, str] = {}) -> bytes:
    """Run a quick command and return its output."""
    done = subprocess.run(command, input=data, capture_output=True, cwd=cwd,
                          env={**os.environ, **env})
    if done.returncode:
        raise Failure(f"{shlex.join(map(str, command))} failed:\n"
                      + done.stderr.decode(errors="replace").rstrip())
    return done.stdout


def supervise(command: Command, on_tick: Callable[[float], None], **popen: Any) -> int:
    """Run a command, calling on_tick(seconds) as it runs; an exception there stops it.

    Time is counted in ticks, so a suspended machine or a stopped job does not use up a time-out.
    """
    with subprocess.Popen(command, **popen) as child:
        try:
            seconds = 0.0
            while child.poll() is None:
                time.sleep(TICK)
                seconds += TICK
                on_tick(seconds)
            return child.returncode
        finally:
            if child.poll() is None:
                child.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(10)
                child.kill()


class Progress:
    """Shows that a long step is alive: one changing line on a terminal, else one every 30 s."""

    def __init__(self, title: str, log: Path) -> None:
        say(f"==> {title}")
        self.log = log
        self.live = sys.stderr.isatty()
        self.period = 1 if self.live else 30
        self.due = self.period

    def tick(self, seconds: float) -> None:
        if seconds < self.due:
            return
        self.due += self.period
        last = "".join(read(self.log).splitlines()[-1:]).strip()
        line = f"    {seconds:.0f} s  {last}"[:shutil.get_terminal_size().columns - 1]
        print(f"{line}\033[K\r" if self.live else f"{line}\n", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self.live:
            print("\033[K", end="", file=sys.stderr, flush=True)


def step(title: str, command: Command, *, cwd: Path | None = None, env: Mapping[str, str] = {},
         timeout: float | None = None, check: bool = True) -> str:
    """Run a long command and return its output, which is also kept in log_path(title)."""
    log = log_path(title)
    with log.open("wb") as output, contextlib.closing(Progress(title, log)) as progress:
        def on_tick(seconds: float) -> None:
            progress.tick(seconds)
            if timeout and seconds > timeout:
                raise Failure(f"{title}: still running after {timeout:.0f} s{tail(log)}")

        status = supervise(command, on_tick, cwd=cwd, env={**os.environ, **env},
                           stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    if status and check:
        raise Failure(f"{title}: failed with status {status}{tail(log)}")
    return read(log)
