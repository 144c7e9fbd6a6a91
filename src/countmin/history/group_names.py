"""The groups of a history, and the numbers by which its writer's events name them."""

from collections.abc import Collection, Iterable

from countmin._kernel.core.sink import Sink
from countmin._kernel.history.open_buckets import OpenBuckets
from countmin._kernel.leaders.groups import GROUP_LIMIT
from countmin.errors import TooManyGroupsError
from countmin.history.calendar import EARLIEST
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import StoredFile
from countmin.readers.faults import quote
from countmin.sketches.groups import router_within

MOST_GROUPS = GROUP_LIMIT - 1  # the number 0 stands for none
LONGEST_NAME = 1024
_NO_MEMORY = 4096


class GroupNames:
    """`numbers` has those that this writer has met, and `router` gives the same to a column."""

    def __init__(self, folder: HistoryFolder, file: StoredFile | None, sink: OpenBuckets) -> None:
        self._folder, self._file, self._sink = folder, file, sink
        self._stored: dict[bytes, int] = folder.reader(file).take_value(file.root, dict[bytes, int]) if file else {}
        self._last_days = dict(self._stored)  # the start of each group's newest day
        self.numbers: dict[bytes, int] = {b"": 0}
        self.router = router_within(_NO_MEMORY, _NO_MEMORY, 0)
        self.router.start(b"", Sink())

    def check_room(self, names: Collection[bytes]) -> None:
        new = [name for name in names if name and name not in self._last_days]
        if len(self._last_days) + len(new) > MOST_GROUPS:
            raise TooManyGroupsError(
                f"a history has up to {MOST_GROUPS:,} groups, and {quote(new[-1])} is one too many"
            )
        if too_long := next((name for name in new if len(name) > LONGEST_NAME), None):
            raise ValueError(f"a group's name has up to {LONGEST_NAME:,} bytes, and {quote(too_long)} has more")

    def meet(self, name: bytes) -> None:
        if name not in self.numbers:
            self.check_room([name])
            self.router.start(name, Sink())
            self._sink.name_group(len(self.numbers), name)
            self.numbers[name] = len(self.numbers)
            self._last_days.setdefault(name, EARLIEST)

    def note_day(self, start: int, names: Iterable[bytes]) -> None:
        for name in names:
            self._last_days[name] = max(self._last_days[name], start)

    def stored(self, first_day: int) -> StoredFile | None:
        """The file of those that have events in the days that are kept."""
        kept = {name: day for name, day in self._last_days.items() if day >= first_day}
        if kept != self._stored:
            file = self._folder.write("groups", lambda file: file.put_value(kept)) if kept else None
            self._file, self._stored = file, kept
        return self._file
