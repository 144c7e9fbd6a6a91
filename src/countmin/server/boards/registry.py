"""A server's boards, and the data folder that holds them.

The board `default` is in the folder itself, and each other one in `boards/NAME`.
"""

import contextlib
import os
import re
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from reprlib import repr as brief

from countmin._kernel.core.clock import now
from countmin.server.boards.board import Board
from countmin.server.boards.errors import ConflictError, RefusalError, UnavailableError, UnknownBoardError
from countmin.server.boards.folder import Folder, create, locked
from countmin.server.boards.limits import MOST_BOARDS, NAME, check_name
from countmin.server.boards.settings import Settings, SettingsAsked
from countmin.storage import sync_folder
from countmin.text.units import format_size

DEFAULT = "default"
_REMOVED = ".removed"  # where a board's folder goes, in one step, before it is deleted


class Boards(contextlib.ExitStack):
    """All of a server's boards, by name. Closing it closes them, and gives up the folder's lock.

    Making it takes that lock and checks `options`, which are the default board's. Only `open` writes them, so a first
    start that fails does not bind the next to its options. `total_memory` limits what `put` may add.
    """

    def __init__(
        self,
        path: Path,
        options: SettingsAsked,
        total_memory: int | None = None,
        clock: Callable[[], float] = now,
    ) -> None:
        super().__init__()
        self.path = path
        self._options = options
        self._clock = clock
        self._total_memory = total_memory or _machine_memory() // 2
        self._boards: dict[str, Board] = {}  # replaced, never changed, so that any thread may go through it
        self._changing = threading.Lock()
        if not path.exists():
            Settings.from_options(options)  # bad options make no folder
            create(path)
        Folder(path).read_settings()  # a folder that is no server's gets no lock file
        with contextlib.ExitStack() as unless_read:
            unless_read.enter_context(locked(path))
            self._found = self._read_settings()
            self.push(unless_read.pop_all())
        self.callback(self._close_boards)

    def _read_settings(self) -> dict[str, Settings]:
        """Return the settings of each board in the folder. Raises ValueError if the options do not fit them."""
        names = sorted(path.name for path in self.path.glob("boards/*/") if re.fullmatch(NAME, path.name))
        found = {name: self._folder(name).read_settings() for name in (DEFAULT, *names)}
        found[DEFAULT] = found[DEFAULT] or Settings.from_options(self._options)
        settings = {name: each for name, each in found.items() if each}
        self._started_with(settings[DEFAULT])
        return settings

    def _started_with(self, settings: Settings) -> Settings:
        """Return the default board's settings with what the options of this start add to them."""
        try:
            return settings.changed(self._options, self._clock(), at_start=True)
        except ConflictError as conflict:
            advice = "leave that out to go on with what it holds, or give another --data"
            raise ValueError(f"{self.path} {conflict}; {advice}") from None

    def open(self) -> None:
        """Open every board in the folder, and make the default one if it is new."""
        shutil.rmtree(self.path / "boards" / _REMOVED, ignore_errors=True)
        for name, settings in self._found.items():
            self._open(name, settings)
        self[DEFAULT].change(self._started_with)

    def _open(self, name: str, settings: Settings) -> Board:
        board = Board(name, self._folder(name), settings, self._clock)
        self._boards = self._boards | {name: board}
        return board

    def _close_boards(self) -> None:
        with self._changing:
            for board in self:
                board.close()

    def _folder(self, name: str) -> Folder:
        return Folder(self.path if name == DEFAULT else self.path / "boards" / name)

    def __len__(self) -> int:
        return len(self._boards)

    def __iter__(self) -> Iterator[Board]:
        """Go through the default board, and then the others by name."""
        return iter(sorted(self._boards.values(), key=lambda board: (board.name != DEFAULT, board.name)))

    def __getitem__(self, name: str) -> Board:
        if board := self._boards.get(name):
            return board
        raise UnknownBoardError(f"there is no board {brief(name)}; GET /boards lists them, and PUT makes one")

    def put(self, name: str, options: SettingsAsked) -> tuple[Board, bool]:
        """Make a board with these options, or change the one of that name. Return it, and whether it was made now."""
        check_name(name)
        with self._changing:
            if board := self._boards.get(name):
                board.change(lambda settings: self._changed(name, settings, options))
                return board, False
            if len(self) >= MOST_BOARDS:
                raise ConflictError(f"a server has up to {MOST_BOARDS} boards; remove one, or start another server")
            if self._folder(name).holds_board:
                raise ConflictError(
                    f"a board {name!r} was put in the data folder by hand; restart the server to open it"
                )
            settings = Settings.from_options(options._replace(seed=self[DEFAULT].settings.seed))
            self._check_memory(settings.nbytes)
            try:
                return self._open(name, settings), True
            except (OSError, sqlite3.Error, MemoryError, ValueError) as error:
                with contextlib.suppress(RefusalError):
                    self._discard(self._folder(name).path)
                raise UnavailableError(f"cannot make the board ({error!r}); ask again later") from None

    def _changed(self, name: str, settings: Settings, options: SettingsAsked) -> Settings:
        try:
            changed = settings.changed(options, self._clock())
        except ConflictError as conflict:
            raise ConflictError(f"the board {name!r} {conflict}; leave that out, or make another board") from None
        self._check_memory(changed.nbytes - settings.nbytes)
        return changed

    def _check_memory(self, more: int) -> None:
        taken = sum(board.settings.nbytes for board in self)
        if more > 0 and taken + more > self._total_memory:
            raise ConflictError(
                f"this needs {format_size(more)}, and the boards have {format_size(taken)} of the "
                f"{format_size(self._total_memory)} that they may; give less memory, remove a board, "
                "or start the server with a larger --total-memory"
            )

    def remove(self, name: str) -> None:
        """Delete a board with all that it holds."""
        if name == DEFAULT:
            raise ConflictError("the board 'default' cannot be removed; to begin anew, start with another --data")
        with self._changing:
            board = self[name]
            self._boards = {other: each for other, each in self._boards.items() if other != name}
            board.close()
            try:
                self._discard(board.folder.path)
            except UnavailableError:
                self._open(name, board.settings)
                raise

    @staticmethod
    def _discard(path: Path) -> None:
        """Delete a board's folder. It is renamed first, so that a crash never leaves half of a board."""
        removed = path.with_name(_REMOVED)
        shutil.rmtree(removed, ignore_errors=True)
        try:
            path.rename(removed)
        except OSError as error:
            raise UnavailableError(f"cannot remove the board ({error.strerror}); ask again later") from None
        sync_folder(path.parent)
        shutil.rmtree(removed, ignore_errors=True)


def _machine_memory() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
