"""Lines whose columns are the named groups of a regular expression. RE2 matches them, in linear time."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.picker import Picker
from countmin.messages import option
from countmin.readers.arrow import to_numbers, to_strings, to_texts
from countmin.readers.batch import Part
from countmin.readers.blocks import read_blocks
from countmin.readers.faults import OptionError, quote
from countmin.readers.formats.columns import find_columns
from countmin.readers.formats.picking import Grammar, Parsed
from countmin.readers.options import Options
from countmin.readers.source import Source

# What can hold a parenthesis that opens no group, and then the opening of a group that captures.
TOKEN = re.compile(
    r"\\Q.*?(?:\\E|\Z)|\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^]\\])*+\]|(?P<group>\((?:\?P?<(?P<name>\w+)>|(?!\?)))",
    re.DOTALL,
)


def check(text: str) -> None:
    names = _names_in(text)
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise OptionError(f"{option('pattern')} has two groups named {quote(twice)}; give each its own name")
    try:
        pc.extract_regex(pa.array([""]), _capturing(text, names))
    except (pa.ArrowInvalid, UnicodeError) as error:
        problem = str(error).removeprefix("Invalid regular expression: ")
        syntax = "the syntax is RE2's, which has no lookaround or backreferences"
        raise OptionError(f"{option('pattern')} is not a regular expression: {problem}; {syntax}") from None
    if not names:
        raise OptionError(rf"{option('pattern')} has no named group; mark each column as in (?P<user>\S+)")


def parts(source: Source, options: Options) -> Iterator[Part]:
    assert options.pattern is not None
    names = _names_in(options.pattern)
    positions = find_columns(source.name, names, options)
    groups = [names[position] for position in positions.values()]
    library = partial(extract, _capturing(options.pattern, groups or names), groups)
    grammar = Grammar(list(positions), Picker, library, lambda _: f"does not match {option('pattern')}")
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(grammar.read, block))


def extract(pattern: str, groups: Sequence[str], lines: Texts) -> Parsed:
    """These groups of the first match in each line. Every group that captures has a name."""
    strings = to_strings(lines)
    try:
        strings.validate(full=True)
    except pa.ArrowInvalid:
        # RE2 matches no stray byte, but it takes the surrogate that Python reads one as for a character.
        columns, accepted = _extract(pattern, groups, to_strings(_recode(lines, "surrogateescape", "surrogatepass")))
        return Parsed([_recode(column, "surrogatepass", "surrogateescape") for column in columns], accepted)
    return _extract(pattern, groups, strings)


def _extract(pattern: str, groups: Sequence[str], strings: pa.Array) -> Parsed:
    found = pc.extract_regex(strings, pattern)
    accepted = to_numbers(pc.if_else(found.is_valid(), 0, None)) if found.null_count else Numbers.repeat(0, len(found))
    return Parsed([to_texts(found.field(group)) for group in groups], accepted)


def _recode(texts: Texts, decoding: str, encoding: str) -> Texts:
    joined = b"\n".join(texts).decode(errors=decoding).encode(errors=encoding)
    return Texts.of(joined.split(b"\n"))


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
