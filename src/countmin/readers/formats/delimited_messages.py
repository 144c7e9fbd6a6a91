"""CSV and TSV in a topic, which has no header. A quote that a message leaves open does not reach the next."""

from collections.abc import Iterator, Sequence
from functools import partial

from countmin._kernel.scan.picker import Picker
from countmin.errors import OptionError
from countmin.readers.batch import Part, Role
from countmin.readers.blocks import read_blocks
from countmin.readers.formats.dialect import Dialect
from countmin.readers.formats.picking import Grammar, line_by_line
from countmin.readers.options import Options, field_number
from countmin.readers.source import Source
from countmin.text.messages import option


def parts(source: Source, options: Options) -> Iterator[Part]:
    numbers = list(filter(None, map(field_number, options.columns)))
    if options.header or not options.key or len(numbers) < len(options.columns):
        raise OptionError(f"{source.name} has no header; choose each column by its number, as in {option('key', 2)}")
    is_csv = options.format == "csv"
    quoted = is_csv or options.quoted or options.escape is not None
    dialect = Dialect(options.delimiter or ("," if is_csv else "\t"), quoted, escape=options.escape)
    names: Sequence[str | Role] = options.columns
    library = partial(line_by_line, partial(_values_of, dialect), numbers)
    grammar = Grammar(names, Picker, library, lambda _: f"has a wrong quote, or fewer than {max(numbers)} fields")
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(grammar.read, block))


def _values_of(dialect: Dialect, numbers: list[int], line: bytes) -> list[bytes] | None:
    cells = dialect.cells(line)
    return [cells[number - 1] for number in numbers] if cells and len(cells) >= max(numbers) else None
