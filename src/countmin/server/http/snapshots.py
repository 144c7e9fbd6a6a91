"""A window as a download.

It is saved to a nameless file first. So it is of one moment, takes no second copy in memory, and a slow reader holds
up nobody.
"""

import asyncio
import contextlib
import tempfile
from pathlib import Path
from typing import IO

from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from countmin.server.boards.errors import UnavailableError
from countmin.server.boards.window import BoardWindow, blocks_of

AT_ONCE = 4  # bounds the disk that they take
PATIENCE = 600  # seconds for a download


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._downloads = asyncio.Semaphore(AT_ONCE)

    async def send(self, window: BoardWindow, scope: Scope, receive: Receive, send: Send) -> None:
        if self._downloads.locked():
            raise UnavailableError(f"{AT_ONCE} snapshots are being downloaded; ask again in a moment")
        async with self._downloads:
            try:
                file = await asyncio.to_thread(self._save, window)
            except OSError as error:
                raise UnavailableError(f"cannot write the snapshot in the data folder ({error.strerror})") from None
            with file, contextlib.suppress(TimeoutError):
                headers = {"Content-Length": str(file.tell()), "Content-Disposition": "attachment; filename=window.cms"}
                async with asyncio.timeout(PATIENCE):
                    await StreamingResponse(blocks_of(file), 200, headers, "application/octet-stream")(
                        scope, receive, send
                    )

    def _save(self, window: BoardWindow) -> IO[bytes]:
        with contextlib.ExitStack() as unless_saved:
            file = unless_saved.enter_context(tempfile.TemporaryFile(dir=self._folder))
            with tempfile.TemporaryFile(dir=self._folder) as scratch:
                window.write_to(file, scratch)
            file.flush()
            unless_saved.pop_all()
        return file
