# SPDX-License-Identifier: GPL-2.0
"""The series as the repository stores it.

A patch is a mail as git format-patch writes it. After the "---" line, each "Adds: PATH" line
names one of our files, which the repository keeps as plain source at that path.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from . import git, workspace
from .settings import REPO, SERIES
from .steps import Failure

# The kernel has a top-level Kconfig already, so ours gets another name there.
KCONFIG = "Kconfig.tollfree"
MAINTAINERS = "MAINTAINERS"
TOOLING = ("build", "configs", "patches", "scripts")


@dataclass(frozen=True)
class Patch:
    path: Path
    author: str
    date: str
    message: str
    adds: tuple[str, ...]
    diff: bytes

    @property
    def topic(self) -> str:
        return self.path.parent.name

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def name(self) -> str:
        return f"patches/{self.topic}/{self.path.name}"

    def render(self) -> bytes:
        body = self.message.partition("\n\n")[2]
        head = (f"From: {self.author}\nDate: {self.date}\nSubject: [PATCH] {self.subject}\n\n"
                + (f"{body}\n" if body else "") + "---\n"
                + "".join(f"Adds: {path}\n" for path in self.adds))
        return os.fsencode(head) + (b"\n" + self.diff if self.diff else b"")


def can_be_ours(tree_path: str) -> bool:
    """Whether a new file can be kept at its kernel path. If not, it stays in the diff."""
    top, slash, _ = tree_path.partition("/")
    return tree_path == KCONFIG or bool(slash) and top not in TOOLING and top[0] != "."


def stored_at(tree_path: str, root: Path = REPO) -> Path:
    return root / ("Kconfig" if tree_path == KCONFIG else tree_path)


def parse(path: Path) -> Patch:
    mail = path.read_bytes()
    if mail.partition(b"\n")[0].endswith(b"\r"):
        mail = mail.replace(b"\r\n", b"\n")
    with workspace.scratch("mail") as scratch:
        info = git.text("mailinfo", "-b", "-n", "message", "patch", data=mail, cwd=scratch)
        body = os.fsdecode((scratch / "message").read_bytes()).strip("\n")
        rest = (scratch / "patch").read_bytes()
    field = dict(re.findall(r"^(\w+): (.+)$", info, re.M))
    if not {"Author", "Email", "Date", "Subject"} <= field.keys():
        raise Failure(f"{path} is not a patch: it needs From:, Date: and Subject: lines")
    notes, start, diff = rest.partition(b"\ndiff --git ")
    adds = tuple(re.findall(r"^Adds: (.+?) *$", os.fsdecode(notes), re.M))
    for name in adds:
        if not (name == MAINTAINERS or can_be_ours(name)) or ".." in name.split("/"):
            raise Failure(f"{path} adds {name}, which is not a path for one of our files")
    if not start and b"\n@@ " in notes:
        raise Failure(f"{path} is not in git's diff format. Write it with git format-patch.")
    return Patch(path, f"{field['Author']} <{field['Email']}>", field["Date"],
                 f"{field['Subject']}\n\n{body}".strip("\n"), adds, (start + diff)[1:])


def load(root: Path = REPO) -> list[Patch]:
    paths = sorted(root.glob("patches/*/*.patch"))
    for path in paths:
        if path.parent.name not in SERIES:
            raise Failure(f"{path.parent} is not a topic. The topics are: {', '.join(SERIES)}")
    patches = [parse(path) for topic in SERIES for path in paths if path.parent.name == topic]
    owner: dict[str, Patch] = {}
    for patch in patches:
        for name in patch.adds:
            if owner.setdefault(name, patch) is not patch:
                raise Failure(f"{name} is added by both {owner[name].name} and {patch.name}")
            if not stored_at(name, root).is_file():
                raise Failure(f"{patch.name} adds {name}, but the repository has no such file")
    return patches


def files(patches: list[Patch], root: Path = REPO) -> set[Path]:
    """Everything that the branch is made from."""
    return ({patch.path for patch in patches}
            | {stored_at(name, root) for patch in patches for name in patch.adds})


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)


def digest(patches: list[Patch]) -> str:
    total = hashlib.sha256()
    for path in sorted(files(patches)):
        total.update(repr((str(path.relative_to(REPO)), is_executable(path),
                           path.read_bytes())).encode())
    return total.hexdigest()
