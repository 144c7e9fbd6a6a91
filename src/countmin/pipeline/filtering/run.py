"""`countmin.filter_rows`: finds the counts, and then writes the rows whose keys are in the range."""

import operator
import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from typing import Any, BinaryIO, Protocol

from countmin._kernel.columns.numbers import Numbers
from countmin.errors import InputError, OptionError
from countmin.pipeline.filtering import targets
from countmin.pipeline.filtering.choice import Choice, Filtered, choose
from countmin.pipeline.filtering.text_rows import TextWriter
from countmin.pipeline.frequent import Count, CountRange, search_rows
from countmin.pipeline.passes import Pass
from countmin.pipeline.rows import Path, Rows
from countmin.readers.batch import Batch, Role
from countmin.readers.options import Options
from countmin.readers.reader import Reader
from countmin.readers.source import Source
from countmin.sketches.search import Search
from countmin.text.messages import option, quote


class RowsWriter(Protocol):
    """Writes one file. `prepare` may run on any thread, and `write` gets what it made in the order of the input."""

    def begin(self, file: BinaryIO) -> None: ...
    def prepare(self, batch: Batch, choice: Choice) -> tuple[Any, Filtered]: ...
    def write(self, prepared: Any, /) -> None: ...
    def end(self) -> None: ...


def filter_rows(
    rows: Rows,
    output: BinaryIO | None = None,
    *,
    into: Path | None = None,
    min_count: Count | None = None,
    max_count: Count | None = None,
    memory: int | str | None = None,
) -> Filtered:
    r"""Write the rows of `read` whose key's exact count is from `min_count` to `max_count`, in order and as they are.

    They go to `output`, an open binary file, under one header. With `into`, each input gets a new file in that folder
    instead. Rows that are read with `lines` are all written, without the lines whose counts are outside the range.
    `memory` and the counts are as for `frequent`. An input that changes meanwhile raises InputError.

    >>> import countmin, io, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "ratings.csv").write_text("user,film\nann,Up\nbo,Up\nann,Big\n")
    ...     figures = filter_rows(countmin.read(folder, key="user"), output := io.BytesIO(), min_count=2)
    >>> output.getvalue(), figures.dropped
    (b'user,film\nann,Up\nann,Big\n', 1)
    """
    if not isinstance(rows, Rows):
        raise TypeError(f"filter_rows() takes the rows of countmin.read(), not a {type(rows).__name__}; see mask()")
    if (output is None) == (into is None) or isinstance(output, str | os.PathLike):
        raise TypeError("give either an open binary file as the output, or a folder as into=")
    wanted = CountRange.of(min_count, max_count, rows.options.decimals).for_keys_that_occur(bool(rows.options.weight))
    _check_options(rows.options)
    with rows.spooled():
        states = {source: source.state() for source in rows.sources}
        inputs = Reader(rows.sources, rows.options).inputs
        outputs = [
            (sources, _writer_for({source: inputs[source] for source in sources}), open_file)
            for sources, open_file in _outputs(rows.sources, output, into)
        ]
        search = search_rows(rows, wanted.threshold, None, memory)
        _check_unchanged(states)
        copying = _Copying(rows.start_again(), wanted, search)
        for sources, writer, open_file in outputs:
            with open_file() as file:
                copying.write(sources, writer, file)
                _check_unchanged({source: states[source] for source in sources})
        return copying.figures


def _check_options(options: Options) -> None:
    if options.ngram or options.takes_items:
        cause = f"{option('words', True)}, {option('ngram')} and a * in a path give"
        raise OptionError(f"a row is kept or dropped by its one key, and {cause} it several; leave them out")
    if options.lines and (rule := next((rule for rule in options.extract if rule.column in options.key), None)):
        raise OptionError(f"lines are taken out of {quote(rule.column)} as it is; leave {option('extract')} out")
    if options.lines and (options.param or options.url_decode):
        raise OptionError(
            f"lines are taken out of a field as it is; leave {option('param')} and {option('url_decode')} out"
        )


def _outputs(
    sources: list[Source], output: BinaryIO | None, into: Path | None
) -> list[tuple[list[Source], Callable[[], AbstractContextManager[BinaryIO]]]]:
    """Return the sources of each file to write, with the function that opens that file."""
    if output is not None:
        targets.check_apart(output, sources)
        return [(sources, lambda: nullcontext(output))]
    assert into is not None
    paths = targets.paths_in(os.fsdecode(into), sources)
    return [([source], partial(targets.new_file, path, source)) for source, path in zip(sources, paths, strict=True)]


def _writer_for(inputs: Mapping[Source, Options]) -> RowsWriter:
    texts = [source for source, options in inputs.items() if options.format != "parquet"]
    if len(texts) == len(inputs):
        return TextWriter(inputs)
    if texts:
        raise targets.unlike_files(next(source for source in inputs if source not in texts), texts[0], "format")
    from countmin.pipeline.filtering.parquet_rows import ParquetWriter

    return ParquetWriter(inputs)


def _check_unchanged(states: Mapping[Source, object]) -> None:
    if changed := next((source for source, state in states.items() if source.state() != state), None):
        raise InputError(f"{changed.name} changed between the passes, so its counts no longer hold; filter a copy")


class _Copying:
    """The last pass, which writes the rows. `figures` adds up what it has done."""

    def __init__(self, current: Pass, wanted: CountRange, search: Search) -> None:
        self.figures = Filtered()
        self._pass, self._wanted, self._search = current, wanted, search
        self._options = {source.origin.source: options for source, options in current.reader.inputs.items()}
        current.reader.for_copying = True
        current.reader.joins_files = False

    def write(self, sources: list[Source], writer: RowsWriter, file: BinaryIO) -> None:
        def prepare(batch: Batch, lane: int) -> tuple[Any, Filtered]:
            flags = self._wanted.flags(self._search, batch.texts(Role.KEY).as_keys())
            choice = choose(batch, Numbers.from_bytes(flags.cast("B")), self._options[batch.origin.source])
            return writer.prepare(batch, choice)

        writer.begin(file)
        with closing(self._pass.as_read(prepare, sources, empty_too=True)) as results:
            for prepared, figures in filter(None, results):
                writer.write(prepared)
                self.figures = Filtered(*map(operator.add, self.figures, figures))
        if self._pass.stop.is_set():
            raise InputError("the rows were stopped before all were written")
        writer.end()
