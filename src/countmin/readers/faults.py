"""Input that stops a run, and the reasons for which a row is only skipped."""

from enum import Enum
from typing import NamedTuple

from countmin.errors import InputError
from countmin.errors import OptionError as OptionError  # pickles of release 0.3 look for both here


class AmbiguousValueError(ValueError):
    """A value has several meanings, so that neither guessing nor skipping it would give a right answer."""


class AmbiguousRowsError(InputError):
    """It stops a file. Of a topic, the messages at these `lines` are skipped, and the first has this `cause`."""

    lines: list[int]
    cause: str


class Place(NamedTuple):
    """Where a record starts. Places sort in the order of the input."""

    source: int
    name: str
    number: int
    unit: str = "line"

    def __str__(self) -> str:
        return f"{self.name}, {self.unit} {self.number}"

    def after(self, records: int) -> "Place":
        return Place(self.source, self.name, self.number + records, self.unit)


class Fault(Enum):
    """Why rows were skipped, as the report words it."""

    MALFORMED = "skipped {count:,} malformed row{s}"
    NO_KEY = "skipped {count:,} row{s} without a key"
    NO_WEIGHT = "skipped {count:,} row{s} without a weight"
    NO_TIME = "skipped {count:,} row{s} without a time"
    NO_ITEM = "skipped {count:,} row{s} without a value to count"
    NO_MATCH = "left out {count:,} line{s} without a match of the pattern"
    FUTURE = "skipped {count:,} future event{s}"
    BLANK = "ignored {count:,} empty line{s}"  # only mentioned: a file with empty lines is a good file


class Skip(NamedTuple):
    """Some rows that were skipped for one reason, with the place and the cause of the first."""

    fault: Fault
    count: int  # type: ignore[assignment]  # hides tuple.count
    place: Place
    cause: str

    def __str__(self) -> str:
        what = self.fault.value.format(count=self.count, s="" if self.count == 1 else "s")
        where = f"at {self.place}" if self.count == 1 else f"the first at {self.place}"
        return f"{what}, {where}: {self.cause}" if self.cause else f"{what}, {where}"


class NoEffect(NamedTuple):
    """An option found nothing to act on in a batch. That is reported only if it holds for every batch."""

    message: str
    fatal: bool
