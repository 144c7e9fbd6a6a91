"""`countmin top`: the leading keys of files, pipes and saved sketches."""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING

import click

from countmin import Ranking, TopK
from countmin.cli import INTERRUPTED, output, saved, values
from countmin.cli.options import input_options, limit_option, output_option, save_option
from countmin.cli.progress import Display
from countmin.cli.spelling import Spelling, describe_input
from countmin.readers import InputError, Reader, ReadOptions, Source
from countmin.readers.shards import Shards, default_threads, recount

if TYPE_CHECKING:
    from rich.console import RenderableType

MEMORY = 4 * 1024 * 1024
MOST_UNASKED = 256 * 1024 * 1024  # to which a large -n raises it


@click.command()
@limit_option
@input_options
@click.option("--exact", is_flag=True, help="Read the files twice, for exact counts and a proof of the list.")
@click.option("--memory", type=values.SIZE, help="The sketch's size.  [default: 4MiB; 8MiB with --weight]")
@click.option("--threads", type=click.IntRange(1, 256), metavar="N", help="Each has a sketch.  [default: all cores]")
@save_option
@output_option
def top(
    sources: list[Source],
    options: ReadOptions,
    limit: int,
    exact: bool,
    memory: int | None,
    threads: int | None,
    save: str | None,
    form: str,
) -> None:
    """List the most frequent keys of files or standard input.

    A FILE is lines, CSV, TSV, JSON Lines, Parquet or an access log, plain or compressed, or a saved sketch. Up to
    20,000 distinct keys are counted exactly. Past that, each count comes with a lower bound.

    \b
    Examples:
      cut -f2 queries.tsv | countmin top -n 3
      countmin top --key status --key path access.log*
      countmin top --key StockCode --weight Quantity --exact sales/*.csv
      countmin top --key user.country events.jsonl.zst
      countmin top --words --ngram 2 --encoding gb18030 novel.txt
      countmin top --save monday.cms monday.txt && countmin top -n 50 monday.cms
    """
    saved.check_target(save)
    if exact and (again := next((s for s in sources if s.live or saved.is_saved(s)), None)):
        raise InputError(f"--exact reads the rows twice, which {again.name} does not allow; give the files themselves")
    sketch, files = saved.separate(sources, pipes=not (options.format or options.columns))
    if sketch is not None:
        _check_saved(sketch, bool(files), memory)
    sketch = _new_sketch(memory, bool(options.weight), limit) if sketch is None else sketch
    reader = Reader(files, options)
    # The rows before it say which day or repeated hour a time is in, so times are read on one thread.
    threads = 1 if options.time or not files else threads or default_threads(sketch)
    interrupted, span = False, None
    if files:
        sketch.metadata.update(saved.agree(describe_input(options), sketch.metadata))
        shards = Shards(sketch, threads)
        interrupted = _count(shards, reader, limit, Spelling.of(sketch.metadata), form)
        sketch, span = shards.finish(), shards.span(reader.dateless)
    if save:
        sketch.save(save)
    entries = _exact(sketch, files, options, threads, limit) if exact else _leaders(sketch, limit)
    spelling = Spelling.of({**sketch.metadata, **({"dateless": "true"} if reader.dateless else {})}, options.timezone)
    if span:
        entries.start, entries.end = span
    _print(entries, sketch.total, spelling, form)
    _remark(entries, limit, exact, form, reader)
    if interrupted:
        raise click.exceptions.Exit(INTERRUPTED)


def _new_sketch(memory: int | None, signed: bool, limit: int) -> TopK:
    size = MEMORY * (1 + signed) if memory is None else memory
    sketch = TopK(memory=size, signed=signed)
    while memory is None and sketch.capacity < limit and size < MOST_UNASKED:
        size *= 2
        sketch = TopK(memory=size, signed=signed)
    return sketch


def _check_saved(sketch: saved.Sketch, has_files: bool, memory: int | None) -> None:
    kind = type(sketch).__name__
    if not hasattr(sketch, "top"):
        raise InputError(f"a saved {kind} keeps no keys to list; look keys up in it with `countmin query`")
    if has_files and not isinstance(sketch, TopK):
        raise InputError(f"`countmin top` adds rows only to a saved TopK, not a {kind}; give the saved file alone")
    saved.check_memory(sketch, memory)


def _leaders(sketch: saved.Sketch, limit: int) -> Ranking:
    entries: Ranking = sketch.top(limit, allow_fewer=True)
    if entries.complete and len(entries) < limit:  # every key with a count is here, so a net loss belongs too
        entries[:] = (entry._replace(certain=True) for entry in entries)
    return entries


def _count(shards: Shards, reader: Reader, limit: int, spelling: Spelling, form: str) -> bool:
    """Read everything. Return whether Ctrl-C ended an open pipe, which is how such a run gets its answer."""

    def so_far() -> RenderableType:
        from countmin.cli.tables import ranking_table

        sketch, lines = shards.snapshot(), max(1, shutil.get_terminal_size().lines - 4)
        return ranking_table(_leaders(sketch, min(limit, lines)), sketch.total, spelling, one_line=True)

    try:
        with Display(list(reader.inputs), "counting", so_far if form == "table" else None) as display:
            shards.count(reader, display.refresh)
    except KeyboardInterrupt:
        if not reader.live:
            raise
        output.note("interrupted; this is the input so far")
        return True
    reader.tally.check()
    return False


def _exact(sketch: TopK, files: list[Source], options: ReadOptions, threads: int, limit: int) -> Ranking:
    entries = _leaders(sketch, limit)
    if all(entry.certain and entry.lower == entry.count for entry in entries) and entries.complete:
        return entries  # the first pass was exact
    with Display(files, "recounting") as display:
        for source in files:
            source.position = 0
        return recount(sketch, Reader(files, options), threads, display.refresh).top(limit)


def _print(entries: Ranking, total: int, spelling: Spelling, form: str) -> None:
    if form == "json":
        output.print_json(output.ranking_json(entries, total, spelling))
    elif form == "table":
        from countmin.cli import tables

        tables.print_interval(entries.start, entries.end, spelling)
        tables.console().print(tables.ranking_table(entries, total, spelling))
    else:
        output.RowWriter(form).write(*output.ranking_rows(entries, spelling, form))


def _remark(entries: Ranking, limit: int, exact: bool, form: str, reader: Reader) -> None:
    short = output.shortfall(entries, limit)
    output.note(*reader.tally.notes(), *short)
    if not exact:
        output.note(*(output.doubts(entries) if form == "tsv" else ()))
    elif all(entry.certain for entry in entries) and not short:
        output.note("the counts are exact, and the list is proven complete")
    elif entries and entries[-1].count < 0 and not short:
        output.note(
            "the counts are exact, but the list is not proven complete: a key left off may have a net count of 0"
        )
    else:
        output.note("the counts are exact, but the list is not proven complete; count with more --memory")
