"""The two lists of `countmin top` that are about floods: a running limiter's keys, and the heavy networks."""

from collections.abc import Sequence
from typing import Any

import click

import countmin
from countmin import OptionError, Rules
from countmin.cli import INTERRUPTED, doubts, output
from countmin.cli.lists import KeyList, interval_of, print_list
from countmin.cli.options import first_given, read_files, take_keywords
from countmin.cli.progress import Display
from countmin.cli.spelling import Spelling
from countmin.readers.keywords import checked
from countmin.text.messages import option


def list_limiter(paths: Sequence[str], limit: int, form: str, given: dict[str, Any]) -> None:
    from countmin.limiter.leaders import leaders_in

    if len(paths) > 1:
        raise OptionError(f"a limiter's file is listed alone; give one of {', '.join(paths)}")
    if name := first_given(given, but=["timezone"]):
        raise OptionError(f"{option(name)} applies to rows, and {paths[0]} is a limiter's file; leave it out")
    ranking = leaders_in(paths[0], limit)
    spelling = Spelling(Rules(), checked(timezone=given["timezone"]).timezone)
    print_list(KeyList(ranking, ranking.total or 0, spelling), form, interval_of(ranking))
    output.note(*doubts.on_bounds([ranking], spelling, form))
    if not ranking.complete:
        output.note(f"fewer keys than the {limit:,} asked for were tracked")


def list_networks(paths: tuple[str, ...], limit: int, form: str, given: dict[str, Any]) -> None:
    rows = read_files(paths, take_keywords(given) | {"subnet": None})
    if name := first_given(given, but=["memory"]):
        raise OptionError(f"{option(name)} does not go with --subnet auto; leave it out, or give --subnet a size")
    with Display(rows, "counting"):
        ranking = countmin.heavy_networks(rows, limit, memory=given["memory"])
    spelling = Spelling(rows.rules, rows.options.timezone, rows.dateless)
    print_list(KeyList(ranking, ranking.total or 0, spelling), form, rows.interval)
    output.note(*rows.remarks, *doubts.on_bounds([ranking], spelling, form))
    if ranking.total and limit and not ranking:
        output.note("no network has a hundredth of the count; give --subnet a size to list the largest anyway")
    if rows.stopped:
        output.note("interrupted; this is the input so far")
        raise click.exceptions.Exit(INTERRUPTED)
