from typing import final

from countmin._kernel.leaders.tracker import Tracker

@final
class Allowance:
    def __new__(
        cls, shapes: tuple[tuple[int, int, int], ...], sizes: tuple[int, ...], assured: int, memory: int
    ) -> Allowance: ...

@final
class GrowingTracker(Tracker):
    @property
    def step(self) -> int: ...
    def grow_to(self, step: int) -> None: ...
    def merge(self, other: GrowingTracker) -> None: ...  # type: ignore[override]  # no window has one
