from typing import final

from countmin._kernel.intake import Probe
from countmin._kernel.shortlist import Shortlist
from countmin._kernel.sink import Sink
from countmin._kernel.tracker import Tracker

@final
class NetTracker(Sink):
    def __new__(cls, added: Tracker, removed: Tracker) -> NetTracker: ...
    def bounds(self, probe: Probe) -> tuple[int, int]: ...
    def leaders(self, n: int, kind: int) -> Shortlist: ...
