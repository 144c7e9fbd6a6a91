"""What `trending` and `spikes` share: their options, their window, and their remarks."""

from __future__ import annotations

import math
import time

import click

from countmin import InputError, Rows, Trending
from countmin.cli import INTERRUPTED, saved, values
from countmin.cli.options import input_options, output_option, save_option, stacked
from countmin.cli.output import note, with_flags
from countmin.cli.spelling import Spelling

window_options = stacked(
    click.option("--window", "length", type=values.DURATION, help="How far back the window reaches.  [default: 1h]"),
    click.option(
        "--bucket",
        type=values.DURATION,
        help="The step by which it moves.  [default: by the window: 1m for 1h, 15m for 1d, 2h for 7d]",
    ),
    click.option("--user", metavar="COLUMN", help="Count each key once for each value of this column, such as ip."),
    click.option(
        "--once-per", type=values.DURATION, help="How soon a --user counts again for a key.  [default: the window]"
    ),
    click.option(
        "--grace",
        type=values.PAUSE,
        default=60.0,
        help="How long a pipe's rows wait for earlier ones, by their own time.  [default: 1m]",
    ),
    input_options,
    click.option("--memory", type=values.SIZE, help="The window's size.  [default: 32MiB]"),
    save_option,
    output_option,
)


class Run:
    """One run of a command on a window: a new one, or the saved ones among its inputs.

    `rows` are the other inputs. If there are none, `period` is what --since and --until ask of the window.
    """

    def __init__(
        self,
        rows: Rows,
        length: float | None,
        bucket: float | None,
        once_per: float | None,
        memory: int | None,
        save: str | None,
    ) -> None:
        if once_per is not None and rows.options.user is None:
            raise click.UsageError("--once-per says how often a user counts; name the users' column with --user")
        saved.check_target(save)
        window, self.rows = saved.partition(rows, pipes=False)
        if window is None:
            self.window = _new_window(length, bucket, memory)
        else:
            self.window = _checked(window, {"window": length, "bucket": bucket}, memory)
        if window is not None and self.rows.sources:
            saved.check_rules(window, self.rows)
        self.period = {} if self.rows.sources else saved.period_asked(window, rows)
        if self.rows.sources and rows.options.weight:
            self.window.signed = True
        if once_per is not None:
            self.window.once_per = once_per
        self._save, self._said = save, set[str]()
        self._warn_at = time.monotonic() + 1

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.window.rules, self.rows.options.timezone)

    def warnings(self) -> list[str]:
        """What a pipe says as soon as it is so, and once: it may never end, and must not look quiet meanwhile."""
        if not self.rows.live:
            return []
        found = [] if self._said else saved.long_keys_remarks(self.window)
        self._said.update(found)
        if self.rows.mostly_bad and time.monotonic() > self._warn_at:
            self._warn_at = math.inf
            found += [f"most rows so far are bad: {with_flags(remark)}" for remark in self.rows.remarks]
        return found

    def save(self) -> None:
        if self._save:
            self.window.save(self._save)

    def finish(self, *remarks: str) -> None:
        on_input = self.rows.remarks if self.rows.sources else saved.long_keys_remarks(self.window, **self.period)
        note(*(remark for remark in on_input if remark not in self._said), *remarks)
        if self.rows.stopped:
            raise click.exceptions.Exit(INTERRUPTED)


def _new_window(length: float | None, bucket: float | None, memory: int | None) -> Trending:
    try:
        return Trending(length or "1h", bucket, "32MiB" if memory is None else memory, clock="event")
    except ValueError as error:
        raise ValueError(f"{error}; give a --bucket and a --memory that suit the --window") from None


def _checked(window: saved.AnySketch, asked: dict[str, float | None], memory: int | None) -> Trending:
    if not isinstance(window, Trending):
        raise InputError(f"a saved {type(window).__name__} has no window; read it with `countmin top` or `query`")
    for name, value in asked.items():
        if value is not None and abs(value - getattr(window, name)) >= 1e-6:
            raise InputError(f"a saved window keeps the --{name} that it was made with; leave that option out")
    saved.check_memory(window, memory)
    return window
