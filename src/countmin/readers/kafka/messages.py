"""Some messages of one partition, as a source for the formats. Each is one line, whatever it holds."""

from collections.abc import Collection, Generator
from functools import cached_property
from zlib import crc32

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.messages import binary_by_schema, one_line_each, sizes_of
from countmin.readers.blocks import MAX_RECORD
from countmin.readers.faults import Place
from countmin.readers.source import Source
from countmin.storage.offsets import Mark


class Messages(Source):
    """`written` has the time of each, in microseconds. Places count the messages from 0, until `placed`."""

    has_messages = True

    def __init__(self, topic: Source, partition: int, offsets: Numbers, written: Numbers, values: Texts) -> None:
        self.partition, self.offsets, self.written, self._values = partition, offsets, written, values
        self._topic, self.path, self.name = topic, topic.path, topic.name
        self.origin, self.live, self._head = Place(topic.origin.source, topic.name, 0), True, b""

    def placed(self, row: int) -> Place:
        return Place(self.origin.source, f"{self.name}, partition {self.partition}", self.offsets[row], "offset")

    def mark(self, row: int) -> Mark:
        """What tells this message from another at its offset. Marks are stored, so they must stay as they are."""
        return Mark(self.offsets[row], crc32(self._values[row] or b"", crc32(str(self.written[row]).encode())))

    def without(self, rows: Collection[int]) -> "Messages":
        kept = Numbers.range(0, len(self.offsets)).blanked(Numbers.of(rows)).present()
        return Messages(
            self._topic, self.partition, self.offsets.take(kept), self.written.take(kept), self._values.take(kept)
        )

    def decode(self, encoding: str) -> list[int]:
        """Turn them into UTF-8, and return the positions of those that are not in this encoding."""
        values, failed = list(self._values), []
        for row, value in enumerate(values):
            try:
                values[row] = value.decode(encoding, "surrogateescape").encode(errors="surrogateescape")
            except UnicodeError:
                failed.append(row)
        self._values = Texts.of(values)
        return failed

    def binary_by_schema(self) -> list[int]:
        return binary_by_schema(self._values)

    def too_long(self) -> list[int]:
        return list(sizes_of(self._values).between(MAX_RECORD + 1))

    @cached_property
    def lines(self) -> bytearray:
        return one_line_each(self._values)

    def chunks(self) -> Generator[bytearray, None, None]:
        yield self.lines
