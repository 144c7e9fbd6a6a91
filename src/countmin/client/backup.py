"""Downloads a copy of a running service's data folder."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import urllib3

from countmin.client.connection import Connections, ServiceError, TemporaryError
from countmin.server.boards.limits import BACKUP_FAILED, NAME, SETTINGS
from countmin.storage import sync_file, sync_folder

_FILE = re.compile(rf"(boards/{NAME}/)?(history/)?\w[\w.-]*", re.ASCII)
_REMOVER = "import shutil, sys; sys.stdin.readline(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


def back_up(connections: Connections, folder: Path) -> None:
    """Copy all boards into a new folder, which gets its name only when all of it is on disk."""
    if os.path.lexists(folder):
        raise ValueError(f"{folder} is there already; give the name of a folder that does not exist yet")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _unfinished_folder(folder) as unfinished:
        _download(connections, unfinished)
        for each, _, _ in os.walk(unfinished):
            sync_folder(each)
        unfinished.rename(folder)
    sync_folder(folder.parent)


@contextlib.contextmanager
def _unfinished_folder(folder: Path) -> Iterator[Path]:
    """Give a hidden folder beside this one, which is removed when the block ends, or the process does in any way.

    Nothing in a process runs after SIGKILL, so a second process removes the folder when a pipe from this one ends.
    """
    unfinished = folder.with_name(f".{folder.name}.unfinished-{os.urandom(6).hex()}")
    command = [sys.executable, "-I", "-S", "-c", _REMOVER, str(unfinished)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as remover:
        try:
            unfinished.mkdir(mode=0o700)
            yield unfinished
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, str(folder.parent)) from None
        finally:
            remover.communicate(b"\n")  # a process that was forked meanwhile would keep the pipe from ending


def _download(connections: Connections, folder: Path) -> None:
    """Fill a folder with the service's files, and raise an error unless they are a whole backup."""
    url = connections.url
    with connections.download("/backup") as reply:
        try:
            last = _unpack(cast(IO[bytes], reply), folder)
        except tarfile.TarError as error:
            raise ServiceError(f"{url} sent no whole backup ({error}); check the URL") from None
        except urllib3.exceptions.HTTPError as error:
            is_silent = isinstance(error, urllib3.exceptions.TimeoutError)
            cause = "it fell silent" if is_silent else "it has stopped, or the connection was cut"
            raise TemporaryError(f"{url} broke off the backup: {cause}; nothing was kept, so run it again") from None
    if last != SETTINGS:
        cause = (folder / last).read_text(errors="replace")[:500] if last == BACKUP_FAILED else "it ended early"
        raise ServiceError(f"{url} could not finish the backup: {cause}")


def _unpack(stream: IO[bytes], folder: Path) -> str | None:
    """Write the files of a tar stream into a folder and sync them. Return the name of the last one."""
    name = None
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for member in archive:
            name = member.name
            content = archive.extractfile(member) if member.isfile() else None
            if not (content and _FILE.fullmatch(name)):
                raise tarfile.TarError(f"{name[:100]!r} is no file of a service")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                shutil.copyfileobj(content, file)
                file.flush()
                sync_file(file.fileno())
    return name
