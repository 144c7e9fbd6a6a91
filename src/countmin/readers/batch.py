"""The one shape that rows have on their way from a file to a sketch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.readers.faults import Fault, NoEffect, Place, Skip
from countmin.text.messages import quote

if TYPE_CHECKING:
    from countmin.readers.blocks import Block
    from countmin.storage.offsets import Offsets

Span = tuple[int, int]  # the first and the last of some times


class Role(Enum):
    """The names of the columns that the stages make. No name in a file can clash with them."""

    __hash__ = object.__hash__  # Enum's own is a Python call

    KEY = "key"
    COUNT = "count"
    TIME = "time"  # microseconds since the epoch
    USER = "user"
    GROUP = "group"
    LOCAL_TIME = "local time"  # the same for a clock that names no zone, until the time stage has read it
    PARTITION = "partition"  # of a topic's message
    OFFSET = "offset"
    LINE = "line"  # the number of a key among the lines of its field, for a reader that copies


class TopicProgress(NamedTuple):
    """Where a topic goes on after some rows, and how many of its messages are still to come."""

    offsets: Offsets
    lag: int
    lag_as_of: float  # when the brokers were asked, by `time.monotonic`


class Batch(NamedTuple):
    """Some rows of one file, and an account of every record around them that is no longer a row.

    A format gives a column of Texts for each wanted column, under the name or number that the user chose it by. Without
    a chosen key, it gives the default key as Role.KEY. A format with typed values may give the weight as Role.COUNT,
    and the time as Role.TIME or Role.LOCAL_TIME, in place of their text.
    """

    columns: Mapping[str | Role, Texts | Numbers]
    size: int
    origin: Place
    lines: Numbers | None = None  # how far past the origin each row starts; None if row i is i past it
    skips: tuple[Skip, ...] = ()
    ignored: int = 0  # headers, titles, comments and empty rows
    filtered: int = 0
    recorded: int = 0  # rows that were left out because a history has them already
    remarks: tuple[str, ...] = ()  # for the user; each is said once a run
    no_effect: tuple[NoEffect, ...] = ()
    hint: str = ""  # what the format adds to the report of an empty or absent column
    dateless: bool = False  # whether its times are times of day
    span: Span | None = None  # of its times, once it has been through the stages
    progress: TopicProgress | None = None
    block: Block | None = None  # the text that it was read from; the stages keep it only for a reader that copies
    before_keys: Batch | None = None  # for such a reader, the rows that the filters kept, before keys were made

    @property
    def line_numbers(self) -> Numbers:
        """`lines`, also where no row has been left out."""
        return Numbers.range(0, self.size) if self.lines is None else self.lines

    def texts(self, name: str | Role) -> Texts:
        column = self.columns[name]
        assert isinstance(column, Texts)
        return column

    def numbers(self, name: Role) -> Numbers:
        column = self.columns[name]
        assert isinstance(column, Numbers)
        return column

    def place(self, row: int) -> Place:
        return self.origin.after(row if self.lines is None else self.lines[row])

    def with_column(self, name: str | Role, column: Texts | Numbers) -> Batch:
        return self._replace(columns={**self.columns, name: column})

    def only(self, *names: str | Role) -> Batch:
        """With those of these columns that it has, and no others."""
        return self._replace(columns={name: self.columns[name] for name in names if name in self.columns})

    def take(self, rows: Numbers) -> Batch:
        """The rows at these positions. The caller accounts for the others."""
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return self._replace(columns=columns, size=len(rows), lines=self.lines.take(rows) if self.lines else rows)

    def without(self, rows: Numbers) -> Batch:
        """All rows but those at these positions. The caller accounts for those."""
        return self.take(Numbers.repeat(1, self.size).replace(rows, Numbers.repeat(0, len(rows))).between(1, 1))

    def keep(self, rows: Numbers) -> Batch:
        """The rows at these positions, in order. A filter has left the others out."""
        if len(rows) == self.size:
            return self
        return self.take(rows)._replace(filtered=self.filtered + self.size - len(rows))

    def skip_missing(self, column: Texts | Numbers, fault: Fault, cause: Callable[[int], str]) -> Batch:
        """The rows that have a value in `column`. The others are skipped, and `cause` is asked about the first."""
        return self.skip(column.absent(), fault, cause) if column.missing() else self

    def skip(self, rows: Numbers, fault: Fault, cause: Callable[[int], str]) -> Batch:
        """Without the rows at these positions, which are in order."""
        if not rows:
            return self
        skip = Skip(fault, len(rows), self.place(rows[0]), cause(rows[0]))
        return self.without(rows)._replace(skips=(*self.skips, skip))

    def skip_empty(self, column: Texts, fault: Fault, role: str, names: Iterable[str]) -> Batch:
        """The rows that have a value in `column`, which was made of the file's columns of these `names`."""
        cause = f"the {' '.join([role, *map(quote, names)])} is empty or absent{self.hint}"
        return self.skip_missing(column, fault, lambda row: cause)


class Part(NamedTuple):
    """A part of one file that any thread can turn into a batch. Its `turn` depends on the file's bytes alone."""

    turn: int
    read: Callable[[], Batch]
