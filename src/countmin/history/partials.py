"""Counts a history's events elsewhere: each worker makes a small history of its share, and the owner adds those up.

A history travels as its files. A worker starts from one that has the owner's users and no counts, so that a user who
has counted before does not count again. All events of one user on one day must go to one worker.
"""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from countmin.history.access import WriteAccess
from countmin.history.base import HistoryBase
from countmin.history.folder import LOCK, HistoryFolder
from countmin.history.history import History

File = tuple[str, bytes]  # a name and the content


def blank_copy(history: HistoryBase, start: float, end: float) -> list[File]:
    """Return the files of a history without counts that has this one's settings, and its users from `start` to `end`.

    The history must have been flushed.
    """
    folder = WriteAccess(history).folder
    manifest = replace(folder.read_manifest(), expired_before=None)
    days_with_users = tuple(
        day for day in manifest.days if day.start <= end and start < day.end and (day.users or day.forgot_users)
    )
    day_starts = dict(manifest.calendar().day_starts)
    without_counts = replace(manifest, days=(), groups=None, waiting=None, recorded=None, day_starts=day_starts)
    with tempfile.TemporaryDirectory() as path:
        HistoryFolder(path).create(lambda: without_counts)
        with History(path) as blank:
            access = WriteAccess(blank)
            with access.lock:
                access.begin_writing().merge(folder, replace(manifest, days=days_with_users), only_users=True)
        return list(_files_in(path))


def count_in_copy(blank: Iterable[File], count: Callable[[History], None]) -> Iterator[File]:
    """Let `count` add events to a history that is made of these files, and yield the files that it then has."""
    with tempfile.TemporaryDirectory() as path:
        for name, data in blank:
            _write(path, name, data)
        with History(path) as partial:
            count(partial)
            partial.metadata = {"late": str(partial.late), "future": str(partial.future)}
        yield from _files_in(path)


def add_all(history: HistoryBase, files: Iterable[tuple[int, str, bytes]]) -> None:
    """Add the workers' histories to this one. Each file comes with its worker's number, one worker after another."""
    for _, of_worker in itertools.groupby(files, key=lambda file: file[0]):
        with tempfile.TemporaryDirectory() as path:
            for _, name, data in of_worker:
                _write(path, name, data)
            partial = History(path)
            WriteAccess(history).add_history(partial, int(partial.metadata["late"]), int(partial.metadata["future"]))


def _files_in(path: str) -> Iterator[File]:
    return ((name, Path(path, name).read_bytes()) for name in sorted(os.listdir(path)) if name != LOCK)


def _write(path: str, name: str, data: bytes) -> None:
    Path(path, os.path.basename(name)).write_bytes(data)
