"""Lines whose columns are the named groups of a regular expression."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from countmin._kernel.scan.picker import Picker
from countmin.errors import OptionError
from countmin.keys import regex
from countmin.keys.plain_patterns import matcher_for
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.faults import Fault
from countmin.readers.formats.columns import find_columns
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option, quote

# What can hold a parenthesis that opens no group, and then the opening of a group that captures.
TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^]\\])*+\]|(?P<group>\((?:\?P?<(?P<name>\w+)>|(?!\?)))",
    re.DOTALL,
)
ACROSS_LINES = re.compile(r"\\n|\n|\(\?[imU]*s")
ONE_LINE = "; a pattern sees one line at a time, so join each record's lines first, as `paste - -` joins pairs"


def check(text: str) -> None:
    names = _names_in(text)
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise OptionError(f"{option('pattern')} has two groups named {quote(twice)}; give each its own name")
    if matcher_for(_capturing(text, names)) is None:
        from countmin.keys import re2

        re2.check_line_pattern(_capturing(text, names))
    if not names:
        raise OptionError(rf"{option('pattern')} has no named group; mark each column as in (?P<user>\S+)")


def parts(source: Source, options: Options) -> Iterator[Part]:
    assert options.pattern is not None
    names = _names_in(options.pattern)
    positions = find_columns(source.name, names, options)
    groups = {column: names[position] for column, position in positions.items()}
    pattern = _capturing(options.pattern, groups.values() or names)
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(_read, block, pattern, groups))


def _read(block: Block, pattern: str, groups: dict[str | Role, str]) -> Batch:
    _, size, numbers, _, lines = Picker().pick(block.data, block.line_feeds)  # it takes no line, and so lists them all
    matched, columns = regex.named_groups(lines, pattern, tuple(groups.values()))
    blank = block.line_feeds + (not block.data.endswith(b"\n")) - size
    batch = Batch(dict(zip(groups, columns, strict=True)), size, block.origin, numbers, ignored=blank, block=block)
    hint = ONE_LINE if ACROSS_LINES.search(pattern) else ""
    return batch.skip(matched.between(0, 0), Fault.NO_MATCH, lambda row: quote(lines[row]) + hint)


def _names_in(pattern: str) -> list[str]:
    return [token["name"] for token in TOKEN.finditer(pattern) if token["name"]]


def _capturing(pattern: str, names: Collection[str]) -> str:
    r"""The pattern in which only these groups capture.

    >>> print(_capturing(r"(a|[(])\((?<b>.)(?P<c>.)", ["b"]))
    (?:a|[(])\((?P<b>.)(?:.)
    """

    def rewrite(token: re.Match[str]) -> str:
        return f"(?P<{token['name']}>" if token["name"] in names else "(?:" if token["group"] else token[0]

    return TOKEN.sub(rewrite, pattern)
