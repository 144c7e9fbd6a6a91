from typing import Self, final

from typing_extensions import disjoint_base

from countmin._kernel.columns.column import Column

@disjoint_base
class Addresses(Column):
    def __new__(cls, keys: Column, version: int) -> Self: ...

@final
class NetworksOfVersion(Addresses): ...
