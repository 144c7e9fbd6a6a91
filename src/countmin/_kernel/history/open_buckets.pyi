from typing import final

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.sink import Sink
from countmin._kernel.history.seen import SeenUsers

MOST_WAITING: int

@final
class OpenBuckets(Sink):
    hour: Sink | None
    day: Sink | None
    hour_groups: Sink | None
    day_groups: Sink | None
    seen: SeenUsers | None
    losses: OpenBuckets | None
    start: int
    end: int
    hour_number: int
    oldest: int
    newest: int
    limit: int
    late: int
    repeats: int
    lost_events: bool
    @property
    def waiting_bytes(self) -> int: ...
    def name_group(self, number: int, name: bytes) -> None: ...
    def place_group(self, place: int, number: int) -> None: ...
    def newest_waiting_in(self, number: int) -> int: ...
    def span_of_waiting(self) -> tuple[int, int]: ...
    def sorted_out(self, starts: Numbers) -> dict[int, bytes]: ...
    def drop_waiting(self) -> None: ...
    def count_waiting(self, chunk: bytes) -> None: ...

def weight_of(chunk: bytes, is_signed: bool) -> int | None: ...

@final
class GroupTotals(Sink):
    def __new__(cls, chosen: int, sink: Sink) -> GroupTotals: ...
    def by_number(self) -> dict[int, int]: ...
