from typing import final

from countmin._kernel.sink import Sink
from countmin._kernel.table import Table

LEVEL_BITS: int

@final
class Levels(Sink):
    def __new__(cls, tables: tuple[Table, ...], sketched: int, seed: int) -> Levels: ...
    @property
    def tables(self) -> tuple[Table, ...]: ...
    def blocks(self, level: int, start: int, n: int) -> list[int]: ...
