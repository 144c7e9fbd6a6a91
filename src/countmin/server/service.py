"""The parts of a running server, opened and closed together."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from countmin.server.folder import DATABASE, Folder
from countmin.server.ledger import Ledger
from countmin.server.metrics import Metrics
from countmin.server.writer import Writer


class Service(NamedTuple):
    path: Path
    ledger: Ledger
    writer: Writer
    metrics: Metrics


@contextlib.contextmanager
def open_service(folder: Folder) -> Iterator[Service]:
    ledger = Ledger(folder)
    with contextlib.closing(ledger.store):
        metrics = Metrics(ledger.window)
        writer = Writer(ledger, metrics.observe)
        metrics.writable.set_function(lambda: writer.trouble is None)
        metrics.spikes.set_function(lambda: len(ledger.alarms.current()))
        metrics.disk.set_function(lambda: sum(file.stat().st_size for file in folder.path.glob(f"{DATABASE}*")))
        try:
            yield Service(folder.path, ledger, writer, metrics)
        finally:
            writer.stop()
