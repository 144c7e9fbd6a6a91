from typing import final

from countmin._kernel.core.sink import Sink
from countmin._kernel.exact.counts import ExactCounts
from countmin._kernel.exact.share import Share

@final
class ShareTally(Share):
    def __new__(
        cls,
        start: int,
        end: int,
        candidates: ExactCounts,
        gate: Sink | None,
        threshold: int,
        sure_count: int,
        room: int,
    ) -> ShareTally: ...
    @property
    def candidates(self) -> ExactCounts: ...
    @property
    def is_out_of_memory(self) -> bool: ...
    def admit_before(self, text: bytes) -> None: ...
