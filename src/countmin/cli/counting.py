"""What the commands that count share: the sketch that their options ask for, and passes that the user can watch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

import countmin
from countmin import InputError, Rows
from countmin.cli import output, saved
from countmin.cli.progress import Display

if TYPE_CHECKING:
    from rich.console import RenderableType

MEMORY = 4 * 1024 * 1024
MOST_UNASKED = 256 * 1024 * 1024  # to which a large -n raises it


def new_sketch(rows: Rows, limit: int, memory: int | None) -> saved.AnySketch:
    signed = bool(rows.options.weight)
    if rows.options.distinct is not None:
        return countmin.TopDistinct(memory=memory)
    if rows.options.by is not None:
        return countmin.TopGroups(k=limit, signed=signed, memory="64MiB" if memory is None else memory)
    if memory is not None:
        return countmin.TopK(memory=memory, signed=signed)
    size = 2 * MEMORY if signed else MEMORY
    while (sketch := countmin.TopK(memory=size, signed=signed)).capacity < limit and size < MOST_UNASKED:
        size *= 2
    return sketch


def count(sketch: saved.AnySketch, rows: Rows, so_far: Callable[[], RenderableType] | None = None) -> None:
    """Add the rows, if there are any. A terminal shows `so_far` while a pipe is open."""
    if not rows.sources:
        return
    if saved.is_window(sketch):
        raise InputError("this command adds no rows to a saved window; give it alone, or use `countmin trending`")
    saved.check_rules(sketch, rows)
    with Display(rows, "counting", so_far):
        sketch.update(rows)
    if rows.stopped:
        output.note("interrupted; this is the input so far")


@contextmanager
def rereadable(rows: Rows, asker: str) -> Iterator[None]:
    """Within a `with`, the rows can be read several times, as the option or command `asker` needs."""
    with ExitStack() as spools:
        with Display(rows, "copying", needs_all=True):
            spools.enter_context(rows.spooled())
        if sketch := next(filter(saved.is_saved, rows.sources), None):
            raise InputError(f"{asker} reads the rows again, and {sketch.name} is a saved sketch; give the rows")
        yield
