"""The rows of a topic's partitions as one stream, by time, in which each partition keeps its own order.

So the rows that have been given are a start of each partition, and one offset for each says where to go on. A row is
merged by its own time, or by its message's if that is earlier, so that a wrong clock does not hold up its partition.
"""

import dataclasses
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin._kernel.order.partitions import Sequel, earlier_of, gather, interleave
from countmin.readers import formats
from countmin.readers.batch import Batch, Role, TopicProgress
from countmin.readers.blocks import MAX_RECORD
from countmin.readers.faults import AmbiguousRowsError, Fault, NoEffect, Skip
from countmin.readers.kafka.messages import Messages
from countmin.readers.kafka.subscription import Partition, Subscription
from countmin.readers.kafka.topic import Topic, hint_on_metadata
from countmin.readers.options import MESSAGE_TIME, Options
from countmin.readers.stages.times import TimeContext, latest_believable
from countmin.storage.offsets import Offsets
from countmin.text.units import format_size

Stages = Callable[[Callable[[], Batch], Options, TimeContext], Batch]
Stored = Callable[[str], Offsets | None]

MOST_ROWS = 14_000  # in a batch
MOST_HELD = 24 << 20  # bytes of all partitions; one that has its share is not fetched until the others have caught up
LEAST_SHARE = 256 << 10
ROW_BYTES = 80  # besides its message
DISORDER = FUTURE_LEEWAY  # how far a row may be out of order, and still be found by `since` and `until`
ROWS_PAST_END = 1000  # so many in a row end a partition, which a few with a wrong clock must not
NOT_JSON = (
    "it is Avro or Protobuf for a Schema Registry, and only JSON is read; "
    "pipe in kafka-avro-console-consumer or kafka-protobuf-console-consumer, which print JSON"
)


@dataclass
class _Run:
    """The rows of some messages of one partition, of which `taken` have been given."""

    batch: Batch
    times: Numbers  # to merge by
    nbytes: int
    taken: int = 0

    @property
    def bytes_left(self) -> int:
        return self.nbytes - self.nbytes * self.taken // self.batch.size


@dataclass
class _Held:
    runs: deque[_Run] = field(default_factory=deque)
    last_time: int | None = None
    ends_at: int | None = None  # the offset at which `until` was reached
    rows_past_end: int = 0

    def forget_from(self, offset: int) -> None:
        """Give up the rows from this offset on, since other messages have taken their place."""
        runs, self.runs = self.runs, deque()
        for run in runs:
            kept = run.batch.numbers(Role.OFFSET).between(most=offset - 1)
            if len(kept) > run.taken:
                self.runs.append(_Run(run.batch.take(kept), run.times.take(kept), run.nbytes, run.taken))
        if self.ends_at is not None and self.ends_at >= offset:
            self.ends_at, self.rows_past_end = None, 0


def batches_of(topic: Topic, options: Options, stages: Stages, stored: Stored | None) -> Iterator[Batch]:
    """Each has the progress after it, and while the topic is quiet they are empty.

    With `stored`, a later run goes on from there. So a partition then ends at its very first row from `until` on,
    unless that row is from the future: every later run would end there too.
    """
    since = None if options.since is None else options.since - DISORDER
    with closing(Subscription(topic, stored or (lambda source: None), since, options.until)) as subscription:
        merge = _Merge(topic, subscription, options, stages, resumes=stored is not None)
        while not merge.has_ended:
            yield from merge.step()


class _Merge:
    def __init__(
        self, topic: Topic, subscription: Subscription, options: Options, stages: Stages, resumes: bool
    ) -> None:
        self._topic, self._subscription, self._origin, self._stages = topic, subscription, topic.origin, stages
        self._options, self._until, self._resumes = dataclasses.replace(options, until=None), options.until, resumes
        self._partitions = subscription.partitions
        self._held: dict[int, _Held] = defaultdict(_Held)
        self._no_effect: tuple[NoEffect, ...] | None = None

    @property
    def has_ended(self) -> bool:
        if self._until is None or not self._partitions or any(held.runs for held in self._held.values()):
            return False
        return all(
            self._held[number].ends_at is not None or (each.last_end is not None and each.next >= each.last_end)
            for number, each in self._partitions.items()
        )

    def step(self) -> Iterator[Batch]:
        polled, subscription = self._subscription.poll(), self._subscription
        self._partitions = subscription.partitions
        while subscription.rewinds:
            number, offset = subscription.rewinds.popitem()
            self._held[number].forget_from(offset)
        for messages in polled:
            if (held := self._held[messages.partition]).ends_at is None:
                account = self._hold(messages, held)
                if account.skips or account.filtered or account.remarks:
                    yield account
        remarks, subscription.remarks = tuple(subscription.remarks), []
        batch: Batch | None = self._merged() or Batch({}, 0, self._origin)
        while batch:
            yield batch._replace(remarks=remarks, progress=self._progress())
            batch = self._merged()
        share = max(MOST_HELD // max(len(self._partitions), 1), LEAST_SHARE)
        for number, partition in self._partitions.items():
            held = self._held[number]
            is_full = sum(run.bytes_left for run in held.runs) > (share // 2 if partition.is_paused else share)
            subscription.pause(partition, is_full or held.ends_at is not None)

    def _hold(self, messages: Messages, held: _Held) -> Batch:
        """Keep their rows, and return the account of the other messages."""
        batch, messages = self._read(messages, held.last_time)
        self._topic.position += len(messages.lines)
        if batch.size or batch.filtered:
            known = self._no_effect
            self._no_effect = tuple(each for each in batch.no_effect if known is None or each in known)
        if batch.size:
            lines = batch.line_numbers
            batch = batch.with_column(Role.PARTITION, Numbers.repeat(messages.partition, batch.size))
            batch = batch.with_column(Role.OFFSET, messages.offsets.take(lines))
            held.last_time = batch.numbers(Role.TIME)[-1]
            batch, times = self._before_until(
                batch, earlier_of(batch.numbers(Role.TIME), messages.written.take(lines)), held
            )
            if batch.size:
                held.runs.append(_Run(batch, times, len(messages.lines) + ROW_BYTES * batch.size))
        return batch.only()._replace(size=0, span=None, no_effect=self._no_effect or ())

    def _before_until(self, batch: Batch, times: Numbers, held: _Held) -> tuple[Batch, Numbers]:
        if self._until is None:
            return batch, times
        own, offsets = batch.numbers(Role.TIME), batch.numbers(Role.OFFSET)
        if not self._resumes:
            near = times.between(most=self._until + DISORDER - 1)
            held.rows_past_end = batch.size - 1 - near[-1] if near else held.rows_past_end + batch.size
            held.ends_at = offsets[-1] if held.rows_past_end >= ROWS_PAST_END else None
            return batch.keep(kept := own.between(most=self._until - 1)), times.take(kept)
        if not (past := own.between(self._until, latest_believable())):
            return batch, times
        held.ends_at, kept = offsets[past[0]], Numbers.range(0, past[0])
        return batch.keep(kept)._replace(filtered=batch.filtered), times.take(kept)  # the rest waits for the next run

    def _read(self, messages: Messages, last_time: int | None) -> tuple[Batch, Messages]:
        """Their rows, and the messages that its lines count. Whatever would stop a file only skips its message."""
        options, skips = self._options, list[Skip]()

        def skip(rows: list[int], cause: str) -> Messages:
            if rows:
                skips.append(Skip(Fault.MALFORMED, len(rows), messages.placed(min(rows)), cause))
            return messages.without(rows) if rows else messages

        def picked() -> Batch:
            (part,) = formats.parts(messages, options)
            batch = part.read()
            batch = batch._replace(hint=batch.hint + hint_on_metadata(options.columns))
            if options.time != (MESSAGE_TIME,):
                return batch
            return batch.with_column(Role.TIME, messages.written.take(batch.line_numbers))

        if options.encoding:
            messages = skip(messages.decode(options.encoding), f"it is not {options.encoding} text")
        messages = skip(messages.binary_by_schema(), NOT_JSON)
        messages = skip(messages.too_long(), f"it is longer than {format_size(MAX_RECORD)}")
        while messages.lines and not messages.lines.isspace():
            try:
                batch = self._stages(picked, options, TimeContext.with_dates(last_time))
            except AmbiguousRowsError as error:
                messages = skip(sorted(set(error.lines)), error.cause)
            else:
                skips += (each._replace(place=messages.placed(each.place.number)) for each in batch.skips)
                return batch._replace(skips=tuple(skips)), messages
        return Batch({}, 0, self._origin, skips=tuple(skips)), messages

    def _sequel(self, partition: Partition) -> Sequel:
        is_read = self._held[partition.number].ends_at is not None or partition.next >= partition.end
        return Sequel.NOTHING if is_read else Sequel.UNREAD_ROWS

    def _merged(self) -> Batch | None:
        """The next rows that no unread row can come before."""
        runs: list[_Run] = []
        sequels: list[Sequel] = []
        for number, partition in sorted(self._partitions.items()):
            if waiting := self._held[number].runs:
                runs += waiting
                sequels += [Sequel.NEXT_RUN] * (len(waiting) - 1) + [self._sequel(partition)]
            elif self._sequel(partition) is Sequel.UNREAD_ROWS:
                return None
        if not runs:
            return None
        heads = [
            (run.times, run.batch.numbers(Role.OFFSET), run.taken, sequel)
            for run, sequel in zip(runs, sequels, strict=True)
        ]
        order, taken = interleave(heads, MOST_ROWS)
        starts = [run.taken for run in runs]
        columns = {
            role: gather([run.batch.columns[role] for run in runs], starts, order) for role in runs[0].batch.columns
        }
        for run, reached in zip(runs, taken, strict=True):
            run.taken = reached
        for held in self._held.values():
            while held.runs and held.runs[0].taken == held.runs[0].batch.size:
                held.runs.popleft()
        batch = Batch(columns, len(order), self._origin, no_effect=self._no_effect or ())
        self._origin = self._origin.after(batch.size)
        return batch._replace(span=batch.numbers(Role.TIME).extremes())

    def _progress(self) -> TopicProgress | None:
        """None until the brokers have answered."""
        if not self._partitions:
            return None
        subscription = self._subscription
        reached = {number: self._next_to_give(each) for number, each in self._partitions.items()}
        lag = sum(max(0, each.end - reached[number]) for number, each in self._partitions.items())
        marks = {number: each.marks for number, each in self._partitions.items() if each.marks}
        return TopicProgress(Offsets(subscription.source, subscription.id, reached, marks), lag, subscription.looked_at)

    def _next_to_give(self, partition: Partition) -> int:
        held = self._held[partition.number]
        if held.runs:
            return int(held.runs[0].batch.numbers(Role.OFFSET)[held.runs[0].taken])
        return partition.next if held.ends_at is None else held.ends_at
