"""The first rows of a table, each read only when it is asked for. So a pipe gives a file's answer, and at once."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from countmin._kernel.scan.blocks import count_lines
from countmin._kernel.scan.records import record_end
from countmin.readers.blocks import MAX_RECORD, Block
from countmin.readers.faults import Place
from countmin.readers.formats.dialect import Dialect, is_blank

LEADING_BYTES = 8 * MAX_RECORD


class Row(NamedTuple):
    start: int
    end: int
    dialect: Dialect
    names: list[str]
    filled: int  # the number of its fields, less the empty ones at its end


class Opening:
    def __init__(self, blocks: Iterator[Block], origin: Place) -> None:
        self._blocks, self.origin = blocks, origin
        self.data, self._turn = bytearray(), 0

    def starts(self, at: int, delimiters: str) -> Iterator[int]:
        """Where each line from `at` on starts, but for the empty ones."""
        filled = re.compile(rb'[^ \t\r\n"%s]' % re.escape(delimiters.encode()))
        while at <= LEADING_BYTES:
            if found := filled.search(self.data, at):
                yield self.data.rfind(b"\n", 0, found.start()) + 1
                at = self.data.find(b"\n", found.start()) + 1 or len(self.data)
            else:
                at = len(self.data)
                if not self.more():
                    return

    def row(self, start: int, dialect: Dialect) -> Row | None:
        """None if its quotes are wrong."""
        end = record_end(self.data, start, dialect, False)
        while end is None:
            is_final = not self.more()
            end = record_end(self.data, start, dialect, is_final)
        if (cells := dialect.cells(self.data[start:end])) is None:
            return None
        filled = len(cells)
        while filled and is_blank(cells[filled - 1]):
            filled -= 1
        return Row(start, end, dialect, [cell.decode(errors="surrogateescape") for cell in cells], filled)

    def more(self) -> bool:
        if block := next(self._blocks, None):
            self.data += block.data
            self._turn = block.turn
        return block is not None

    def place(self, offset: int) -> Place:
        return self.origin.after(self.data.count(b"\n", 0, offset))

    def rest(self, start: int) -> Block:
        """The lines from `start` on that have been read."""
        data = self.data[start:]
        return Block(data, self._turn, self.place(start), count_lines(data))
