"""What a terminal shows while a command works: a bar for files, the answer so far for an open pipe."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from countmin import Rows
from countmin.cli.output import note
from countmin.cli.signals import signals_stop
from countmin.cli.so_far import RemarksSoFar

if TYPE_CHECKING:
    from rich.console import RenderableType

PATIENCE = 0.5  # seconds of work before a bar appears
DRAWING_SHARE = 0.2  # of the time, at most


def terminal_lines() -> int:
    """Return the height of the terminal, which limits an answer that is redrawn."""
    import shutil  # which loads every compressor

    return shutil.get_terminal_size().lines


def is_typed(rows: Rows) -> bool:
    """Whether someone is typing the input, which drawing would wipe."""
    return any(source.path == "-" for source in rows.sources) and sys.stdin.isatty()


class Display:
    """Within a `with`, it shows how the rows are being read, and a signal ends an open pipe in good order.

    With `needs_all`, no answer can be made of a part of the rows, so a signal ends the command.
    """

    def __init__(
        self, rows: Rows, label: str, answer: Callable[[], RenderableType] | None = None, needs_all: bool = False
    ) -> None:
        self._needs_all = needs_all
        self._rows, self._label, self._open_ended = rows, label, rows.live
        self._answer = answer if self._open_ended and sys.stdout.isatty() else None
        self._enabled = (self._answer is not None or sys.stderr.isatty()) and not is_typed(rows)
        self._drawn, self._handlers = ExitStack(), ExitStack()
        self._draw: Callable[[], None] | None = None
        self._of_topics = RemarksSoFar(lambda: rows.remarks if any(each.has_messages for each in rows.sources) else [])
        self._due = time.monotonic() + (0 if self._answer else PATIENCE)

    def __enter__(self) -> Self:
        self._rows.on_progress = self.refresh
        if self._open_ended and not self._needs_all:
            self._handlers.enter_context(signals_stop(self._rows))
        return self

    def __exit__(self, *_: object) -> None:
        self._rows.on_progress = None
        with self._handlers:
            self.clear()

    @property
    def shows_answer(self) -> bool:
        return self._enabled and self._answer is not None

    def note_remarks(self) -> None:
        """A topic may be read for months, so what it skips or loses is said meanwhile."""
        if remarks := self._of_topics.take():
            self.clear()
            note(*remarks)

    def refresh(self) -> None:
        self.note_remarks()
        if self._enabled and time.monotonic() >= self._due:
            self._draw = self._draw or (self._start_answer(self._answer) if self._answer else self._start_bar())
            began, spent = time.monotonic(), time.thread_time()
            self._draw()
            self._due = began + max(0.05, (time.thread_time() - spent) / DRAWING_SHARE)

    def clear(self) -> None:
        """Make way for output."""
        self._drawn.close()
        self._draw = None
        if not self._answer:
            self._due = time.monotonic() + PATIENCE

    def _start_answer(self, answer: Callable[[], RenderableType]) -> Callable[[], None]:
        from rich.live import Live

        from countmin.cli.tables import console

        live = Live(console=console(), auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._drawn.enter_context(live)
        self._drawn.callback(live.update, "")  # Live draws once more as it stops, and then does not crop to the screen
        return lambda: live.update(answer(), refresh=True)

    def _start_bar(self) -> Callable[[], None]:
        from rich import progress
        from rich.console import Console

        columns = [progress.BarColumn(), progress.DownloadColumn(), progress.TransferSpeedColumn()]
        if not self._open_ended:
            columns.append(progress.TimeRemainingColumn())
        bar = progress.Progress(
            "{task.description}",
            *columns,
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        sources = self._rows.sources
        size = None if self._open_ended else sum(source.size for source in sources)
        task = self._drawn.enter_context(bar).add_task("", total=size)

        def draw() -> None:
            passes = self._rows.passes
            label = f"{self._label}, pass {passes}" if passes > 1 else self._label
            if label != bar.tasks[0].description:
                bar.reset(task, description=label)
            bar.update(task, completed=sum(source.position for source in sources), refresh=True)

        return draw
