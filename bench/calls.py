"""Everyday calls of the library, each beside its nearest neighbour or peer."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from bench import workloads
from bench.harness import Table, against, interleave, timed
from bench.workloads import START
from countmin import Rules, TopK, Trending

KEYS = 2_000_000
ASKED = 200_000
EVENTS_A_MINUTE = 1_000_000  # which fills each bucket's tracker many times over
RULES = {"`ignore_case`": Rules(ignore_case=True), "`normalize`": Rules(normalize=True)}


class Pair(NamedTuple):
    call: str
    trial: Callable[[], float]
    neighbour: str
    neighbours_trial: Callable[[], float]
    keys: int
    most: float  # the target: how many times as long the call may take


def _ruled(rules: Rules) -> TopK:
    sketch = TopK()
    sketch.rules = rules
    return sketch


def _update(keys: object, new_sketch: Callable[[], TopK]) -> Callable[[], float]:
    return timed(lambda sketch: sketch.update(keys), new_sketch)


def _estimate(keys: object, sketch: TopK | Trending) -> Callable[[], float]:
    return timed(lambda _: sketch.estimate_many(keys))


def _add(keys: list[str], new_sketch: Callable[[], TopK | Trending]) -> Callable[[], float]:
    def add_each(sketch: TopK | Trending) -> None:
        add = sketch.add
        for key in keys:
            add(key)

    return timed(add_each, new_sketch)


def _with_rules(keys: list[str], plain: TopK) -> Iterator[Pair]:
    for name, rules in RULES.items():
        new_sketch = partial(_ruled, rules)
        full = new_sketch()
        full.update(keys)
        beside = "the same without rules"
        yield Pair(f"`TopK.update` with {name}", _update(keys, new_sketch), beside, _update(keys, TopK), KEYS, 2)
        yield Pair(f"`estimate_many` with {name}", _estimate(keys, full), beside, _estimate(keys, plain), KEYS, 2)


def _categorical() -> Pair:
    regions = pd.Series(workloads.searches()["region"].dictionary_encode().to_pandas())
    theirs = timed(lambda _: regions.value_counts())
    name = f"`TopK.update` of a categorical column of {workloads.REGIONS} values"
    return Pair(name, _update(regions, TopK), "pandas' `value_counts`", theirs, len(regions), 2)


def _full_window(asked: pa.Array, plain: TopK) -> Pair:
    window = Trending()
    for minute in range(60):
        window.update(workloads.zipf(EVENTS_A_MINUTE, seed=minute), at=START + 60 * minute)
    name = "`estimate_many` on a full hour's window"
    return Pair(name, _estimate(asked, window), "the same on a `TopK`", _estimate(asked, plain), len(asked), 40)


def _pairs() -> Iterator[Pair]:
    column = workloads.zipf(KEYS)
    keys, plain = column.to_pylist(), TopK()
    plain.update(keys)
    yield from _with_rules(keys, plain)
    yield _categorical()
    yield _full_window(column[:ASKED], plain)
    yield Pair("`Trending.add` on the wall clock", _add(keys, Trending), "`TopK.add`", _add(keys, TopK), KEYS, 2.5)


def run() -> Iterator[Table]:
    table = Table("One call beside another", ["Call", "ns a key", "Beside", "ns a key", "Times as long", "Target"])
    for pair in _pairs():
        ours, theirs = interleave({"ours": pair.trial, "theirs": pair.neighbours_trial}).values()
        own_cell, their_cell = (f"{seconds / pair.keys * 1e9:,.1f}" for seconds in (ours, theirs))
        verdict = against(ours / theirs, pair.most, "x", at_most=True)
        table.add(pair.call, own_cell, pair.neighbour, their_cell, f"{ours / theirs:.1f}", verdict)
    yield table
