"""The remarks on an input that may never end, and must not look well while rows are lost."""

import time
from collections.abc import Callable

from countmin.cli.output import with_flags

EVERY = 60  # seconds, at most


class RemarksSoFar:
    def __init__(self, remarks: Callable[[], list[str]]) -> None:
        self._remarks, self._said, self._due = remarks, set[str](), 0.0

    def take(self) -> list[str]:
        """Those that are new, unless some were given less than a minute ago."""
        if time.monotonic() < self._due or not (new := [each for each in self._remarks() if each not in self._said]):
            return []
        self._said, self._due = set(self._remarks()), time.monotonic() + EVERY
        return [f"so far: {with_flags(remark)}" for remark in new]
