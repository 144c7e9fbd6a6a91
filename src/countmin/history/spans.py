"""Sets of times, each as a tuple of spans that are in order and apart. A span leaves its end out.

>>> union(((0, 5),), ((5, 7), (8, 9))), common(((0, 5),), ((3, 9),)), without(((0, 9),), ((3, 5),))
(((0, 7), (8, 9)), ((3, 5),), ((0, 3), (5, 9)))
"""

Spans = tuple[tuple[int, int], ...]


def between(start: int, end: int) -> Spans:
    """Return the times from `start` to just before `end`."""
    return ((start, end),) if start < end else ()


def union(*sets: Spans) -> Spans:
    """Return the times that are in any of the sets."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(span for spans in sets for span in spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple(joined)


def common(first: Spans, second: Spans) -> Spans:
    """Return the times that are in both sets."""
    shared = ((max(one[0], other[0]), min(one[1], other[1])) for one in first for other in second)
    return tuple((start, end) for start, end in shared if start < end)


def without(spans: Spans, left_out: Spans) -> Spans:
    """Return the times of `spans` that are not in `left_out`."""
    for gap_start, gap_end in left_out:
        spans = tuple(
            piece
            for start, end in spans
            for piece in between(start, min(end, gap_start)) + between(max(start, gap_end), end)
        )
    return spans
