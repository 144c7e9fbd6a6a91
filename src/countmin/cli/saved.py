"""Saved sketches as the commands meet them: among the inputs, merged, and written."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import countmin
from countmin import InputError, OptionError, Rows
from countmin.cli.output import with_flags
from countmin.storage import MAGIC
from countmin.text.messages import option
from countmin.text.units import format_size

if TYPE_CHECKING:
    from countmin.readers.source import Source

AnySketch: TypeAlias = Any  # the file decides its class


def is_saved(source: Source) -> bool:
    return source.head.startswith(MAGIC)


def is_saved_file(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def load(source: Source) -> AnySketch:
    if not (source.live or source.path == "-"):
        return countmin.load(source.path)
    try:
        return countmin.from_bytes(b"".join(source.chunks()) if is_saved(source) else source.head)
    except countmin.FormatError as error:
        raise ValueError(f"{source.name}: {error}") from None


def load_merged(sources: Sequence[Source]) -> AnySketch:
    merged = load(sources[0])
    for source in sources[1:]:
        other = load(source)
        try:
            merged.merge(other)
        except (countmin.IncompatibleSketchError, TypeError) as error:
            raise ValueError(f"{source.name} does not go with {sources[0].name}: {with_flags(error)}") from None
        merged.metadata = other.metadata | merged.metadata
    return merged


def partition(rows: Rows, pipes: bool | None = None) -> tuple[AnySketch | None, Rows]:
    """The saved sketches among the inputs, merged, and the other inputs.

    Looking into `pipes` waits for them. By default that is done unless the options describe rows.
    """
    pipes = not (rows.options.format or rows.options.columns) if pipes is None else pipes
    saved: list[Source] = []
    others: list[Source] = []
    for source in rows.sources:
        (saved if (pipes or not source.live) and is_saved(source) else others).append(source)
    sketch = load_merged(saved) if saved else None
    if sketch is not None and others and sketch.key_type is int:
        raise ValueError(f"{saved[0].name} holds integer keys, and those of {others[0].name} are text; give it alone")
    return sketch, Rows(others, rows.options, rows.threads)


def period_asked(sketch: AnySketch, rows: Rows) -> dict[str, float]:
    """For inputs that are all saved: `since` and `until` of a window's questions. Other input options are an error."""
    limits = {"since": rows.options.since, "until": rows.options.until}
    period = {name: moment / 1e6 for name, moment in limits.items() if moment is not None}
    if period and not is_window(sketch):
        kind = type(sketch).__name__
        raise OptionError(
            f"{option(min(period))} needs rows or a window, and a saved {kind} has no times; leave it out"
        )
    if period and sketch.rules.dateless:
        raise OptionError(f"{option(min(period))} needs dates, and the times of this window have none; leave it out")
    check_no_input_options(rows, but=period)
    return period


def check_no_input_options(rows: Rows, but: Iterable[str] = ()) -> None:
    """The zone is also that of the output."""
    options = rows.options
    for field in dataclasses.fields(options):
        if field.name not in ("timezone", *but) and getattr(options, field.name) != field.default:
            name = "words" if field.name == "ngram" and options.ngram == 1 else field.name
            raise OptionError(
                f"{option(name)} applies to rows, and {rows.sources[0].name} is a saved sketch; leave it out"
            )


def is_window(sketch: AnySketch) -> bool:
    return _is_a(sketch, "Trending")


def has_groups(sketch: AnySketch) -> bool:
    return _is_a(sketch, "TopGroups")


def is_distinct(sketch: AnySketch) -> bool:
    return _is_a(sketch, "TopDistinct")


def _is_a(sketch: AnySketch, *names: str) -> bool:
    """Return whether it is of one of these public classes. For the usual TopK, that imports none of the others."""
    if isinstance(sketch, countmin.TopK):
        return "TopK" in names
    return any(isinstance(sketch, getattr(countmin, name)) for name in names)


def long_keys_remarks(sketch: AnySketch, **period: float) -> list[str]:
    """What a window says of keys that are too long for its lists."""
    remark = sketch.long_keys_remark(**period) if is_window(sketch) else None
    return [remark] if remark else []


def check_lists_keys(sketch: AnySketch) -> None:
    if not _is_a(sketch, "TopK", "Trending", "MisraGries", "TopDistinct", "TopGroups"):
        raise InputError(
            f"a saved {type(sketch).__name__} keeps no keys to list; look keys up in it with `countmin query`"
        )


def check_rules(sketch: AnySketch, rows: Rows) -> None:
    """Refuse, before they are read, rows whose keys are shaped in another way than those of a saved sketch."""
    try:
        if sketch.key_type is not None:
            sketch.rules.check(dataclasses.replace(rows.rules, dateless=sketch.rules.dateless))
    except countmin.IncompatibleSketchError as error:
        raise InputError(f"these rows do not go with the saved sketch: {with_flags(error)}") from None


def check_memory(sketch: AnySketch, memory: int | None) -> None:
    size = getattr(sketch, "memory", sketch.nbytes)
    if memory is not None and not 0.9 * memory <= size <= memory:
        raise ValueError(f"a saved sketch keeps its size, here {format_size(size)}; leave --memory out")


def check_target(path: str | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that holds someone's data."""
    if path is None:
        return
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise ValueError(f"cannot save to {path}: {folder} is no folder that you can write to")
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"cannot save to {path}: a sketch is saved to a regular file; give a file's name")
    if os.path.isfile(path) and os.path.getsize(path) and not is_saved_file(path):
        raise ValueError(f"{path} exists and is not a saved sketch; choose another name, or remove it first")
