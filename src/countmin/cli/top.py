"""`countmin top`: the leading keys of files, pipes and saved sketches."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

import countmin
from countmin import InputError, OptionError, Rows
from countmin.cli import INTERRUPTED, doubts, floods, output, saved, values
from countmin.cli.counting import count, new_sketch, rereadable
from countmin.cli.lists import DistinctList, KeyList, interval_of, print_dated_lists, print_groups, print_list
from countmin.cli.options import (
    INPUT,
    files_argument,
    limit_option,
    output_option,
    read_files,
    save_option,
    stacked,
    take_keywords,
    threads_option,
)
from countmin.cli.past import Past, every_option, history_options, past_among
from countmin.cli.progress import Display, terminal_lines
from countmin.cli.spelling import Spelling
from countmin.storage.limiters import limiters_among

if TYPE_CHECKING:
    from rich.console import RenderableType


@click.command()
@limit_option
@stacked(files_argument, *INPUT)
@click.option("--distinct", metavar="COLUMN", help="Count each key's distinct values of this column, such as users.")
@click.option("--by", metavar="COLUMN", help="List the leading keys within each value of this column.")
@click.option("--prefix", default="", metavar="TEXT", help="List only the tracked keys that begin so.")
@click.option(
    "--min-count",
    type=values.COUNT,
    metavar="N",
    help="List every key that counts N or more, exactly. Only an -n that you give cuts the list short.",
)
@click.option("--exact", is_flag=True, help="Read the input again, for exact counts and a proof of the list.")
@click.option(
    "--memory",
    type=values.SIZE,
    help="The sketch's size.  [default: 4MiB; 8MiB with --weight; 64MiB with --by; "
    "96MiB with --distinct or --min-count]",
)
@history_options
@every_option
@threads_option
@save_option
@output_option
def top(files: tuple[str, ...], limit: int, prefix: str, form: str, **given: Any) -> None:
    """List the most frequent keys of files or standard input.

    A FILE is lines, CSV, TSV, JSON, Parquet or a log, plain or compressed, a folder of them, a saved sketch, a
    history, the URL of a board, or a limiter's file. Up to 20,000 distinct keys are counted exactly. Past that, each
    count comes with a lower bound.

    \b
    Examples:
      cut -f2 queries.tsv | countmin top -n 3
      countmin top --key ip --where 'status>=500' access.log*
      countmin top --key ip --subnet auto access.log
      countmin top --key StockCode --weight Quantity --exact sales/*.csv
      countmin top --key query --distinct user searches.csv
      countmin top --key query --by region searches.csv
      countmin top --key user.country events.jsonl.zst
      countmin top --words --ngram 2 --encoding gb18030 novel.txt
      countmin top --min-count 4 --words --ngram 5 corpus/
      countmin top --save monday.cms monday.txt && countmin top -n 50 monday.cms
      countmin top searches --last 7d --every 1d --group north
      countmin top http://localhost:8080/boards/searches --day yesterday
    """
    if past := past_among(files, given):
        _list_past(past, limit, prefix, form)
        return
    if limiters := limiters_among(files):
        floods.list_limiter(limiters, limit, form, given | {"prefix": prefix})
        return
    if given["subnet"] == "auto":
        floods.list_networks(files, limit, form, given | {"prefix": prefix})
        return
    rows, min_count = read_files(files, take_keywords(given)), given.pop("min_count")
    if min_count is None:
        _count_and_list(rows, limit, prefix, form, **given)
    elif prefix or given["save"]:
        raise OptionError("--min-count goes with neither --prefix nor --save; choose keys with --match '^TEXT'")
    else:
        is_limited = click.get_current_context().get_parameter_source("limit") is not ParameterSource.DEFAULT
        _list_frequent(rows, min_count, limit if is_limited else None, form, given["memory"])


def _list_frequent(rows: Rows, min_count: Decimal, limit: int | None, form: str, memory: int | None) -> None:
    with rereadable(rows, "--min-count"), Display(rows, "counting"):
        ranking = countmin.frequent(rows, min_count, n=limit, memory=memory)
    spelling = Spelling(rows.rules, rows.options.timezone, rows.dateless)
    print_list(KeyList(ranking, ranking.total or 0, spelling), form, rows.interval)
    output.note(*rows.remarks)


def _list_past(past: Past, limit: int, prefix: str, form: str) -> None:
    rankings: list[countmin.Ranking]
    if past.every is None:
        ranking = past.store.top(limit, prefix=prefix, allow_fewer=True, **past.asked)
        print_list(KeyList(ranking, ranking.total or 0, past.spelling), form, interval_of(ranking))
        rankings, on_period = [ranking], doubts.on_period(ranking, form)
    else:
        rankings = steps = past.store.rankings(limit, step=past.every, prefix=prefix, **past.asked)
        print_dated_lists([KeyList(each, each.total or 0, past.spelling) for each in steps], past.spelling, form)
        on_period = doubts.on_period(steps, form)
    output.note(*on_period, *dict.fromkeys(ranking.note for ranking in rankings if ranking.note))
    if not any(rankings):
        past.remark_on_group()
    if not all(ranking.complete for ranking in rankings):
        output.note(f"fewer keys than the {limit:,} asked for were tracked")
    output.note(*doubts.on_bounds(rankings, past.spelling, form))


def _has_distinct_groups(rows: Rows) -> bool:
    return rows.options.by is not None and rows.options.distinct is not None


def _count_and_list(
    rows: Rows, limit: int, prefix: str, form: str, exact: bool, memory: int | None, save: str | None
) -> None:
    has_distinct_groups = _has_distinct_groups(rows)
    if has_distinct_groups and save:
        raise OptionError(
            "--save does not go with both --by and --distinct; add a --key for the group in place of --by"
        )
    if has_distinct_groups and exact:
        raise OptionError("--exact does not go with both --by and --distinct; with enough --memory they are exact")
    if prefix and (exact or rows.options.distinct is not None):
        raise OptionError("--prefix goes with neither --exact nor --distinct; choose the rows with --match '^TEXT'")
    saved.check_target(save)
    with rereadable(rows, "--exact") if exact else nullcontext():
        _list_counted(rows, limit, prefix, form, exact, memory, save)


def _list_counted(
    rows: Rows, limit: int, prefix: str, form: str, exact: bool, memory: int | None, save: str | None
) -> None:
    sketch, others = saved.partition(rows)
    listing = Listing(others, limit, form, exact, {} if others.sources else saved.period_asked(sketch, rows), prefix)
    if sketch is None and _has_distinct_groups(rows):
        remarks = listing.print_distinct_groups(memory)
    else:
        sketch = new_sketch(others, limit, memory) if sketch is None else _checked(sketch, memory)
        count(sketch, others, listing.so_far if form == "table" and not saved.has_groups(sketch) else None)
        if save:
            sketch.save(save)
        remarks = listing.print(sketch)
    output.note(*others.remarks, *remarks)
    if others.stopped:
        raise click.exceptions.Exit(INTERRUPTED)


def _checked(sketch: saved.AnySketch, memory: int | None) -> saved.AnySketch:
    saved.check_lists_keys(sketch)
    saved.check_memory(sketch, memory)
    return sketch


@dataclass
class Listing:
    """Asks a sketch for its lists. Each method that prints them returns the remarks on them."""

    rows: Rows
    limit: int
    form: str
    exact: bool
    period: dict[str, float]
    prefix: str

    def _top(self, sketch: saved.AnySketch, limit: int, **within: Any) -> Any:
        if self.prefix and not isinstance(sketch, countmin.TopK | countmin.TopGroups | countmin.Trending):
            raise InputError(f"a saved {type(sketch).__name__} lists no keys by --prefix; leave it out")
        return sketch.top(limit, allow_fewer=True, **within, **({"prefix": self.prefix} if self.prefix else {}))

    def _spelling(self, rules: countmin.Rules) -> Spelling:
        return Spelling(rules, self.rows.options.timezone, self.rows.dateless)

    def so_far(self) -> RenderableType:
        sketch, lines = self.rows.so_far(), max(1, terminal_lines() - 4)
        return self._list(sketch, self._top(sketch, min(self.limit, lines))).table(one_line=True)

    def _list(self, sketch: saved.AnySketch, entries: Any) -> KeyList | DistinctList:
        if saved.is_distinct(sketch):
            return DistinctList(entries, sketch.total, self._spelling(sketch.rules), sketch.exact)
        total = sketch.total if entries.total is None else entries.total
        return KeyList(entries, total, self._spelling(sketch.rules))

    def _recount(self, sketch: saved.AnySketch) -> Any:
        with Display(self.rows, "recounting"):
            return sketch.recount(self.rows, self.limit)

    def print(self, sketch: saved.AnySketch) -> list[str]:
        if saved.has_groups(sketch):
            return self._print_groups(sketch)
        entries = self._recount(sketch) if self.exact else self._top(sketch, self.limit, **self.period)
        found = self._list(sketch, entries)
        print_list(found, self.form, interval_of(entries) if saved.is_window(sketch) else self.rows.interval)
        if isinstance(found, KeyList):
            on_window = [*filter(None, [entries.note]), *doubts.on_period(entries, self.form)]
            return on_window + self._doubts([entries], found.spelling)
        if self.exact:
            return [doubts.on_proof_of_distinct(entries, was_sampled=not sketch.exact)]
        return doubts.on_samples([entries], self.form)

    def _print_groups(self, sketch: countmin.TopGroups) -> list[str]:
        totals, spelling = sketch.groups(), self._spelling(sketch.rules)
        if self.exact:
            rankings = self._recount(sketch)
        else:
            rankings = {name: self._top(sketch, self.limit, group=name) for name in totals}
        lists = [(name, KeyList(entries, totals[name], spelling)) for name, entries in rankings.items()]
        print_groups(lists, KeyList.header(spelling, self.form), spelling, self.form, self.rows.interval)
        return self._doubts(list(rankings.values()), spelling)

    def print_distinct_groups(self, memory: int | None) -> list[str]:
        with Display(self.rows, "counting"):
            groups = countmin.distinct_by_group(self.rows, self.limit, memory=memory)
        spelling = self._spelling(self.rows.rules)
        lists = [(each.name, DistinctList(each.entries, each.total, spelling, each.total_exact)) for each in groups]
        print_groups(lists, DistinctList.header(spelling, self.form), spelling, self.form, self.rows.interval)
        return doubts.on_samples([group.entries for group in groups], self.form)

    def _doubts(self, rankings: list[countmin.Ranking], spelling: Spelling) -> list[str]:
        if self.exact:
            return [doubts.on_proof(rankings)]
        noise = doubts.on_noise(rankings) if self.rows.sources and not self.prefix else []
        return doubts.on_length(rankings, self.limit) + doubts.on_bounds(rankings, spelling, self.form) + noise
