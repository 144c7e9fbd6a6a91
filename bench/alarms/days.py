"""Fourteen simulated days of 500 Zipf keys, at up to 6,000 events a minute, in a Trending with default options.

Traffic follows the sun, is two fifths lower at weekends, and stops from one to five at night. One key is busy from nine
to five, and a job runs for ten minutes each night. From the third day on, each day has three planted surges.
"""

from typing import NamedTuple

import numpy as np

from bench.harness import Table, against
from countmin import Alarms, Trending

MONDAY = 1_740_960_000  # 2025-03-03T00:00:00Z
DAY, DAYS = 1440, 14  # minutes, and days
KEYS, RATE = 500, 6000
OFFICE, JOB = KEYS, KEYS + 1
LEARNING = 2  # days


class Planted(NamedTuple):
    key: int
    start: int  # minutes since the first midnight
    means: np.ndarray  # the key's count in each minute from then on

    def explains(self, key: int | None, minute: float) -> bool:
        return key == self.key and self.start <= minute < self.start + len(self.means)


def ordinary_means() -> np.ndarray:
    """For each minute and key."""
    day, hour = np.divmod(np.arange(DAYS * DAY) / 60, 24)
    week = np.where(day % 7 >= 5, 0.6, 1)
    level = week * (0.55 - 0.45 * np.cos((hour - 3) / 24 * 2 * np.pi)) * ((hour < 1) | (hour >= 5))
    shares = 1 / np.arange(1, KEYS + 1)
    office = 2 * (level > 0) + 400 * week * ((hour >= 9) & (hour < 17))
    job = 3000 * ((hour >= 0.5) & (hour < 0.5 + 1 / 6))
    return np.column_stack([np.outer(level, RATE * shares / shares.sum()), office, job])


def planted_surges(source: np.random.Generator, busiest: np.ndarray) -> list[Planted]:
    """A short flood, one of three hours, and a climb, each to ten times what its key has at its busiest."""
    shapes = np.full(5, 10.0), np.full(180, 10.0), 10 ** np.linspace(0, 1, 60)
    keys = iter(source.choice(np.arange(5, 200), DAYS * len(shapes), replace=False).tolist())
    return [
        Planted(key := next(keys), day * DAY + int(source.integers(6 * 60, 20 * 60)), busiest[key] * shape)
        for day in range(LEARNING, DAYS)
        for shape in shapes
    ]


def fortnight(seed: int = 0) -> Table:
    source, means = np.random.default_rng(seed), ordinary_means()
    planted = planted_surges(source, means.max(axis=0))
    for key, start, surging in planted:
        means[start : start + len(surging), key] = surging
    window, raised = Trending(), []
    alarms = Alarms(window, total=True)
    for minute, counts in enumerate(map(source.poisson, means)):
        window.advance(MONDAY + 60 * minute)
        window.update(np.flatnonzero(counts), counts[counts > 0], at=MONDAY + 60 * minute)
        raised += [(spike.key, (spike.since - MONDAY) / 60) for spike in alarms.fresh()]

    found = sum(any(surge.explains(*alarm) for alarm in raised) for surge in planted)
    early = sum(minute < LEARNING * DAY for _, minute in raised)
    wrong = len(raised) - early - found
    table = Table("Fourteen simulated days, with alarms for all traffic", ["Measure", "Result", "Target"])
    table.add(f"Planted surges flagged, of {len(planted)}", found, against(found, len(planted)))
    table.add("False or repeated alarms after the second day", wrong, against(wrong, 0, at_most=True))
    table.add("Alarms in the first two days", early, "")
    return table
