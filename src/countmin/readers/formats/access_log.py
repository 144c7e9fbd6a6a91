"""Access logs in the common and combined formats, with anything before the client and after the agent.

A line is anchored on `[time] "request"`. A number chooses a field as awk counts them, or as cut does with a delimiter.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from countmin._kernel.scan.access_log import FIELDS, AccessLogPicker
from countmin._kernel.scan.fields import split_fields
from countmin.errors import InputError, OptionError
from countmin.keys.normalize import loose
from countmin.readers.batch import Batch, Part
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.formats import lines
from countmin.readers.formats.columns import listing
from countmin.readers.formats.picking import Grammar, line_by_line, other_formats
from countmin.readers.options import Options, field_number
from countmin.readers.source import Source
from countmin.text.messages import option, quote

QUOTED = rb'(?:[^"\\]|\\.)*+'
LINE = re.compile(
    rb'(?>(?P<before>.*?)\[(?P<time>[^][]*+)\] ++")(?P<request>%s)" ++(?P<status>\d{3}) ++(?P<bytes>\d++|-)(?![^ ])'
    rb'(?: ++"(?P<referer>%s)"(?: ++"(?P<agent>%s)")?)?' % (QUOTED, QUOTED, QUOTED),
    re.DOTALL,
)
REQUEST = re.compile(rb"(?P<method>[^ ]*+) (?P<path>.*?)(?: HTTP/[^ ]*+)?", re.DOTALL)

IPV4 = rb"\d{1,3}(?:\.\d{1,3}){3}"
IPV6 = rb"(?:(?=[\da-f:.]*?::)[\da-f:.]++|(?:[\da-f.]*+:){7}[\da-f.]*+)(?:%\w++)?"
ADDRESS = rb'(?<![^ ,"])(?:(%s)|\[(%s)\]|(%s))(?::\d++)?(?![^ ,"])' % (IPV4, IPV6, IPV6)
CLIENT = re.compile(ADDRESS, re.IGNORECASE)
# Apache's vhost_combined starts with the server's name and port, and a server without a name has its address there.
SERVER = re.compile(rb"%s:\d++ (?=%s)" % (IPV4, ADDRESS), re.IGNORECASE)


def parts(source: Source, options: Options) -> Iterator[Part]:
    positions = {column: number - 1 for column in options.columns if (number := field_number(column))}
    names = [column for column in options.columns if column not in positions]
    if unknown := next((name for name in names if loose(name) not in FIELDS), None):
        way_out = other_formats(b"" if source.compressed else source.head)
        raise InputError(
            f"{source.name} is read as an access log, which has no column {quote(unknown)}; "
            f"its columns are {listing(FIELDS)}, and numbers from 1; {way_out}"
        )
    if options.delimiter and not positions:
        raise OptionError(f"{option('delimiter')} has no effect on the named columns of an access log; leave it out")
    grammar = grammar_of(names)
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(_read, block, grammar, positions, options))


def grammar_of(names: Sequence[str]) -> Grammar:
    fields = list(map(loose, names))
    return Grammar(names, partial(AccessLogPicker, fields), partial(line_by_line, _values_of, fields), _complaint)


def _read(block: Block, grammar: Grammar, positions: dict[str, int], options: Options) -> Batch:
    """Lines need to be in the format only when a field is chosen by name."""
    if not positions:
        return grammar.read(block)
    if not grammar.names:
        return lines.read_block(block, positions, options)
    batch = grammar.read(block)
    delimiter = options.delimiter.encode() if options.delimiter else None
    fields, _ = split_fields(block.data, block.line_feeds, positions.values(), delimiter)
    for column, field in zip(positions, fields, strict=True):
        batch = batch.with_column(column, field if batch.lines is None else field.take(batch.lines))
    return batch


def _values_of(fields: Sequence[str], line: bytes) -> list[bytes | None] | None:
    if not (found := LINE.match(line)):
        return None
    values = found.groupdict()
    if request := REQUEST.fullmatch(found["request"]):
        values |= request.groupdict() | {"page": request["path"].partition(b"?")[0]}
    if "ip" in fields:
        values["ip"] = _client(found["before"])
    return list(map(values.get, fields))


def _client(before: bytes) -> bytes | None:
    """The first address before the time, or else the host name in the standard place; less any port.

    >>> _client(b"web-1  | 192.0.2.1:4290, 198.51.100.7 - - "), _client(b"example.com:80 crawler.example - ann ")
    (b'192.0.2.1', b'crawler.example')
    """
    server = SERVER.match(before)
    if address := CLIENT.search(before, server.end() if server else 0):
        return address[1] or address[2] or address[3]
    words = [word for word in before.split(b" ") if word]
    return re.sub(rb":\d+\Z", b"", words[-3]) if len(words) >= 3 else None


def _complaint(line: bytes) -> str:
    return f"is not in the common or combined log format; {other_formats(line)}"
