"""Lists of results that a notebook shows as tables."""

from typing import Any, ClassVar, Protocol, TypeVar, runtime_checkable

from countmin.text.units import format_duration, format_time

SHOWN_ROWS = 100

Row = TypeVar("Row")


@runtime_checkable
class _HasFields(Protocol):
    _fields: ClassVar[tuple[str, ...]]


class Tabular(list[Row]):
    """A list of named tuples. In Jupyter it shows as a table with a column for each field."""

    def _repr_html_(self) -> str | None:
        from countmin.sketches.html_table import html_table

        shown: list[Any] = self[:SHOWN_ROWS]
        if len(set(map(type, shown))) != 1 or not isinstance(shown[0], _HasFields):
            return None  # the notebook shows it as any other list
        return html_table(shown[0]._fields, shown, self._notes())

    def _notes(self) -> list[str]:
        """Sentences to show under the table."""
        return [f"These are the first {SHOWN_ROWS} of {len(self):,} rows."] if len(self) > SHOWN_ROWS else []


class Dated(Tabular[Row]):
    """A list that may cover a period: from `start` to just before `end`, in epoch seconds.

    `remarks` say what the answer lacks, or how it differs from what was asked, and `counts_from` is the time before
    which it lacks events. `rounded` says that a window has widened the period to whole buckets. `note` says that some
    keys are too long to list. If a window has had to forget users, `once_per` is the seconds for which it left their
    repeats out. Each is None or empty where there is nothing to say.
    """

    start: float | None = None
    end: float | None = None
    remarks: tuple[str, ...] = ()
    counts_from: float | None = None
    rounded: str | None = None
    note: str | None = None
    once_per: float | None = None

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.start is not None and self.end is not None:
            notes.append(f"The counts are from {format_time(self.start)} to {format_time(self.end)}.")
        if self.once_per is not None:
            notes.append(f"With so many users, repeats were surely left out for only {format_duration(self.once_per)}.")
        return notes + [f"{remark[0].upper()}{remark[1:]}." for remark in self.remarks]
