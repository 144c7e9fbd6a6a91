"""The groups of a history, and the numbers by which its writer's events name them."""

import heapq
from collections.abc import Collection, Iterable, Mapping

from countmin._kernel.core.sink import Sink
from countmin._kernel.history.open_buckets import OpenBuckets
from countmin._kernel.leaders.groups import GROUP_LIMIT
from countmin.errors import TooManyGroupsError
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import StoredFile
from countmin.sketches.groups import router_within
from countmin.text.messages import quote
from countmin.timeline.calendar import EARLIEST, Calendar

MOST_GROUPS = GROUP_LIMIT - 1  # the number 0 stands for none
LONGEST_NAME = 1024  # bytes
_ROUTER_BYTES = 4096  # next to nothing, since this router only looks names up, and counts no keys


class GroupNames:
    """Gives each group that the writer meets a number, which it keeps until its last day has expired.

    `numbers` and `names` lead from one to the other, and all numbers are below `size`. `router` looks up a whole column
    of names in the kernel. It gives their places in the order of `names`, and the sink turns those into numbers.

    `file` lists the stored groups. `numbered` has the numbers that the stored backlog uses, which must stay as they
    are.
    """

    def __init__(
        self, folder: HistoryFolder, file: StoredFile | None, sink: OpenBuckets, numbered: Mapping[int, bytes]
    ) -> None:
        self._folder = folder
        self._file = file
        self._sink = sink
        self._stored: dict[bytes, int] = folder.reader(file).take_value(file.root, dict[bytes, int]) if file else {}
        self._last_days = dict(self._stored)  # the start of each group's newest day
        self.router = router_within(_ROUTER_BYTES, _ROUTER_BYTES, 0)
        self.size = max(numbered, default=0) + 1
        for number, name in numbered.items():
            sink.name_group(number, name)
        self._keep_numbers(numbered)

    def _keep_numbers(self, numbered: Mapping[int, bytes]) -> None:
        """Let the groups that are still held keep their numbers, and free all other numbers."""
        self.names = {0: b""} | {number: name for number, name in numbered.items() if name in self._last_days}
        self.numbers = {name: number for number, name in self.names.items()}
        self._free = [number for number in range(self.size) if number not in self.names]
        self.router.clear()
        for place, (number, name) in enumerate(self.names.items()):
            self.router.start(name, Sink())
            self._sink.place_group(place, number)

    def has_room_for(self, names: Collection[bytes]) -> bool:
        return len(self._last_days) + len(self._new_among(names)) <= MOST_GROUPS

    def _new_among(self, names: Collection[bytes]) -> list[bytes]:
        return [name for name in names if name and name not in self._last_days]

    def check_room(self, names: Collection[bytes]) -> None:
        """Raise an error if the new ones among these groups are too many, or if a name is too long."""
        new = self._new_among(names)
        if not self.has_room_for(new):
            raise TooManyGroupsError(
                f"a history has up to {MOST_GROUPS:,} groups, and {quote(new[-1])} is one too many"
            )
        if too_long := next((name for name in new if len(name) > LONGEST_NAME), None):
            raise ValueError(f"a group's name has up to {LONGEST_NAME:,} bytes, and {quote(too_long)} has more")

    def meet(self, name: bytes) -> int:
        """Return the group's number, which it gets now if it has none."""
        if name not in self.numbers:
            self.check_room([name])
            number = heapq.heappop(self._free) if self._free else self.size
            self.router.start(name, Sink())
            self._sink.place_group(len(self.names), number)
            self._sink.name_group(number, name)
            self.names[number] = name
            self.numbers[name] = number
            self.size = max(self.size, number + 1)
            self._last_days.setdefault(name, EARLIEST)
        return self.numbers[name]

    def note_day(self, start: int, names: Iterable[bytes]) -> None:
        """Keep these groups at least as long as the day with this start."""
        for name in names:
            self._last_days[name] = max(self._last_days.get(name, start), start)

    def note_waiting_events(self, calendar: Calendar) -> None:
        """Keep each group as long as the days of its events that no bucket has counted yet."""
        for number, name in self.names.items():
            if name and (newest := self._sink.newest_waiting_in(number)) > self._last_days[name]:
                self.note_day(calendar.day_of(newest).start, [name])

    def expire(self, first_day: int) -> None:
        """Free the places of the groups that have no events from this day on."""
        kept = self._since(first_day)
        if len(kept) < len(self._last_days):
            self._last_days = kept
            self._keep_numbers(self.names)

    def hold_only(self, days: Iterable[tuple[int, Iterable[bytes]]]) -> None:
        """Free the places of all groups but those of these days, which are given by their starts."""
        self._last_days = {}
        for start, names in days:
            self.note_day(start, names)
        self._keep_numbers(self.names)
        for number, name in self.names.items():
            self._sink.name_group(number, name)

    def _since(self, first_day: int) -> dict[bytes, int]:
        return {name: day for name, day in self._last_days.items() if day >= first_day}

    def stored(self, first_day: int) -> StoredFile | None:
        """Return the file that lists the groups with events from this day on. It is written if the list has changed."""
        if (kept := self._since(first_day)) != self._stored:
            self._file = self._folder.write("groups", lambda file: file.put_value(kept)) if kept else None
            self._stored = kept
        return self._file
