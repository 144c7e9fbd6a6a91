from typing import final

from countmin._kernel.core.sink import Sink
from countmin._kernel.exact.share import Share

@final
class Screening(Share):
    def __new__(cls, start: int, end: int, threshold: int, nbytes: int, roomy_part: float) -> Screening: ...
    @property
    def row_counters(self) -> int: ...
    @property
    def arrivals(self) -> int: ...
    @property
    def roomy_total(self) -> int: ...

@final
class Sieve(Sink):
    def __new__(cls, screening: Screening) -> Sieve: ...
