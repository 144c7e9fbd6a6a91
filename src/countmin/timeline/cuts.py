"""Where the steps of a window, or the intervals of a replay, begin and end."""

from datetime import UTC, datetime, tzinfo
from typing import NamedTuple

from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND

MICROS_PER_WEEK = 7 * MICROS_PER_DAY
MONDAY = 4 * MICROS_PER_DAY  # the first one after the epoch


class Cuts(NamedTuple):
    """The multiples of `period` microseconds on the clock of a zone, or of the machine. Weeks begin on Monday.

    >>> from datetime import timedelta, timezone
    >>> Cuts(MICROS_PER_DAY, timezone(timedelta(hours=8))).after(0) / MICROS_PER_SECOND / 3600
    16.0
    >>> Cuts(MICROS_PER_WEEK, UTC).after(0) / MICROS_PER_DAY
    4.0
    """

    period: int
    zone: tzinfo | None

    def after(self, moment: int) -> int:
        """Return the first cut that is later than the moment."""
        offset = self._offset(moment)
        cut = moment + self.period - self._past_multiple(moment + offset)
        new_offset = self._offset(cut)
        if self._past_multiple(cut + new_offset) == 0:
            return cut
        # The clocks change on the way. If they skip the reading that is due, the cut is where they do.
        same_reading = cut + offset - new_offset
        return same_reading if self._offset(same_reading) == new_offset else cut

    def _past_multiple(self, reading: int) -> int:
        return (reading if self.period % MICROS_PER_WEEK else reading - MONDAY) % self.period

    def _offset(self, moment: int) -> int:
        offset = datetime.fromtimestamp(moment // MICROS_PER_SECOND, UTC).astimezone(self.zone).utcoffset()
        return round(offset.total_seconds() * MICROS_PER_SECOND) if offset else 0
