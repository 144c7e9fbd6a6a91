"""This machine's time zone, in a form that can be sent to workers elsewhere."""

import bisect
import time
from datetime import datetime, timedelta, tzinfo

from countmin.text.units import DAY

_FIRST = -130 * 365 * DAY  # about 1840: the zone database has no change before 1844
_AHEAD = 2 * 365 * DAY  # a window counts no event that is ahead of its worker's clock, so this is ample
_STEP = 3 * DAY  # no two changes in the database are closer
_EPOCH = datetime(1970, 1, 1)


class LocalZone(tzinfo):
    """The offsets that the C library gives, which are the ones that `update` uses for a time without a zone.

    They are read from the library itself, since other readers of the TZ variable disagree with it: to some, `UTC-8` is
    west of Greenwich.
    """

    def __init__(self) -> None:
        self._changes: list[int] = []  # in epoch seconds
        self._offsets = [_offset(_FIRST)]  # before the first change, and after each
        for start in range(_FIRST, int(time.time()) + _AHEAD, _STEP):
            if _offset(start + _STEP) != self._offsets[-1]:
                self._note_change(range(start, start + _STEP + 1))

    def _note_change(self, seconds: range) -> None:
        change = seconds[bisect.bisect_left(seconds, True, key=lambda second: _offset(second) != self._offsets[-1])]
        self._changes.append(change)
        self._offsets.append(_offset(change))

    def __reduce__(self) -> tuple[object, ...]:
        return tzinfo.__new__, (LocalZone,), vars(self)  # tzinfo's own would read the worker's zone first

    def utcoffset(self, moment: datetime | None) -> timedelta | None:
        if moment is None:
            return None
        # A reading that the clocks skip or repeat has the earlier offset, unless its `fold` asks for the later.
        choose = min if moment.fold else max
        reading = (datetime.combine(moment.date(), moment.time()) - _EPOCH).total_seconds()
        passed = bisect.bisect_right(
            range(len(self._changes)), reading, key=lambda i: self._changes[i] + choose(self._offsets[i : i + 2])
        )
        return timedelta(seconds=self._offsets[passed])

    def dst(self, moment: datetime | None) -> None:
        return None

    def tzname(self, moment: datetime | None) -> None:
        return None


def _offset(second: int) -> int:
    return time.localtime(second).tm_gmtoff
