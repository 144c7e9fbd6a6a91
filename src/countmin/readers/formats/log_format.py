"""Logs that an nginx log_format describes. Its variables are the columns, and give those of an access log."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.access_log import pages_of, split_requests
from countmin._kernel.scan.log_format import LogFormatPicker
from countmin._kernel.scan.picker import Picker
from countmin.errors import OptionError
from countmin.keys import regex
from countmin.keys.normalize import loose
from countmin.readers.batch import Batch, Part
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.formats.columns import listing
from countmin.readers.formats.nginx import LineLayout, layout_of, literal_pattern
from countmin.readers.formats.picking import Grammar, Parsed, as_bytes
from countmin.readers.options import Options, field_number
from countmin.readers.source import Source
from countmin.text.messages import option, quote

NO_READING = f"does not fit {option('log_format')}; paste the whole format with which this file was written"
TWO_READINGS = (
    f"fits {option('log_format')} in two ways, since a variable without quotes may hold the text that follows it; "
    f"describe such lines with {option('pattern')}, or have nginx write the variable in quotes"
)


class LogColumn(NamedTuple):
    variable: str
    derive: Callable[[Texts], Texts] = lambda texts: texts


def _methods(requests: Texts) -> Texts:
    return split_requests(requests)[0]


def _paths(requests: Texts) -> Texts:
    return split_requests(requests)[1]


# Each comes from the first of these variables that the format has.
DERIVED = {
    "ip": [LogColumn("remote_addr")],
    "time": [LogColumn("time_local"), LogColumn("time_iso8601"), LogColumn("msec")],
    "method": [LogColumn("request_method"), LogColumn("request", _methods)],
    "path": [LogColumn("request_uri"), LogColumn("request", _paths), LogColumn("uri")],
    "page": [
        LogColumn("request_uri", pages_of),
        LogColumn("request", lambda texts: pages_of(_paths(texts))),
        LogColumn("uri"),
    ],
    "bytes": [LogColumn("body_bytes_sent"), LogColumn("bytes_sent")],
    "referer": [LogColumn("http_referer")],
    "agent": [LogColumn("http_user_agent")],
}


def check(text: str) -> None:
    layout_of(text)


def parts(source: Source, options: Options) -> Iterator[Part]:
    assert options.log_format is not None
    layout = layout_of(options.log_format)
    names = [variable.name for variable in layout.variables]
    columns = {column: _find(names, column) for column in options.columns}
    variables = list(dict.fromkeys(column.variable for column in columns.values()))
    grammar = grammar_of(layout, variables)
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(_read, block, grammar, columns))


def _find(names: Sequence[str], column: str) -> LogColumn:
    """A variable's name, with or without its $, wins over an access log's. A number counts variables."""
    known = {name: LogColumn(name) for name in names}
    for name, choices in DERIVED.items():
        if found := next((choice for choice in choices if choice.variable in names), None):
            known.setdefault(name, found)
    if found := known.get(loose(column).removeprefix("$")):
        return found
    if (number := field_number(column)) and number <= len(names):
        return LogColumn(names[number - 1])
    raise OptionError(f"{option('log_format')} has no column {quote(column)}; its columns are {listing(list(known))}")


def grammar_of(layout: LineLayout, wanted: Sequence[str]) -> Grammar:
    """Of a variable that the format has twice, the first counts."""
    names = [variable.name for variable in layout.variables]
    slots = [wanted.index(name) if name in wanted and name not in names[:i] else -1 for i, name in enumerate(names)]

    def fit(lines: Texts, phrase: str | None) -> Parsed:
        groups = tuple(f"_{slot}" for slot in range(len(wanted)))
        matched, columns = regex.named_groups(lines, _pattern(layout, slots, phrase), groups)
        return Parsed(columns, matched.blanked(matched.between(0, 0)))

    def library(lines: Texts) -> Parsed:
        """Every reading of a line lies between that with the shortest phrases and that with the longest."""
        shortest = fit(lines, ".*?")
        if not any(variable.stop for variable in layout.variables):
            return shortest
        pairs = zip(shortest.columns, fit(lines, ".*").columns, strict=True)
        differing = {row for a, b in pairs for row, same in enumerate(map(bytes.__eq__, a, b)) if not same}
        twofold = Numbers.of(sorted(differing))
        if twofold and layout.is_plain:
            twofold = twofold.take(fit(lines.take(twofold), None).accepted.absent())
        return shortest._replace(accepted=shortest.accepted.blanked(twofold))

    def complaint(line: bytes) -> str:
        return NO_READING if fit(Texts.of([line]), ".*?").accepted.missing() else TWO_READINGS

    shapes = [variable.shape for variable in layout.variables if variable.shape is not None]
    picker = partial(LogFormatPicker, list(map(as_bytes, layout.literals)), shapes, slots, ord(layout.separator))
    return Grammar(wanted, picker if len(shapes) == len(names) and layout.is_plain else Picker, library, complaint)


def _pattern(layout: LineLayout, slots: Sequence[int], phrase: str | None) -> str:
    """A line's pattern, with `phrase` for each variable that may hold its stop. With None, none of them does."""
    pattern = f"(?P<start>^){literal_pattern(layout.literals[0])}"  # pyarrow wants a group, and none may be chosen
    for variable, slot, literal in zip(layout.variables, slots, layout.literals[1:], strict=True):
        value = variable.pattern
        if variable.stop and phrase:
            value = phrase if literal else ".*?"  # the spaces that end a line are no part of it
        pattern += f"(?{':' if slot < 0 else f'P<_{slot}>'}{value}){literal_pattern(literal)}"
    return pattern + " *$"


def _read(block: Block, grammar: Grammar, columns: Mapping[str, LogColumn]) -> Batch:
    batch = grammar.read(block)
    return batch._replace(columns={name: derive(batch.texts(variable)) for name, (variable, derive) in columns.items()})
