"""A history's folder. One writer holds its lock, and readers need none: no file but the manifest ever changes."""

import contextlib
import errno
import fcntl
import functools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from countmin.history import manifest_file
from countmin.history.manifest import FILE_NAME, Manifest, StoredFile
from countmin.history.sections import Section, SectionReader, SectionWriter, damage
from countmin.storage import atomic_write, lock_folder, sync_file, sync_folder
from countmin.storage.histories import HISTORY_MANIFEST

LOCK = "countmin-history.lock"


class HistoryFolder:
    """Reads, writes and removes the files of a history.

    A change writes new files, and then commits a manifest that names them. Files that the manifest does not name are
    removed afterwards, so a crash at any point leaves the history as it was at a commit.
    """

    def __init__(self, path: str) -> None:
        self.name = path  # as the user gave it, for messages
        self.path = os.path.abspath(path)
        self.serial = 0  # the number in the name of the latest file
        self._last_read: tuple[bytes, Manifest] | None = None
        self._locks: list[int] = []  # descriptors
        self._locking_process = 0
        self._uncommitted: set[str] = set()  # the files that were written since the last commit
        self.being_copied: Collection[str] = ()  # these files are removed only by a later commit

    def create(self, new_manifest: Callable[[], Manifest]) -> None:
        """Make the history, unless it is there."""
        if os.path.exists(manifest_path := os.path.join(self.path, HISTORY_MANIFEST)):
            return
        manifest = new_manifest()
        os.makedirs(self.name, exist_ok=True)
        sync_folder(os.path.dirname(self.path))
        if not os.path.exists(os.path.join(self.path, LOCK)):  # or the lock would be left in another's folder
            self._check_empty()
        self.lock(wait=True)
        try:
            if not os.path.exists(manifest_path):
                self._check_empty()
                self.commit(manifest)
        finally:
            self.unlock()

    def _check_empty(self) -> None:
        """Refuse a folder that holds other files, unless another process has just made the history in it."""
        names = {name for name in os.listdir(self.path) if not name.startswith(".")} - {"lost+found", LOCK}
        if HISTORY_MANIFEST in names:
            return
        if any(re.fullmatch(FILE_NAME, name) for name in names):
            raise damage(os.path.join(self.name, HISTORY_MANIFEST), "it is missing")
        if names:
            raise ValueError(f"{self.name} holds other files, and no history; give a new folder, or an empty one")

    def read_manifest(self) -> Manifest:
        """Return the manifest on disk. It is the same object for as long as the file is unchanged."""
        data = self._manifest_bytes()
        if self._last_read is None or self._last_read[0] != data:
            self._last_read = data, manifest_file.decode(data, os.path.join(self.name, HISTORY_MANIFEST))
        return self._last_read[1]

    def _manifest_bytes(self) -> bytes:
        with open(os.path.join(self.path, HISTORY_MANIFEST), "rb") as file:
            return file.read()

    def lock(self, wait: bool = False) -> None:
        """Become the one writer."""
        try:
            self._locks = lock_folder(self.path, LOCK, wait=wait)
        except BlockingIOError:
            reason = "another writer has this history open; wait until it closes it"
            raise BlockingIOError(errno.EAGAIN, reason, self.name) from None
        self._locking_process = os.getpid()

    @property
    def is_locked_here(self) -> bool:
        """Whether this process took the lock. One that was forked from the writer did not."""
        return bool(self._locks) and self._locking_process == os.getpid()

    def unlock(self) -> None:
        for descriptor in reversed(self._locks):
            if self.is_locked_here:
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # a forked process may still have the descriptor
            os.close(descriptor)
        self._locks = []

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Make an OSError name the folder. A full disk raises one that names nothing."""
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.name) from None

    def write(self, stem: str, fill: Callable[[SectionWriter], Section]) -> StoredFile:
        """Write a new file, whose root section `fill` returns. It is part of the history once a commit names it."""
        self.serial += 1
        name = f"{stem}.{self.serial}"
        try:
            with self.naming_errors(), open(os.path.join(self.path, name), "wb") as file:
                root = fill(SectionWriter(file))
        except BaseException:
            self._remove(name)
            raise
        self._uncommitted.add(name)
        return StoredFile(name, root)

    def discard(self, files: Iterable[StoredFile | None]) -> None:
        """Remove files that were replaced or have expired. Those of the last commit stay until the next."""
        for name in self._uncommitted.intersection(file.name for file in files if file):
            self._uncommitted.remove(name)
            self._remove(name)

    def commit(self, manifest: Manifest) -> None:
        """Make the new files durable, then replace the manifest, and then remove the files that it does not name."""
        data = manifest_file.encode(manifest)
        if self._last_read and data == self._manifest_bytes():
            return
        with self.naming_errors():
            for name in self._uncommitted:
                with open(os.path.join(self.path, name), "rb") as file:
                    sync_file(file.fileno())
            sync_folder(self.path)
            self._uncommitted.clear()
            with atomic_write(os.path.join(self.path, HISTORY_MANIFEST)) as file:
                file.write(data)
        self.sweep(manifest)

    def sweep(self, manifest: Manifest) -> None:
        """Remove the history's files that the manifest on disk does not name."""
        self.serial = max(self.serial, manifest.serial)
        self._uncommitted = set()
        for name in set(os.listdir(self.path)).difference(file.name for file in manifest.files()):
            if re.fullmatch(rf"{FILE_NAME}|\.countmin-\w+\.tmp", name):
                self._remove(name)

    def _remove(self, name: str) -> None:
        if name not in self.being_copied:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(self.path, name))

    def open(self, file: StoredFile) -> int:
        """Return a descriptor for reading a file, which stays good even if a writer then removes the file."""
        try:
            if re.fullmatch(FILE_NAME, file.name):
                return os.open(os.path.join(self.path, file.name), os.O_RDONLY)
        except FileNotFoundError:
            pass
        raise damage(os.path.join(self.name, file.name), "it is missing")

    def reader(self, file: StoredFile, descriptor: int | None = None) -> SectionReader:
        """Return a reader of a file's sections. Without a descriptor, it opens the file anew for each section."""
        return SectionReader(os.path.join(self.name, file.name), functools.partial(self._read_at, file, descriptor))

    def _read_at(self, file: StoredFile, descriptor: int | None, offset: int, size: int) -> bytes:
        opened = self.open(file) if descriptor is None else descriptor
        try:
            return os.pread(opened, min(size, os.fstat(opened).st_size), offset)
        finally:
            if descriptor is None:
                os.close(opened)

    def disk_bytes(self) -> int:
        size = 0
        for name in os.listdir(self.path):
            with contextlib.suppress(FileNotFoundError):  # the writer has just replaced it
                size += os.stat(os.path.join(self.path, name)).st_size
        return size
