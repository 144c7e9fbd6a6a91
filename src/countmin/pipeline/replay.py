"""`countmin.replay` and its kin: a window's lists and alarms over the course of some rows."""

from collections.abc import Generator, Iterator
from contextlib import closing

from countmin.errors import OptionError
from countmin.pipeline.counting import check_roles
from countmin.pipeline.intervals import Closed
from countmin.pipeline.passes import Pass
from countmin.pipeline.player import GRACE, Notice, Player
from countmin.pipeline.rows import Rows
from countmin.readers.dates import microseconds
from countmin.text.messages import option
from countmin.text.units import format_duration, parse_duration
from countmin.timeline.query import Duration
from countmin.trending.alarms import Alarms, Ending, with_outcomes
from countmin.trending.internals import gross_total
from countmin.trending.shape import LONGEST_WINDOW
from countmin.trending.spikes import LEAST_HISTORY, LIFT, THRESHOLD, Spike
from countmin.trending.surges import Surge
from countmin.trending.trending import Trending


def replay(
    rows: Rows, window: Trending, every: Duration | None = None, *, grace: Duration = GRACE
) -> Generator[Trending, None, None]:
    """Count the rows of `countmin.read` by their times, and yield the window as each interval ends, and at the end.

    Intervals end at the multiples of `every` on the clock of the rows' `timezone`, and weeks on Monday. One that leaves
    the window empty is passed over. A pipe's rows wait `grace`, by their own times, for earlier ones, and while the
    pipe is quiet the window follows the machine's clock. Ask the window before you take the next: it is the same one.
    """
    period = None if every is None else max(1, min(microseconds(parse_duration(every)), LONGEST_WINDOW))
    player = Player(_start(rows, window), window, period, grace, keeps_moving=True)
    return _windows(player, window)


def _windows(player: Player, window: Trending) -> Generator[Trending, None, None]:
    """Yield the window at each cut, and once more at the end if it has changed since."""
    shown = None
    with closing(player.events(may_restart=player.period is None)) as events:
        for event in events:
            if isinstance(event, Closed):
                for _ in player.intervals.end_at_each_cut(event):
                    shown = window.end, gross_total(window)
                    yield window
    if shown != (window.end, gross_total(window)):
        yield window


def replay_spikes(
    rows: Rows,
    window: Trending,
    threshold: float = THRESHOLD,
    lift: float = LIFT,
    *,
    total: bool = False,
    grace: Duration = GRACE,
) -> Generator[Spike, None, None]:
    """Count the rows as `replay` does, and yield the first spike of each surge, as `Alarms` tells of them.

    Each bucket of files is judged when it is whole. A pipe's spike is yielded as soon as its score is reached.
    """
    with closing(replay_surges(rows, window, threshold, lift, total=total, grace=grace)) as surges:
        for surge in surges:
            yield Spike(surge.key, surge.start, surge.count, surge.expected, surge.score, surge.since)


def replay_surges(
    rows: Rows,
    window: Trending,
    threshold: float = THRESHOLD,
    lift: float = LIFT,
    *,
    total: bool = False,
    grace: Duration = GRACE,
) -> Generator[Surge, None, None]:
    """Yield what `replay_spikes` does, each with the end, the peak and the total of its surge.

    For files, those are as the last row leaves them. For a pipe, they are as the alarm finds them.
    """
    if window.window < (LEAST_HISTORY + 1) * window.bucket:
        raise OptionError(
            f"a window of {format_duration(window.window)} in buckets of {format_duration(window.bucket)} can raise no "
            f"alarm, which takes {LEAST_HISTORY} earlier buckets; give a longer {option('window')} or a shorter "
            f"{option('bucket')}"
        )
    alarms = Alarms(window, threshold, lift, total=total)
    found: list[Spike] = []
    endings: list[Ending] = []

    def described(spikes: list[Spike]) -> Iterator[Surge]:
        in_window = window.surges(total=total, threshold=threshold, lift=lift) if spikes else []
        return with_outcomes(spikes, [*endings, *in_window])

    player = Player(_start(rows, window), window, microseconds(window.bucket), grace, in_utc=True)
    with closing(player.events()) as events:
        for event in events:
            if event is Notice.RESTARTED:
                alarms = Alarms(window, threshold, lift, total=total)
                found.clear()
                endings.clear()
            elif rows.live:
                yield from described(alarms.fresh())
            else:
                found += alarms.fresh()  # these wait for the end, since the files may have to be read again
                endings += alarms.ended()
    yield from described(found + alarms.fresh())


def _start(rows: Rows, window: Trending) -> Pass:
    if not isinstance(rows, Rows) or not isinstance(window, Trending):
        raise TypeError("a replay takes the rows of countmin.read(), and then a Trending")
    check_roles(window, rows.options)
    return rows.start(for_window=True)
