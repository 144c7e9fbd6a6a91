"""Finds a table's header below any title, and with it the table's dialect.

The header is the first of the leading rows that holds the chosen names or, when columns are chosen by number, that has
so many fields. Rows are read only as far as the one below it, so a pipe gives the same answer as a file, and at once.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from countmin._kernel.scan.records import record_end
from countmin.messages import option
from countmin.readers.batch import Role
from countmin.readers.blocks import MAX_RECORD, Block
from countmin.readers.faults import InputError, Place, quote
from countmin.readers.formats.columns import find_columns, listing, loose
from countmin.readers.formats.dialect import Dialect, is_blank
from countmin.readers.options import Options, field_number

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
LEADING_ROWS = 100
LEADING_BYTES = 8 * MAX_RECORD
NUMBER_OR_TIME = re.compile(r"^\W*\d[\d\W]*$|\d:\d\d|\d[-/]\w+[-/]\d")
COMMENT = re.compile(r"#(\W|$)")


class Layout(NamedTuple):
    dialect: Dialect
    positions: dict[str | Role, int]
    fewest: int  # fields in a row; an exporter may end only the header, or only the rows, in a delimiter
    most: int
    header: bytes  # as it would stand again after `cat *.csv`; empty where a row could be the same
    origin: Place  # of the row that gave all this
    remarks: tuple[str, ...]


class Row(NamedTuple):
    start: int
    end: int
    dialect: Dialect
    cells: list[bytes]

    @property
    def names(self) -> list[str]:
        return [cell.decode(errors="surrogateescape") for cell in self.cells]

    @property
    def values(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    @property
    def filled(self) -> int:
        """The number of its fields, less the empty ones at its end."""
        return max((i + 1 for i, cell in enumerate(self.cells) if not is_blank(cell)), default=0)

    @property
    def is_title(self) -> bool:
        """One value, which a spreadsheet has padded with delimiters or which is a comment."""
        return self.filled <= 1 and (len(self.cells) > 1 or bool(COMMENT.match(self.names[0])))

    @property
    def number_or_time(self) -> str | None:
        return next((name for name in self.names if NUMBER_OR_TIME.search(name[:100])), None)


class Opening:
    """The start of a table. It takes a block from `blocks` only when it is asked about a row that it lacks."""

    def __init__(self, blocks: Iterator[Block], origin: Place, options: Options) -> None:
        self._blocks, self._origin, self._options = blocks, origin, options
        self._data, self._turn = bytearray(), 0
        self._above: list[Row] = []  # the rows that were passed over
        self._usual = options.delimiter or ("\t" if options.format == "tsv" else ",")
        self._names = {loose(column) for column in options.columns if field_number(column) is None}
        self._numbers = {number for column in options.columns if (number := field_number(column))}
        # Commas are ordinary in a TSV, so only a header with the chosen names can show that they are its delimiter.
        is_known = options.delimiter or (options.format == "tsv" and not self._names)
        self._delimiters = self._usual if is_known else "".join(dict.fromkeys([self._usual, *DELIMITERS]))
        self._filled = re.compile(rb'[^ \t\r\n"%s]' % re.escape(self._delimiters.encode()))

    def read(self) -> tuple[Layout | None, Block, int]:
        """The layout, the lines below the header that were read with it, and the number of records above those."""
        if (row := self._find()) is None:
            return None, self._block(0), 0
        if self._options.header is False:
            names = [str(number + 1) for number in range(len(row.cells))]
            positions = find_columns(self._origin.name, names, self._options)
            place = self._place(row.start)
            remarks = self._remark_on_delimiter(row)
            return Layout(row.dialect, positions, len(names), len(names), b"", place, remarks), self._block(0), 0
        return self._layout(row), self._block(row.end), self._data.count(b"\n", 0, row.start) + 1

    def _find(self) -> Row | None:
        """The header. Without one, the row that comes nearest, whose names an error can list."""
        title, above, start = None, self._above, None
        for start in islice(self._starts(0), LEADING_ROWS):
            readings = list(self._readings(start))
            row = next(filter(self._fits, readings), None)
            if row and row.is_title and (self._options.header is not False or len(row.cells) == 1):
                title = title or row
            elif row and not self._is_data(row):
                return self._wider_below(row) or row
            above += readings[:1]
        if not above and start is not None:
            raise InputError(f"{self._place(start)}: no row up to here has its quotes right; check {option('escape')}")
        if not above and len(self._data) > LEADING_BYTES:
            raise InputError(f"{self._origin.name} has no row in its first 8 MiB; check {option('format')}")
        return title or max((row for row in above if not self._fits(row)), key=self._nearness, default=None)

    def _nearness(self, row: Row) -> tuple[int, ...]:
        return not row.is_title, len(self._names & set(map(loose, row.names))), not row.number_or_time, len(row.cells)

    def _fits(self, row: Row) -> bool:
        names = set(map(loose, row.names))
        if self._names and self._options.header is not False:
            return self._names <= names
        beyond = {str(number) for number in self._numbers if number > len(row.cells)}  # perhaps names, such as 2025
        return not beyond or (
            beyond <= names and self._options.header is not False and not self._is_below_its_like(row)
        )

    def _is_below_its_like(self, row: Row) -> bool:
        return any(
            other.values >= row.values for other in self._above if other.start < row.start and not other.is_title
        )

    def _is_data(self, row: Row) -> bool:
        """Whether it is a row of the table that happens to hold the names."""
        return self._is_doubtful(row) and row.number_or_time is not None

    def _is_doubtful(self, row: Row) -> bool:
        """Whether it was chosen by its names alone, below a row that is as full."""
        return bool(self._names) and self._options.header is None and self._is_below_its_like(row)

    def _wider_below(self, row: Row) -> Row | None:
        """A name alone on its line is a title, if the next row holds that name and others."""
        if len(row.cells) > 1 or not self._names or (start := next(self._starts(row.end), None)) is None:
            return None
        return next((below for below in self._readings(start) if below.values > 1 and self._fits(below)), None)

    def _readings(self, start: int) -> Iterator[Row]:
        """The row at `start` under each delimiter that splits it, and then as one field."""
        rows = [row for delimiter in self._delimiters for row in self._split(start, delimiter)]
        yield from sorted((row for row in rows if len(row.cells) > 1), key=self._is_unusual)
        yield from (row for row in rows if len(row.cells) == 1)

    def _split(self, start: int, delimiter: str) -> list[Row]:
        """The row with quotes that group and with quotes that do not, the likelier first."""
        quoted = self._row(start, Dialect(delimiter, True, escape=self._options.escape))
        if self._options.quoted or self._options.escape:
            return [quoted] if quoted else []
        bare = self._row(start, Dialect(delimiter, False))
        assert bare is not None
        if self._options.format != "tsv" or delimiter != self._usual:
            return [quoted or bare]
        is_wrapped = all(re.fullmatch(rb'(?s)(".*")?', cell) for cell in bare.cells)
        if quoted and is_wrapped and (len(bare.cells) > 1 or self._options.header is not False):
            return [quoted]
        return [bare, quoted] if quoted else [bare]

    def _is_unusual(self, row: Row) -> bool:
        """Whether its quotes had to be taken as ordinary characters, where they should group."""
        return not row.dialect.quoted and (self._options.format != "tsv" or row.dialect.delimiter != self._usual)

    def _row(self, start: int, dialect: Dialect) -> Row | None:
        """The row at `start`, without the spaces after its delimiters if it has any."""
        row = self._record(start, dialect)
        spaced = None if dialect.delimiter == " " else self._record(start, dialect._replace(spaced=True))
        return spaced if spaced and (row is None or row.cells[1:] != spaced.cells[1:]) else row

    def _record(self, start: int, dialect: Dialect) -> Row | None:
        end = record_end(self._data, start, dialect, False)
        while end is None:
            is_final = not self._more()
            end = record_end(self._data, start, dialect, is_final)
        cells = dialect.cells(self._data[start:end])
        return None if cells is None else Row(start, end, dialect, cells)

    def _starts(self, at: int) -> Iterator[int]:
        """Where each line from `at` on starts, but for the empty ones."""
        while at <= LEADING_BYTES:
            if found := self._filled.search(self._data, at):
                yield self._data.rfind(b"\n", 0, found.start()) + 1
                at = self._data.find(b"\n", found.start()) + 1 or len(self._data)
            else:
                at = len(self._data)
                if not self._more():
                    return

    def _more(self) -> bool:
        if block := next(self._blocks, None):
            self._data += block.data
            self._turn = block.turn
        return block is not None

    def _place(self, offset: int) -> Place:
        return self._origin.after(self._data.count(b"\n", 0, offset))

    def _block(self, start: int) -> Block:
        return Block(self._data[start:], self._turn, self._place(start), self._data.count(b"\n", start))

    def _layout(self, header: Row) -> Layout:
        place = self._place(header.start)
        remarks = self._check_text(header, place)
        if self._fits(header):
            remarks += self._check_choice(header, place)
        names = header.names if self._options.key else header.names[: header.filled]
        positions = find_columns(place.name, names, self._options)
        widths = [len(header.cells)]
        start = next(self._starts(header.end), None)
        first = None if start is None else self._record(start, header.dialect)
        if first and max(first.filled, header.filled) <= min(len(first.cells), len(header.cells)):
            widths.append(len(first.cells))
        text = bytes(self._data[header.start : header.end]).rstrip(b"\r\n") if len(header.cells) > 1 else b""
        return Layout(header.dialect, positions, min(widths), max(widths), text, place, remarks)

    def _check_text(self, header: Row, place: Place) -> tuple[str, ...]:
        unreadable = [name for name in header.names if re.search("[\0\udc80-\udcff]", name)]
        if self._options.encoding or not unreadable:
            return ()
        message = f"{place}: the header is not UTF-8 text, as in {quote(unreadable[0])}; name the {option('encoding')}"
        if 2 * len(unreadable) > header.values or not self._fits(header):
            raise InputError(f"{message}, such as utf-16, cp1252 or gb18030, or utf-8 to count the bytes as they are")
        return (message,)

    def _check_choice(self, header: Row, place: Place) -> tuple[str, ...]:
        """Say which row was taken for the header, unless a name or an option vouches for it."""
        if self._is_doubtful(header):
            return (f"took {place} for the header, since it holds the chosen names, and left out the rows above it",)
        if self._names:
            return ()
        if self._options.header:
            return self._remark_on_delimiter(header)
        if value := header.number_or_time:
            raise InputError(
                f"{place} holds {quote(value)}, so it may be a header or a row; "
                f"say which with {option('header', True)} or {option('header', False)}"
            )
        between = f", between {DELIMITERS[header.dialect.delimiter]}" if self._remark_on_delimiter(header) else ""
        names = listing(header.names, 5)
        return (f"took the header to be {names}{between}; if that is a row, give {option('header', False)}",)

    def _remark_on_delimiter(self, row: Row) -> tuple[str, ...]:
        if row.dialect.delimiter == self._usual:
            return ()
        return (f"took {DELIMITERS[row.dialect.delimiter]} to separate fields; if not, give {option('delimiter')}",)
