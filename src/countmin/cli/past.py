"""A history as the commands meet it: among the inputs, with the period and the group that the options ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click

import countmin
from countmin import OptionError
from countmin.cli import output, values
from countmin.cli.options import stacked
from countmin.cli.spelling import Spelling
from countmin.readers.keywords import checked
from countmin.storage.histories import is_history
from countmin.text.messages import option

history_options = stacked(
    click.option("--last", type=values.DURATION, help="Of a history, only this long back from its newest hour."),
    click.option(
        "--group", metavar="NAME", help="Of a history, only this value of the --by that it was recorded with."
    ),
)
every_option = click.option("--every", type=values.DURATION, help="Of a history, answer for each 1h or 1d.")

_OWN_OPTIONS = ("last", "group", "every")
_SHARED_OPTIONS = ("since", "until", "timezone")


@dataclass(frozen=True)
class Past:
    """`asked` has the keywords of the history's questions."""

    history: countmin.History
    asked: dict[str, Any]
    every: float | None
    spelling: Spelling

    def remark_on_group(self) -> None:
        """For an answer without events."""
        if (group := self.asked["group"]) is not None and group not in (groups := self.history.groups()):
            way_out = "`countmin info` lists them" if groups else "it was recorded without --by"
            output.note(f"{self.history.path} has no group {group!r}; {way_out}")


def past_among(paths: Sequence[str], given: dict[str, Any]) -> Past | None:
    """The history, if that is what the paths are. The options that only a history takes are removed from `given`.

    For a history, any option that is left there and has no meaning for it is an error.
    """
    own = {name: given.pop(name) for name in _OWN_OPTIONS if name in given}
    if not (path := next(filter(is_history, paths), None)):
        if name := next((name for name, value in own.items() if value is not None), None):
            raise OptionError(f"{option(name)} applies to a history, which `countmin record` makes; leave it out")
        return None
    if len(paths) > 1:
        raise OptionError(f"{path} is a history, so give it alone; `countmin record` adds files to it")
    for name, value in given.items():
        if (
            name not in _SHARED_OPTIONS
            and value is not None
            and value != ()
            and (value is not False or name == "header")
        ):
            raise OptionError(f"{option(name)} applies to rows, and {path} is a history; leave it out")
    history = countmin.History(path)
    times = checked(since=given["since"], until=given["until"], timezone=given["timezone"] or history.timezone)
    asked = {name: None if at is None else at / 1e6 for name, at in (("since", times.since), ("until", times.until))}
    if own["last"] is not None and (times.since, times.until) != (None, None):
        raise OptionError("a period is given by --last, or by --since and --until; leave out one or the other")
    asked |= {"last": own["last"], "group": own["group"]}
    return Past(history, asked, own.get("every"), Spelling(history.rules, times.timezone))
