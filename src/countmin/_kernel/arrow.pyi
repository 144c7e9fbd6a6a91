from typing import final

from countmin._kernel.chunks import Chunked

@final
class ArrowColumn(Chunked):
    def __new__(cls, source: object) -> ArrowColumn: ...
