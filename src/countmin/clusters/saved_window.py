"""A saved Trending to which streaming queries add their batches, each batch once."""

import fcntl
import os
from collections.abc import Callable

from countmin.clusters.sink_calls import SinkCall
from countmin.errors import IncompatibleSketchError
from countmin.trending.trending import Trending


class SavedWindow:
    """The window in the file at `path`, which is like `like` and runs on `clock`. The file need not exist yet.

    Each query's last batch number is in the window's metadata, so one atomic write stores both the counts and the fact
    that they were added.
    """

    def __init__(self, path: str, like: Trending, clock: str) -> None:
        self._path, self._like, self._clock = os.path.realpath(path), like, clock
        if not os.path.isdir(os.path.dirname(self._path)):
            raise FileNotFoundError(f"cannot save to {path!r}: it must be in a folder that exists on the driver")

    def load(self) -> Trending:
        empty = self._like.empty_like()
        if not os.path.exists(self._path):
            return empty
        window = Trending.load(self._path)
        way_out = "pass the like= and time= that it was started with, or save to another path"
        if window.clock not in (None, self._clock):
            clocks = f"the {window.clock} clock, not the {self._clock} clock"
            raise IncompatibleSketchError(f"{self._path} runs on {clocks}; {way_out}")
        try:
            empty.merge(window.empty_like())
        except IncompatibleSketchError:
            found = f"a {window!r}, which is unlike a {empty!r}"
            raise IncompatibleSketchError(f"{self._path} holds {found}; {way_out}") from None
        return window

    def add_once(self, call: SinkCall, count: Callable[[Trending], Trending]) -> bool:
        """Add what `count` makes of the batch, given the window so far. False if the batch was added before."""
        folder, name = os.path.split(self._path)
        with open(os.path.join(folder, f".{name}.lock"), "a") as lock:  # queries may be threads or processes
            fcntl.flock(lock, fcntl.LOCK_EX)
            window, entry = self.load(), call.entry_in(self._path)
            if call.batch <= int(window.metadata.get(entry, -1)):
                return False
            window.merge(count(window))
            window.metadata[entry] = str(call.batch)
            window.save(self._path)
        return True
