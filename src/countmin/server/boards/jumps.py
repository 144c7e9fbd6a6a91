"""The jumps of a board's clock, kept for long enough that a wrong one can be undone.

A board cannot tell a clock that is ahead from having been down, nor one that is behind from one that was put right. So
it follows every jump at once, and keeps the jump *on trial* until it has run for an hour. Meanwhile the buckets that
its windows had before the jump stay on disk.

A later jump undoes one that is on trial if it takes the clock back to where it would have been, or to a later time that
is still nearer to that. The buckets from before then return to their own times, and those that were counted since keep
their ages. This file decides that, and `window_jumps.py` moves the windows.
"""

from collections.abc import Sequence
from typing import NamedTuple

from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin._kernel.window.ring import Ring
from countmin.text.units import HOUR, MICROS_PER_SECOND

LEAST_JUMP = FUTURE_LEEWAY / MICROS_PER_SECOND  # seconds; a board waits for a clock that is set back by less
TRIAL = HOUR  # seconds
MOST_JUMPS = 3  # on trial at once, since each may keep a whole window on disk


class Seam(NamedTuple):
    """Where a jump lies among a window's buckets, by the numbers under which they are stored."""

    before: int  # the newest bucket before the jump
    after: int  # the newest bucket just after it
    shift: int  # the ring's `shift` before the jump


class Jump(NamedTuple):
    """One jump of the clock, from the time `left` to the time `reached`, in epoch seconds."""

    left: float
    reached: float
    seams: dict[int, Seam]  # by the windows' spans


class Jumps:
    """Tells a jump from the passing of time, and keeps the jumps that are on trial."""

    def __init__(self, on_trial: Sequence[Jump], latest: float) -> None:
        self.on_trial = list(on_trial)  # oldest first
        self.latest = latest  # the latest time that the clock has shown since the last jump

    def is_jump(self, now: float) -> bool:
        return abs(now - self.latest) > LEAST_JUMP

    def pass_time(self, now: float) -> None:
        """Note a time that is no jump, and end the trials that have lasted long enough."""
        self.latest = max(self.latest, now)
        while self.on_trial and self._time_with_first(0) - self.on_trial[0].left >= TRIAL:
            del self.on_trial[0]

    def undone_by(self, now: float) -> list[Jump]:
        """Return the jumps that a jump to this time undoes. They are the last ones on trial, or none.

        Each number of jumps to keep gives a time that the clock would show. The latest of those times that `now` has
        reached is the best explanation of it. Of two that are equal, the one that undoes less wins.
        """
        reached = []
        for kept in range(len(self.on_trial) + 1):
            if (time := self._time_with_first(kept)) <= now + LEAST_JUMP:
                reached.append((time, kept))
        if not reached:
            return []
        _, kept = max(reached)
        return self.on_trial[kept:]

    def add(self, now: float, seams: dict[int, Seam], undone: int) -> None:
        """Put the jump to this time on trial, in place of the last `undone` ones."""
        kept = len(self.on_trial) - undone
        jump = Jump(self._time_with_first(kept), now, seams)
        self.on_trial = [*self.on_trial[:kept], jump][-MOST_JUMPS:]
        self.latest = now

    def _time_with_first(self, kept: int) -> float:
        """Return what the clock would show now, had it made only the first `kept` of the jumps on trial."""
        return self.latest - sum(jump.reached - jump.left for jump in self.on_trial[kept:])


def seams_of(jumps: Sequence[Jump], span: int) -> list[Seam]:
    """Return the seams of the window of this span. It has none for a jump from before it was added."""
    return [jump.seams[span] for jump in jumps if span in jump.seams]


def newest_as_stored(ring: Ring) -> int:
    """Return the number under which the newest bucket is stored. Dating the window anew does not change it."""
    return ring.newest + ring.shift
