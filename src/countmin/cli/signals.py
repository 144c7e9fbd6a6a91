"""Ctrl-C and SIGTERM as a request to stop reading, or to end in good order."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from countmin import Rows

ONE_SIGNAL = 1  # seconds within which two signals are one: `timeout` signals its child, and then the whole group


@contextmanager
def signals_stop(rows: Rows) -> Iterator[None]:
    """The first signal stops the rows between two batches, so that the answer is whole. A second one ends the run."""
    impatient_from = math.inf

    def stop(*_: object) -> None:
        nonlocal impatient_from
        if time.monotonic() > impatient_from:
            impatient_from = math.inf
            raise KeyboardInterrupt
        if not rows.stopped:
            impatient_from = time.monotonic() + ONE_SIGNAL
            rows.stop()

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


@contextmanager
def termination_interrupts() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C does, so that unfinished files are removed."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
