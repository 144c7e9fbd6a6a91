"""Small tables with one header, joined into blocks. Python's work for each file would cost more than its rows do."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator

from countmin._kernel.scan.blocks import count_lines
from countmin._kernel.scan.records import whole_records
from countmin.readers.blocks import Block
from countmin.readers.faults import Place
from countmin.readers.formats.header import Layout
from countmin.readers.source import CHUNK, Source

SMALL = CHUNK // 2


class JoinedOrigin(Place):
    """Of a block of several files. `starts` has how many lines come before each one's rows, and `rows` their place."""

    starts: list[int]
    rows: list[Place]

    def after(self, records: int) -> Place:
        file = bisect_right(self.starts, records) - 1
        return self.rows[file].after(records - self.starts[file])


def joined_blocks(following: deque[Source], layout: Layout, turn: int) -> Iterator[tuple[Block, int]]:
    """Take files from `following` for as long as each would be read just as by this layout, which is of a first line.

    Each block comes with its number of files, whose headers it leaves out.
    """
    pieces: list[memoryview] = []
    places: list[Place] = []
    starts, size = [0], 0
    while True:
        rows = _rows_of(following[0], layout) if following else None
        if pieces and (rows is None or size >= CHUNK):
            origin, turn = JoinedOrigin(*places[0]), turn + 1
            origin.starts, origin.rows = starts[:-1], places
            yield Block(bytearray().join(pieces), turn, origin, starts[-1]), len(pieces)
            pieces, places, starts, size = [], [], [0], 0
        if rows is None:
            return
        pieces.append(rows)
        places.append(following.popleft().origin.after(1))
        starts.append(starts[-1] + count_lines(rows))
        size += len(rows)


def _rows_of(source: Source, layout: Layout) -> memoryview | None:
    """What follows the header, if that is the layout's, the first row is as wide, and the last one is whole."""
    if source.live or source.path == "-" or not 0 < source.size <= SMALL:
        return None
    data, dialect = source.whole(), layout.dialect
    start = data.find(b"\n") + 1
    first_row = data[start : data.find(b"\n", start)]
    is_alike = data[:start].rstrip(b"\r\n") == layout.header and len(dialect.cells(first_row) or ()) == layout.most
    is_whole = data.endswith(b"\n") and not (b'"' in data and whole_records(data, dialect) < len(data))
    return memoryview(data)[start:] if is_alike and is_whole else None
