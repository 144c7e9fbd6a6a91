from typing import final

from countmin._kernel.intake import Probe
from countmin._kernel.sink import Sink
from countmin._kernel.table import Table

@final
class Prefixes(Sink):
    def __new__(cls, keys: Table, tables: tuple[Table, ...], seed: int) -> Prefixes: ...
    @property
    def keys(self) -> Table: ...
    @property
    def tables(self) -> tuple[Table, ...]: ...
    def estimate_prefix(self, probe: Probe) -> int: ...
