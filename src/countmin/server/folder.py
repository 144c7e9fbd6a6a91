"""The data folder: one server at a time, and the settings that it was made with.

The settings have a file of their own, so that a start which does not fit them is refused before the database is opened.
"""

import fcntl
import os
import secrets
from pathlib import Path
from typing import NamedTuple

import msgspec

from countmin.storage import atomic_write, sync_folder
from countmin.trending import shape as ring_shape
from countmin.trending.defaults import filled_in
from countmin.trending.shape import MICROSECONDS
from countmin.units import format_duration, format_size

FORMAT = 1  # of the settings, the tables and the journal's parts together
SETTINGS, DATABASE = "settings.json", "events.sqlite"
LARGEST_BUCKET = 512 << 20  # a bucket is one value in SQLite, which takes up to a gigabyte


class Wishes(NamedTuple):
    """The options of one start. None leaves it to the folder, or in a new one to the default."""

    window: float | None = None
    bucket: float | None = None
    memory: int | None = None
    seed: int | None = None


class _Versioned(msgspec.Struct):
    format: int


class Settings(_Versioned):
    memory: int
    shape: dict[str, int]  # kept, not worked out anew: another release may divide the memory differently

    @classmethod
    def wished(cls, wishes: Wishes) -> "Settings":
        window, bucket, memory = filled_in(wishes.window, wishes.bucket, wishes.memory)
        seed = secrets.randbits(64) if wishes.seed is None else wishes.seed
        shape = ring_shape.for_window(window, bucket, memory, seed)
        if memory // shape["buckets"] > LARGEST_BUCKET:
            raise ValueError(f"a bucket may take {format_size(LARGEST_BUCKET)}; give less --memory, or more buckets")
        return cls(FORMAT, memory, shape)

    def conflicts(self, wishes: Wishes) -> list[str]:
        bucket = self.shape["length"]
        durations = {"window": (bucket * self.shape["buckets"], wishes.window), "bucket": (bucket, wishes.bucket)}
        found = [
            f"--{name} {format_duration(kept / MICROSECONDS)}, not {format_duration(wished)}"
            for name, (kept, wished) in durations.items()
            if wished is not None and abs(wished * MICROSECONDS - kept) >= 1
        ]
        if wishes.memory not in (None, self.memory):
            found.append(f"--memory {self.memory} ({format_size(self.memory)}), not {wishes.memory}")
        if wishes.seed not in (None, self.shape["seed"]):
            found.append(f"another --seed (it is in {SETTINGS})")
        return found


class Folder:
    """Holds the folder's lock until it is closed or the process ends, however it ends.

    A new folder stays empty until `settle`, so a first start that fails does not bind the next to its options.
    """

    def __init__(self, path: Path, wishes: Wishes) -> None:
        self.path, self.database = path, path / DATABASE
        if not path.exists():
            Settings.wished(wishes)  # bad options make no folder
            _create(path)
        self._descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            self._lock()
            self.settings = self._read(wishes) if (path / SETTINGS).exists() else self._begin(wishes)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self._descriptor)

    def settle(self) -> None:
        """Keep the settings. The database may be made after this."""
        if not (self.path / SETTINGS).exists():
            with atomic_write(self.path / SETTINGS) as file:
                file.write(msgspec.json.format(msgspec.json.encode(self.settings)) + b"\n")

    def _lock(self) -> None:
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another server is using {self.path}; stop it, or give another --data") from None

    def _begin(self, wishes: Wishes) -> Settings:
        if self.database.exists():
            raise ValueError(f"{self.path} has {DATABASE} without its {SETTINGS}; put it back, or give another --data")
        return Settings.wished(wishes)

    def _read(self, wishes: Wishes) -> Settings:
        text = (self.path / SETTINGS).read_bytes()
        try:
            version = msgspec.json.decode(text, type=_Versioned).format
            settings = msgspec.json.decode(text, type=Settings) if version == FORMAT else None
            if settings:
                ring_shape.check(**settings.shape)
        except (msgspec.DecodeError, TypeError, ValueError) as error:
            raise ValueError(f"{self.path / SETTINGS} is not a server's ({error}); give another --data") from None
        if not settings:
            raise ValueError(f"{self.path} is in format {version}, and this release reads {FORMAT}; upgrade countmin")
        if conflicts := settings.conflicts(wishes):
            raise ValueError(
                f"{self.path} was made with {', and '.join(conflicts)}; "
                "leave that out to go on with what it holds, or give another --data"
            )
        return settings


def _create(path: Path) -> None:
    """Make the folder, so that it outlasts a loss of power."""
    if not path.parent.exists():
        _create(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    sync_folder(path.parent)
