"""Opens a limiter's file, or makes it, and refuses any that could not be trusted or could fail later."""

import contextlib
import errno
import fcntl
import os
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator

from countmin._kernel.limiter.periods import Periods
from countmin._kernel.limiter.shared_file import SharedFile, close_descriptor
from countmin.limiter import header as headers
from countmin.limiter.header import Header, LimiterSettings

_UNFINISHED = b"countmin is making this file\n"  # stands in place of the header until all the bytes are there
_BLOCK = 1 << 20

_opening = threading.Lock()  # a record lock keeps out other processes, but not other threads
os.register_at_fork(before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release)


def open_shared(path: str, settings: LimiterSettings) -> Periods:
    """Open the file at this path, which must have these settings, or make it."""
    with _opening, _naming(path):
        return _take_up(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), settings)


def open_private(settings: LimiterSettings) -> Periods:
    """Make a file without a name, which only this process and its forks have."""
    with _opening, _naming("a limiter without a path"):
        if sys.platform == "linux":
            return _take_up(os.memfd_create("countmin"), settings, is_private=True)
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
        return _take_up(descriptor, settings, is_private=True)


def open_to_look(path: str) -> Periods:
    """Open a file that exists, with whatever settings it has and whoever owns it."""
    with _opening, _naming(path):
        return _take_up(os.open(path, os.O_RDWR), None)


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Add the file's name to an error."""
    try:
        yield
    except ValueError as error:
        raise type(error)(f"cannot use {name}: {error}") from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise ValueError(f"cannot use {name}: it is a link; give the path of the file itself") from None
        raise OSError(error.errno, error.strerror, name) from None


def _take_up(descriptor: int, settings: LimiterSettings | None, *, is_private: bool = False) -> Periods:
    """Map an open file, and first fill it if it is new. The descriptor is closed if that fails."""
    try:
        if settings and not is_private:
            _check_owner(os.fstat(descriptor))
        fcntl.lockf(descriptor, fcntl.LOCK_EX, 1)  # another process may be making it
        header = _header_of(descriptor, settings)
        fcntl.lockf(descriptor, fcntl.LOCK_UN, 1)
        file = SharedFile(descriptor, header.settings.memory)
    except BaseException:
        close_descriptor(descriptor)
        raise
    askers = header.new_askers(), header.new_askers()
    periods = Periods(file, header.settings.period, header.seed, header.width, header.credits, askers)
    if not periods.start():
        raise headers.damage("its time is impossible")
    return periods


def _check_owner(status: os.stat_result) -> None:
    """Refuse a file whose seed others could know, or through which they could have us write to something else."""
    if not stat.S_ISREG(status.st_mode):
        raise ValueError("it is not a regular file; give a path of its own")
    if status.st_nlink > 1:
        raise ValueError("it is a link, since the file has another name too; give a path of its own")
    if status.st_uid != os.geteuid():
        raise ValueError(f"it belongs to the user {status.st_uid}, and not to this one; give a path of its own")


def _header_of(descriptor: int, settings: LimiterSettings | None) -> Header:
    """Return the header of a file that is whole and fit for use. Given settings, a new file is made with them."""
    start, status = os.pread(descriptor, headers.SIZE, 0), os.fstat(descriptor)
    if settings and (not start or start.startswith(_UNFINISHED)):
        return _make(descriptor, Header.new(settings))
    header = Header.read(start)
    if status.st_size != header.settings.memory:
        raise headers.damage(f"it has {status.st_size:,} bytes of {header.settings.memory:,}")
    if settings and header.settings != settings:
        raise ValueError(
            f"it was made for {header.settings}, not for {settings}; "
            "give another path, or stop the programs that use it and remove it"
        )
    if settings and stat.S_IMODE(status.st_mode) & 0o077:
        raise ValueError("other users may read its secret seed; stop the programs that use it, and remove it")
    if sys.platform == "linux" and status.st_blocks * 512 < status.st_size:  # as a sparse copy leaves it
        os.posix_fallocate(descriptor, 0, status.st_size)
    return header


def _make(descriptor: int, header: Header) -> Header:
    """Write every byte of a new file, so that a full disk is an error now, and not a crash at a later request."""
    size = header.settings.memory
    os.fchmod(descriptor, 0o600)
    os.ftruncate(descriptor, 0)
    try:
        written = os.pwrite(descriptor, _UNFINISHED, 0)
        while written < size:
            written += os.pwrite(descriptor, bytes(min(_BLOCK, size - written)), written)
        os.fsync(descriptor)  # or a loss of power could leave a header and no more
        os.pwrite(descriptor, header.to_bytes(), 0)
    except OSError:
        os.ftruncate(descriptor, 0)
        raise
    return header
