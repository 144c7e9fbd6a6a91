from typing_extensions import disjoint_base

from countmin._kernel.leaders.kept_keys import KeptKeys
from countmin._kernel.tables.table import Table

TABLE_DEPTH: int

@disjoint_base
class Tracker(KeptKeys):
    long_floor: int
    def __new__(cls, slots: int, space: int, seed: int, width: int) -> Tracker: ...
    @property
    def table(self) -> Table: ...
    @property
    def full_width(self) -> int: ...
    @property
    def has_left_out_keys(self) -> bool: ...
    @property
    def longest_key(self) -> int: ...
    def merge(self, other: Tracker, coarse: Table | None = None) -> None: ...
