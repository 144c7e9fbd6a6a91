"""Replace a file whole or not at all."""

import contextlib
import errno
import fcntl
import os
import stat
import sys
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A temporary file that is synced and renamed to `path` if the block ends well, and removed if not."""
    mode = os.stat(path).st_mode if os.path.exists(path) else None
    if mode is not None and not stat.S_ISREG(mode):  # a rename would destroy a pipe or a device
        with open(path, "wb") as file:
            yield file
        return

    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    temporary = os.path.join(folder, f".countmin-{os.urandom(6).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
            yield file
            file.flush()
            sync_file(file.fileno())
        os.replace(temporary, target)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError) and error.filename == temporary:
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    sync_folder(folder)


def sync_file(descriptor: int) -> None:
    """Make what was written to an open file outlast a loss of power."""
    os.fsync(descriptor)
    if sys.platform == "darwin":  # there, fsync leaves the data in the drive's own cache
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno != errno.ENOTSUP:  # a network share has no drive to ask
                raise


def sync_folder(folder: str | os.PathLike[str]) -> None:
    """Make the names that were just added to a folder outlast a loss of power."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync_file(descriptor)
    finally:
        os.close(descriptor)
