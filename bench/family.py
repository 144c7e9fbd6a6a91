"""The other sketches: their speed, and which estimate errs least at equal memory."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import datasketches
import numpy as np

from bench import peers, workloads
from bench.harness import Table, against, interleave, real_data, timed, writing
from countmin import CountMinSketch, CountSketch, MisraGries, PrefixSketch, RangeSketch

PLOT = Path(__file__).parent.parent / "docs" / "error-by-memory.png"
SIZES = [1024 << 2 * step for step in range(6)]
SHOWN = 16 << 10
LOG_CAPACITY = 12  # datasketches keeps 0.75 * 2**12 keys
ESTIMATORS = ("Count-Min, plain", "Count-Min, conservative", "Count-Min, mean-min", "Count Sketch")

Errors = dict[str, dict[str, dict[int, float]]]  # by data, estimator and memory


def speed() -> Table:
    numbers = workloads.zipf_numbers()
    keys = workloads.vocabulary().take(numbers).to_pylist()
    addresses = np.random.default_rng(0).integers(0, 2**32, workloads.KEYS, dtype=np.uint32)[numbers]
    capacity = 3 * 2**LOG_CAPACITY // 4
    seconds = interleave(
        {
            "count-min": timed(lambda peer: peers.each(peer.update, keys), peers.new_datasketches),
            "frequent": timed(
                lambda peer: peers.each(peer.update, keys), lambda: datasketches.frequent_strings_sketch(LOG_CAPACITY)
            ),
            "signed": timed(lambda sketch: sketch.update(keys), lambda: CountSketch(memory="1MiB")),
            "misra": timed(lambda sketch: sketch.update(keys), lambda: MisraGries(capacity)),
            "range": timed(lambda sketch: sketch.update(addresses), lambda: RangeSketch(bits=32)),
            "prefix": timed(lambda sketch: sketch.update(keys), PrefixSketch),
        },
        repeats=3,
    )
    ns = {name: each / len(keys) * 1e9 for name, each in seconds.items()}
    table = Table("The other sketches on zipf", ["What", "ns a key", "Measure", "Target"])
    for name, mine, peer, called, least in (
        ("`CountSketch.update(list)`, 1 MiB", "signed", "count-min", "Count-Min loop", 3),
        (f"`MisraGries({capacity}).update(list)`", "misra", "frequent", "`frequent_strings_sketch` loop", 2),
    ):
        ratio = ns[peer] / ns[mine]
        table.add(name, f"{ns[mine]:.1f}", f"{ratio:.1f}x datasketches' {called}", against(ratio, least, "x"))
    rate = 1000 / ns["range"]
    table.add(
        "`RangeSketch(32).update(NumPy)`", f"{ns['range']:.1f}", f"{rate:.1f} million keys a second", against(rate, 5)
    )
    table.add("`PrefixSketch().update(list)`", f"{ns['prefix']:.1f}", "", "")
    return table


def streams() -> dict[str, list[object]]:
    found: dict[str, list[object]] = {
        "flat": workloads.flat_numbers(2_000_000, keys=100_000).tolist(),
        "Zipf": workloads.zipf_numbers(2_000_000, keys=1_000_000).tolist(),
    }
    if data := real_data():
        with open(data / "bing-searches" / "queries.tsv", encoding="utf-8-sig", newline="") as file:
            found["Bing searches"] = [
                row["Query"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            ]
    return found


def mean_errors(keys: list[object]) -> dict[str, dict[int, float]]:
    """The mean absolute error over a sample of the distinct keys."""
    truth = Counter(keys)
    distinct = list(truth)
    sample = [distinct[i] for i in np.random.default_rng(0).permutation(len(distinct))[:5000]]
    errors: dict[str, dict[int, float]] = {name: {} for name in ESTIMATORS}
    for size in SIZES:
        sketches = CountMinSketch(memory=size), CountMinSketch(memory=size, conservative=True), CountSketch(memory=size)
        for sketch in sketches:
            sketch.update(keys)
        plain, conservative, signed = (sketch.estimate_many(sample) for sketch in sketches)
        mean_min = [sketches[0].estimate(key, method="mean-min") for key in sample]
        for name, found in zip(ESTIMATORS, (plain, conservative, mean_min, signed), strict=True):
            errors[name][size] = float(np.mean(np.abs(np.array(found) - [truth[key] for key in sample])))
    return errors


def plot(errors: Errors) -> None:
    import matplotlib.pyplot as plt

    figure, panels = plt.subplots(1, len(errors), figsize=(4 * len(errors), 3.6), sharey=True, layout="constrained")
    for panel, (data, by_estimator) in zip(panels, errors.items(), strict=True):
        for (name, by_size), marker in zip(by_estimator.items(), "os^D", strict=True):
            panel.plot([size >> 10 for size in by_size], list(by_size.values()), marker=marker, label=name)
        panel.set(title=data, xscale="log", xlabel="memory (KiB)")
        panel.set_yscale("symlog", linthresh=0.1)
        panel.set_xticks([size >> 10 for size in SIZES], [str(size >> 10) for size in SIZES])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set(ylabel="mean absolute error of a key", ylim=(0, None))
    panels[-1].legend()
    figure.savefig(PLOT, dpi=90)


def run() -> Iterator[Table]:
    yield speed()
    errors = {data: mean_errors(keys) for data, keys in streams().items()}
    table = Table("Mean absolute error at equal memory; the least is bold", ["Data", "Memory", *ESTIMATORS])
    for data, by_estimator in errors.items():
        for size in (SHOWN, 16 * SHOWN):
            row = [by_estimator[name][size] for name in ESTIMATORS]
            table.add(data, f"{size >> 10} KiB", *(f"**{e:,.2f}**" if e == min(row) else f"{e:,.2f}" for e in row))
    yield table
    if writing():
        plot(errors)
