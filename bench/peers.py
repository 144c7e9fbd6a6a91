"""The peers, each at the same bytes as the sketch that it stands beside, and the loops that drive them."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import bounter
import datasketches
import heavykeeper
import madoka

from bench.harness import timed

MIB = 1 << 20
DEPTH = 4


def new_datasketches(size: int = MIB) -> Any:
    return datasketches.count_min_sketch(DEPTH, size // (8 * DEPTH))  # 64-bit counters


def new_bounter(size: int = MIB) -> Any:
    return bounter.CountMinSketch(width=size // (4 * DEPTH), depth=DEPTH)  # 32-bit counters, conservative


def new_madoka(size: int = MIB) -> Any:
    return madoka.Sketch(width=size // 8, k=0)  # always depth 3; a cell of all its rows is 8 bytes


def new_heavykeeper(size: int = MIB) -> Any:
    return heavykeeper.HeavyKeeper(100, size // (16 * DEPTH), DEPTH, 0.9)  # a 64-bit fingerprint and count a cell


def each(call: Callable[[Any], object], keys: Iterable[Any]) -> None:
    for key in keys:
        call(key)


def update_trials(keys: list[Any], size: int = MIB) -> dict[str, Callable[[], float]]:
    """Each peer's fastest way to count a list. Only two of them take integers."""
    trials = {
        "`collections.Counter` (exact, unbounded)": timed(lambda exact: exact.update(keys), Counter),
        "datasketches `update` loop": timed(lambda peer: each(peer.update, keys), lambda: new_datasketches(size)),
    }
    if isinstance(keys[0], str):
        trials["bounter `update`"] = timed(lambda peer: peer.update(keys), lambda: new_bounter(size))
        trials["heavykeeper `add_bulk`"] = timed(lambda peer: peer.add_bulk(keys), lambda: new_heavykeeper(size))
    return trials
