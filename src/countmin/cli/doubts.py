"""Remarks on how sure some lists are, where the output itself does not say."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from countmin.cli.output import grouped
from countmin.cli.spelling import Spelling

if TYPE_CHECKING:
    from countmin import Dated, DistinctRanking, Ranking

MORE_MEMORY = "count with more --memory"


def on_length(rankings: Sequence[Ranking], limit: int) -> list[str]:
    short = [ranking for ranking in rankings if not ranking.complete]
    if not short:
        return []
    if len(rankings) == 1:
        return [f"only {len(short[0]):,} of the {limit:,} keys asked for could be tracked; {MORE_MEMORY}"]
    where = f"in {len(short):,} of the {len(rankings):,} groups"
    return [f"{where}, fewer keys than the {limit:,} asked for could be tracked; {MORE_MEMORY}"]


def on_bounds(rankings: Sequence[Ranking], spelling: Spelling, form: str) -> list[str]:
    """Only TSV lacks the bounds."""
    entries, found = [entry for ranking in rankings for entry in ranking], []
    if slack := max((entry.count - entry.lower for entry in entries), default=0):
        found.append(f"counts may be up to {grouped(spelling.amount(slack))} too high")
    if unsure := sum(not entry.certain for entry in entries):
        found.append(f"{unsure:,} of the {len(entries):,} keys may not belong on the list")
    if found and form == "tsv":
        return [", and ".join(found) + "; --output csv or json gives each key's bounds"]
    return []


def on_period(found: Dated[Any], form: str) -> list[str]:
    """Say so if a window has widened the period. A table and JSON show that themselves."""
    return [found.rounded] if found.rounded and form in ("tsv", "csv") else []


def on_noise(rankings: Sequence[Ranking]) -> list[str]:
    """Name the way out if most keys may not belong on their lists, or may have less than half their counts."""
    entries = [entry for ranking in rankings for entry in ranking]
    noisy = sum(not entry.certain or 2 * (entry.count - entry.lower) > abs(entry.count) for entry in entries)
    if 2 * noisy <= len(entries):
        return []
    return ["too few keys stand out, so the list is mostly noise; --exact finds the true one"]


def on_proof(rankings: Sequence[Ranking]) -> str:
    return f"the counts are exact, and {'the list is' if len(rankings) == 1 else 'every list is'} proven complete"


def on_samples(rankings: Sequence[DistinctRanking], form: str) -> list[str]:
    found = []
    if not all(ranking.complete for ranking in rankings):
        found.append(f"some keys are too rare or too long for the sample; {MORE_MEMORY}")
    if form in ("tsv", "csv") and not all(ranking.exact for ranking in rankings):
        where = "--output csv or json gives" if form == "tsv" else "lower and upper are"
        found.append(f"the counts are estimates; {where} their 99% intervals")
    return found


def on_proof_of_distinct(ranking: DistinctRanking, was_sampled: bool) -> str:
    if not ranking.proven:
        return f"the counts are exact, but the list is not proven complete; {MORE_MEMORY}"
    sure = "complete with a confidence of 99.9999%" if was_sampled else "proven complete"
    return f"the counts are exact, and the list is {sure}"
