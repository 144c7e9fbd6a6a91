from typing import Any, NoReturn, final

from typing_extensions import disjoint_base

from countmin._kernel.columns.column import Column
from countmin._kernel.core.sink import Sink

@final
class Guard:
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, error: object, traceback: object) -> None: ...

class ShapedKey(bytes):
    __slots__ = ()

def shaped(key: Any) -> Any: ...

@final
class HashedKey:
    @property
    def hash(self) -> int: ...
    @property
    def raw(self) -> bytes | int: ...

@disjoint_base
class SketchBase:
    _key_type: type | None
    _shapes_keys: bool
    _decimals: int
    _takes_negative: bool
    @property
    def _hash_seed(self) -> int: ...
    @property
    def _kind(self) -> int: ...
    @property
    def _lock(self) -> Guard: ...
    def add(self, key: Any, count: int = 1) -> None: ...
    def __getitem__(self, key: Any, /) -> int: ...
    def _attach(
        self,
        sink: Sink,
        seed: int,
        negative_counts: bool = False,
        largest_key: int | None = None,
        optional_items: bool = False,
    ) -> None: ...
    def _plain_key(self, key: object) -> object: ...
    def _placed(self, times: Column | None, groups: Column | None) -> Column | None: ...
    def _units(self, count: object) -> int: ...
    def _meet_negative(self, count: object) -> None: ...
    def _refuse_negative(self, count: object) -> NoReturn: ...
    def _hashed(self, source: object) -> HashedKey: ...
    def _feed(
        self,
        keys: Column,
        counts: Column | None,
        times: Column | None,
        items: Column | None,
        are_shaped: bool,
        position: int = 0,
    ) -> tuple[int, bool]: ...
    def _estimates(self, keys: Column, first_position: int = 0) -> memoryview: ...

class PairBase(SketchBase):
    def add(self, key: Any, item: Any) -> None: ...  # type: ignore[override]
