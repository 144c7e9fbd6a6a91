"""The committed messages of all partitions of a topic, from chosen offsets on, through any outage of its brokers.

It joins no consumer group, and stores no offset in Kafka: whoever counts the messages knows where to go on.

Each time that it opens the topic, `continuity` checks that the partitions still hold what was read. In between, it
takes a quick look at the topic twice a second. After a failure, or anything new but messages, it opens the topic again.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from countmin.errors import InputError
from countmin.readers.kafka.brokers import Brokers, Fetcher, KafkaError, KafkaException
from countmin.readers.kafka.continuity import NO_ID, LogChanges, Logs, is_same_topic, marks_after
from countmin.readers.kafka.messages import Messages
from countmin.readers.kafka.topic import Topic
from countmin.storage.offsets import Marks, Offsets
from countmin.text.messages import number_of, option
from countmin.text.units import MICROS_PER_SECOND, format_time

# librdkafka waits half a second after a failed fetch. So no message of a new topic is taken for the deleted one's.
LOOK_EVERY = 0.5
OPEN_EVERY = 900  # seconds; it keeps the landmark among the recent messages, which the brokers have at hand


@dataclass
class Partition:
    number: int
    next: int  # the offset of the next message to read
    marks: Marks | None = None
    end: int = 0  # past its last committed message, at the last look
    epoch: int = 0  # its leader's, at the last look
    is_paused: bool = False
    last_end: int | None = None  # past its last message, committed or not, once the time `until` has come


class _Landmark(NamedTuple):
    """A message that the brokers can find by its time, for as long as the topic is the same one."""

    time: int
    partition: int
    offset: int


class Subscription:
    """It begins at the `stored` offsets, or at the time `since` if that is later, or else at the start.

    `remarks` and `rewinds` are for the caller to take. The latter has each partition that is read again from an offset,
    because other messages have taken the place of those that were given from there on.
    """

    def __init__(
        self, topic: Topic, stored: Callable[[str], Offsets | None], since: int | None, until: int | None
    ) -> None:
        self.partitions: dict[int, Partition] = {}
        self.remarks: list[str] = []
        self.rewinds: dict[int, int] = {}
        self.source, self.id = "", NO_ID
        self.looked_at = 0.0  # when the partitions' ends were asked for, by `time.monotonic`
        self._topic, self._stored_for, self._until = topic, stored, until
        self._since = None if since is None else since // 1000
        self._stored: dict[int, Partition] = {}
        self._brokers = Brokers(topic)
        self._fetcher: Fetcher | None = None
        self._landmark: _Landmark | None = None
        self._opened_at = 0.0
        self._is_cut_off = self._waits_for_commit = self._has_explained_gaps = False

    def close(self) -> None:
        fetcher, self._fetcher = self._fetcher, None
        if fetcher:
            fetcher.close()

    def pause(self, partition: Partition, is_paused: bool) -> None:
        if partition.is_paused != is_paused and self._fetcher:
            self._fetcher.pause(partition.number, is_paused)
        partition.is_paused = is_paused

    def poll(self) -> list[Messages]:
        """Those that come within a moment, by partition."""
        fetcher = self._fetcher
        taken, notices = fetcher.take() if fetcher else ([], [])
        if not fetcher or time.monotonic() >= self.looked_at + LOOK_EVERY:
            try:
                self._look()
            except KafkaException as failure:
                self._note_failure(failure)
        if not fetcher or fetcher is not self._fetcher:  # the next one fetches them again
            return []
        for messages in taken:
            self._note_read(messages, fetcher.epoch_of_last(messages.partition))
        for notice in notices:
            self._heed(notice)
        return taken

    def _note_failure(self, failure: KafkaException) -> None:
        self.close()
        name, cause = self._topic.name, self._brokers.cause_of(failure)
        if not self._topic.was_reached:
            raise InputError(f"cannot read {name}: {cause}; check the address, and any {option('kafka_config')}")
        if not self._is_cut_off:
            self.remarks.append(f"could not read {name} at {format_time(time.time())}, and tries again: {cause}")
        self._is_cut_off = True
        time.sleep(LOOK_EVERY)

    def _look(self) -> None:
        """Ask the brokers what the topic is now, and read on from where each partition stands."""
        began, asked_at = time.monotonic(), time.time()
        if not self._fetcher or began >= self._opened_at + OPEN_EVERY or not self._has_only_grown():
            self._open()
        if self._until is not None and asked_at * MICROS_PER_SECOND >= self._until:
            self._note_last_ends()
        self._brokers.forget_errors()
        self.looked_at, self._topic.was_reached, self._is_cut_off = began, True, False

    def _has_only_grown(self) -> bool:
        """Whether the topic is as it was at the last look, but for more messages. If so, note its new ends."""
        ends, partitions = self._brokers.ends(), self.partitions
        if ends.keys() != partitions.keys():
            return False
        if any(ends[n].epoch != each.epoch or ends[n].offset < each.end for n, each in partitions.items()):
            return False
        has_grown = any(ends[number].offset > each.end for number, each in partitions.items())
        if (self._landmark or has_grown) and self._may_be_another_topic():
            return False
        for number, end in ends.items():
            partitions[number].end = end.offset
        return True

    def _may_be_another_topic(self) -> bool:
        if landmark := self._landmark:
            return self._find_landmark({landmark.partition: landmark.time}) != landmark
        if self._new_landmark(self.partitions):  # it has its first timestamps, so it can be opened with a landmark
            return True
        return is_same_topic(self.id, self._brokers.topic_id()) is False

    def _new_landmark(self, numbers: Collection[int]) -> _Landmark | None:
        """One where reading has come to, if there is one, and otherwise any."""
        read = self.partitions or self._stored
        newest = {number: each.marks.newest for number, each in read.items() if each.marks}
        near = self._find_landmark({number: newest.get(number, self._since or 0) for number in numbers})
        return near or self._find_landmark(dict.fromkeys(numbers, 0))

    def _find_landmark(self, times: dict[int, int]) -> _Landmark | None:
        found = self._brokers.first_dated(times)
        return max((_Landmark(each.time, number, each.offset) for number, each in found.items()), default=None)

    def _note_last_ends(self) -> None:
        """An open transaction holds back all that was written after its first message."""
        unsure = [n for n, each in self.partitions.items() if each.last_end is None or each.end < each.last_end]
        for number, end in self._brokers.uncommitted_ends(unsure).items():
            earlier, partition = self.partitions[number].last_end, self.partitions[number]
            partition.last_end = end.offset if earlier is None else min(earlier, end.offset)
            if earlier is not None and partition.end <= partition.next < earlier and not self._waits_for_commit:
                self.remarks.append(f"waited for an open transaction in partition {number} of {self._topic.name}")
                self._waits_for_commit = True

    def _open(self) -> None:
        """Find where each partition goes on, and fetch from there. After a failure, it can be called again."""
        self.close()
        if not self.source:
            self._take_stored(f"kafka/{self._brokers.cluster_id()}/{self._topic.topic}")
        ends, read = self._brokers.ends(), self.partitions or self._stored
        self._landmark = self._new_landmark(ends)  # before the checks, so that no new topic slips in between
        present_id = self._brokers.topic_id()
        self._fetcher = fetcher = self._brokers.fetcher(len(ends))
        logs = Logs(self._brokers, fetcher, ends)
        marks = {number: each.marks for number, each in read.items()}
        changes = logs.changes_since(marks, is_same_topic(self.id, present_id))
        kept = {number: each for number, each in read.items() if number not in changes.anew}
        reached = {n: min(each.next, changes.cuts.get(n, logs.ends[n])) for n, each in kept.items()}
        oldest = {number: max(reached.get(number, 0), start) for number, start in logs.starts.items()}
        places = oldest if self._since is None else logs.seek(self._since, oldest)

        self._remark_on_losses(kept, changes, reached, {n: at for n, at in oldest.items() if at == places[n]})
        self.rewinds |= dict.fromkeys(changes.anew, 0) | {n: at for n, at in reached.items() if at < kept[n].next}
        self.partitions = {number: kept.get(number) or Partition(number, 0) for number in ends}
        for number, partition in self.partitions.items():
            partition.next, partition.is_paused = places[number], False
            partition.end, partition.epoch = ends[number].offset, ends[number].epoch
        self.id = self.id if present_id == NO_ID and not changes.anew else present_id
        self._opened_at, self._has_explained_gaps = time.monotonic(), False
        fetcher.begin_at(places)

    def _take_stored(self, source: str) -> None:
        if stored := self._stored_for(source):
            self.id = stored.id
            self._stored = {n: Partition(n, offset, stored.marks.get(n)) for n, offset in stored.next.items()}
        self.source = source

    def _remark_on_losses(
        self, kept: dict[int, Partition], changes: LogChanges, reached: dict[int, int], oldest: dict[int, int]
    ) -> None:
        """Up to `reached`, the logs are what was read. `oldest` is the first wanted offset that they still have."""
        if changes.anew:
            self.remarks.append(f"{self._topic.name} was deleted and made anew, so it is read from its start")
        for number, offset in reached.items():
            where = f"partition {number} of {self._topic.name}"
            if offset < kept[number].next:
                lost = number_of(kept[number].next - offset, "message")
                self.remarks.append(f"the brokers lost the last {lost} of {where}, so it goes on at offset {offset}")
            if offset < oldest.get(number, 0):
                dropped = number_of(oldest[number] - offset, "message")
                self.remarks.append(f"the brokers dropped up to {dropped} of {where} before they were counted")

    def _note_read(self, messages: Messages, epoch: int) -> None:
        partition, after = self.partitions[messages.partition], messages.offsets[-1] + 1
        if after - partition.next > len(messages.offsets) and not self._has_explained_gaps:
            self._explain_gaps()
        partition.next, partition.marks = after, marks_after(partition.marks, messages, epoch)

    def _explain_gaps(self) -> None:
        """Offsets without a message are left by compaction, and by transactions, which lose nothing."""
        name, self._has_explained_gaps = self._topic.name, True
        try:
            if self._brokers.is_compacted():
                self.remarks.append(
                    f"{name} is compacted, and has offsets without a message: the brokers drop a message once a later "
                    "one has its key, even before it is counted; give a topic of events cleanup.policy=delete"
                )
        except KafkaException:
            self.remarks.append(
                f"{name} has offsets without a message, which were lost if it is compacted; "
                "let this user describe the topic's configuration, to tell that from transactions"
            )

    def _heed(self, notice: Any) -> None:
        code, name = notice.error().code(), self._topic.name
        if code == KafkaError._PARTITION_EOF:  # which is past the markers of transactions too
            partition = self.partitions[notice.partition()]
            partition.next = max(partition.next, notice.offset())
        elif code == KafkaError._AUTO_OFFSET_RESET:
            self.close()
        elif code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise InputError(f"cannot read {name}: {notice.error().str()}; give this user the right to read the topic")
        elif code != KafkaError.GROUP_AUTHORIZATION_FAILED:
            self.remarks.append(f"a broker of {name} said: {notice.error().str()}")
