from typing import final

from countmin._kernel.leaders.tracker import Tracker

@final
class Askers:
    def __new__(cls, slots: int, space: int, seed: int, width: int) -> Askers: ...
    @property
    def nbytes(self) -> int: ...
    def new_tracker(self) -> Tracker: ...
