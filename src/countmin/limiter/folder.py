"""A folder of limiters' files, one for each length of period, in which every request comes with its limit."""

import os

from countmin._kernel.limiter.periods import Periods
from countmin.limiter.file import open_shared
from countmin.limiter.header import ANY_LIMIT, LEAST_MEMORY, LimiterSettings
from countmin.sketches import checks
from countmin.storage.limiters import SUFFIX_IN_FOLDER


class LimiterFolder(dict[int, Periods]):
    """The open files, by the seconds of their periods. Asking for another length opens its file, or makes it."""

    def __init__(self, path: str, memory: int | str) -> None:
        self._path = path
        self._memory = checks.memory(memory, LEAST_MEMORY)
        os.makedirs(path, mode=0o700, exist_ok=True)
        self.open_all()

    def __missing__(self, seconds: int) -> Periods:
        path = os.path.join(self._path, f"{seconds}{SUFFIX_IN_FOLDER}")
        return self.setdefault(seconds, open_shared(path, LimiterSettings.of(ANY_LIMIT, seconds, self._memory)))

    def open_all(self) -> list[Periods]:
        """Open the files that any process has made so far, and return them."""
        names = (name for name in os.listdir(self._path) if name.endswith(SUFFIX_IN_FOLDER))
        lengths = (name.removesuffix(SUFFIX_IN_FOLDER) for name in names)
        return [self[int(seconds)] for seconds in lengths if seconds.isdecimal()]
