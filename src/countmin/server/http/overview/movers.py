"""The keys that rose and fell most in a past period, against the period before it."""

from countmin.history.snapshot import Snapshot
from countmin.server.boards import answering
from countmin.server.boards.board import Board
from countmin.server.http.overview.past import described
from countmin.server.http.overview.rows import Json
from countmin.sketches.changes import Change
from countmin.timeline.calendar import Calendar, TimeRange
from countmin.timeline.query import Query

SHOWN = 5  # in each direction
COMPARED = 50  # the largest changes, among which those are looked for


def movers(board: Board, query: Query) -> Json:
    """Return them as `movers`, which is None unless the history covers the whole period before."""
    return {"movers": answering.from_history(board, query.group, lambda past: _movers(past, query, int(board.clock())))}


def _movers(past: Snapshot, query: Query, now: int) -> Json | None:
    times, days = past.times_of(query), past.manifest.days
    if times is None or not days:
        return None
    later, earlier = _compared(past.calendar, times, now)
    if later.end <= later.start or earlier.start < days[0].start:
        return None
    before = past.over(earlier)
    if (before.start, before.end) != earlier and later != times:  # its hours are gone, and whole days would be unfair
        return None
    changes = past.over(later).changes(before, COMPARED, share=False)
    return {
        "against": described(past.calendar, TimeRange(int(before.start or 0), int(before.end or 0)), now),
        "rose": [_row(each) for each in changes if each.lower > 0][:SHOWN],
        "fell": [_row(each) for each in changes if each.upper < 0][:SHOWN],
    }


def _compared(calendar: Calendar, times: TimeRange, now: int) -> tuple[TimeRange, TimeRange]:
    """Return a period and the one before it. One that is under way is cut to its whole hours, and the other alike."""
    earlier = calendar.before(times)
    if times.end <= now:
        return times, earlier
    end = calendar.hour_of(now).start
    earlier_end = calendar.hour_of(earlier.start + end - times.start).start
    return TimeRange(times.start, end), TimeRange(earlier.start, earlier_end)


def _row(change: Change) -> Json:
    figures = {name: str(getattr(change, name)) for name in ("before", "after", "change")}
    return figures | {"key": change.key, "is_exact": change.lower == change.upper}
