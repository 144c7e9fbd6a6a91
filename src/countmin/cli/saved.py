"""Saved sketches as the commands meet them: among the inputs, merged, and written."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import countmin
from countmin.cli.spelling import SETTINGS
from countmin.readers import Source
from countmin.storage import MAGIC
from countmin.units import format_size

Sketch: TypeAlias = Any  # of any class: the file decides
HALF_A_DAY = 12 * 3600


def is_saved(source: Source) -> bool:
    return source.head.startswith(MAGIC)


def load(source: Source) -> Sketch:
    try:
        if source.live or source.archive or source.path == "-":
            return countmin.from_bytes(b"".join(source.chunks()))
        return countmin.load(source.path)
    except countmin.FormatError as error:
        raise ValueError(str(error) if source.path in str(error) else f"{source.name}: {error}") from None


def load_merged(sources: Sequence[Source]) -> Sketch:
    merged = load(sources[0])
    for source in sources[1:]:
        other = load(source)
        try:
            metadata = agree(merged.metadata, other.metadata)
            if metadata.get("dateless") == "true":
                _check_same_day(merged, other)
            merged.merge(other)
        except (countmin.IncompatibleSketchError, TypeError) as error:
            raise ValueError(f"{source.name} does not go with {sources[0].name}: {error}") from None
        merged.metadata.update(metadata)
    return merged


def _check_same_day(*windows: Sketch) -> None:
    """Windows of times without a date count their days from their own first rows."""
    ends = [end for window in windows if (end := getattr(window, "end", None)) is not None]
    if ends and max(ends) - min(ends) > HALF_A_DAY:
        raise countmin.IncompatibleSketchError(
            "their times have no date, and midnight may lie between them; replay both logs in one run"
        )


def agree(first: Mapping[str, str], second: Mapping[str, str]) -> dict[str, str]:
    """The metadata of two sketches together. Keys that were read differently would not add up."""
    for name, meaning in SETTINGS.items():
        if name in first and name in second and first[name] != second[name]:
            raise countmin.IncompatibleSketchError(f"they differ in {meaning}; count both with the same options")
    return {**second, **first}


def separate(sources: Iterable[Source], pipes: bool) -> tuple[Sketch | None, list[Source]]:
    """The saved sketches among the inputs, merged, and the other inputs. Looking into `pipes` waits for them."""
    saved: list[Source] = []
    others: list[Source] = []
    for source in sources:
        (saved if (pipes or not source.live) and is_saved(source) else others).append(source)
    sketch = load_merged(saved) if saved else None
    if sketch is not None and others and sketch.key_type is int:
        raise ValueError(f"{saved[0].name} holds integer keys, and those of {others[0].name} are text; give it alone")
    return sketch, others


def check_memory(sketch: Sketch, memory: int | None) -> None:
    if memory is not None and not 0.9 * memory <= sketch.nbytes <= memory:
        raise ValueError(f"a saved sketch keeps its size, here {format_size(sketch.nbytes)}; leave --memory out")


def check_target(path: str | None) -> None:
    """Refuse, before any work is done, a path that cannot be written or that holds someone's data."""
    if path is None:
        return
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder) or not os.access(folder, os.W_OK):
        raise ValueError(f"cannot save to {path}: {folder} is no folder that you can write to")
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise ValueError(f"cannot save to {path}: a sketch is saved to a regular file; give a file's name")
    if os.path.isfile(path) and os.path.getsize(path) and not is_saved(Source(path)):
        raise ValueError(f"{path} exists and is not a saved sketch; choose another name, or remove it first")
