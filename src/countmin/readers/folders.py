"""The files that a folder stands for, and the columns that their places in it give."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from countmin.errors import InputError
from countmin.storage.histories import is_history

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
DELTA_LOG, STREAM_LOG, HUDI_LOG = "_delta_log", "_spark_metadata", ".hoodie"


class DeltaTable(NamedTuple):
    """A Delta table at one version. `folder` is the part of it that was asked for, whose files' paths begin `inside`.

    `columns` are those that the folders above the table give. `schema` names its own, which an older file may lack.
    """

    log: str
    id: str
    version: int
    folder: str
    inside: str
    columns: tuple[tuple[str, str], ...]
    schema: tuple[str, ...]

    def file_at(self, path: str) -> str:
        """Where the file is that its log lists under this path."""
        return os.path.join(self.folder, path.removeprefix(self.inside))

    def path_of(self, file: str) -> str:
        return self.inside + file.removeprefix(os.path.join(self.folder, ""))


class Member(NamedTuple):
    path: str
    columns: dict[str, str]
    is_empty: bool = False
    table: DeltaTable | None = None


def files_in(folder: str) -> list[Member]:
    """In the order of their names. Empty files, such as the markers of S3, are left out if there are others."""
    if is_history(folder):
        raise InputError(f"{folder} is a history, which has no rows; give it alone to top, query, diff or info")
    table = _table_above(folder)
    named = hive_columns([os.path.basename(folder.rstrip(os.sep))])
    files = list(_walk(folder, named, set()) if table is None else _logged(table, folder, named))
    if not files:
        raise InputError(f"{folder} is a folder with no files to read; hidden and removed ones are left out")
    return [file for file in files if not file.is_empty] or files


def hive_columns(folders: list[str]) -> dict[str, str]:
    """
    >>> hive_columns(["out", "day=2025-03-04", "city=New%20York"])
    {'day': '2025-03-04', 'city': 'New York'}
    """
    from urllib.parse import unquote

    parts = (folder.partition("=") for folder in folders)
    return {unquote(name): "" if value == HIVE_NULL else unquote(value) for name, mark, value in parts if mark}


def _is_hidden(name: str) -> bool:
    """As Spark has it."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def _walk(folder: str, columns: dict[str, str], seen: set[tuple[int, int]]) -> Iterator[Member]:
    """Each file once, even if a link such as `latest` leads to it too."""
    if _has_log(folder):
        yield from _logged(folder, folder, columns)
        return
    with os.scandir(folder) as found:
        entries = [entry for entry in found if not _is_hidden(entry.name)]
    for entry in sorted(entries, key=lambda entry: (entry.is_symlink(), entry.name)):
        status = entry.stat()
        if (identity := (status.st_dev, status.st_ino)) in seen:
            continue
        seen.add(identity)
        if not entry.is_dir():
            yield Member(entry.path, columns, entry.is_file() and not status.st_size)
        elif not is_history(entry.path):
            yield from _walk(entry.path, columns | hive_columns([entry.name]), seen)


def _has_log(folder: str) -> bool:
    """Whether a log says which of its files count. A kind of log that cannot be read is refused."""
    if any(os.path.isdir(os.path.join(folder, log)) for log in (DELTA_LOG, STREAM_LOG)):
        return True
    metadata = os.path.join(folder, "metadata")
    is_iceberg = os.path.isdir(metadata) and any(".metadata.json" in name for name in os.listdir(metadata))
    if is_iceberg:
        raise _unreadable(folder, "an Iceberg")
    _refuse_hudi(folder)
    return False


def _refuse_hudi(folder: str) -> None:
    if os.path.isdir(os.path.join(folder, HUDI_LOG)):
        raise _unreadable(folder, "a Hudi")


def _unreadable(table: str, kind: str) -> InputError:
    return InputError(
        f"{table} is {kind} table, whose folder keeps removed rows too; export it as Parquet, or name its files"
    )


def _table_above(folder: str) -> str | None:
    """The table of which this folder is a partition, or Iceberg's `data`."""
    path = os.path.realpath(folder)
    above = path
    while above != (above := os.path.dirname(above)):  # Hudi's partitions have any names
        _refuse_hudi(above)
    while "=" in (name := os.path.basename(path)) or name == "data":
        path = os.path.dirname(path)
        if _has_log(path):
            return path
    return None


def _logged(table: str, folder: str, columns: dict[str, str]) -> Iterator[Member]:
    """The live files of `table` that are in `folder`."""
    from countmin.readers import table_logs

    inside = "" if table == folder else os.path.relpath(os.path.realpath(folder), table) + os.sep
    delta = None
    if os.path.isdir(log := os.path.join(table, DELTA_LOG)):
        files, identity, version, schema = table_logs.delta_files(log)
        delta = DeltaTable(log, identity, version, folder, inside, tuple(columns.items()), schema)
    else:
        paths = table_logs.stream_files(os.path.join(table, STREAM_LOG))
        files = {path: hive_columns(path.split("/")[:-1]) for path in paths}
    for path, partition in sorted(files.items()):
        if path.startswith(inside):
            if not os.path.isfile(file := os.path.join(folder, path.removeprefix(inside))):
                raise InputError(f"the log of {table} lists {path}, which is not there; get a whole copy")
            yield Member(file, columns | partition, table=delta)
