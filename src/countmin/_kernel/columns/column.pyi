from collections.abc import Iterable, Iterator
from datetime import tzinfo
from typing import Any, final

from typing_extensions import disjoint_base

@disjoint_base
class Column:
    zone: tzinfo | None
    @property
    def is_local(self) -> bool: ...
    def added_up(self) -> tuple[Column, Column] | None: ...
    def values(self, null: object) -> Iterator[Any]: ...
    def has_more(self) -> bool: ...
    def take_keys(self, n: int) -> list[Any]: ...

@final
class Iterated(Column):
    def __new__(cls, items: Iterable[object], nullable: bool) -> Iterated: ...

@final
class Listed(Column):
    def __new__(cls, parts: Iterable[list[Any] | tuple[Any, ...]], nullable: bool) -> Listed: ...

@final
class OneTime(Column):
    def __new__(cls, at: object) -> OneTime: ...
