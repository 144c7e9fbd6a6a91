"""What `trending` and `spikes` share: their options, their window, and a run from the first row to the remarks."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import click

from countmin import Trending
from countmin.cli import INTERRUPTED, saved, values
from countmin.cli.options import input_options, output_option, save_option, stacked
from countmin.cli.output import note
from countmin.cli.spelling import Spelling, describe_input
from countmin.readers import InputError, Reader, ReadOptions, Source
from countmin.trending.defaults import filled_in
from countmin.units import format_duration

window_options = stacked(
    click.option("--window", "length", type=values.DURATION, help="How far back the window reaches.  [default: 1h]"),
    click.option("--bucket", type=values.DURATION, help="The step by which it moves.  [default: 1m, or 1s to fit]"),
    click.option(
        "--grace",
        type=values.PAUSE,
        default=60.0,
        help="How long a replay waits for rows out of order, by their own time.  [default: 1m]",
    ),
    input_options,
    click.option("--memory", type=values.SIZE, help="The window's size.  [default: 32MiB]"),
    save_option,
    output_option,
)


class Run:
    """One run of a command on a window: a new one, or the saved ones among its inputs."""

    def __init__(
        self,
        sources: list[Source],
        options: ReadOptions,
        length: float | None,
        bucket: float | None,
        grace: float,
        memory: int | None,
        save: str | None,
    ) -> None:
        saved.check_target(save)
        window, self.sources = saved.separate(sources, pipes=False)
        if window is None:
            self.window = _new_window(length, bucket, memory)
        else:
            self.window = _checked(window, {"window": length, "bucket": bucket}, memory)
        if self.sources:
            self.window.metadata.update(saved.agree(describe_input(options), self.window.metadata))
        self.reader = Reader(self.sources, replace(options, negative_weights=False), timed=True)
        self.grace, self._save, self._zone = grace, save, options.timezone
        self._stop = threading.Event()
        self._remarks: list[str] = []
        self._warn_at = time.monotonic() + 1

    @property
    def spelling(self) -> Spelling:
        spelling = Spelling.of(self.window.metadata, self._zone)
        return replace(spelling, dateless=spelling.dateless or self.reader.dateless)

    def play(
        self,
        period: float | None,
        close: Callable[[float, float], None],
        tick: Callable[[bool], None],
        keep_moving: bool,
    ) -> None:
        """Feed the window as `Replay` describes, and save it."""
        if self.sources:
            from countmin.readers.replay import Replay

            replay, late_before = Replay(self.reader, self.window, period, self.grace, close), self.window.late
            with self._ctrl_c_ends_a_pipe():
                replay.run(tick, self._stop, keep_moving)
            if not self._stop.is_set():
                self.reader.tally.check()
            self._remark(self.window.late - late_before, replay.tardy)
            if replay.rows:
                dates = {"dateless": "true" if self.reader.dateless else "false"}
                self.window.metadata.update(saved.agree(dates, self.window.metadata))
        if self._save:
            self.window.save(self._save)

    def warnings(self) -> list[str]:
        """Said once: a pipe may never end, and must not look quiet while most of its rows are skipped."""
        tally = self.reader.tally
        if not (self.reader.live and tally.mostly_bad and time.monotonic() > self._warn_at):
            return []
        self._warn_at = math.inf
        return [f"most rows so far are bad: {remark}" for remark in tally.notes()]

    def finish(self, *remarks: str) -> None:
        note(*self.reader.tally.notes(), *self._remarks, *remarks)
        if self._stop.is_set():
            raise click.exceptions.Exit(INTERRUPTED)

    def _remark(self, late: int, tardy: int) -> None:
        if late:
            self._remarks.append(
                f"left out {late:,} late event{'s' * (late != 1)}, already older than the "
                f"{format_duration(self.window.window)} window when read; sort the input by time, or widen --window"
            )
        if (tardy := tardy - late) > 0:
            self._remarks.append(
                f"{tardy:,} row{'s' * (tardy != 1)} came too far out of order: counted in the window, "
                "but after their interval was judged; sort the input by time, or raise --grace"
            )

    @contextmanager
    def _ctrl_c_ends_a_pipe(self) -> Iterator[None]:
        """On Ctrl-C or SIGTERM stop between batches, so that the answer is whole. A second Ctrl-C stops at once."""

        def stop(*_: object) -> None:
            self._stop.set()
            signal.signal(signal.SIGINT, signal.default_int_handler)

        if not self.reader.live:
            yield
            return
        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def _new_window(length: float | None, bucket: float | None, memory: int | None) -> Trending:
    try:
        return Trending(*filled_in(length, bucket, memory), clock="event")
    except ValueError as error:
        raise ValueError(f"{error}; give a --bucket and a --memory that suit the --window") from None


def _checked(window: saved.Sketch, asked: dict[str, float | None], memory: int | None) -> Trending:
    if not isinstance(window, Trending):
        raise InputError(f"a saved {type(window).__name__} has no window; read it with `countmin top` or `query`")
    for name, value in asked.items():
        if value is not None and value != getattr(window, name):
            raise InputError(f"a saved window keeps the --{name} that it was made with; leave that option out")
    saved.check_memory(window, memory)
    return window
