"""Moves a board's windows when the clock jumps, and moves them back when a jump turns out to have been wrong.

`jumps.py` decides which of the two it is.
"""

from collections.abc import Callable, Sequence

from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.window.peaks import Peaks
from countmin._kernel.window.ring import NEVER
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.jumps import Jump, Seam, newest_as_stored, seams_of
from countmin.server.boards.store import Store
from countmin.server.boards.window import BoardWindow
from countmin.text.units import MICROS_PER_DAY


def move_windows(
    windows: Sequence[BoardWindow], now: float, undone: Sequence[Jump], store: Store, terms: Hidden
) -> dict[int, Seam]:
    """Take the windows to the time that the clock has jumped to, and return their seams, by their spans.

    `undone` has the earlier jumps that this one puts right. If there are any, every bucket must have been stored.
    """
    seams = {}
    for window in windows:
        with window.held():
            if not undone:
                seams[window.span] = _follow_jump(window, now)
            elif window.span in undone[0].seams:
                seams[window.span] = _undo_jumps(window, seams_of(undone, window.span), now, store)
                window.hide(terms, may_show=True)  # the terms may have changed since a bucket left
            else:  # the window was added after the first jump, so it has nothing to go back to
                _move_with_events(window, now)
    return seams


def _follow_jump(window: BoardWindow, now: float) -> Seam:
    """Move on to a later time as usual, or go back to an earlier one, where the events keep their ages."""
    before = newest_as_stored(window.ring)
    shift = window.ring.shift
    if window.number_at(now) < window.newest:
        _move_with_events(window, now)
    window.follow(now)
    return Seam(before, newest_as_stored(window.ring), shift)


def _move_with_events(window: BoardWindow, now: float) -> None:
    """Go to this time, earlier or later, and date every event anew so that it keeps its age."""
    window.ring.step_back(window.newest - window.number_at(now))
    window.users.note_shift()


def _undo_jumps(window: BoardWindow, seams: Sequence[Seam], now: float, store: Store) -> Seam:
    """Go to this time as if the clock had not made these jumps, by emptying the window and loading it again."""
    ring = window.ring
    before, after, shift = seams[0]
    present = max(window.number_at(now), before - shift)
    number_of = _renumbering(seams, newest_as_stored(ring), present)

    ring.step_back(shift - ring.shift)
    buckets_ahead = max(ring.newest - present, 0)
    window.users.move_back(epoch_microseconds(now), buckets_ahead * ring.length)
    _empty_at(window, present)
    if window.users.last_without_users > before:
        window.users.note_count_without_user()
    window.stored.load_buckets(store, number_of)
    return Seam(before, number_of(after) + shift, shift)


def _renumbering(seams: Sequence[Seam], newest: int, present: int) -> Callable[[int], int]:
    """Return a function from a bucket's stored number to its number once these jumps are undone.

    The buckets from before the jumps return to their own times. Those that were counted since keep their ages, less
    the time that the jumps skipped. So the bucket that is stored as `newest` gets the number `present`.
    """
    since_jumps = []  # for each stretch that follows a jump: its stored numbers, and the new number of the last
    last, new_last = newest, present
    for seam in reversed(seams):
        first = max(seam.after, seams[0].before + 1)
        since_jumps.append((range(first, last + 1), new_last))
        new_last -= last - seam.after
        last = seam.before

    def number_of(stored_as: int) -> int:
        for stretch, new_last in since_jumps:
            if stored_as in stretch:
                return new_last - (stretch[-1] - stored_as)
        return min(stored_as - seams[0].shift, present)

    return number_of


def _empty_at(window: BoardWindow, number: int) -> None:
    """Drop the window's buckets and surges, and the peaks of days after this bucket, which becomes the newest."""
    ring = window.ring
    today = number * ring.length // MICROS_PER_DAY
    peaks = Peaks(ring.peaks.width)
    for figures, table in ring.peaks.rows():
        day = figures[0]
        if day <= today:
            peaks.add(figures, table)
    first = ring.first if ring.first <= number else NEVER
    kept = ring.filter, ring.late, ring.future

    window.clear()
    ring.filter, ring.late, ring.future = kept
    ring.first = first
    ring.move_to(number)
    ring.peaks.merge(peaks)
