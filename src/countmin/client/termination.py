"""A handler of SIGTERM that posts the waiting events before the process ends.

By default SIGTERM ends a program at once, and it is how `multiprocessing.Pool` ends its workers.
"""

import contextlib
import os
import signal
import threading
import weakref

from countmin.client.connection import ServiceError
from countmin.client.outbox import Outbox

# The process that made each outbox. A forked child leaves those of its parent alone.
_processes: weakref.WeakKeyDictionary[Outbox, int] = weakref.WeakKeyDictionary()


def flush_on_termination(outbox: Outbox | None = None) -> None:
    """Have SIGTERM flush this outbox, unless the program has a handler of its own.

    Only the main thread can set a handler. So a client calls this as it is made, even before it has an outbox.
    """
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
