"""The hour workload with a user on every event, a bot that repeats one rare term, and a crowd that takes up another.

The stream goes on for a second hour, in which the window takes the last of its memory.
"""

import itertools
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from bench import workloads
from bench.harness import Table, against
from bench.window import BATCH, RATE, batch_of, measure
from bench.workloads import USERS
from countmin import Trending

BOT_TERM, BOT_FROM, BOT_RATE = workloads.KEYS - 1, 10 * 60, 1000  # events a second
CROWD_TERM, CROWD_FROM, CROWD_RATE = workloads.KEYS - 2, 30 * 60 + 40, 1000 / 60  # users a second
COMPARED_MINUTES = 20


def two_hours() -> Iterator[pa.RecordBatch]:
    names, source = pa.array([f"user{number}" for number in range(USERS + 1)]), np.random.default_rng(0)
    for second in range(2 * 3600):
        bots, crowd = BOT_RATE * (second >= BOT_FROM), source.poisson(CROWD_RATE) * (second >= CROWD_FROM)
        places = source.integers(0, RATE, bots + crowd)
        keys = np.insert(workloads.zipf_numbers(RATE, seed=second), places, [BOT_TERM] * bots + [CROWD_TERM] * crowd)
        added = np.append(np.full(bots, USERS), source.integers(0, USERS, crowd))
        users = np.insert(source.integers(0, USERS, RATE), places, added)
        yield batch_of(keys, second).append_column("user", names.take(users))


def speed_against_no_users() -> float:
    """Two windows take turns to count each second, one with its users and one without, so both meet the same noise."""
    windows, seconds = {True: Trending(), False: Trending()}, {True: 0.0, False: 0.0}
    for second, whole in enumerate(itertools.islice(two_hours(), 60 * COMPARED_MINUTES)):
        batches = [whole.slice(start, BATCH) for start in range(0, len(whole), BATCH)]
        for has_users in (True, False) if second % 2 else (False, True):
            start = time.perf_counter()
            for batch in batches:
                windows[has_users].update(batch["key"], at=batch["time"], users=batch["user"] if has_users else None)
            seconds[has_users] += time.perf_counter() - start
    return seconds[False] / seconds[True]


def run() -> Iterator[Table]:
    bot, crowd = workloads.vocabulary().take([BOT_TERM, CROWD_TERM]).to_pylist()
    ours = measure("sketch", two_hours(), [])
    rate = ours["events"] / ours["seconds"] / 1e6
    ratio = speed_against_no_users()
    listed = sum(key == bot for key, *_ in ours["top"])
    bot_spikes = sum(key == bot for key, _ in ours["alarms"])
    delay = min((elapsed - CROWD_FROM for key, elapsed in ours["alarms"] if key == crowd), default=np.inf)
    others = len({key for key, _ in ours["alarms"]} - {bot, crowd})

    table = Table(f"The hour workload from 2 million users: {ours['events']:,} events", ["Measure", "Result", "Target"])
    table.add("Million events a second, Arrow keys, times and users", f"{rate:.1f}", against(rate, 15))
    name = f"Speed against the same events without users, in the first {COMPARED_MINUTES} minutes"
    table.add(name, f"{ratio:.2f}x", against(ratio, 0.6, "x"))
    for name, peak in zip(("first", "second"), ours["peaks"], strict=True):
        table.add(f"Peak resident MB, {name} hour", f"{peak / 1e6:.1f}", against(peak / 1e6, 100, at_most=True))
    verdict = against(listed, 0, at_most=True)
    table.add("A rare term that one user sends 1,000 times a second: places in the top 100", listed, verdict)
    table.add("Its spikes, asked every 5 s", bot_spikes, against(bot_spikes, 0, at_most=True))
    verdict = against(delay, 60, at_most=True)
    table.add("A rare term that 1,000 users a minute take up: seconds to its spike", delay, verdict)
    table.add("Other terms with a spike", others, against(others, 0, at_most=True))
    yield table
