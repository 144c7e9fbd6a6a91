"""What the command takes before it counts anything, beside Python alone and beside Python with click."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.files.commands import countmin, race
from bench.files.inputs import kept
from bench.harness import Table, against

ROWS = ("start",)
REPEATS = 21
MOST = 6  # times as long as Python alone


@kept("two-lines.txt")
def two_lines(path: Path) -> None:
    path.write_text("tea\nmilk\n")


def run(_: Sequence[str]) -> Iterator[Table]:
    commands = {
        "`python -c pass`": [sys.executable, "-c", "pass"],
        "`python -c 'import click'`": [sys.executable, "-c", "import click"],
        "`countmin top` on two lines": countmin("top", two_lines()),
    }
    results = race(commands, REPEATS)
    alone, _click, ours = results.values()
    table = Table("Starting", ["Command", "ms", "Times as long", "Target"])
    for name, result in results.items():
        ratio = result.seconds / alone.seconds
        verdict = against(ratio, MOST, "x", at_most=True) if result is ours else ""
        table.add(name, f"{result.seconds * 1e3:.0f}", f"{ratio:.1f}", verdict)
    yield table
