"""A table's header is the first row that holds the chosen columns and is no title. It gives the table's dialect."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from countmin.errors import InputError
from countmin.keys.normalize import loose
from countmin.readers.batch import Role
from countmin.readers.blocks import Block
from countmin.readers.faults import Place
from countmin.readers.formats.columns import find_columns, listing
from countmin.readers.formats.dialect import Dialect
from countmin.readers.formats.opening import LEADING_BYTES, Opening, Row
from countmin.readers.options import Options, field_number
from countmin.text.messages import option, quote

DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
LEADING_ROWS = 100
SEP_LINE = re.compile(rb'(?i)("?)sep=([\t !#-~])\1\2*\r*(\n|\Z)')  # as Excel reads it
NUMBER_OR_TIME = re.compile(r"^\W*\d[\d\W]*$|\d:\d\d|\d[-/]\w+[-/]\d")
NOT_TEXT = re.compile("[\0\udc80-\udcff]")


class Layout(NamedTuple):
    dialect: Dialect
    positions: dict[str | Role, int]
    fewest: int  # fields in a row; an exporter may end only the header, or only the rows, in a delimiter
    most: int
    header: bytes  # as it would stand again after `cat *.csv`; empty where a row could be the same
    origin: Place  # of the row that gave all this
    remarks: tuple[str, ...]


class HeaderSearch:
    def __init__(self, opening: Opening, options: Options) -> None:
        self._opening, self._options = opening, options
        numbers = {column: field_number(column) for column in options.columns}
        self._names = {column for column, number in numbers.items() if not number and options.header is not False}
        self._width = max(filter(None, numbers.values()), default=1)
        opening.more()
        sep = SEP_LINE.match(opening.data)
        self._top = sep.end() if sep else 0
        given = options.delimiter or (sep and sep[2].decode())
        self._usual = given or ("\t" if options.format == "tsv" else ",")
        # Commas are ordinary in a TSV, so only a header with the chosen names can show that they are its delimiter.
        is_known = given or (options.format == "tsv" and not self._names)
        self._delimiters = self._usual if is_known else "".join(dict.fromkeys([self._usual, *DELIMITERS]))
        self._above: list[Row] = []

    def read(self) -> tuple[Layout | None, Block, int]:
        """The layout, the lines below the header that were read with it, and the number of records above those."""
        if (row := self._find()) is None:
            return None, self._opening.rest(0), 0
        place, width = self._opening.place(row.start), len(row.names)
        if self._options.header is False:
            positions = find_columns(place.name, [str(number + 1) for number in range(width)], self._options)
            layout = Layout(row.dialect, positions, width, width, b"", place, self._remark_on_delimiter(row))
            return layout, self._opening.rest(self._top), int(self._top > 0)
        remarks = self._check_text(row, place)
        positions = find_columns(place.name, row.names if self._options.key else row.names[: row.filled], self._options)
        widths = [width]
        first = self._opening.row(start, row.dialect) if (start := self._next_start(row)) else None
        if first and max(first.filled, row.filled) <= min(len(first.names), width):
            widths.append(len(first.names))
        text = bytes(self._opening.data[row.start : row.end]).rstrip(b"\r\n") if width > 1 else b""
        remarks += self._check_choice(row, place)
        layout = Layout(row.dialect, positions, min(widths), max(widths), text, place, remarks)
        return layout, self._opening.rest(row.end), place.number

    def _find(self) -> Row | None:
        """Without a header, the first row of the commonest width, whose names an error can list."""
        title, start = None, None
        for start in islice(self._opening.starts(self._top, self._delimiters), LEADING_ROWS):
            if row := next(filter(self._holds_columns, self._readings(start)), None):
                if not self._is_title(row):
                    return row
                title = title or row
            self._above += islice(self._readings(start), 1)
        if not self._above and start is not None:
            place = self._opening.place(start)
            raise InputError(f"{place}: no row up to here has its quotes right; check {option('escape')}")
        if not self._above and len(self._opening.data) > LEADING_BYTES:
            raise InputError(f"{self._opening.origin.name} has no row in its first 8 MiB; check {option('format')}")
        widths = Counter(row.filled for row in self._above if row.filled > 1)
        return title or max(self._above, key=lambda row: (widths[row.filled], row.filled), default=None)

    def _holds_columns(self, row: Row) -> bool:
        if not self._names:
            return len(row.names) >= self._width
        return self._names.issubset(row.names) or set(map(loose, self._names)).issubset(map(loose, row.names))

    def _is_title(self, row: Row) -> bool:
        """One value, which is padded with delimiters, or a comment, or a name that the next row has among others."""
        if row.filled > 1:
            return False
        if len(row.names) > 1:
            return self._options.header is not False
        if re.match(r"#(\W|$)", row.names[0]):
            return True
        start = self._next_start(row) if self._names else None
        return bool(start and any(below.filled > 1 and self._holds_columns(below) for below in self._readings(start)))

    def _next_start(self, row: Row) -> int | None:
        return next(self._opening.starts(row.end, self._delimiters), None)

    def _readings(self, start: int) -> Iterator[Row]:
        """The row at `start` under each delimiter that splits it, and then as one field."""
        whole = []
        for dialect in self._dialects(start):
            row = self._opening.row(start, dialect)
            if dialect.delimiter != " " and (row is None or any(name.startswith(" ") for name in row.names[1:])):
                spaced = self._opening.row(start, dialect._replace(spaced=True))
                row = spaced if spaced and (row is None or row.names[1:] != spaced.names[1:]) else row
            if row and len(row.names) > 1:
                yield row
            elif row:
                whole.append(row)
        yield from whole[:1]

    def _dialects(self, start: int) -> Iterator[Dialect]:
        """Quotes hold a field together, but in a TSV only if every name has them."""
        options, bare = self._options, Dialect(self._usual, False)
        is_told = options.quoted or options.escape
        for delimiter in self._delimiters:
            if options.format == "tsv" and delimiter == self._usual and not is_told:
                row = self._opening.row(start, bare)
                assert row is not None
                is_wrapped = all(re.fullmatch('(?s)(".*")?', name) for name in row.names)
                if not is_wrapped or (len(row.names) == 1 and options.header is False):
                    yield bare
                    continue
            yield Dialect(delimiter, True, escape=options.escape)
        if not is_told and not self._opening.row(start, Dialect(self._usual, True)):
            yield bare

    def _check_text(self, header: Row, place: Place) -> tuple[str, ...]:
        unreadable = list(filter(NOT_TEXT.search, header.names))
        if self._options.encoding or not unreadable:
            return ()
        message = f"{place}: the header is not UTF-8 text, as in {quote(unreadable[0])}; name the {option('encoding')}"
        if 2 * len(unreadable) > header.filled or not self._holds_columns(header):
            raise InputError(f"{message}, such as utf-16, cp1252 or gb18030, or utf-8 to count the bytes as they are")
        return (message,)

    def _check_choice(self, header: Row, place: Place) -> tuple[str, ...]:
        """Say which row was taken for the header, unless a name or an option vouches for it."""
        if self._options.header:
            return () if self._names else self._remark_on_delimiter(header)
        if self._names:
            if not any(row.filled >= header.filled > 1 for row in self._above):
                return ()
            return (f"took {place} for the header, since it holds the chosen names, and left out the rows above it",)
        if value := next((name for name in header.names if NUMBER_OR_TIME.search(name[:100])), None):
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
