"""What a replay has to say about its rows: gaps, late rows, repeats and long keys."""

from collections.abc import Iterator

from countmin.pipeline.intervals import Intervals
from countmin.pipeline.passes import Pass
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.faults import Place
from countmin.text.messages import number_of, option
from countmin.text.units import format_duration
from countmin.trending.internals import gross_total, ring_of
from countmin.trending.trending import Trending


class ReplayRemarks:
    """Watches a replay, and adds its remarks to the reader's account at the end."""

    def __init__(self, window: Trending, current: Pass) -> None:
        self._window = window
        self._pass = current
        self._options = current.reader.shared_options
        self._late_before = window.late
        self._repeats_before = window.repeats
        self._had_forgotten_users = bool(gross_total(window)) and ring_of(window).filter is None
        self._half_window = microseconds(window.window) // 2
        self._last_rows: dict[int, tuple[int, Place]] = {}  # by source: the time and the place of a recent row
        self._long_keys: str | None = None

    def watch(self, batch: Batch) -> None:
        """Remember where a recent row of the batch's input is, so that a remark on a gap can point to it."""
        assert batch.span is not None
        first, last = batch.span
        known = self._last_rows.get(batch.origin.source)
        if known is None or last > known[0] + self._half_window:
            times = batch.numbers(Role.TIME)
            recent = last - self._half_window
            row = 0 if first >= recent else times.between(recent)[0]
            self._last_rows[batch.origin.source] = times[row], batch.place(row)

    def look_for_long_keys(self) -> None:
        """Note any remark on keys that are too long. Their buckets may have left the window by the end."""
        self._long_keys = self._long_keys or self._window.long_keys_remark()

    def conclude(self, intervals: Intervals) -> None:
        self.look_for_long_keys()
        remarks = [*self._on_gap(intervals.gap_end()), *self._on_order(intervals.missed), *self._on_users()]
        self._pass.reader.account.conclusions += filter(None, [*remarks, self._long_keys])

    def _on_gap(self, gap_end: int | None) -> Iterator[str]:
        length = format_duration(self._window.window)
        if gap_end is not None and (alone := [row for row in self._last_rows.values() if row[0] >= gap_end]):
            yield (
                f"a gap of {length} or more leaves the rows from {min(alone)[1]} on alone in the last window; "
                f"to see the time before the gap, end the window there with {option('until')}"
            )
        if self._options.until is not None and self._pass.reader.account.counted and not gross_total(self._window):
            yield f"the last window is empty: no row lies in the {length} before {option('until')}"

    def _on_order(self, missed: int) -> Iterator[str]:
        late = self._window.late - self._late_before
        length = format_duration(self._window.window)
        way_out = "read them without the saved window"
        if self._pass.pipes:
            way_out = f"give it as a file, or raise {option('grace')}"
        if late:
            yield f"left out {number_of(late, 'late event')}, already older than the {length} window; {way_out}"
        if missed > late:
            yield (
                f"{number_of(missed - late, 'row')} came too far out of order: counted in the window, "
                f"but after their interval had ended; {way_out}"
            )

    def _on_users(self) -> Iterator[str]:
        window = self._window
        column = self._options.user
        if column is None or self._pass.reader.account.counted <= window.late - self._late_before:
            return
        if self._had_forgotten_users:
            yield "a saved window does not remember its users, so each may count once more"
        if repeats := window.repeats - self._repeats_before:
            once_per = format_duration(window.once_per)
            yield f"left out {number_of(repeats, 'repeat')}: a user counts once for a key in {once_per}"
        remembers = window.stats()["remembers"]
        if remembers is None:
            yield f"{option('user', column)}: no row has a user, so every row was counted; check the column's name"
        elif remembers < window.once_per:
            span = format_duration(int(remembers))
            yield f"with this many users, one who sends a key again after more than {span} may count again"
