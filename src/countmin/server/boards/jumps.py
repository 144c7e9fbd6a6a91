"""The jumps of a board's clock, kept for long enough that a wrong one can be undone.

A board cannot tell a clock that is ahead from having been down, nor one that is behind from one that was put right. So
it follows every jump at once, and keeps the jump on trial until it has run for an hour. Meanwhile the buckets that its
windows had before the jump stay on disk. If the clock comes back to where it would have been, or to any later time that
is still nearer, those buckets return to their own times, and the ones that were counted since keep their ages.
"""

from collections.abc import Sequence
from typing import NamedTuple

from countmin._kernel.window.ring import FUTURE_LEEWAY, Ring
from countmin.text.units import MICROS_PER_SECOND

LEAST_JUMP = FUTURE_LEEWAY / MICROS_PER_SECOND  # seconds; a board waits for a clock that is set back by less
TRIAL = 3600  # seconds
MOST_JUMPS = 3  # on trial at once, since each may keep a whole window on disk


class Seam(NamedTuple):
    """Where a jump lies among a window's buckets, by the numbers under which they are stored."""

    before: int  # the newest bucket before the jump
    after: int  # and just after it
    shift: int  # the window's, before the jump


class Jump(NamedTuple):
    """The clock went from `left` to `reached`. `seams` are by the windows' spans."""

    left: float
    reached: float
    seams: dict[int, Seam]


class Jumps:
    """`on_trial` has the oldest first. `latest` is the latest time that the clock has shown since the last of them."""

    def __init__(self, on_trial: Sequence[Jump], latest: float) -> None:
        self.on_trial, self.latest = list(on_trial), latest

    def is_jump(self, now: float) -> bool:
        return abs(now - self.latest) > LEAST_JUMP

    def pass_time(self, now: float) -> None:
        """Note a time that is no jump, and end the trials that have lasted long enough."""
        self.latest = max(self.latest, now)
        while self.on_trial and self._time_without(0) - self.on_trial[0].left >= TRIAL:
            del self.on_trial[0]

    def undone_by(self, now: float) -> list[Jump]:
        """Return the last jumps, if the clock would be nearer to this time without them, and not past it."""
        times = {place: self._time_without(place) for place in reversed(range(len(self.on_trial) + 1))}
        reached = [place for place, time in times.items() if time <= now + LEAST_JUMP]
        return self.on_trial[max(reached, key=times.__getitem__) :] if reached else []

    def add(self, now: float, seams: dict[int, Seam], undone: int) -> None:
        """Put the jump to this time on trial, in place of the last `undone` ones."""
        kept = len(self.on_trial) - undone
        jump = Jump(self._time_without(kept), now, seams)
        self.on_trial, self.latest = [*self.on_trial[:kept], jump][-MOST_JUMPS:], now

    def _time_without(self, place: int) -> float:
        """Return what the clock would show now, had it not made the jumps from this place in the list on."""
        return self.latest - sum(jump.reached - jump.left for jump in self.on_trial[place:])


def seams_of(jumps: Sequence[Jump], span: int) -> list[Seam]:
    """Return the seams of the window of this span. It has none for a jump from before it was added."""
    return [jump.seams[span] for jump in jumps if span in jump.seams]


def newest_as_stored(ring: Ring) -> int:
    """Return the number under which the newest bucket is stored. Dating the window anew does not change it."""
    return ring.newest + ring.shift
