"""A day of visits to a site, which no other section uses and nothing was tuned to."""

import functools

import numpy as np
import pyarrow as pa

from bench.workloads import START

SIZES = (2_000, 2_000_000)
MIDNIGHT = START - START % 86_400
SECTIONS = ("shop", "help/faq", "blog/2025/03", "größen", "商品")
COUNTRIES = 180


@functools.cache
def visits(rows: int) -> pa.Table:
    """Pages of 10 to 70 bytes with a Pareto tail, in the order of time. Some of them are not ASCII."""
    random = np.random.default_rng(33)
    numbers = (random.pareto(0.35, rows) * 20).clip(max=10**9).astype(np.int64).tolist()
    pages = [f"/{SECTIONS[n % len(SECTIONS)]}/{'item-' * (n % 9)}{n:x}.html" for n in numbers]
    addresses = (np.array(numbers) * 2_654_435_761 % 2**32).tolist()
    return pa.table(
        {
            "time": MIDNIGHT + np.sort(random.integers(0, 86_400, rows)),
            "page": pages,
            "user": [f"visitor-{n}" for n in random.integers(0, rows // 5, rows).tolist()],
            "country": [f"c{n}" for n in (random.zipf(1.5, rows) % COUNTRIES).tolist()],
            "ip": [".".join(map(str, address.to_bytes(4))) for address in addresses],
        }
    )
