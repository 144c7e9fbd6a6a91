"""What the formats of logs share: a picker takes a block's plain lines, and a library reads the odd ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import partial
from typing import NamedTuple, TypeVar

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.picker import Picker
from countmin.errors import InputError
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block
from countmin.readers.faults import Fault
from countmin.readers.formats.columns import listing
from countmin.readers.options import Options
from countmin.text.messages import option, quote

SAMPLE = 20  # lines
Names = TypeVar("Names", bound=Sized)


class Parsed(NamedTuple):
    """What a library made of some lines."""

    columns: Sequence[Texts]
    accepted: Numbers  # missing where it refused the line


class Grammar(NamedTuple):
    """How one format reads the chosen columns. The picker and the library give them in the order of `names`."""

    names: Sequence[str | Role]
    picker: Callable[[], Picker]
    library: Callable[[Texts], Parsed]
    complaint: Callable[[bytes], str]  # about a line that the library refused

    def read(self, block: Block, hint: str = "", remarks: tuple[str, ...] = ()) -> Batch:
        columns, size, lines, odd_rows, odd_lines = self.picker().pick(block.data, block.line_feeds)
        nothing = Parsed([odd_lines] * len(self.names), odd_rows)
        values, accepted = self.library(odd_lines) if odd_rows else nothing
        if len(odd_rows) == size:
            columns = list(values)
        elif odd_rows:
            columns = [column.replace(odd_rows, patch) for column, patch in zip(columns, values, strict=True)]
        blank = block.line_feeds + (not block.data.endswith(b"\n")) - size
        named = dict(zip(self.names, columns, strict=True))
        batch = Batch(named, size, block.origin, lines, ignored=blank, remarks=remarks, hint=hint, block=block)
        if not (refused := accepted.absent()):
            return batch
        first = odd_lines[refused[0]]
        return batch.skip(odd_rows.take(refused), Fault.MALFORMED, lambda _: f"{quote(first)} {self.complaint(first)}")


def line_by_line(
    values_of: Callable[[Names, bytes], Sequence[bytes | None] | None], names: Names, lines: Texts
) -> Parsed:
    """A library made of a function that gives one line's values, or None to refuse it."""
    rows = [values_of(names, line) for line in lines]
    columns = [Texts.of([row[i] if row else None for row in rows]) for i in range(len(names))]
    return Parsed(columns, Numbers.of([None if row is None else 0 for row in rows]))


def self_describing_parts(
    blocks: Iterable[Block],
    options: Options,
    grammar: Grammar,
    records: str,
    names_in: Callable[[bytes], Iterable[str]],
    advise: Callable[[Sequence[str]], Iterable[str]] = lambda names: (),
) -> Iterator[Part]:
    """For a format in which each line names its fields. The first lines give the names that messages list."""
    hint = ""
    remarks: tuple[str, ...] = ()
    for block in blocks:
        if not hint:
            lines = block.data.lstrip().split(b"\n", SAMPLE)[:SAMPLE]
            if names := list({name: None for line in lines for name in names_in(bytes(line))}):
                if not options.key:
                    way_out = f"choose a field with {option('key')}: {listing(names)}"
                    raise InputError(f"{block.origin.name} holds {records}; {way_out}")
                hint = f"; the fields of the first {records} include {listing(names)}"
                remarks = tuple(advise(names))
            elif not options.key and any(lines):
                first = bytes(lines[0])
                refused = grammar.library(Texts.of([first])).accepted.missing()
                problem = grammar.complaint(first) if refused else "has no field to choose"
                raise InputError(f"{block.origin.name} needs a {option('key')}, and {quote(first)} {problem}")
        if options.key:
            yield Part(block.turn, partial(grammar.read, block, hint, remarks))


def as_bytes(name: str) -> bytes:
    return name.encode(errors="surrogateescape")


def other_formats(line: bytes) -> str:
    """The way out for a line that is not in the format it was read in."""
    if line.lstrip().startswith(b"{"):
        return f"for JSON, give {option('format', 'jsonl')}"
    if line.startswith((b"#Software:", b"#Version:", b"#Fields:")):
        return f"for the logs of IIS and CloudFront, give {option('format', 'w3c')}"
    return f"describe other logs with {option('log_format')} or {option('pattern')}"
