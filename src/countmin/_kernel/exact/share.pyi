from typing_extensions import disjoint_base

from countmin._kernel.core.sink import Sink

PLACES: int

@disjoint_base
class Share(Sink):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def checksum(self) -> int: ...
    @property
    def has_overflowed(self) -> bool: ...
