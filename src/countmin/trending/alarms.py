"""Tells a caller once when a surge of a moving window begins, and once when it ends."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from countmin.trending.internals import held
from countmin.trending.spikes import LIFT, THRESHOLD, Spike
from countmin.trending.surges import CALM, Surge
from countmin.trending.tallies import PeakAndTotal
from countmin.trending.window import Window

_MOST_UNTOLD = 10_000  # endings that wait for a caller, who may never ask
# Times here are the starts of buckets, as floats. The halves keep a comparison of two clear of any rounding.
_ADJOINING_BUCKETS = 1.5
_CALM_BUCKETS = CALM + 1.5  # from the start of a surge's last high bucket to the end of a window in which it has ended


class _EndingFields(NamedTuple):
    key: Any  # str or int; None only for a caller who asked for all traffic
    since: float
    end: float
    new_normal: bool


class Ending(PeakAndTotal, _EndingFields):
    """A surge has ended. With `new_normal` the key has not come down, and its level counts as usual from now on.

    Beside the tuple's items, it has the `peak` and the `total` of a Surge. They are None only if the surge had already
    left the window when these Alarms took it over from `raised`.
    """


@dataclasses.dataclass
class _Known:
    """A surge that needs no further alarm. Pickles hold these fields, and `raised` the first three."""

    since: float  # where its first bucket begins
    until: float  # where its last high bucket begins
    is_open: bool = False  # it has had its alarm, and has not been seen to end
    peak: int | None = None
    total: int | None = None


class Alarms:
    """Raises one alarm for each surge in a window, at the first call of `fresh` after the surge began.

    With `total`, surges of all traffic raise alarms too. Surges that are already over when this is made raise none.
    To carry on after a restart, pass the `raised` of the earlier Alarms: then every surge that those did not report
    raises an alarm. One thread at a time may use it.

    >>> from countmin import Trending
    >>> window = Trending()
    >>> alarms = Alarms(window)
    >>> for minute in range(20):
    ...     window.update({"tea": 100, "flood": 900 * (minute >= 10)}, at=60 * minute)
    ...     for spike in alarms.fresh():
    ...         print(spike.key, spike.since)
    flood 600.0
    """

    THRESHOLD, LIFT = THRESHOLD, LIFT  # the defaults

    def __init__(
        self,
        window: Window,
        threshold: float = THRESHOLD,
        lift: float = LIFT,
        *,
        total: bool = False,
        raised: Iterable[Sequence[Any]] | None = None,
    ) -> None:
        self._window = window
        self._threshold = threshold
        self._lift = lift
        self._total = total
        self._stepped_back = window.stepped_back
        self._known: dict[str | int | None, list[_Known]] = {}
        self._endings = deque[Ending](maxlen=_MOST_UNTOLD)
        for key, *figures in raised or ():
            self._known.setdefault(key, []).append(_Known(*figures))
        for surge, until in self._look():
            if raised is None and surge.end is not None:
                self._known.setdefault(surge.key, []).append(_Known(surge.since, until))

    def fresh(self) -> list[Spike]:
        """Return the first spike of each surge that no earlier call gave, oldest first."""
        surges = self._look()
        self._follow_clock()
        fresh = []
        running = set()  # the ids of the known surges that have not ended
        for surge, until in surges:
            if not (known := self._same_as(surge, until)):
                known = _Known(surge.since, until, is_open=True)
                self._known.setdefault(surge.key, []).append(known)
                fresh.append(Spike(surge.key, surge.start, surge.count, surge.expected, surge.score, surge.since))
            known.since = min(known.since, surge.since)
            known.until = max(known.until, until)
            known.peak = max(known.peak or 0, surge.peak or 0)
            known.total = max(known.total or 0, surge.total or 0)
            if surge.end is None:
                running.add(id(known))
            else:
                self._close(surge.key, known, surge.new_normal)
        self._forget_the_gone(running)
        return fresh

    def ended(self) -> list[Ending]:
        """Return the surges that `fresh` has reported and has since found to be over. Each is returned once."""
        endings = list(self._endings)
        self._endings.clear()
        return endings

    @property
    def raised(self) -> list[tuple[Any, ...]]:
        """The window's surges that need no further alarm, as plain data from which a new Alarms can carry on."""
        self._follow_clock()
        return [(key, each.since, each.until, each.is_open) for key, known in self._known.items() for each in known]

    def _look(self) -> list[tuple[Surge, float]]:
        """Return the window's surges, oldest first, each with the start of its last high bucket so far."""
        window = self._window
        with held(window):
            surges = window.surges(total=self._total, threshold=self._threshold, lift=self._lift)
            running = window.spikes(self._threshold, self._lift, total=True, allow_fewer=True) if surges else []
        latest = {spike.key: spike.start for spike in running}

        def last_high(surge: Surge) -> float:
            return latest.get(surge.key, surge.start) if surge.end is None else surge.end - window.bucket

        return [(surge, last_high(surge)) for surge in sorted(surges, key=lambda surge: surge.start)]

    def _follow_clock(self) -> None:
        """Date the known surges anew, if the window has gone back with the machine's clock."""
        stepped_back = self._window.stepped_back
        if back := stepped_back - self._stepped_back:
            self._stepped_back = stepped_back
            for known in self._known.values():
                for each in known:
                    each.since -= back
                    each.until -= back

    def _same_as(self, surge: Surge, until: float) -> _Known | None:
        """Return a known surge that this one overlaps or adjoins, since late events can move a surge's edges."""
        reach = _ADJOINING_BUCKETS * self._window.bucket
        for known in self._known.get(surge.key, ()):
            if surge.since < known.until + reach and until > known.since - reach:
                return known
        return None

    def _close(self, key: str | int | None, known: _Known, new_normal: bool = False) -> None:
        if known.is_open:
            known.is_open = False
            end = known.until + self._window.bucket
            self._endings.append(Ending(key, known.since, end, new_normal, peak=known.peak, total=known.total))

    def _forget_the_gone(self, running: set[int]) -> None:
        """End the surges that the window no longer lists, and forget those that have left it.

        A surge also drops out of the list when late events have explained it.
        """
        if not (self._known and (interval := self._window.interval())):
            return
        start, end = interval
        over_before = max(start, end - _CALM_BUCKETS * self._window.bucket)
        for key, known in list(self._known.items()):
            for each in known:
                if id(each) not in running and each.until < over_before:
                    self._close(key, each)
            known[:] = (each for each in known if each.until >= start)
            if not known:
                del self._known[key]


def with_outcomes(spikes: Iterable[Spike], outcomes: Iterable[Surge | Ending]) -> Iterator[Surge]:
    """Yield each spike as a Surge, with the end, the peak and the total that the last of its `outcomes` tells."""
    known = {(outcome.key, outcome.since): outcome for outcome in outcomes}
    for spike in spikes:
        if outcome := known.get((spike.key, spike.since)):
            yield Surge(*spike, outcome.end, outcome.new_normal, peak=outcome.peak, total=outcome.total)
        else:
            yield Surge(*spike, end=None, peak=spike.count, total=spike.count)
