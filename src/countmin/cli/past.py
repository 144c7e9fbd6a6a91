"""A history or a board among a command's inputs, with the period and the group that the options ask for."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

import countmin
from countmin import OptionError, Rules
from countmin.cli import output, values
from countmin.cli.options import first_given, stacked
from countmin.cli.spelling import Spelling
from countmin.readers.keywords import checked
from countmin.storage.histories import is_history
from countmin.text.messages import option
from countmin.text.units import MICROS_PER_SECOND

history_options = stacked(
    click.option("--last", type=values.DURATION, help="Of a history or a board, only this long back from its present."),
    click.option("--day", metavar="DATE", help="Of a history or a board, only this day: a date, today or yesterday."),
    click.option("--group", metavar="NAME", help="Of a history or a board, only the events of this group."),
)
every_option = click.option(
    "--every", type=values.DURATION, help="Of a history or a board, answer for each 1h, 1d or 1w."
)

_OWN_OPTIONS = ("last", "day", "group", "every")
_SHARED_OPTIONS = ("since", "until", "timezone")


@dataclass(frozen=True)
class Past:
    """The `store` that the input `name` stands for. `asked` has the keywords of its questions."""

    name: str
    store: countmin.History | countmin.Client
    asked: dict[str, Any]
    every: float | None
    spelling: Spelling

    def remark_on_group(self) -> None:
        """Say so if an answer has no events because the store has no such group."""
        if (group := self.asked["group"]) is None:
            return
        with warnings.catch_warnings(action="ignore"):  # they would be about another period
            groups = self.store.groups()
        if group not in groups:
            lister = "`countmin info`" if isinstance(self.store, countmin.History) else "its path /groups"
            way_out = f"{lister} lists them" if groups else "it was recorded without --by"
            output.note(f"{self.name} has no group {group!r}; {way_out}")


def past_among(paths: Sequence[str], given: dict[str, Any]) -> Past | None:
    """Return the history or the board, if that is what the paths are, and remove its options from `given`.

    Any option that is then left, and has no meaning for a history, is an error.
    """
    own = {name: given.pop(name) for name in _OWN_OPTIONS if name in given}
    path = next((path for path in paths if _is_url(path) or is_history(path)), None)
    if path is None:
        if name := next((name for name, value in own.items() if value is not None), None):
            raise OptionError(
                f"{option(name)} applies to a history, which `countmin record` makes, or to a board; leave it out"
            )
        return None
    store = _board_at(path) if _is_url(path) else countmin.History(path)
    _check_alone(path, paths, given)
    times = checked(since=given["since"], until=given["until"], timezone=given["timezone"] or store.timezone)
    edges = {"since": times.since, "until": times.until}
    if sum([own["last"] is not None, own["day"] is not None, any(at is not None for at in edges.values())]) > 1:
        raise OptionError("a period is given by --day, by --last, or by --since and --until; give only one of them")
    every = own.pop("every", None)
    asked = own | {name: None if at is None else at / MICROS_PER_SECOND for name, at in edges.items()}
    rules = store.rules if isinstance(store, countmin.History) else Rules()  # a board's keys are plain text
    return Past(path, store, asked, every, Spelling(rules, times.timezone))


def _is_url(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def _board_at(url: str) -> countmin.Client:
    """Return a client of the board at http://HOST/boards/NAME, or of the default board at http://HOST."""
    found = re.fullmatch("(.*)/boards/([^/]*)/?", url)
    try:
        return countmin.Client(found[1], board=found[2]) if found else countmin.Client(url)
    except ValueError as error:
        raise OptionError(str(error)) from None


def _check_alone(path: str, paths: Sequence[str], given: dict[str, Any]) -> None:
    """Refuse other inputs beside a history or a board, and the options that describe rows."""
    kind, adder = ("a board", "send") if _is_url(path) else ("a history", "record")
    if len(paths) > 1:
        raise OptionError(f"{path} is {kind}, so give it alone; `countmin {adder}` adds files to it")
    if name := first_given(given, but=_SHARED_OPTIONS):
        raise OptionError(f"{option(name)} applies to rows, and {path} is {kind}; leave it out")
