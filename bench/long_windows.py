"""Long windows: a day, a week and 30 days in a Trending with default options, and a week's list from the command."""

import sys
import tempfile
from collections.abc import Iterator

import numpy as np
import pyarrow.csv

from bench import workloads
from bench.harness import Table, against, run_process
from bench.window import RARE, batch_of, measure, true_leaders
from bench.workloads import START
from countmin.text.units import format_duration, parse_duration

EVENTS = 30_000_000
PARTS = 300
ROWS = 300_000
MIDNIGHT = -START % 86400  # seconds into the stream; every default bucket of these windows begins at one


def filled() -> Table:
    parts = [workloads.zipf_numbers(EVENTS // PARTS, seed=part) for part in range(PARTS)]
    truth = np.bincount(np.concatenate(parts), minlength=workloads.KEYS)
    header = ["Window", "Bucket", "True top 100 listed, with the truth in bounds", "Certain"]
    header += ["Mean overcount of rare terms", "Peak resident MB"]
    table = Table(f"Long windows of {EVENTS:,} events", [*header, "Target"])
    for length in ("1d", "7d", "30d"):
        step = int(parse_duration(length)) // PARTS
        batches = (batch_of(part, MIDNIGHT + i * step, step) for i, part in enumerate(parts))
        ours = measure("long", batches, [length, *workloads.vocabulary().take(RARE).to_pylist()])
        overcount = np.mean(ours["estimates"] - truth[RARE])
        contained = sum(lower <= true <= count for lower, true, count in true_leaders(ours["top"], truth))
        certain, peak = sum(entry[3] for entry in ours["top"]), ours["peaks"][0] / 1e6
        verdicts = against(contained, 100), against(certain, 95), against(peak, 100, " MB", at_most=True)
        bucket = format_duration(ours["bucket"])
        table.add(length, bucket, contained, certain, f"{overcount:.1f}", f"{peak:.1f}", "; ".join(verdicts))
    return table


def long_list() -> Table:
    title = f"`countmin trending -n 1000 --window 7d` on {ROWS:,} rows, whole process"
    table = Table(title, ["Bucket", "Output", "Seconds", "Peak MB", "Target"])
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        pyarrow.csv.write_csv(batch_of(workloads.zipf_numbers(ROWS), MIDNIGHT, 7 * 86400), file.name)
        command = [sys.executable, "-m", "countmin", "trending", file.name, "-k", "key", "-t", "time", "-n", "1000"]
        for bucket, form in (("2h", "tsv"), ("1m", "tsv"), ("1m", "json")):
            process = run_process([*command, "--window", "7d", "--bucket", bucket, "--output", form])
            peak = process.peak_bytes / 1e6
            table.add(bucket, form, f"{process.seconds:.1f}", f"{peak:.0f}", against(peak, 150, " MB", at_most=True))
    return table


def run() -> Iterator[Table]:
    yield filled()
    yield long_list()
