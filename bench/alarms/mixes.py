"""Random mixes of floods, climbs and rises of all traffic. The last surge of each is played alone and after the others.

Both plays have the same ordinary traffic, which varies by up to a fifth from minute to minute, either all of it
together or each key on its own.
"""

from typing import NamedTuple

import numpy as np

from bench.harness import Table, against
from countmin import Alarms, Trending

WINDOW = 60  # minutes
LEAD_IN, GAP = 6, 4  # quiet minutes before the first surge, and at least after each
SURGING_KEYS = 3  # so few that a key often surges twice
MIXES = 1000


class Planted(NamedTuple):
    key: int | None  # None for all traffic
    start: int
    factors: np.ndarray  # of the ordinary traffic, in each minute from then on

    @property
    def is_climb(self) -> bool:
        return bool(self.factors[0] < self.factors[-1])


class Outcome(NamedTuple):
    """How many minutes into the last surge its alarm came, or None if there was none."""

    last: Planted
    alone: int | None
    after_others: int | None


def random_surge(source: np.random.Generator, start: int, minutes: int) -> Planted:
    """All traffic at 3 to 6 times its level, or one key that jumps or climbs to 3 to 100 times its own."""
    kind = source.choice(["rise", "flood", "climb"])
    if kind == "rise":
        return Planted(None, start, np.full(minutes, source.uniform(3, 6)))
    height = np.exp(source.uniform(np.log(3), np.log(100)))
    course = np.ones(minutes) if kind == "flood" else np.arange(1, minutes + 1) / minutes
    return Planted(int(source.integers(SURGING_KEYS)), start, height**course)


def earlier_surges(source: np.random.Generator, before: int) -> list[Planted]:
    """One to three surges, which together fill a sixth to a half of the window that ends at this minute."""
    count = int(source.integers(1, 4))
    filled = int(source.integers(WINDOW // 6, WINDOW // 2 + 1))
    lengths = 1 + source.multinomial(filled - count, np.full(count, 1 / count))
    pauses = source.multinomial(WINDOW - LEAD_IN - filled - GAP * count, np.full(count + 1, 1 / (count + 1)))
    surges, start = [], before - WINDOW + LEAD_IN
    for length, pause in zip(lengths.tolist(), pauses.tolist(), strict=False):
        surges.append(random_surge(source, start + pause, length))
        start += pause + length + GAP
    return surges


def ordinary_means(source: np.random.Generator, minutes: int) -> np.ndarray:
    """For each minute and key: 5 to 100 keys, equal or Zipf, about 50 to 5,000 a minute."""
    keys = source.choice([5, 20, 100])
    shares = np.ones(keys) if source.random() < 0.5 else 3 / np.arange(1, keys + 1) ** 0.7
    noise = source.uniform(0, 0.2) * source.standard_normal((minutes, source.choice([1, keys])))
    return np.asarray(source.choice([50, 500, 5000]) * shares * np.maximum(1 + noise, 0))


def added_by(surge: Planted, means: np.ndarray, source: np.random.Generator) -> np.ndarray:
    """The counts that a surge adds, for each minute and key."""
    extra = np.zeros(means.shape)
    keys = slice(None) if surge.key is None else slice(surge.key, surge.key + 1)
    extra[surge.start : surge.start + len(surge.factors), keys] = surge.factors[:, None] - 1
    return source.poisson(extra * means)


def delay_of(surge: Planted, counts: np.ndarray) -> int | None:
    window = Trending(memory="1MiB")
    alarms = Alarms(window, total=True)
    for minute, row in enumerate(counts):
        window.update(np.arange(len(row)), row, at=60 * minute)
        if any(spike.key == surge.key and spike.since >= 60 * surge.start for spike in alarms.fresh()):
            return minute - surge.start
    return None


def play(seed: int) -> Outcome:
    source = np.random.default_rng(seed)
    last = random_surge(source, int(source.choice([WINDOW, WINDOW + 30])), int(source.integers(4, 20)))
    means = ordinary_means(source, last.start + len(last.factors))
    alone = source.poisson(means) + added_by(last, means, source)
    earlier = sum(added_by(surge, means, source) for surge in earlier_surges(source, last.start))
    return Outcome(last, delay_of(last, alone), delay_of(last, alone + earlier))


def after_others() -> Table:
    table = Table("A surge after others that fill up to half of the window", ["Measure", "Result", "Target"])
    outcomes = list(map(play, range(MIXES)))
    for name, is_climb in (("Floods and rises of all traffic", False), ("Climbs", True)):
        pairs = [(alone, after) for last, alone, after in outcomes if last.is_climb == is_climb and alone is not None]
        lags = [after - alone for alone, after in pairs if after is not None]
        planted = sum(outcome.last.is_climb == is_climb for outcome in outcomes)
        on_time = sum(lag <= 0 for lag in lags)
        table.add(f"{name}: flagged when alone, of {planted}", len(pairs), "")
        table.add("Of those, flagged after the others", len(lags), against(len(lags), len(pairs)))
        table.add("And as soon", on_time, against(on_time, len(pairs)))
    return table
