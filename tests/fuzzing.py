"""Seeded fuzzing: a few rounds by default, and as many as fit in COUNTMIN_FUZZ_SECONDS if that is set."""

import itertools
import os
import random
import time


def rounds(usual):
    """A generator of random numbers for each round. Round n always gets the same one."""
    deadline = time.monotonic() + float(os.environ.get("COUNTMIN_FUZZ_SECONDS", 0))
    for seed in itertools.count():
        if seed >= usual and time.monotonic() >= deadline:
            return
        yield random.Random(seed)
