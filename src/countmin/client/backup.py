"""A running service's data folder, downloaded. It gets its name only when all of it is on disk."""

import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import IO, cast

from countmin.client.connection import Connections, ServiceError
from countmin.server.boards.limits import BACKUP_FAILED, NAME, SETTINGS
from countmin.storage import sync_file, sync_folder

_FILE = re.compile(rf"(boards/{NAME}/)?(history/)?\w[\w.-]*", re.ASCII)


def back_up(connections: Connections, folder: Path) -> None:
    if os.path.lexists(folder):
        raise ValueError(f"{folder} is there already; give the name of a folder that does not exist yet")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        unfinished = Path(tempfile.mkdtemp(prefix=f".{folder.name}.unfinished-", dir=folder.parent))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder.parent)) from None
    try:
        with connections.download("/backup") as reply:
            try:
                last = _unpack(cast(IO[bytes], reply), unfinished)
            except tarfile.TarError as error:
                raise ServiceError(f"{connections.url} sent no whole backup ({error}); check the URL") from None
        if last != SETTINGS:
            cause = (unfinished / last).read_text(errors="replace")[:500] if last == BACKUP_FAILED else "it ended early"
            raise ServiceError(f"{connections.url} could not finish the backup: {cause}")
        for each, _, _ in os.walk(unfinished):
            sync_folder(each)
        unfinished.rename(folder)
    except BaseException:
        shutil.rmtree(unfinished, ignore_errors=True)
        raise
    sync_folder(folder.parent)


def _unpack(stream: IO[bytes], folder: Path) -> str | None:
    """Return the name of the last file."""
    name = None
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 16) as archive:
        for member in archive:
            name, content = member.name, member.isfile() and archive.extractfile(member)
            if not (content and _FILE.fullmatch(name)):
                raise tarfile.TarError(f"{name[:100]!r} is no file of a service")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / name, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                shutil.copyfileobj(content, file)
                file.flush()
                sync_file(file.fileno())
    return name
