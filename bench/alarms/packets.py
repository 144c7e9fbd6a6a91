"""Steady flows from Zipf addresses, counted by their packets' lognormal bytes, in a Trending with default options."""

from collections.abc import Iterable

import numpy as np

from bench.harness import Table, against
from countmin import Alarms, Trending

ADDRESSES, PACKETS = 100_000, 20_000  # the packets are those of a minute
FLOODER = -1
QUIET = 120  # minutes
FLOOD_SHARES = 0.01, 0.03, 0.1, 0.3, 1  # of the ordinary packets, in one minute after another


def alarms_by_minute(
    sigma: float, flood_shares: Iterable[float], addresses: int = ADDRESSES, packets: int = PACKETS, seed: int = 0
) -> list[list[int | None]]:
    """The keys of each minute's alarms, when FLOODER adds these shares of packets of the ordinary sizes."""
    source, window, raised = np.random.default_rng(seed), Trending(), []
    alarms = Alarms(window, total=True)
    popularity = np.cumsum(np.arange(1, addresses + 1) ** -1.1)
    for minute, share in enumerate(flood_shares):
        ordinary = np.searchsorted(popularity, source.uniform(0, popularity[-1], packets))
        senders = source.permutation(np.append(ordinary, np.full(round(share * packets), FLOODER)))
        sizes = np.ceil(source.lognormal(6, sigma, len(senders))).astype(np.int64)
        window.update(senders, sizes, at=60 * minute)
        raised.append([spike.key for spike in alarms.fresh()])
    return raised


def weighted() -> Table:
    table = Table("Addresses weighted by lognormal bytes", ["Measure", "Result", "Target"])
    for sigma in (1, 1.5, 2):
        raised = alarms_by_minute(sigma, [*[0] * QUIET, *FLOOD_SHARES])
        wrong = sum(map(len, raised[:QUIET]))
        flagged = [share for share, keys in zip(FLOOD_SHARES, raised[QUIET:], strict=True) if FLOODER in keys]
        table.add(f"Sigma {sigma}: false alarms in two hours", wrong, against(wrong, 0, at_most=True))
        table.add(
            "Least flood that is flagged, as a share of the packets", f"{flagged[0]:.0%}" if flagged else "none", ""
        )
    return table
