"""Some messages of one partition, as a source for the formats. Each is one line, whatever it holds."""

import codecs
from collections.abc import Generator

from countmin._kernel.columns.numbers import Numbers
from countmin.readers.faults import Place
from countmin.readers.source import Source

LONGEST = 1024 * 1024


class Messages(Source):
    """`written` has the time of each, in microseconds. Places count the messages from 0, until `placed`."""

    has_messages = True

    def __init__(self, topic: Source, partition: int, values: list[bytes], offsets: Numbers, written: Numbers) -> None:
        self.partition, self.values, self.offsets, self.written = partition, values, offsets, written
        self._topic, self.path, self.name = topic, topic.path, topic.name
        self.origin, self.live, self._head = Place(topic.origin.source, topic.name, 0), True, b""

    def placed(self, row: int) -> Place:
        return Place(self.origin.source, f"{self.name}, partition {self.partition}", self.offsets[row], "offset")

    def without(self, rows: set[int]) -> "Messages":
        kept = Numbers.of(row for row in range(len(self.values)) if row not in rows)
        values = [self.values[row] for row in kept]
        return Messages(self._topic, self.partition, values, self.offsets.take(kept), self.written.take(kept))

    def decode(self, encoding: str) -> set[int]:
        """Turn them into UTF-8, and return the positions of those that are not in this encoding."""
        failed = set()
        for row, value in enumerate(self.values):
            try:
                self.values[row] = value.decode(encoding, "surrogateescape").encode(errors="surrogateescape")
            except UnicodeError:
                failed.add(row)
        return failed

    def too_long(self) -> set[int]:
        if sum(map(len, self.values)) <= LONGEST:
            return set()
        return {row for row, value in enumerate(self.values) if len(value) > LONGEST}

    def chunks(self) -> Generator[bytearray, None, None]:
        """One chunk. A line break at the end of a message goes, and any other is a space."""
        lines = bytearray(b"\n").join(self.values)
        if lines.count(b"\n") >= len(self.values) or codecs.BOM_UTF8[:1] in lines:
            whole = (value.removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") for value in self.values)
            lines = bytearray(b"\n").join(value.replace(b"\r\n", b" ").replace(b"\n", b" ") for value in whole)
        lines += b"\n"
        yield lines
