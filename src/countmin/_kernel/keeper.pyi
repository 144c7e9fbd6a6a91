from typing_extensions import disjoint_base

from countmin._kernel.entries import Entries
from countmin._kernel.intake import Probe
from countmin._kernel.shortlist import Shortlist
from countmin._kernel.sink import Sink

@disjoint_base
class Keeper(Sink):
    floor: int
    @property
    def entries(self) -> Entries: ...
    def bounds(self, probe: Probe) -> tuple[int, int]: ...
    def leaders(self, n: int, kind: int) -> Shortlist: ...
