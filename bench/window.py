"""The hour workload: 100,000 searches a second over 10 million terms, in a Trending with default options.

The first hour is the workload itself. In a second one, the overcounts are taken each minute as the window slides. A
third follows at a tenth of the rate, to see whether memory grows.
"""

import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from bench import workloads
from bench.harness import Table, against, launcher
from bench.workloads import START

RATE = 100_000
BATCH = 10_000
EXACT_MINUTES = 5
RARE = np.unique(np.random.default_rng(0).integers(100, workloads.KEYS, 2000))  # keys of about 14 searches an hour
MIDDLING = np.arange(len(RARE)) + 30_000  # and of about 700
SCHEMA = pa.schema({"key": pa.string(), "time": pa.timestamp("ms", "UTC")})


def batch_of(numbers: np.ndarray, start: int, seconds: int = 1) -> pa.RecordBatch:
    """The keys of these numbers, spread evenly over some seconds of the stream."""
    times = (START + start) * 1000 + np.arange(len(numbers)) * (seconds * 1000) // len(numbers)
    return pa.record_batch([workloads.vocabulary().take(numbers), times], SCHEMA)


def measure(counter: str, parts: Iterator[pa.RecordBatch], arguments: list[str]) -> Any:
    """Send a stream to a process of bench/hour.py. For the hour workload, each part is one second."""
    command, first = launcher([sys.executable, "-m", "bench.hour", counter, *arguments]), next(parts)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        with pa.ipc.new_stream(process.stdin, first.schema) as writer:
            for second, whole in enumerate(itertools.chain([first], parts)):
                for start in range(0, len(whole), BATCH):
                    note = {"elapsed": str(second + 1)} if start + BATCH >= len(whole) else None
                    writer.write_batch(whole.slice(start, BATCH), note)
        output, errors = process.communicate()
    if process.returncode:
        raise RuntimeError(errors.decode())
    return json.loads(output)


def true_leaders(top: list[list[Any]], truth: np.ndarray) -> list[tuple[int, int, int]]:
    """(lower, true count, count) for each entry that is among the true top 100."""
    leaders = np.argsort(-truth)[:100]
    counts = dict(zip(workloads.vocabulary().take(leaders).to_pylist(), truth[leaders], strict=True))
    return [(lower, counts[key], count) for key, count, lower, _ in top if key in counts]


def run() -> Iterator[Table]:
    truth = np.zeros(workloads.KEYS, np.int64)
    kinds = np.zeros(workloads.KEYS, np.uint8)  # bit 0 for a rare key, and bit 1 for a middling one
    kinds[RARE] |= 1
    kinds[MIDDLING] |= 2
    minutes = np.zeros((120, 2))  # the mean true count of each kind

    def three_hours() -> Iterator[pa.RecordBatch]:
        for second in range(3 * 3600):
            numbers = workloads.zipf_numbers(RATE if second < 7200 else RATE // 10, seed=second)
            if second < 3600:
                np.add.at(truth, numbers, 1)
            if second < 7200:
                minutes[second // 60] += [np.count_nonzero(kinds[numbers] & bit) / len(RARE) for bit in (1, 2)]
            yield batch_of(numbers, second)

    asked = workloads.vocabulary().take(np.concatenate([RARE, MIDDLING]))
    ours = measure("sketch", three_hours(), asked.to_pylist())
    seconds = (batch_of(workloads.zipf_numbers(RATE, seed=second), second) for second in range(60 * EXACT_MINUTES))
    exact = measure("exact", seconds, [])

    found = true_leaders(ours["top"], truth)
    contained = sum(lower <= true <= count for lower, true, count in found)
    widest = max((count - lower) / true for lower, true, count in found) * 100
    certain = sum(entry[3] for entry in ours["top"])
    true_means = [[minutes[end - length : end].sum(axis=0) for length in (60, 5)] for end in range(61, 121)]
    (rare_over, middling_over), (recent_over, _) = (np.array(ours["second_hour"]) - true_means).max(axis=0)
    rate = ours["events"] / ours["seconds"] / 1e6
    first, second, third = (peak / 1e6 for peak in ours["peaks"])

    table = Table(f"The hour workload: {ours['events']:,} events", ["Measure", "Result", "Target"])
    table.add("Million events a second, Arrow keys and times", f"{rate:.1f}", against(rate, 15))
    table.add("Peak resident MB, first hour", f"{first:.1f}", against(first, 100, at_most=True))
    table.add("Peak resident MB, second hour", f"{second:.1f}", against(second, 100, at_most=True))
    table.add("Peak resident MB, third hour", f"{third:.1f}", against(third / second, 1.01, "x", at_most=True))
    table.add("True top 100 listed, with the truth in bounds", contained, against(contained, 100))
    table.add("Widest bounds among them", f"{widest:.4f}%", against(widest, 0.1, "%", at_most=True))
    table.add("Certain", certain, against(certain, 95))
    table.add("Certain among the top 1,000", ours["certain_of_1000"], "")
    table.add("Mean overcount of rare terms, at its worst", f"{rare_over:.1f}", against(rare_over, 30, at_most=True))
    table.add("… over the last 5 minutes", f"{recent_over:.1f}", "")
    table.add("… of terms with about 700 searches", f"{middling_over:.0f}", against(middling_over, 250, at_most=True))
    table.add(
        "`top(100)`, ms", f"{ours['top_seconds'] * 1e3:.1f}", against(ours["top_seconds"] * 1e3, 50, at_most=True)
    )
    alarms = sum(elapsed <= 3600 for _, elapsed in ours["alarms"])
    table.add("False alarms in the hour, asked every 5 s", alarms, against(alarms, 0, at_most=True))
    yield table

    exact_rate, exact_peak = exact["events"] / exact["seconds"] / 1e6, exact["peaks"][0] / 1e6
    title = f"An exact ring of `Counter`s on the first {EXACT_MINUTES} minutes, against countmin on all 60"
    table = Table(title, ["Measure", "Exact ring", "Ratio to countmin"])
    table.add("Million events a second", f"{exact_rate:.1f}", f"{rate / exact_rate:.0f}x slower")
    table.add("Peak resident MB", f"{exact_peak:,.0f}", f"{exact_peak / first:.1f}x larger")
    table.add(
        "Top 100, ms", f"{exact['top_seconds'] * 1e3:,.0f}", f"{exact['top_seconds'] / ours['top_seconds']:.0f}x slower"
    )
    yield table
