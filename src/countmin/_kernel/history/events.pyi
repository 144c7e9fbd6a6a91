from datetime import date
from typing import Any, final

from countmin._kernel.columns.column import Column
from countmin._kernel.core.base import SketchBase
from countmin._kernel.history.open_buckets import OpenBuckets

@final
class TimesAndGroups(Column):
    def __new__(cls, times: Column, groups: Column | None, sink: OpenBuckets) -> TimesAndGroups: ...

class Fingerprint(int):
    __slots__ = ()

@final
class Fingerprints(Column):
    def __new__(cls, data: bytes) -> Fingerprints: ...

class RecorderBase(SketchBase):
    def add(
        self,
        key: Any,
        count: int = 1,
        at: float | str | date | None = None,
        *,
        user: str | bytes | int | None = None,
        group: str | bytes | int | None = None,
    ) -> None: ...
    def _epoch_seconds(self, at: Any) -> float: ...
    def _prepare_for(self, second: int) -> bool: ...
    def _number_of_group(self, name: bytes) -> int: ...
