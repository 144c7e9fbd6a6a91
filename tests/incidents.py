"""Traffic with incidents in it, as the counts of one bucket after another: Poisson, over 500 Zipf keys."""

import numpy as np

KEYS = [f"key {rank}" for rank in range(1, 501)]
_SHARES = 1 / np.arange(1, 501) / sum(1 / np.arange(1, 501))


class Traffic:
    def __init__(self, rate=6000, seed=0):
        self._rate, self._source = rate, np.random.default_rng(seed)

    def bucket(self, level=1, **means):
        """The ordinary keys at `level` times their rate, and others with these means."""
        counts = self._source.poisson([*(level * self._rate * _SHARES), *means.values()]).tolist()
        return {key: count for key, count in zip([*KEYS, *means], counts, strict=True) if count}

    def course(self, means, key="k"):
        """Ordinary traffic, beside one key with these means."""
        return [self.bucket(**{key: mean}) for mean in means]


def climb(usual, factor, buckets):
    return (usual * factor ** (np.arange(1, buckets + 1) / buckets)).tolist()
