"""Which files are live, by the log of a Delta table or of a Spark stream. Paths start at the folder above the log."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

from countmin.errors import InputError

Action = dict[str, Any]
Files = dict[str, dict[str, str]]  # each path with its partition's values

CHECKPOINT = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet")
# With these a data file still means what it says, once a deletion vector or a mapped column has been refused.
HARMLESS_FEATURES = {"columnMapping", "deletionVectors", "timestampNtz", "vacuumProtocolCheck", "variantType"}


class DeltaCommit(NamedTuple):
    """What one version did. Compaction moves rows to other files, and neither `appended` nor `removed` has those."""

    version: int
    added: list[str]
    appended: Files
    removed: list[str]
    is_missing: bool = False  # from the log, which keeps old commits only for a time


def delta_files(log: str) -> tuple[Files, str, int, tuple[str, ...]]:
    """The live files of the latest version, the table's id, that version, and the names of its columns."""
    live: dict[tuple[str, bool], Action] = {}
    protocol: Action = {}
    settings: dict[str, str] = {}
    identity, latest, schema = "", 0, "{}"
    with _errors(log):
        for version, actions in _delta_versions(log):
            added, latest = {}, version
            for action in actions:
                if removed := action.get("remove"):
                    live.pop(_identity(removed), None)
                if file := action.get("add"):
                    added[_identity(file)] = file
                if metadata := action.get("metaData"):
                    settings = dict(metadata.get("configuration") or {})
                    identity = metadata.get("id") or ""
                    schema = metadata.get("schemaString") or "{}"
                protocol = action.get("protocol") or protocol
            live |= added
        features = set(protocol.get("readerFeatures") or ()) - HARMLESS_FEATURES
        if protocol["minReaderVersion"] > 3:
            features.add(f"reader version {protocol['minReaderVersion']}")
        if settings.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        if any(has_vector for _, has_vector in live):
            features.add("deletionVectors")
        files = {path: _partition_of(file) for (path, _), file in live.items()}
        names = tuple(_names_in(json.loads(schema)))
    if features:
        raise InputError(
            f"{os.path.dirname(log)} is a Delta table with {' and '.join(sorted(features))}, which cannot be read; "
            "export it as Parquet"
        )
    return files, identity, latest, names


def _names_in(struct: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the columns of a schema, with dots inside a struct."""
    for field in struct.get("fields", ()):
        if isinstance(kind := field["type"], dict) and "fields" in kind:
            yield from _names_in(kind, f"{prefix}{field['name']}.")
        else:
            yield prefix + field["name"]


def delta_commits(log: str, versions: range) -> list[DeltaCommit]:
    with _errors(log):
        return [_delta_commit(log, version) for version in versions]


def _delta_commit(log: str, version: int) -> DeltaCommit:
    try:
        actions = _actions_of(log, version)
    except FileNotFoundError:
        return DeltaCommit(version, [], {}, [], is_missing=True)
    adds, removes = ([action[kind] for action in actions if action.get(kind)] for kind in ("add", "remove"))
    return DeltaCommit(
        version,
        added=[unquote(file["path"]) for file in adds],
        appended={unquote(file["path"]): _partition_of(file) for file in adds if file.get("dataChange", True)},
        removed=[unquote(file["path"]) for file in removes if file.get("dataChange", True)],
    )


def _partition_of(file: Action) -> dict[str, str]:
    return {name: value or "" for name, value in dict(file["partitionValues"]).items()}


def _identity(file: Action) -> tuple[str, bool]:
    return unquote(file["path"]), bool(file.get("deletionVector"))


def _delta_versions(log: str) -> Iterator[tuple[int, Iterable[Action]]]:
    """The actions of the last whole checkpoint, and then those of each later commit, with their versions."""
    names = os.listdir(log)
    checkpoints: dict[tuple[int, int], list[str]] = {}
    for found in filter(None, map(CHECKPOINT.fullmatch, names)):
        checkpoints.setdefault((int(found[1]), int(found[2] or 1)), []).append(found[0])
    version, size = max((key for key, parts in checkpoints.items() if len(parts) == key[1]), default=(-1, 0))
    for name in checkpoints.get((version, size), ()):
        yield version, _checkpoint(os.path.join(log, name))
    last = max((int(name[:20]) for name in names if re.fullmatch(r"\d{20}\.json", name)), default=0)
    for commit in range(version + 1, last + 1):
        yield commit, _actions_of(log, commit)


def _actions_of(log: str, version: int) -> list[Action]:
    with open(os.path.join(log, f"{version:020}.json"), "rb") as file:
        return [json.loads(line) for line in file if line.strip()]


def _checkpoint(path: str) -> Iterator[Action]:
    import pyarrow.parquet as pq

    columns = [
        "add.path",
        "add.partitionValues",
        "add.deletionVector",
        "metaData.id",
        "metaData.schemaString",
        "metaData.configuration",
        "protocol",
    ]
    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches(columns=columns):
            yield from batch.to_pylist()


def stream_files(log: str) -> set[str]:
    """The files of the batches that were committed. A `.compact` file sums up all the batches to its own."""
    names = [name for name in os.listdir(log) if re.fullmatch(r"[0-9]+(\.compact)?", name)]
    compact = max((int(name.partition(".")[0]) for name in names if "." in name), default=-1)
    last = max((int(name) for name in names if "." not in name), default=-1)
    live: set[str] = set()
    with _errors(log):
        for name in [f"{compact}.compact"] * (compact >= 0) + [str(batch) for batch in range(compact + 1, last + 1)]:
            with open(os.path.join(log, name), "rb") as file:
                if file.readline().strip() != b"v1":
                    raise ValueError(f"{name} does not start with v1")
                for entry in (json.loads(line) for line in file if line.strip()):
                    path = _below(os.path.dirname(log), entry["path"])
                    (live.add if entry["action"] == "add" else live.discard)(path)
    return live


def _below(folder: str, uri: str) -> str:
    """The log has whole URIs, and the folder may have been moved since. Below it are only partitions."""
    *above, path = unquote(uri).split("/")
    while above and "=" in above[-1] and not os.path.exists(os.path.join(folder, path)):
        path = f"{above.pop()}/{path}"
    return path


@contextmanager
def _errors(log: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError) as error:
        raise InputError(
            f"{log} says which files count, and cannot be read ({error}); get a whole copy, or name the files"
        ) from None
