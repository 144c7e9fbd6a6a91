"""A copy of the data folder as a tar archive. If it fails on the way, its last file is FAILED, and says why."""

import asyncio
import contextlib
import io
import tarfile
import time
from collections.abc import Generator, Iterator
from typing import IO

from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from countmin.server.boards import backup
from countmin.server.boards.errors import UnavailableError
from countmin.server.boards.limits import BACKUP_FAILED
from countmin.server.boards.registry import Boards
from countmin.server.boards.window import blocks_of

PATIENCE = 60  # seconds for the reader to take a block


class Backups:
    def __init__(self, boards: Boards) -> None:
        self._boards, self._under_way = boards, asyncio.Lock()

    async def send(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(PATIENCE):
                await send(message)

        if self._under_way.locked():
            raise UnavailableError("another backup is under way; ask again when it has ended")
        async with self._under_way:
            with contextlib.closing(_archive(self._boards)) as blocks, contextlib.suppress(TimeoutError):
                headers = {"Content-Disposition": "attachment; filename=countmin.tar", "X-Accel-Buffering": "no"}
                await StreamingResponse(blocks, 200, headers, "application/x-tar")(scope, receive, send_in_time)


def _archive(boards: Boards) -> Generator[bytes, None, None]:
    with contextlib.closing(backup.files_of(boards)) as files:
        while True:
            try:
                name, file = next(files)
            except StopIteration:
                break
            except (OSError, ValueError) as error:
                name, file = BACKUP_FAILED, io.BytesIO(str(error).encode(errors="replace"))
            yield from _member(name, file)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _member(name: str, file: IO[bytes]) -> Iterator[bytes]:
    header = tarfile.TarInfo(name)
    header.size, header.mode, header.mtime = file.seek(0, io.SEEK_END), 0o600, int(time.time())
    yield header.tobuf()
    yield from blocks_of(file)
    yield bytes(-header.size % tarfile.BLOCKSIZE)
