from typing import final

from countmin._kernel.keeper import Keeper
from countmin._kernel.table import Table

TABLE_DEPTH: int

@final
class Tracker(Keeper):
    long_floor: int
    def __new__(cls, slots: int, space: int, seed: int, width: int) -> Tracker: ...
    @property
    def table(self) -> Table: ...
    @property
    def longest_key(self) -> int: ...
