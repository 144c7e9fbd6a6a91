"""Puts inputs whose times have no date on their days. Read alone, each starts on the same one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from countmin.readers.times import DAY, DISORDER

Span = tuple[float, float]  # the first and the last time
CLEARLY = 4  # times longer than any other, a gap is the one between the end of the inputs and their start


def shifts(spans: Sequence[Span]) -> list[float] | None:
    """The whole days, in seconds, that make these spans one stretch of under a day. None if none stands out.

    Round the clock, the stretch starts after the longest gap between the spans.

    >>> shifts([(0, 1800), (82_800, 86_399)]), shifts([(0, 43_199), (43_200, 86_399)])
    ([86400, 0], None)
    """
    if len(spans) == 1:
        return [0]
    ordered = sorted((first % DAY, first % DAY + last - first) for first, last in spans)
    reached = accumulate((last for _, last in ordered), max, initial=max(last for _, last in ordered) - DAY)
    gaps = sorted((first - end, first) for (first, _), end in zip(ordered, reached, strict=False))
    (other, _), (longest, start) = gaps[-2:]
    if longest <= min(DAY / 2, max(CLEARLY * other, DISORDER)):
        return None
    return [DAY * ((first % DAY < start) - first // DAY + spans[0][0] // DAY) for first, _ in spans]


def whole(spans: Sequence[Span], dateless: bool) -> Span | None:
    """What the spans cover together, if that can be told."""
    moves = shifts(spans) if dateless and spans else [0] * len(spans)
    if not moves:
        return None
    moved = [(first + move, last + move) for (first, last), move in zip(spans, moves, strict=True)]
    return hull(*moved)


def hull(*spans: Span) -> Span:
    return min(first for first, _ in spans), max(last for _, last in spans)
