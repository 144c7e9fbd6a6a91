"""The keys that have asked a limiter most."""

import os

from countmin._kernel.leaders import pooled
from countmin._kernel.limiter.periods import KEY_KIND, Periods
from countmin.limiter.file import open_to_look
from countmin.sketches import checks
from countmin.sketches.ranking import Floors, Ranking, rank
from countmin.text.units import MICROS_PER_SECOND


def leaders_of(periods: Periods, n: int) -> Ranking:
    """Return the `n` keys with the highest costs in the last period and the current one, refused requests included."""
    n = checks.list_length(n)
    period, trackers = periods.askers()
    rows, rival = pooled.leaders(trackers, [], n, KEY_KIND)
    ranking = rank(rows, rival, n, Floors.of(trackers), strict=False)
    ranking.total = sum(tracker.total for tracker in trackers)
    ranking.start = (period - 1) * periods.length / MICROS_PER_SECOND
    ranking.end = (period + 1) * periods.length / MICROS_PER_SECOND
    return ranking


def leaders_in(path: str | os.PathLike[str], n: int) -> Ranking:
    """Return the leading keys of the limiter whose file is at this path."""
    return leaders_of(open_to_look(os.fspath(path)), n)
