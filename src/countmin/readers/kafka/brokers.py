"""Questions to the brokers of one topic. Each raises KafkaException if it gets no answer in time."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future, wait
from typing import Any, NamedTuple, TypeVar

from countmin._kernel.scan.messages import columns_of_messages
from countmin.errors import missing_extra
from countmin.readers.kafka.messages import Messages
from countmin.readers.kafka.topic import Topic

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
    from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec
except ImportError as error:
    raise missing_extra("kafka", error) from error

__all__ = ["Brokers", "Fetcher", "KafkaError", "KafkaException", "Position", "Sample"]

Answer = TypeVar("Answer")
Futures = Mapping[Any, Future[Any]]  # by TopicPartition

AT_ONCE = 8_000  # messages; 12,000 are no faster, and take 35 MB more
FETCH = 4 << 20  # bytes
WAIT = 0.05  # seconds for that many
PATIENCE = 10  # seconds for an answer from the brokers
NO_EPOCH = -1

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


class Position(NamedTuple):
    """A place in a partition. `epoch` is its leader's, which rises with each election. `time` is in milliseconds."""

    offset: int
    epoch: int
    time: int


class Sample(NamedTuple):
    """One message, and the epoch of the leader that took it."""

    message: Messages
    epoch: int

    @property
    def offset(self) -> int:
        return int(self.message.offsets[0])


class Brokers:
    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        self._error: Any = None  # the last that librdkafka has told of
        self._numbers: set[int] = set()  # of the partitions, as last seen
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

    def forget_errors(self) -> None:
        """Those so far are not the cause of a later failure."""
        self._admin.poll(0)
        self._error = None

    def cause_of(self, failure: KafkaException) -> str:
        if failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return "the cluster has no such topic"
        self._admin.poll(0)
        return self._topic.properties.without_secrets((self._error or failure.args[0]).str())

    def fetcher(self, partitions: int) -> "Fetcher":
        share = min(max(FETCH // partitions, 64 << 10), 1 << 20)  # a merge holds some of every partition at once
        return Fetcher(self._topic, self._client(Consumer, _CONSUMER_DEFAULTS | {"max.partition.fetch.bytes": share}))

    def cluster_id(self) -> str:
        (cluster,) = self._answers([self._admin.describe_cluster()])
        return str(cluster.cluster_id)

    def topic_id(self) -> str:
        """Ask this seldom: confluent-kafka never frees the id that it gives."""
        (described,) = self._answers(self._admin.describe_topics(TopicCollection([self._topic.topic])).values())
        return str(described.topic_id)

    def is_compacted(self) -> bool:
        asked = ConfigResource(ConfigResource.Type.TOPIC, self._topic.topic)
        (settings,) = self._answers(self._admin.describe_configs([asked]).values())
        return "cleanup.policy" in settings and "compact" in settings["cleanup.policy"].value

    def ends(self) -> dict[int, Position]:
        """For every partition, the place past its last committed message."""
        asked = self._ask_positions(dict.fromkeys(self._numbers, OffsetSpec.latest()))  # both take one round trip
        topic = self._admin.list_topics(self._topic.topic, PATIENCE).topics[self._topic.topic]
        if topic.error:
            raise KafkaException(topic.error)
        if topic.partitions.keys() != self._numbers:
            self._numbers = set(topic.partitions)
            asked = self._ask_positions(dict.fromkeys(self._numbers, OffsetSpec.latest()))
        return self._positions(asked)

    def uncommitted_ends(self, numbers: Iterable[int]) -> dict[int, Position]:
        wanted = dict.fromkeys(numbers, OffsetSpec.latest())
        return self._positions(self._ask_positions(wanted, IsolationLevel.READ_UNCOMMITTED))

    def starts(self, numbers: Iterable[int]) -> dict[int, Position]:
        return self._positions(self._ask_positions(dict.fromkeys(numbers, OffsetSpec.earliest())))

    def first_dated(self, times: Mapping[int, int]) -> dict[int, Position]:
        """The first message with a timestamp from that time on, in each of these partitions that has one."""
        wanted = {number: OffsetSpec.for_timestamp(max(at, 0)) for number, at in times.items()}
        found = self._positions(self._ask_positions(wanted))
        return {number: position for number, position in found.items() if position.offset >= 0}

    def _ask_positions(self, wanted: Mapping[int, Any], seen: Any = IsolationLevel.READ_COMMITTED) -> Futures:
        asked = {TopicPartition(self._topic.topic, number): which for number, which in wanted.items()}
        return self._admin.list_offsets(asked, isolation_level=seen) if asked else {}

    def _positions(self, futures: Futures) -> dict[int, Position]:
        return {
            key.partition: Position(each.offset, _epoch(each.leader_epoch), each.timestamp)
            for key, each in zip(futures, self._answers(futures.values()), strict=True)
        }

    def _answers(self, futures: Iterable["Future[Answer]"]) -> list[Answer]:
        """A failed connection is made again meanwhile. Only a password that has never been taken is not tried again."""
        futures, deadline = list(futures), time.monotonic() + PATIENCE
        while wait(futures, WAIT).not_done:
            self._admin.poll(0)
            is_refused = self._error and self._error.code() == KafkaError._AUTHENTICATION
            if time.monotonic() > deadline or (is_refused and not self._topic.was_reached):
                raise _no_answer()
        return [future.result() for future in futures]


class Fetcher:
    """Fetches messages: first any `samples`, and from `begin_at` on all of them."""

    def __init__(self, topic: Topic, consumer: Any) -> None:
        self._topic, self._consumer = topic, consumer

    def close(self) -> None:
        self._consumer.close()

    def samples(self, offsets: Mapping[int, int]) -> dict[int, Sample]:
        """The first committed message from that offset on, in each of these partitions that has one."""
        found, waiting, deadline = {}, set(offsets), time.monotonic() + PATIENCE
        self._consumer.incremental_assign(self._places(offsets))
        while waiting:
            if time.monotonic() > deadline:
                raise _no_answer()
            message = self._consumer.poll(WAIT)
            if message is None or (number := message.partition()) not in waiting:
                continue
            if not (error := message.error()):
                (only,), _ = self._by_partition([message])
                found[number] = Sample(only, _epoch(message.leader_epoch()))
            elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError.TOPIC_AUTHORIZATION_FAILED):
                raise KafkaException(error)
            elif error.code() != KafkaError._PARTITION_EOF:
                continue
            waiting.remove(number)
            self._consumer.incremental_unassign([TopicPartition(self._topic.topic, number)])
            deadline = time.monotonic() + PATIENCE
        return found

    def begin_at(self, offsets: Mapping[int, int]) -> None:
        self._consumer.assign(self._places(offsets))

    def pause(self, number: int, is_paused: bool) -> None:
        change = self._consumer.pause if is_paused else self._consumer.resume
        change([TopicPartition(self._topic.topic, number)])

    def take(self) -> tuple[list[Messages], list[Any]]:
        """The messages that come within a moment, by partition, and librdkafka's notices among them."""
        return self._by_partition(self._consumer.consume(AT_ONCE, WAIT))

    def epoch_of_last(self, number: int) -> int:
        """That of the last message that was taken from this partition."""
        (position,) = self._consumer.position([TopicPartition(self._topic.topic, number)])
        return _epoch(position.leader_epoch)

    def _places(self, offsets: Mapping[int, int]) -> list[Any]:
        return [TopicPartition(self._topic.topic, number, offset) for number, offset in offsets.items()]

    def _by_partition(self, taken: list[Any]) -> tuple[list[Messages], list[Any]]:
        numbers, offsets, written, values, notices = columns_of_messages(taken, Message)
        found = []
        for number in set(numbers.runs(1)[0]):
            rows = numbers.between(number, number)
            found.append(Messages(self._topic, number, offsets.take(rows), written.take(rows), values.take(rows)))
        return found, notices


def _epoch(given: int | None) -> int:
    return NO_EPOCH if given is None else given


def _no_answer() -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, f"no broker answered in {PATIENCE}s"))
