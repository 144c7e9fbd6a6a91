from typing_extensions import disjoint_base

from countmin._kernel.columns.column import Column

@disjoint_base
class Chunked(Column):
    def __len__(self) -> int: ...
