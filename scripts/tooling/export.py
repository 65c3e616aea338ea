# SPDX-License-Identifier: GPL-2.0
"""Turn the branch's commits back into patches and source files."""

import dataclasses
import re
from pathlib import Path

from . import assemble, git, maintainers, series, steps, workspace
from .series import MAINTAINERS, Patch
from .settings import REPO, SERIES, TREE
from .steps import Failure

TRAILER = re.compile(r"\n+Topic: *(\S+) *$", re.M)


@dataclasses.dataclass
class Commit:
    id: str
    author: str
    date: str
    message: str
    topic: str
    # For each path: git's status letter and the new mode.
    changes: dict[str, tuple[str, str]]

    def __str__(self) -> str:
        return f'{self.id[:12]} ("{self.message.splitlines()[0]}")'

    def show(self, path: str, suffix: str = "") -> bytes:
        return git.raw("cat-file", "blob", f"{self.id}{suffix}:{path}")


def _read_commits(base_commit: str) -> list[Commit]:
    if git.text("merge-base", base_commit, "HEAD") != base_commit \
            or git.text("rev-list", "--merges", f"{base_commit}..HEAD"):
        raise Failure(f"the branch in {TREE} must be a straight line of commits on top of the "
                      "tag `base`. Rebase it first.")
    commits = []
    for entry in git.records("log", "-z", "--reverse", "--format=%H%n%an <%ae>%n%aD%n%s%n%n%b",
                             f"{base_commit}..HEAD"):
        id, author, date, message = entry.split("\n", 3)
        rows = git.records("diff-tree", "-r", "-z", "--no-commit-id", id)
        changes = {path: (row.split()[4], row.split()[1])
                   for row, path in zip(rows[::2], rows[1::2])}
        topic = "".join(TRAILER.findall(message)[-1:])
        commit = Commit(id, author, date, TRAILER.sub("", message).strip("\n"), topic, changes)
        if topic and topic not in SERIES:
            raise Failure(f"commit {commit} names the topic '{topic}'. "
                          f"The topics are: {', '.join(SERIES)}")
        commits.append(commit)
    # A commit that names no topic joins the one before it; at the tip it is the user's own.
    last_named = max((n for n, commit in enumerate(commits) if commit.topic), default=-1)
    previous = SERIES[0]
    for n, commit in enumerate(commits):
        previous = commit.topic = commit.topic or (previous if n < last_named else SERIES[-1])
    return commits


def _our_files(commit: Commit) -> dict[str, bytes]:
    """The files that a commit adds whole."""
    ours = {path: commit.show(path) for path, (status, mode) in commit.changes.items()
            if status == "A" and mode.startswith("100") and series.can_be_ours(path)}
    if MAINTAINERS in commit.changes:
        old, new = commit.show(MAINTAINERS, "^"), commit.show(MAINTAINERS)
        entries = maintainers.extract(new)
        if entries and maintainers.merge(old, entries) == new:
            ours[MAINTAINERS] = entries
    return ours


def _still_fits(old: Patch, commit: Commit, paths: list[str]) -> bool:
    """Whether a stored diff makes this commit's change, though lines may have moved."""
    if assemble.touched(old) != set(paths):
        return False
    with workspace.scratch("compare") as scratch:
        made = assemble.Index(scratch / "made", f"{commit.id}^", set(paths))
        wanted = assemble.Index(scratch / "wanted", commit.id, set(paths)).entries()
        try:
            made.apply(old.diff)
        except Failure:
            return False
        result = made.entries()
        return all(result.get(path) == wanted.get(path) for path in paths)


def _draft(commits: list[Commit], stored: list[Patch], root: Path) -> None:
    """Write the whole series under root."""
    by_subject = {(patch.topic, patch.subject): patch for patch in stored}
    owner: dict[str, Commit] = {}
    for commit in commits:
        for path in commit.changes.keys() & owner.keys() - {MAINTAINERS}:
            raise Failure(f"{path} is one of our files, and two commits touch it: {owner[path]} "
                          f"and {commit}. Fold the second into the first: git commit --fixup, "
                          "then git rebase -i --autosquash base.")
        ours = _our_files(commit)
        for path, content in ours.items():
            owner[path] = commit
            target = series.stored_at(path, root)
            steps.write(target, content)
            target.chmod(int(commit.changes[path][1][3:], 8))

        subject = commit.message.partition("\n")[0]
        edited = sorted(commit.changes.keys() - ours.keys())
        folder = root / "patches" / commit.topic
        number = len(list(folder.glob("*.patch"))) + 1
        slug = re.sub(r"[^A-Za-z0-9_]+", "-", subject)[:52].strip("-")
        diff = git.raw("diff-tree", "-p", "--binary", "--no-commit-id", "--abbrev=12", commit.id,
                       "--", *edited) if edited else b""
        patch = Patch(folder / f"{number:04}-{slug}.patch", commit.author, commit.date,
                      commit.message, tuple(sorted(ours)), diff)
        content = patch.render()
        if (old := by_subject.get((commit.topic, subject))) and _still_fits(old, commit, edited):
            patch = dataclasses.replace(patch, diff=old.diff)
            same = (old.author, old.date, old.message, sorted(old.adds)) == \
                (patch.author, patch.date, patch.message, sorted(patch.adds))
            content = old.path.read_bytes() if same else patch.render()
            if old.path.name.startswith(f"{number:04}-"):
                patch = dataclasses.replace(patch, path=folder / old.path.name)
        steps.write(patch.path, content)
        if series.parse(patch.path).message != commit.message:
            raise Failure(f"the message of commit {commit} would not survive as a mail. Indent "
                          "any line that starts with '---', 'diff -' or 'From:', and start the "
                          "subject with a word.")


def export(base_commit: str, stored: list[Patch]) -> list[str]:
    """Update the repository from HEAD, and list what changed.

    Nothing is written until the new series has been shown to give HEAD's tree again.
    Call with interrupts held back.
    """
    with workspace.scratch("export") as root:
        _draft(_read_commits(base_commit), stored, root)
        drafted = series.load(root)
        try:
            git.raw("diff-tree", "--quiet", assemble.assemble(drafted, base_commit), "HEAD")
        except Failure as error:
            raise Failure("the commits give another tree when sorted by topic "
                          f"({', '.join(SERIES)}). Rebase them into that order.\n{error}") \
                from error
        new = {REPO / path.relative_to(root): path for path in series.files(drafted, root)}
        old = series.files(stored)
        for target, source in new.items():
            if target not in old and target.exists() and target.read_bytes() != source.read_bytes():
                raise Failure(f"export would overwrite {target}, which is not part of the series. "
                              "Move it away first.")
        report = []
        for target, source in sorted(new.items()):
            executable = series.is_executable(source)
            if not target.exists() or target.read_bytes() != source.read_bytes() \
                    or series.is_executable(target) != executable:
                steps.write(target, source.read_bytes())
                target.chmod(source.stat().st_mode)
                report.append(f"wrote   {target.relative_to(REPO)}")
        for target in sorted(old - new.keys()):
            target.unlink()
            report.append(f"removed {target.relative_to(REPO)}")
        return report
