"""The spikes of a window's buckets, kept as they were judged, since a bucket's history leaves the window before it."""

import time
from collections.abc import Iterable

import msgspec

from countmin import Spike
from countmin.trending.buckets import Buckets
from countmin.trending.spikes import LEAST_HISTORY

MOST_A_BUCKET = 100
MOST_RECENT = 1000
_PATIENCE = 0.03  # seconds that a reader spends on judging finished buckets again

_Row = tuple[bytes, int, float, float]  # key, count, expected, score


class Alarms:
    """The window's lock guards this too."""

    def __init__(self, window: Buckets) -> None:
        self._window = window
        self._verdicts: dict[int, list[Spike]] = {}
        self._stale: set[int] = set()

    def touch(self, numbers: Iterable[int]) -> None:
        """These buckets have changed."""
        self._stale.update(numbers)

    def judge(self, number: int) -> list[Spike]:
        with self._window.held():
            if number in self._stale:
                self._stale.remove(number)
                self._verdicts[number] = self._judge_anew(number)[:MOST_A_BUCKET]
            return self._verdicts.get(number, [])

    def _judge_anew(self, number: int) -> list[Spike]:
        spikes, numbers = self._window.spikes_of(number), self._window.numbers
        if number - numbers[0] >= max(len(numbers) // 2, LEAST_HISTORY):
            return spikes
        # Too much of its history has left to take an alarm back.
        by_key = {spike.key: spike for spike in self._verdicts.get(number, []) + spikes}
        return sorted(by_key.values(), key=lambda spike: -spike.score)

    def drop_expired(self) -> None:
        numbers = self._window.numbers
        self._verdicts = {number: spikes for number, spikes in self._verdicts.items() if spikes and number in numbers}
        self._stale = {number for number in self._stale if number in numbers}

    def current(self) -> list[Spike]:
        with self._window.held():
            return self.judge(self._window.newest)

    def recent(self) -> list[Spike]:
        """The spikes of the finished buckets, newest first. After a large backfill, older ones come later."""
        with self._window.held():
            newest, deadline = self._window.newest, time.monotonic() + _PATIENCE
            for number in sorted(self._stale - {newest}, reverse=True):
                if time.monotonic() < deadline:
                    self.judge(number)
            numbers = sorted(self._verdicts.keys() - {newest}, reverse=True)
            return [spike for number in numbers for spike in self._verdicts[number]][:MOST_RECENT]

    def dump(self, number: int) -> bytes:
        rows = [(str(key).encode(errors="surrogateescape"), *rest) for key, _, *rest in self.judge(number)]
        return msgspec.msgpack.encode(rows)

    def restore(self, number: int, data: bytes) -> None:
        start, rows = self._window.start_of(number), msgspec.msgpack.decode(data, type=list[_Row])
        self._verdicts[number] = [Spike(row[0].decode(errors="surrogateescape"), start, *row[1:]) for row in rows]
