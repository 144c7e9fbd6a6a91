"""Rare terms that jump or climb in the hour workload, in a Trending with default options."""

import itertools
import time

import numpy as np

from bench import workloads
from bench.harness import Table, against
from bench.window import RATE
from bench.workloads import START
from countmin import Alarms, Trending

SURGE = 1000  # events a minute
TRIPLES_AT = 50 * 60 + 20
ASKED_EVERY = 5  # seconds
CLIMBS_FROM, PLATEAU = 30, 5  # minutes


def mixed(numbers: np.ndarray, keys: list[int], means: object, source: np.random.Generator) -> np.ndarray:
    """The numbers, with a Poisson count of each key among them."""
    extra = np.repeat(np.array(keys, np.int64), source.poisson(means, len(keys)))
    return np.insert(numbers, source.integers(0, len(numbers), len(extra)), extra)


def jumps() -> Table:
    """One rare term starts to surge at each second of the minute, and late in the hour all traffic triples."""
    starts = {workloads.KEYS - 1 - i: 600 + 47 * i for i in range(60)}  # 47 and 60 are coprime
    window, delays, false_alarms, source, asking = Trending(), {}, set(), np.random.default_rng(0), []
    for second in range(3600):
        numbers = workloads.zipf_numbers(RATE * (3 if second >= TRIPLES_AT else 1), seed=second)
        surging = [key for key, start in starts.items() if start <= second < start + 120]
        window.update(mixed(numbers, surging, SURGE / 60, source), at=START + second)
        if (second + 1) % ASKED_EVERY:
            continue
        began = time.process_time()
        spikes = window.spikes()
        asking.append(time.process_time() - began)
        for spike in spikes:
            if starts.get(spike.key, 3600) <= second:
                delays.setdefault(spike.key, second + 1 - starts[spike.key])
            else:
                false_alarms.add((spike.key, spike.since))

    table = Table("Rare terms that jump to 1,000 a minute in the hour workload", ["Measure", "Result", "Target"])
    table.add("Surges flagged, one starting at each second of a bucket", len(delays), against(len(delays), 60))
    slowest = max(delays.values())
    table.add("Seconds to the slowest alarm, asked every 5", slowest, against(slowest, 60, at_most=True))
    wrong = len(false_alarms)
    table.add("False alarms, with all traffic tripled for the last 10 minutes", wrong, against(wrong, 0, at_most=True))
    table.add("Processor time of a question, mean ms", f"{np.mean(asking) * 1e3:.2f}", "")
    return table


def climbs() -> Table:
    """Each term grows exponentially from its usual count a minute, and then stays up for five minutes."""
    plans = list(itertools.product((20, 200), (10, 100, 1000), (10, 30, 60, 120)))
    usual, factors, lengths = np.array(plans, float).T
    keys, window, source = [workloads.KEYS + i for i in range(len(plans))], Trending(), np.random.default_rng(0)
    alarms, lifts, false_alarms = Alarms(window), {}, 0
    for second in range(0, 60 * (CLIMBS_FROM + int(lengths.max()) + PLATEAU), ASKED_EVERY):
        minutes = second / 60 - CLIMBS_FROM
        lift = np.where(minutes < lengths + PLATEAU, factors ** np.clip(minutes / lengths, 0, 1), 1)
        numbers = workloads.zipf_numbers(RATE * ASKED_EVERY, seed=second)
        window.update(mixed(numbers, keys, usual * lift * ASKED_EVERY / 60, source), at=START + second)
        for spike in alarms.fresh():
            if spike.key in keys and minutes > 0 and spike.key not in lifts:
                lifts[spike.key] = lift[keys.index(spike.key)]
            else:
                false_alarms += 1

    table = Table("Terms that climb 10 to 1,000 times in 10 to 120 minutes", ["Measure", "Result", "Target"])
    for base in sorted(set(usual)):
        planted = [key for key, each in zip(keys, usual, strict=True) if each == base]
        found = [lifts[key] for key in planted if key in lifts]
        table.add(
            f"From {base:.0f} a minute: flagged, of {len(planted)}", len(found), against(len(found), len(planted))
        )
        table.add("Times their usual count at the alarm, median", f"{np.median(found):.1f}", "")
    table.add("False or repeated alarms", false_alarms, against(false_alarms, 0, at_most=True))
    return table
