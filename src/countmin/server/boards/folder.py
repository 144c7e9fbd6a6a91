"""A board's folder: its settings, its database, the number of its last acknowledged commit, its users and its history.

The settings have a file of their own, so that a start which does not fit them is refused before the database is opened.
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from countmin.server.boards.limits import SETTINGS
from countmin.server.boards.migration import upgraded_settings
from countmin.server.boards.settings import FORMAT, Settings
from countmin.storage import atomic_write, lock_folder, sync_folder

DATABASE = "events.sqlite"
ACKNOWLEDGED = "acknowledged"  # has the number of the last row of the journal that a sender was told of
LOCK = "lock"


class Folder:
    """Knows where a board's files are, and reads and writes the small ones."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / DATABASE
        self.history = path / "history"
        self._settings = path / SETTINGS
        self._acknowledged_file: int | None = None  # a descriptor

    def read_settings(self) -> Settings | None:
        """Return the board's settings, or None if none was made here. Raises ValueError if it cannot be opened."""
        if not self._settings.exists():
            if self.database.exists():
                raise ValueError(
                    f"{self.path} has {DATABASE} without its {SETTINGS}; put it back, or give another --data"
                )
            return None
        try:
            # The standard library's JSON, since a hidden term may hold the escape of a stray byte.
            saved = json.loads(self._settings.read_bytes())
            if (version := saved["format"]) in range(1, FORMAT + 1):
                settings = msgspec.convert(saved if version == FORMAT else upgraded_settings(saved), Settings)
                settings.check()
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{self._settings} is not a server's ({error}); give another --data") from None
        if version not in range(1, FORMAT + 1):
            raise ValueError(f"{self.path} is in format {version}, and this release reads {FORMAT}; upgrade countmin")
        has_database = self.database.exists() and self.database.stat().st_size > 0
        if not has_database and not self.is_unused:
            raise self.damage("it is missing or empty")
        return settings

    def create_files(self, settings: Settings) -> None:
        """Make a board's files, unless it has them. The database may be made after this."""
        if not self._settings.exists():
            create(self.path)
            with atomic_write(self.path / ACKNOWLEDGED) as file:
                file.write(_commit_note(0))
            self.write_settings(settings)

    @property
    def holds_board(self) -> bool:
        return self._settings.exists() or self.database.exists()

    @property
    def is_unused(self) -> bool:
        """Whether it is known that no post was ever acknowledged."""
        return self._acknowledged() == 0

    def write_settings(self, settings: Settings) -> None:
        with atomic_write(self._settings) as file:
            file.write(json.dumps(msgspec.to_builtins(settings), indent=2).encode() + b"\n")

    def users_of(self, span: int) -> Path:
        """Return the file of the repeat filter of the window of this span."""
        return self.path / f"users-{span}"

    def remove_unfinished_files(self) -> None:
        for file in self.path.glob(".countmin-*.tmp"):
            file.unlink()

    def note_commit(self, number: int) -> None:
        """Note the number of the journal's last committed row, so that a start can tell if the database has lost any.

        The note is not synced, so it may lag the database. It leads only after such a loss.
        """
        with contextlib.suppress(OSError):
            if self._acknowledged_file is None:
                self._acknowledged_file = os.open(self.path / ACKNOWLEDGED, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._acknowledged_file, _commit_note(number), 0)

    def close(self) -> None:
        if self._acknowledged_file is not None:
            os.close(self._acknowledged_file)
            self._acknowledged_file = None

    def check_commit(self, number: int) -> None:
        """Refuse a database that ends at this commit, if a later one was acknowledged."""
        if number < (self._acknowledged() or 0):
            raise ValueError(
                f"{self.database} lacks events that were acknowledged: its {DATABASE}-wal was lost or damaged, or it "
                f"is an older copy; put that right, or remove {self.path / ACKNOWLEDGED} to go on with what is left"
            )

    def _acknowledged(self) -> int | None:
        try:
            return int((self.path / ACKNOWLEDGED).read_bytes())
        except (FileNotFoundError, ValueError):  # a loss of power may leave it blank
            return None

    def damage(self, cause: object) -> ValueError:
        """Return the error for a database that cannot be opened, with the ways out."""
        return ValueError(
            f"cannot open {self.database}: {cause}; put that right or restore a copy of the folder, "
            f"or remove its {SETTINGS} and {DATABASE}* to do without this board's counts"
        )

    def disk_bytes(self) -> int:
        """Return the size of the database and its log, the users and the history."""
        size = 0
        for pattern in (f"{DATABASE}*", "users-*", "history/*"):
            for file in self.path.glob(pattern):
                with contextlib.suppress(FileNotFoundError):  # it has just been replaced, or the board is being removed
                    size += file.stat().st_size
        return size


def _commit_note(number: int) -> bytes:
    """Return the content of ACKNOWLEDGED. Its width is fixed, so that each note overwrites all of the last."""
    return b"%020d\n" % number


def create(path: Path) -> None:
    """Make the folder, so that it outlasts a loss of power."""
    if not path.exists():
        create(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other servers out until the block or the process ends, however it ends."""
    try:
        descriptors = lock_folder(path, LOCK)
    except BlockingIOError:
        raise ValueError(f"another server is using {path}; stop it, or give another --data") from None
    try:
        yield
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
