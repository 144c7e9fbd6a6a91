"""Lists of results that a notebook shows as tables."""

from typing import Any, TypeVar

from countmin.text.units import format_duration, format_time

SHOWN_ROWS = 100

Row = TypeVar("Row", bound=tuple[Any, ...])


class Tabular(list[Row]):
    """A list of named tuples. In Jupyter it shows as a table with a column for each field."""

    def _repr_html_(self) -> str | None:
        from countmin.sketches.html_table import html_table

        shown = self[:SHOWN_ROWS]
        if len(set(map(type, shown))) != 1 or not hasattr(shown[0], "_fields"):
            return None  # the notebook shows it as any other list
        return html_table(shown[0]._fields, shown, self._notes())

    def _notes(self) -> list[str]:
        """Sentences to show under the table."""
        return [f"These are the first {SHOWN_ROWS} of {len(self):,} rows."] if len(self) > SHOWN_ROWS else []


class Dated(Tabular[Row]):
    """A list that may cover a period: from `start` to just before `end`, in epoch seconds.

    `once_per` is None unless a window has had to forget users. It is then the seconds for which it left repeats out.
    """

    start: float | None = None
    end: float | None = None
    once_per: float | None = None

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.start is not None and self.end is not None:
            notes.append(f"The counts are from {format_time(self.start)} to {format_time(self.end)}.")
        if self.once_per is not None:
            notes.append(f"With so many users, repeats were surely left out for only {format_duration(self.once_per)}.")
        return notes
