"""SIGTERM ends a program at once, as `multiprocessing.Pool` ends its workers. This posts the waiting events first."""

import contextlib
import os
import signal
import threading
import weakref

from countmin.client.connection import ServiceError
from countmin.client.outbox import Outbox

_processes: weakref.WeakKeyDictionary[Outbox, int] = weakref.WeakKeyDictionary()


def flush_on_termination(outbox: Outbox | None = None) -> None:
    """A program's own handler stays. Only the main thread can set one."""
    if outbox is not None:
        _processes[outbox] = os.getpid()
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _flush_and_end)


def _flush_and_end(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a second one does not wait
    for outbox, process in list(_processes.items()):
        if process == os.getpid():
            with contextlib.suppress(ServiceError):
                outbox.flush()
    signal.raise_signal(signal.SIGTERM)
