"""Whether a partition still holds the messages that were read from it, and if not, where the new ones begin.

An offset alone cannot tell, since Kafka gives the same offsets out again: after a log has lost its end, and in a topic
that was made anew. So a partition is known by its Marks, the first and the last message that were read from it.

- If the last is still there, so is all before it.
- Otherwise the topic was made anew if it has another id. Where there is no id, it was if the first has changed too.
- Otherwise the log was cut. The new messages begin with the first that a later leader took. If there was no election,
  they begin with the first that is dated after all that were read.

A message that retention or compaction has dropped tells nothing either way.
"""

from bisect import bisect_left
from collections.abc import Mapping
from typing import NamedTuple

from countmin.readers.kafka.brokers import Brokers, Fetcher, KafkaError, KafkaException, Position
from countmin.readers.kafka.messages import Messages
from countmin.storage.offsets import Mark, Marks

NO_ID = "A" * 22  # what a broker before Kafka 2.8 gives for every topic


class LogChanges(NamedTuple):
    """The partitions that were made anew, and the offset at which each other one was cut, if it was."""

    anew: set[int]
    cuts: dict[int, int]


def marks_after(earlier: Marks | None, messages: Messages, epoch: int) -> Marks:
    """A partition's marks once these messages have been read too. `epoch` is that of the last of them."""
    span = messages.written.extremes()
    newest = max(span[1] // 1000 if span else -1, earlier.newest if earlier else -1)
    first = earlier.first if earlier else messages.mark(0)
    return Marks(first, messages.mark(len(messages.offsets) - 1), epoch, newest)


def is_same_topic(known_id: str, present_id: str) -> bool | None:
    """None if the ids cannot tell."""
    return None if NO_ID in (known_id, present_id) else known_id == present_id


class Logs:
    """The partitions as the brokers have them now, each from its start to its end."""

    def __init__(self, brokers: Brokers, fetcher: Fetcher, ends: dict[int, Position]) -> None:
        self._brokers, self._fetcher = brokers, fetcher
        self.starts = {number: start.offset for number, start in brokers.starts(ends).items()}
        self.ends = {number: end.offset for number, end in ends.items()}
        self._epochs = {number: end.epoch for number, end in ends.items()}

    def changes_since(self, read: Mapping[int, Marks | None], is_same: bool | None) -> LogChanges:
        """`read` has the partitions that were read before, and `is_same` what the topic's ids say."""
        marked = {number: marks for number, marks in read.items() if marks and number in self.ends}
        has_last = self._still_hold({number: marks.last for number, marks in marked.items()})
        doubted = {number: marks for number, marks in marked.items() if not has_last.get(number)}
        has_shrunk = bool(read.keys() - self.ends.keys())
        if is_same is None:
            has_first = self._still_hold({number: marks.first for number, marks in doubted.items()})
            is_same = all(has_first.values()) and (not has_shrunk or any(has_last.values()))
        if not is_same:
            return LogChanges({number for number in read if not has_last.get(number)}, {})
        if has_shrunk:  # the same topic never does, so that broker is behind the others
            raise KafkaException(KafkaError(KafkaError._UNKNOWN_PARTITION, "a broker knows too few of its partitions"))
        cuts = {number: self._cut(number, marks, number in has_last) for number, marks in doubted.items()}
        return LogChanges(set(), {number: offset for number, offset in cuts.items() if offset is not None})

    def _still_hold(self, marks: Mapping[int, Mark]) -> dict[int, bool]:
        """Whether each partition has that message at its offset. One that has dropped it is left out."""
        held = {number: False for number, mark in marks.items() if mark.offset >= self.ends[number]}
        within = {n: mark.offset for n, mark in marks.items() if self.starts[n] <= mark.offset < self.ends[n]}
        for number, sample in self._fetcher.samples(within).items():
            if sample.offset == marks[number].offset:
                held[number] = sample.message.mark(0) == marks[number]
        return held

    def _cut(self, number: int, marks: Marks, is_certain: bool) -> int | None:
        """Where the new messages begin, if that is among those that were read."""
        if 0 <= marks.epoch < self._epochs[number]:
            offset = self._first_of_later_leader(number, marks)
            if offset <= marks.last.offset:
                return offset
        if not is_certain:
            return None
        later = self._brokers.first_dated({number: marks.newest + 1})
        return min(later[number].offset if later else self.ends[number], marks.last.offset)

    def _first_of_later_leader(self, number: int, marks: Marks) -> int:
        """The offset of that message, or the end. Past the last that was read, any offset may stand for it."""
        first = self.ends[number]

        def is_later(offset: int) -> bool:
            nonlocal first
            sample = self._fetcher.samples({number: offset}).get(number)
            if sample and sample.epoch > marks.epoch:
                first = min(first, sample.offset)
            return sample is None or sample.epoch > marks.epoch

        bisect_left(range(self.starts[number], min(marks.last.offset + 1, first)), True, key=is_later)
        return first

    def seek(self, time: int, places: Mapping[int, int]) -> dict[int, int]:
        """Move each partition on from its place, to its first message with a timestamp from `time` on.

        Kafka's search passes over messages without a timestamp. So a partition stays where it is if the first or the
        last of the messages that would be passed over has none.
        """
        found = self._brokers.first_dated(dict.fromkeys(places, time))
        targets = {number: found[number].offset if number in found else self.ends[number] for number in places}
        moves = {number: target for number, target in targets.items() if target > places[number]}
        firsts = self._fetcher.samples({number: places[number] for number in moves})
        lasts = self._fetcher.samples({number: target - 1 for number, target in moves.items()})
        undated = {n for n, sample in (*firsts.items(), *lasts.items()) if sample.message.written.missing()}
        return {**places, **{number: target for number, target in moves.items() if number not in undated}}
