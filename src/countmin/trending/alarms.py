"""One alarm for each surge of a moving window, and word of its end."""

import dataclasses
from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from countmin.trending.internals import held
from countmin.trending.spikes import LIFT, THRESHOLD, Spike
from countmin.trending.surges import CALM, Surge
from countmin.trending.window import Window

_MOST_UNTOLD = 10_000  # endings that wait for a caller, who may never ask


class Ending(NamedTuple):
    """A surge has ended. With `new_normal` the key has not come down, and its level counts as usual from now on."""

    key: Any  # str or int; None only for a caller who asked for all traffic
    since: float
    end: float
    new_normal: bool


@dataclasses.dataclass(slots=True)
class _Known:
    since: float
    until: float  # where its last high bucket begins
    is_open: bool = False  # it has had its alarm, and has not been seen to end


class Alarms:
    """Tells of each surge once, as soon as `fresh` is called after it began. `total` adds those of all traffic.

    Surges that are already over when this is made raise no alarm. With `raised`, it carries on from earlier Alarms
    instead, and tells of every surge that those did not. One thread at a time may use it.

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
        self._window, self._threshold, self._lift, self._total = window, threshold, lift, total
        self._stepped_back = window.stepped_back
        self._known: dict[str | int | None, list[_Known]] = {}
        self._endings = deque[Ending](maxlen=_MOST_UNTOLD)
        for key, *figures in raised or ():
            self._known.setdefault(key, []).append(_Known(*figures))
        for surge, until in self._look():
            if raised is None and surge.end is not None:
                self._known.setdefault(surge.key, []).append(_Known(surge.since, until))

    def fresh(self) -> list[Spike]:
        """The first spike of each surge that no earlier call gave, oldest first."""
        surges, fresh, running = self._look(), [], set()
        self._follow_clock()
        for surge, until in surges:
            if not (known := self._same_as(surge, until)):
                known = _Known(surge.since, until, is_open=True)
                self._known.setdefault(surge.key, []).append(known)
                fresh.append(Spike(*surge[:-2]))
            known.since, known.until = min(known.since, surge.since), max(known.until, until)
            if surge.end is None:
                running.add(id(known))
            else:
                self._close(surge.key, known, surge.new_normal)
        self._forget_the_gone(running)
        return fresh

    def ended(self) -> list[Ending]:
        """The surges that `fresh` has told of and has since found to be over, each once."""
        endings = list(self._endings)
        self._endings.clear()
        return endings

    @property
    def raised(self) -> list[tuple[Any, ...]]:
        """The surges in the window that are known, as plain data. A new Alarms that is given them carries on."""
        self._follow_clock()
        return [(key, each.since, each.until, each.is_open) for key, known in self._known.items() for each in known]

    def _look(self) -> list[tuple[Surge, float]]:
        """The window's surges, oldest first, each with the start of its last high bucket so far."""
        window = self._window
        with held(window):
            surges = window.surges(total=self._total, threshold=self._threshold, lift=self._lift)
            running = window.spikes(self._threshold, self._lift, total=True, allow_fewer=True) if surges else []
        latest = {spike.key: spike.start for spike in running}
        return [
            (surge, latest.get(surge.key, surge.start) if surge.end is None else surge.end - window.bucket)
            for surge in sorted(surges, key=lambda surge: surge.start)
        ]

    def _follow_clock(self) -> None:
        """Go back with the window's clock if it has."""
        stepped_back = self._window.stepped_back
        if back := stepped_back - self._stepped_back:
            self._stepped_back = stepped_back
            for known in self._known.values():
                for each in known:
                    each.since, each.until = each.since - back, each.until - back

    def _same_as(self, surge: Surge, until: float) -> _Known | None:
        """A known surge that this one overlaps or adjoins, since late events can move a surge's edges."""
        reach, known = 1.5 * self._window.bucket, self._known.get(surge.key, ())
        return next((each for each in known if surge.since < each.until + reach and until > each.since - reach), None)

    def _close(self, key: str | int | None, known: _Known, new_normal: bool = False) -> None:
        if known.is_open:
            known.is_open = False
            self._endings.append(Ending(key, known.since, known.until + self._window.bucket, new_normal))

    def _forget_the_gone(self, running: set[int]) -> None:
        """A surge that the window no longer lists has ended too: it has left, or late events have explained it."""
        if not (self._known and (interval := self._window.interval())):
            return
        start, calm_since = interval[0], interval[1] - (CALM + 1.5) * self._window.bucket
        for key, known in list(self._known.items()):
            for each in known:
                if id(each) not in running and each.until < max(start, calm_since):
                    self._close(key, each)
            known[:] = (each for each in known if each.until >= start)
            if not known:
                del self._known[key]
