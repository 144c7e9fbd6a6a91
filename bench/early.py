"""How early a flood of addresses makes the limiter refuse other clients."""

import tempfile
from collections.abc import Iterator

from bench.harness import Table
from bench.limiter import floods


def run() -> Iterator[Table]:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield floods.early_table(folder)
