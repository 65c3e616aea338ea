# SPDX-License-Identifier: GPL-2.0
"""Merge our MAINTAINERS entries into the kernel's file, and take them out again."""

import bisect
import re

from .steps import Failure

PREFIX = b"TOLLFREE"
TITLE = re.compile(rb"(?<=\n\n)[^\n]+(?=\n[A-Z]:\t)")
OURS = re.compile(rb"^" + PREFIX + rb".*\n(?:[A-Z]:\t.*\n)+", re.M)


def extract(merged: bytes) -> bytes:
    return b"\n".join(OURS.findall(merged))


def merge(kernels: bytes, ours: bytes) -> bytes:
    """Our titles share a prefix, so in alphabetical order they form one block."""
    if extract(ours).split() != ours.split():
        raise Failure("MAINTAINERS: each entry must be a title that starts with TOLLFREE, "
                      "followed by lines of a letter, a colon and a tab")
    # A binary search is not misled by the few entries that are out of order, such as THE REST.
    titles = list(TITLE.finditer(kernels))
    place = bisect.bisect(titles[:-1], PREFIX, key=lambda title: title[0].upper())
    gap = titles[place].start()
    return kernels[:gap] + extract(ours) + b"\n" + kernels[gap:]
