"""The rate limiter in four processes: its speed beside the storages of `limits`, floods of addresses, and kills."""

import tempfile
from collections.abc import Iterator

from bench.harness import Table


def run() -> Iterator[Table]:
    from bench.limiter import floods, kills, speed  # here, since a test uses `kills` without the peers

    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield speed.table(folder)
        yield floods.memory_table(folder)
        yield kills.table(folder)
