"""Cuts a batch of a topic's rows into pieces that each fit in a post, and end between two messages."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from countmin._kernel.columns.json_events import encode_events
from countmin._kernel.columns.numbers import Numbers
from countmin.pipeline.pages import columns_of
from countmin.readers.batch import Batch, Role, TopicProgress
from countmin.text.units import format_size


class TopicPiece(NamedTuple):
    """The events of some whole messages, one a line, and where the topic goes on after them."""

    lines: bytes
    events: int
    progress: TopicProgress


def topic_pieces(batch: Batch, post_bytes: int, remark: Callable[[str], None]) -> Iterator[TopicPiece]:
    """Yield a batch's rows in pieces of about `post_bytes`, including the offsets that are posted with them.

    A message may have several rows, such as its words, and they stay in one piece. A message that is too large for
    that is skipped, with a `remark`.
    """
    progress = batch.progress
    assert progress is not None
    columns = columns_of(batch)
    partitions, offsets = batch.numbers(Role.PARTITION), batch.numbers(Role.OFFSET)
    offsets_bytes = len(json.encode([progress.offsets.without_marks(), progress.offsets]))  # those before, and after
    room = max(post_bytes - offsets_bytes, post_bytes // 2)

    def begins_message(row: int) -> bool:
        return row == batch.size or (partitions[row], offsets[row]) != (partitions[row - 1], offsets[row - 1])

    def progress_at(row: int) -> TopicProgress:
        """Return where the topic goes on from this row: each partition at its next row, or else after the batch."""
        rest = Numbers.range(row, batch.size)
        backwards = zip(reversed(list(partitions.take(rest))), reversed(list(offsets.take(rest))), strict=True)
        first_offsets = dict(backwards)
        return progress._replace(offsets=replace(progress.offsets, next=progress.offsets.next | first_offsets))

    start = 0
    while start < batch.size:
        lines, full_at = encode_events(*columns, start, room)
        end = next(filter(begins_message, range(full_at, start, -1)), start)
        events = end - start
        if end < full_at:
            lines = b"".join(lines.splitlines(keepends=True)[:events])
        if not events:
            end = next(filter(begins_message, range(full_at, batch.size + 1)))
            place = f"{batch.origin.name}, partition {partitions[start]}, offset {offsets[start]}"
            remark(f"skipped the message at {place}: its events take over {format_size(room)}")
        yield TopicPiece(lines, events, progress_at(end))
        start = end
