"""Gives the files for a backup of the data folder, while posts go on.

Each board is as a crash at one moment would have left it. Its writer stops only to note which files those are, and
then keeps them as they are until they have been read.
"""

import contextlib
import io
import shutil
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO

from countmin.server.boards.board import Board
from countmin.server.boards.errors import ConflictError, RefusalError
from countmin.server.boards.folder import ACKNOWLEDGED, DATABASE
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.limits import SETTINGS
from countmin.server.boards.registry import Boards
from countmin.storage.histories import HISTORY_MANIFEST

File = tuple[str, IO[bytes]]  # its path in the folder, and its content, which can be read until the next is taken


def files_of(boards: Boards) -> Generator[File, None, None]:
    """Yield the files of every board. A board that is removed before its turn is left out.

    The first file is the default board's database, and the last is its settings. No server opens one without the other,
    so a backup that was cut short cannot pass for a whole one.
    """
    settings = b""
    for board in boards:
        has_begun = False
        try:
            for path, file in _files_of_board(board):
                if (name := path.relative_to(boards.path).as_posix()) == SETTINGS:
                    settings = file.read()
                else:
                    has_begun = True
                    yield name, file
        except (OSError, RefusalError):
            if board in list(boards):
                raise
            if has_begun:
                raise ConflictError(f"the board {board.name!r} was removed while it was copied; run again") from None
    yield SETTINGS, io.BytesIO(settings)


def _files_of_board(board: Board) -> Iterator[tuple[Path, IO[bytes]]]:
    """Yield each of a board's files with its path, all as they were at one moment."""
    folder = board.folder
    opened: dict[Path, IO[bytes]] = {}
    of_history: list[Path] = []  # too many to open at once, so the history is told to keep them

    def hold(ledger: Ledger) -> IO[bytes]:
        """On the writer's thread, keep every file as it is now. Return that of the database."""
        for path in (*folder.path.glob("users-*"), folder.path / SETTINGS):  # these are replaced, and never changed
            opened[path] = held.enter_context(path.open("rb"))
        opened[folder.path / ACKNOWLEDGED] = io.BytesIO((folder.path / ACKNOWLEDGED).read_bytes())
        if history := ledger.history:
            manifest = folder.history / HISTORY_MANIFEST
            opened[manifest] = held.enter_context(manifest.open("rb"))
            names = {file.name for file in history.folder.read_manifest().files()}
            history.folder.being_copied = names
            held.callback(setattr, history.folder, "being_copied", ())
            of_history.extend(folder.history / name for name in sorted(names))
        return ledger.store.freeze()

    with contextlib.ExitStack() as held:
        with tempfile.TemporaryFile(dir=folder.path) as copy:  # so that a slow reader does not keep the log growing
            database = board.between_posts(hold)
            try:
                shutil.copyfileobj(database, copy)
            finally:
                board.between_posts(lambda ledger: ledger.store.thaw())
            yield folder.path / DATABASE, copy
        for path in of_history:
            with path.open("rb") as file:
                yield path, file
        yield from opened.items()
