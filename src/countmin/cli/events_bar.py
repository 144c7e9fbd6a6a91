"""How many events `countmin send` has sent, on a terminal."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack

from countmin import Rows
from countmin.cli.progress import PATIENCE, is_typed


class EventsBar(ExitStack):
    """It is gone after `clear`, until the next `refresh`."""

    def __init__(self, rows: Rows) -> None:
        super().__init__()
        self._enabled = sys.stderr.isatty() and not is_typed(rows)
        self._draw: Callable[[int], None] | None = None
        self._total: int | None = None
        self._due = math.inf

    def begin(self, total: int | None) -> None:
        self._total, self._due = total, time.monotonic() + PATIENCE

    def refresh(self, sent: int) -> None:
        if self._enabled and time.monotonic() >= self._due:
            self._draw = self._draw or self._start(sent)
            self._draw(sent)
            self._due = time.monotonic() + 0.2

    def clear(self) -> None:
        self.close()
        self._draw = None

    def _start(self, sent: int) -> Callable[[int], None]:
        from rich import progress
        from rich.console import Console

        known = self._total is not None
        bar = progress.Progress(
            "Sending",
            progress.BarColumn(),
            "{task.completed:,} of {task.total:,} events" if known else "{task.completed:,} events",
            progress.TimeRemainingColumn() if known else progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = self.enter_context(bar).add_task("", total=self._total, completed=sent)
        return lambda sent: bar.update(task, completed=sent, refresh=True)
