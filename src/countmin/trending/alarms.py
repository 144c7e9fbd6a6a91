"""One alarm for each surge of a moving window."""

from collections.abc import Iterable

from countmin.trending.spikes import LIFT, THRESHOLD, Spike
from countmin.trending.surges import Surge
from countmin.trending.window import Window

Raised = tuple[str | int | None, float, float]  # a key, and the starts of the first and the last bucket of its surge


class Alarms:
    """Tells of each surge once, as soon as `fresh` is called after it began. `total` adds those of all traffic.

    Surges that are already over when this is made raise no alarm, and nor do those in `raised`. One thread at a time
    may use it.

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
        raised: Iterable[Raised] = (),
    ) -> None:
        self._window, self._threshold, self._lift, self._total = window, threshold, lift, total
        self._stepped_back = window.stepped_back
        self._surges: dict[str | int | None, list[tuple[float, float]]] = {}
        for key, since, until in raised:
            self._note(key, since, until)
        for surge, last_start in self._look():
            if surge.end is not None:
                self._note(surge.key, surge.since, last_start)

    def fresh(self) -> list[Spike]:
        """The first spike of each surge that no earlier call gave, oldest first."""
        surges = self._look()
        self._follow()
        return [Spike(*surge[:-1]) for surge, last_start in surges if self._note(surge.key, surge.since, last_start)]

    def _look(self) -> list[tuple[Surge, float]]:
        """The window's surges, oldest first, each with the start of its last bucket so far."""
        window = self._window
        with window._lock:
            surges = window.surges(total=self._total, threshold=self._threshold, lift=self._lift)
            running = window.spikes(self._threshold, self._lift, total=True, allow_fewer=True) if surges else []
        latest = {spike.key: spike.start for spike in running}
        return [
            (surge, latest.get(surge.key, surge.start) if surge.end is None else surge.end - window.bucket)
            for surge in sorted(surges, key=lambda surge: surge.start)
        ]

    @property
    def raised(self) -> list[Raised]:
        """The surges in the window that are known, as plain data. A new Alarms that is given them carries on."""
        self._follow()
        return [(key, since, until) for key, surges in self._surges.items() for since, until in surges]

    def _follow(self) -> None:
        """Go back with the window's clock if it has, and drop the surges that have left the window."""
        stepped_back, start = self._window.stepped_back, self._window.start
        back, self._stepped_back = stepped_back - self._stepped_back, stepped_back
        if start is not None:
            moved = {
                key: [(a - back, b - back) for a, b in surges if b - back >= start]
                for key, surges in self._surges.items()
            }
            self._surges = {key: surges for key, surges in moved.items() if surges}

    def _note(self, key: str | int | None, since: float, until: float) -> bool:
        """Whether this surge is new. It is not if it overlaps or adjoins a known one, which then grows."""
        surges, reach = self._surges.setdefault(key, []), 1.5 * self._window.bucket
        for place, (first, last) in enumerate(surges):
            if since < last + reach and until > first - reach:
                surges[place] = min(first, since), max(last, until)
                return False
        surges.append((since, until))
        return True
