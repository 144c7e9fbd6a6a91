from typing import Any, final

from countmin._kernel.columns.column import Column
from countmin._kernel.core.base import SketchBase
from countmin._kernel.core.sink import Sink
from countmin._kernel.leaders.growing import Allowance

GROUP_LIMIT: int

@final
class GroupRouter(Sink):
    magnitudes: int
    def __new__(cls, allowance: Allowance, net: bool, seed: int) -> GroupRouter: ...
    def change_spare(self, change: int) -> int: ...
    def groups(self) -> dict[bytes, tuple[Any, ...]]: ...
    def group(self, name: str | bytes | int) -> tuple[Any, tuple[Any, ...]] | None: ...
    def start(self, name: str | bytes | int, sink: Sink | None = None) -> tuple[Any, ...]: ...

@final
class GroupNumbers(Column):
    def __new__(cls, names: Column, router: GroupRouter) -> GroupNumbers: ...

class GroupBase(SketchBase):
    def add(self, key: Any, count: int = 1, *, group: str | bytes | int | None = None) -> None: ...
