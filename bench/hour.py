"""The measured process of the window workloads: it counts the Arrow stream on its input and prints what it found.

It imports nothing but pyarrow and countmin, so that its resident memory is that of a user's process.
"""

import json
import resource
import sys
import time
from collections import Counter, deque

import pyarrow as pa

from countmin import Trending


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def mean_estimates(window: Trending, asked: list[str], last: str | None) -> list[float]:
    """The mean estimate of the first half of these keys, and of the second."""
    estimates, half = window.estimate_many(asked, last), len(asked) // 2
    return [sum(estimates[:half]) / half, sum(estimates[half:]) / half]


def sketch(batches: pa.RecordBatchReader, asked: list[str]) -> dict[str, object]:
    window, seconds, events, peaks, alarms, first_hour = Trending(), 0.0, 0, [], [], {}
    second_hour = []
    for batch, note in batches.iter_batches_with_custom_metadata():
        start = time.perf_counter()
        window.update(batch["key"], at=batch["time"], users=batch["user"] if "user" in batch.schema.names else None)
        seconds += time.perf_counter() - start
        events += len(batch)
        elapsed = int(note[b"elapsed"]) if note else None  # given when a whole second of the stream has ended
        if elapsed and elapsed % 5 == 0:
            alarms += [(spike.key, elapsed) for spike in window.spikes()]
        if asked and elapsed and elapsed % 60 == 0 and 3600 < elapsed <= 7200:
            second_hour.append([mean_estimates(window, asked, last) for last in (None, "5m")])
        if elapsed and elapsed % 3600 == 0:
            start = time.perf_counter()
            top = window.top(100)
            answers = {"top_seconds": time.perf_counter() - start, "top": top}
            answers["certain_of_1000"] = sum(entry.certain for entry in window.top(1000)) if asked else None
            first_hour = first_hour or answers | {"seconds": seconds, "events": events}
            peaks.append(peak_bytes())
    return first_hour | {"peaks": peaks, "alarms": alarms, "second_hour": second_hour}


def long_window(batches: pa.RecordBatchReader, arguments: list[str]) -> dict[str, object]:
    length, *asked = arguments
    window = Trending(length)
    for batch in batches:
        window.update(batch["key"], at=batch["time"])
    estimates = window.estimate_many(asked)
    return {"top": window.top(100), "estimates": estimates, "bucket": window.bucket, "peaks": [peak_bytes()]}


def exact(batches: pa.RecordBatchReader, _: list[str]) -> dict[str, object]:
    ring: deque[tuple[int, Counter[str]]] = deque(maxlen=60)
    seconds, events = 0.0, 0
    for batch in batches:
        minute = batch["time"][0].value // 60_000
        start = time.perf_counter()
        if not ring or ring[-1][0] != minute:
            ring.append((minute, Counter()))
        ring[-1][1].update(batch["key"].to_pylist())
        seconds += time.perf_counter() - start
        events += len(batch)
    peak, start = peak_bytes(), time.perf_counter()
    window: Counter[str] = Counter()
    for _, bucket in ring:
        window.update(bucket)
    window.most_common(100)
    return {"seconds": seconds, "events": events, "peaks": [peak], "top_seconds": time.perf_counter() - start}


if __name__ == "__main__":
    counter = {"sketch": sketch, "long": long_window, "exact": exact}[sys.argv[1]]
    json.dump(counter(pa.ipc.open_stream(sys.stdin.buffer), sys.argv[2:]), sys.stdout)
