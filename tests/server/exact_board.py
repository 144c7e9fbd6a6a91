"""What a board must answer, worked out plainly from a list of its events. Days and hours are those of UTC."""

from collections import Counter, defaultdict
from typing import NamedTuple

from server.running import DAY, HOUR


class Event(NamedTuple):
    key: str
    time: int
    count: int = 1
    user: str | None = None
    group: str | None = None


class ExactWindow:
    def __init__(self, length, bucket):
        self.length, self._bucket = length, bucket
        self._counted, self._times_of_pair = [], defaultdict(list)

    def add(self, event):
        if event.user is not None:
            times = self._times_of_pair[event.key, event.user]
            if any(abs(event.time - time) < self.length for time in times):
                return
            times.append(event.time)
        self._counted.append(event)

    def buckets(self, now):
        """The counts of each bucket that has any, by its start."""
        found, end = defaultdict(Counter), (now // self._bucket + 1) * self._bucket
        for event in self._counted:
            if event.time >= end - self.length:
                found[event.time // self._bucket * self._bucket][event.key] += event.count
        return found

    def forget_before(self, time):
        self._counted = [event for event in self._counted if event.time >= time]
        pairs = self._times_of_pair.items()
        self._times_of_pair = defaultdict(list, {pair: times[-9:] for pair, times in pairs if max(times) >= time})


class ExactHistory:
    """`counts` is by (length, start, group), where the length is an hour or a day, and the group None is the whole."""

    def __init__(self):
        self.counts, self._seen = defaultdict(Counter), defaultdict(set)

    def add(self, event):
        for length in (HOUR, DAY):
            for group in {None, event.group}:
                place = length, event.time // length * length, group
                if event.user is None or (event.key, event.user) not in self._seen[place]:
                    self._seen[place].add((event.key, event.user))
                    self.counts[place][event.key] += event.count

    def of(self, length, start, group=None):
        return dict(self.counts.get((length, start, group), {}))

    def groups_of(self, day):
        return {place[2]: each.total() for place, each in self.counts.items() if place[:2] == (DAY, day) and place[2]}

    def forget_before(self, time):
        for place in [place for place in self.counts if place[1] < time]:
            del self.counts[place], self._seen[place]
