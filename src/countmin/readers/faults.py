"""Input that stops a run, and the tally of rows that are only skipped."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from enum import Enum
from typing import NamedTuple


class InputError(ValueError):
    """The input cannot be read as asked. The message names the place, the rule and the way out."""


class Place(NamedTuple):
    """Where a record starts. Places sort in the order of the input."""

    source: int
    name: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.name}, {self.unit} {self.number}"

    def after(self, records: int) -> Place:
        return Place(self.source, self.name, self.number + records, self.unit)


class Fault(Enum):
    """Why rows were left out, as the report words it."""

    MALFORMED = "skipped {count:,} malformed row{s}"
    KEYLESS = "skipped {count:,} row{s} without a key"
    FUTURE = "skipped {count:,} future event{s}"
    BLANK = "ignored {count:,} empty line{s}"  # only mentioned: a file with empty lines is a good file


class Tally:
    """How many rows were read and skipped, and the first of each fault. Safe to share between threads."""

    def __init__(self, strict: bool = False) -> None:
        self.rows = 0
        self._strict = strict
        self._counts: Counter[Fault] = Counter()
        self._first: dict[Fault, tuple[Place, str]] = {}
        self._lock = threading.Lock()

    @property
    def skipped(self) -> int:
        return sum(self._counts[fault] for fault in Fault if fault is not Fault.BLANK)

    @property
    def mostly_bad(self) -> bool:
        return 2 * self.skipped > self.rows

    def read(self, rows: int) -> None:
        """Count rows met, good or bad."""
        with self._lock:
            self.rows += rows

    def skip(self, fault: Fault, count: int, origin: Place, first: Callable[[], tuple[Place, str]]) -> None:
        """Count rows skipped in the block at `origin`.

        `first` gives the place and cause of the first of them. It may be slow, and is called only when needed.
        """
        if not count:
            return
        if self._strict and fault is not Fault.BLANK:
            place, cause = first()
            raise InputError(f"{place}: {cause}; without --strict such rows are skipped")
        with self._lock:
            self._counts[fault] += count
            if fault not in self._first:
                self._first[fault] = first()
            elif origin < self._first[fault][0]:
                self._first[fault] = min(self._first[fault], first())

    def notes(self) -> list[str]:
        """One sentence for each fault met."""
        with self._lock:
            return [self._describe(fault) for fault in Fault if self._counts[fault]]

    def check(self) -> None:
        """Refuse a run in which most rows were bad: its answer would describe the exceptions."""
        if self.mostly_bad:
            summary = f"most rows are bad ({self.skipped:,} of {self.rows:,}); check --format and the chosen columns"
            raise InputError(". ".join([summary, *(note[0].upper() + note[1:] for note in self.notes())]))

    def _describe(self, fault: Fault) -> str:
        count, (place, cause) = self._counts[fault], self._first[fault]
        what = fault.value.format(count=count, s="" if count == 1 else "s")
        return f"{what}, {'' if count == 1 else 'the first '}at {place}{': ' if cause else ''}{cause}"


def quote(value: bytes | bytearray | str, limit: int = 60) -> str:
    """A value of the input for a message: quoted, and cut short."""
    text = value if isinstance(value, str) else value.decode(errors="surrogateescape")
    return f'"{text[:limit]}{"..." if len(text) > limit else ""}"'
