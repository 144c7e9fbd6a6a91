"""The committed messages of all partitions of a topic, from chosen offsets on, through any outage of its brokers.

It joins no consumer group, and stores no offset in Kafka: whoever counts the messages knows where to go on.
"""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from countmin._kernel.scan.messages import columns_of_messages
from countmin.errors import missing_extra
from countmin.messages import number_of, option
from countmin.offsets import Offsets
from countmin.readers.dates import SECOND
from countmin.readers.faults import InputError
from countmin.readers.kafka.messages import Messages
from countmin.readers.kafka.topic import Topic
from countmin.units import format_time

try:
    from confluent_kafka import (
        Consumer,
        IsolationLevel,
        KafkaError,
        KafkaException,
        Message,
        TopicCollection,
        TopicPartition,
    )
    from confluent_kafka.admin import AdminClient, OffsetSpec
except ImportError as error:
    raise missing_extra("kafka", error) from error

Answer = TypeVar("Answer")

AT_ONCE = 8_000  # messages; 12,000 are no faster, and take 35 MB more
FETCH = 4 << 20  # bytes
WAIT = 0.05  # seconds for that many
PATIENCE = 10  # seconds for an answer from the brokers
# librdkafka waits half a second after a failed fetch. So no message of a new topic is taken for the deleted one's.
LOOK_EVERY = 0.5

_DEFAULTS = {"client.id": "countmin", "log_level": 0, "reconnect.backoff.max.ms": 1000}
_CONSUMER_DEFAULTS = {
    "group.id": "countmin",  # librdkafka needs one
    "queued.min.messages": AT_ONCE,
    "queued.max.messages.kbytes": 8 << 10,
    "fetch.max.bytes": FETCH,
    "fetch.wait.max.ms": 50,
    "fetch.queue.backoff.ms": 2,
}
_FIXED = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
    "message.max.bytes": 1_000_000,  # a producer's, from a file that both use, would have to be below FETCH
}
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError._SSL)


@dataclass
class Partition:
    number: int
    next: int  # the offset of the next message to read
    end: int  # past its last committed message, at the last look
    is_paused: bool = False
    last_end: int | None = None  # past its last message, committed or not, once the time `until` has come


class Subscription:
    """It begins at the `stored` offsets, or at the time `since` if that is later, or else at the start.

    `partitions` is another dict after the topic was made anew.
    """

    def __init__(
        self, topic: Topic, stored: Callable[[str], Offsets | None], since: int | None, until: int | None
    ) -> None:
        self.partitions: dict[int, Partition] = {}
        self.remarks: list[str] = []
        self.source = self.id = ""
        self._topic, self._stored_for, self._since, self._until = topic, stored, since, until
        self._stored: dict[int, int] = {}
        self._error: Any = None  # the last that librdkafka has told of
        self._taken: list[Any] = []
        self._next_look, self._is_cut_off, self._waits_for_commit = 0.0, False, False
        self._consumer: Any = None
        self._admin = self._client(AdminClient, {})

    def _client(self, kind: Callable[[dict[str, Any]], Any], defaults: dict[str, Any]) -> Any:
        ours = _FIXED | {"bootstrap.servers": self._topic.brokers, "error_cb": self._note_error}
        try:
            return kind(_DEFAULTS | defaults | self._topic.properties.values | ours)
        except KafkaException as error:
            raise self._topic.properties.refusal(error.args[0].str()) from None
        except (AttributeError, TypeError, ValueError) as error:
            raise self._topic.properties.refusal(str(error)) from None

    def _note_error(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._error = error

    def close(self) -> None:
        consumer, self._consumer, self._taken = self._consumer, None, []
        if consumer is not None:
            consumer.close()

    def pause(self, partition: Partition, is_paused: bool) -> None:
        if partition.is_paused != is_paused and self._consumer is not None:
            change = self._consumer.pause if is_paused else self._consumer.resume
            change([TopicPartition(self._topic.topic, partition.number)])
        partition.is_paused = is_paused

    def poll(self) -> list[Messages]:
        """Those that come within a moment, by partition."""
        if self._consumer is not None and not self._taken:
            self._taken = self._consumer.consume(AT_ONCE, WAIT)
        if self._consumer is None or time.monotonic() >= self._next_look:
            try:
                self._look()
            except KafkaException as error:
                self._note_failure(error.args[0])
                return []
        taken, self._taken = self._taken, []
        return self._by_partition(taken)

    def _note_failure(self, error: Any) -> None:
        name, cause = self._topic.name, self._topic.properties.without_secrets((self._error or error).str())
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            cause = "the cluster has no such topic"
        if not self._topic.was_reached:
            raise InputError(f"cannot read {name}: {cause}; check the address, and any {option('kafka_config')}")
        if not self._is_cut_off:
            self.remarks.append(f"could not read {name} at {format_time(time.time())}, and tries again: {cause}")
        self._is_cut_off = True
        time.sleep(LOOK_EVERY)

    def _look(self) -> None:
        """Ask the brokers what the topic is now, and read on from where each partition stands."""
        began, asked_at, name = time.monotonic(), time.time(), self._topic.topic
        (described,) = self._answers(self._admin.describe_topics(TopicCollection([name])).values())
        if not self.source:
            (cluster,) = self._answers([self._admin.describe_cluster()])
            if stored := self._stored_for(source := f"kafka/{cluster.cluster_id}/{name}"):
                self.id, self._stored = stored.id, stored.next
            self.source = source
        if self.id != str(described.topic_id):
            if self.id:
                self.remarks.append(f"{self._topic.name} was deleted and made anew, so it is read from its start")
            self.close()
            self.id, self.partitions, self._stored = str(described.topic_id), {}, {}
        ends = self._offsets((each.id for each in described.partitions), OffsetSpec.latest())
        if self._consumer is None or ends.keys() - self.partitions.keys():
            self._assign(ends)
        for number, end in ends.items():
            self.partitions[number].end = end
        if self._until is not None and asked_at * SECOND >= self._until:
            self._note_last_ends()
        self._next_look = began + LOOK_EVERY
        self._topic.was_reached, self._is_cut_off, self._error = True, False, None

    def _note_last_ends(self) -> None:
        """An open transaction holds back all that was written after its first message."""
        unsure = [n for n, each in self.partitions.items() if each.last_end is None or each.end < each.last_end]
        ends = self._offsets(unsure, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED) if unsure else {}
        for number, end in ends.items():
            earlier, partition = self.partitions[number].last_end, self.partitions[number]
            partition.last_end = end if earlier is None else min(earlier, end)
            if earlier is not None and partition.end <= partition.next < earlier and not self._waits_for_commit:
                self.remarks.append(f"waited for an open transaction in partition {number} of {self._topic.name}")
                self._waits_for_commit = True

    def _answers(self, futures: Iterable["Future[Answer]"]) -> list[Answer]:
        futures, deadline = list(futures), time.monotonic() + PATIENCE
        while wait(futures, WAIT).not_done:
            self._admin.poll(0)
            if time.monotonic() > deadline or (self._error and self._error.code() in _REFUSALS):
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no broker answered in {PATIENCE}s"))
        return [future.result() for future in futures]

    def _offsets(self, numbers: Iterable[int], which: Any, seen: Any = IsolationLevel.READ_COMMITTED) -> dict[int, int]:
        asked = {TopicPartition(self._topic.topic, number): which for number in numbers}
        found = self._admin.list_offsets(asked, isolation_level=seen)
        return {key.partition: each.offset for key, each in zip(found, self._answers(found.values()), strict=True)}

    def _assign(self, ends: dict[int, int]) -> None:
        self.close()
        firsts = starts = self._offsets(ends, OffsetSpec.earliest())
        if self._since is not None:
            found = self._offsets(ends, OffsetSpec.for_timestamp(max(self._since // 1000, 0)))
            starts = {
                number: min(start, ends[number]) if start >= 0 else ends[number] for number, start in found.items()
            }
        for number, end in ends.items():
            partition = self.partitions.setdefault(number, Partition(number, self._stored.get(number, -1), end))
            first, where = firsts[number], f"partition {number} of {self._topic.name}"
            if 0 <= partition.next < first == starts[number]:
                dropped = number_of(first - partition.next, "message")
                self.remarks.append(f"the brokers dropped up to {dropped} of {where} before they were counted")
            elif partition.next > end:
                lost = number_of(partition.next - end, "message")
                self.remarks.append(f"the brokers lost the last {lost} of {where}, so it is read on from offset {end}")
            partition.next = min(max(partition.next, starts[number]), max(end, first))
            partition.is_paused = False
        share = min(max(FETCH // len(ends), 64 << 10), 1 << 20)  # a merge holds some of every partition at once
        self._consumer = self._client(Consumer, _CONSUMER_DEFAULTS | {"max.partition.fetch.bytes": share})
        self._consumer.assign([TopicPartition(self._topic.topic, n, each.next) for n, each in self.partitions.items()])

    def _by_partition(self, taken: list[Any]) -> list[Messages]:
        numbers, offsets, written, values, notices = columns_of_messages(taken, Message)
        found = []
        for number in set(numbers.runs(1)[0]):
            rows = numbers.between(number, number)
            found.append(Messages(self._topic, number, offsets.take(rows), written.take(rows), values.take(rows)))
            self.partitions[number].next = offsets[rows[-1]] + 1
        for notice in notices:
            self._heed(notice)
        return found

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
