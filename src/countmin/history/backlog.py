"""Events of other hours than the open one, sorted by hour into a temporary file.

Opening an hour costs as much as counting some 100,000 events, so each is opened once for all that it has waiting.
"""

import os
import struct
import tempfile
from collections.abc import Callable
from typing import IO

_LINK = struct.Struct("<qq")  # the offset and the size of the hour's previous chunk
_NONE = 0, 0


class Backlog:
    """Each chunk leads to the one before it, so memory holds only an hour's last. A failed call loses nothing."""

    def __init__(self, folder: str) -> None:
        self._folder, self._end = folder, 0
        self._file: IO[bytes] | None = None
        self._last: dict[int, tuple[int, int]] = {}

    def starts(self) -> list[int]:
        return sorted(self._last)

    def put(self, chunks: dict[int, bytes]) -> None:
        """Chunks go by the start of their hour."""
        self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=self._folder)  # noqa: SIM115
        last, end = {}, self._end
        with open(self._file.fileno(), "wb", closefd=False) as file:
            file.seek(end)
            for start, chunk in chunks.items():
                size = file.write(_LINK.pack(*self._last.get(start, _NONE))) + file.write(chunk)
                last[start], end = (end, size), end + size
        self._last.update(last)
        self._end = end

    def take(self, start: int, count: Callable[[bytes], None]) -> None:
        while self._file and (place := self._last.get(start, _NONE)) != _NONE:
            data = os.pread(self._file.fileno(), place[1], place[0])
            self._last[start] = _LINK.unpack_from(data)
            count(data[_LINK.size :])
        self._last.pop(start, None)
        if not self._last:
            self.close()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._end, self._last = None, 0, {}
