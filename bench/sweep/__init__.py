"""The public calls and the commands, each timed on a small and a large input, beside its nearest neighbour.

The sweep finds what nothing else times. Every timing goes to standard error, and the tables have the widest gaps.
"""

import sys
from collections.abc import Iterable, Iterator

from bench.harness import Table
from bench.sweep import commands, library
from bench.sweep.gaps import Gap

WIDEST = 12


def _widest(title: str, gaps: Iterable[Gap]) -> Table:
    measured = []
    for gap in gaps:
        print(*gap.cells(), sep="\t", file=sys.stderr, flush=True)
        measured.append(gap)
    table = Table(f"{title}: the {WIDEST} widest gaps of {len(measured)}", Gap.HEADER)
    for gap in sorted(measured, key=lambda gap: gap.ratio, reverse=True)[:WIDEST]:
        table.add(*gap.cells())
    return table


def run() -> Iterator[Table]:
    yield _widest("Calls", library.gaps())
    yield _widest("Commands", commands.gaps())
