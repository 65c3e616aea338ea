# SPDX-License-Identifier: GPL-2.0
"""Count test results. TAP goes through the kernel's own parser."""

import collections
import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import steps
from .settings import TREE
from .steps import Failure

KUNIT = TREE / "tools/testing/kunit/kunit.py"
MISSING_TOOL = re.compile(r"not (found|installed)|missing", re.I)


def _cases(group: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for case in group["test_cases"]:
        yield prefix + case["name"], case["status"]
    for sub in group["sub_groups"]:
        yield from _cases(sub, f"{prefix}{sub['name']}.")


class Results:
    def __init__(self) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self.failures: list[str] = []

    def passed(self, name: str, count: int = 1) -> None:
        self.counts["passed"] += count
        print(f"ok    {name}" + (f" ({count})" if count > 1 else ""), flush=True)

    def failed(self, name: str, why: str) -> None:
        self.counts["failed"] += 1
        self.failures.append(name)
        print(f"FAIL  {name}: {why}", flush=True)

    def skipped(self, name: str, why: str) -> None:
        if os.environ.get("CI") and MISSING_TOOL.search(why):
            self.failed(name, f"CI does not allow this skip: {why}")
            return
        self.counts["skipped"] += 1
        print(f"skip  {name}: {why}", flush=True)

    @contextlib.contextmanager
    def case(self, name: str) -> Iterator[None]:
        """A Failure in the block fails this test. A block that records nothing is one pass."""
        before = self.counts.total()
        try:
            yield
        except Failure as error:
            self.failed(name, str(error))
        if self.counts.total() == before:
            self.passed(name)

    def tap(self, name: str, log: Path) -> None:
        """Count the TAP or KTAP in a log. A log with no tests in it is a failure."""
        parsed = log.with_suffix(".json")
        parsed.unlink(missing_ok=True)
        with contextlib.suppress(Failure):
            steps.capture([sys.executable, "-B", KUNIT, "parse", f"--json={parsed}", log])
        cases = list(_cases(json.loads(parsed.read_bytes()))) if parsed.exists() else []
        text = steps.read(log)
        if not cases:
            self.failed(name, f"no tests ran{steps.tail(log)}")
        elif {status for _, status in cases} <= {"PASS", "SKIP"} and "not ok " in text:
            self.failed(name, f"a suite failed outside its cases{steps.tail(log)}")
        for case, status in cases:
            leaf = re.escape(case.rpartition(".")[2])
            if status == "SKIP":
                why = re.search(rf"{leaf} # SKIP *(.*)", text)
                self.skipped(f"{name}: {case}", why[1] if why else "")
            elif status != "PASS":
                end = re.search(rf"not ok \d+ .*{leaf}.*", text)
                lines = text[:end.end() if end else None].splitlines()[-12:]
                self.failed(f"{name}: {case}", "".join(f"\n  | {line}" for line in lines)
                            + f"\n  The full log is {log}")
        if count := sum(status == "PASS" for _, status in cases):
            self.passed(name, count)

    def summary(self) -> int:
        for name in self.failures:
            print(f"Failed: {name}")
        print(", ".join(f"{self.counts[kind]} {kind}" for kind in ("passed", "failed", "skipped")))
        return int(bool(self.failures) or not self.counts["passed"])
