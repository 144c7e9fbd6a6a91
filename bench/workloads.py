"""The streams that the benchmark counts. All are seeded."""

import functools

import numpy as np
import pyarrow as pa

KEYS = 10_000_000
EVENTS = 10_000_000


@functools.cache
def vocabulary() -> pa.Array:
    """10 million distinct keys of 6 to 14 ASCII letters. Key number i has rank i + 1."""
    random = np.random.default_rng(1)
    letters = random.integers(0, 26, (KEYS, 14), dtype=np.uint8)
    identity = random.permutation(KEYS)
    for place in range(5):  # 26**5 is above KEYS
        identity, letters[:, place] = np.divmod(identity, 26)
    lengths = random.integers(6, 15, KEYS)
    text = (letters + ord("a"))[np.arange(14) < lengths[:, None]]
    offsets = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    return pa.StringArray.from_buffers(KEYS, pa.py_buffer(offsets), pa.py_buffer(text))


@functools.cache
def _harmonic(keys: int) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(1 / np.arange(1, keys + 1))])


def zipf_numbers(events: int = EVENTS, seed: int = 0, keys: int = KEYS) -> np.ndarray:
    """Key numbers drawn with probability proportional to 1 / rank."""
    harmonic = _harmonic(keys)
    mass = np.random.default_rng(seed).random(events) * harmonic[-1]
    # H(k) is just above ln(k + 1/2) + gamma. Inverting that is one too high now and then, and only for leading ranks.
    ranks = np.clip(np.ceil(np.exp(mass - np.euler_gamma) - 0.5), 1, keys).astype(np.int64)
    ranks -= (ranks > 1) & (ranks <= 4096) & (harmonic[np.minimum(ranks - 1, min(keys, 4096))] >= mass)
    return ranks - 1


def flat_numbers(events: int = EVENTS, seed: int = 0, keys: int = KEYS) -> np.ndarray:
    return np.random.default_rng(seed).integers(0, keys, events)


def zipf(events: int = EVENTS, seed: int = 0) -> pa.Array:
    """The standard workload, as Arrow strings. Longer streams are parts with different seeds."""
    return vocabulary().take(zipf_numbers(events, seed))
