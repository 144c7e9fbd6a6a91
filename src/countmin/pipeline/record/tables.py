"""Which files of a Delta table a run reads. A table is known by its log's version, and only its appends are new."""

import os
from collections.abc import Callable, Sequence

from countmin.errors import InputError
from countmin.history import spans
from countmin.history.recorded import FileOfFormat1, Recorded, RecordedTable
from countmin.history.spans import Spans
from countmin.pipeline.record.file_to_read import FileToRead, digest_of_path
from countmin.readers import table_logs
from countmin.readers.folders import DeltaTable
from countmin.readers.source import Source
from countmin.readers.table_logs import DeltaCommit
from countmin.text.messages import option
from countmin.text.units import MICROS_PER_SECOND, format_time


class TableToRead:
    """Works out which files of one table may have new rows for the times of the `period`.

    `wanted` has those files, each with the times for which it is read. For times at which no version was recorded, they
    are the live files, and `unrecorded` lists these. For the other times, they are the files that were appended since,
    even if the table has compacted them by now.
    """

    def __init__(self, table: DeltaTable, live: Sequence[Source], recorded: Recorded, period: Spans) -> None:
        self._table = table
        self._recorded = recorded
        self._period = period
        if not self._versions():
            self._adopt_format_1()
        oldest = min((each.version for each in self._versions()), default=table.version)
        commits = table_logs.delta_commits(table.log, range(oldest + 1, table.version + 1))
        for commit in commits:
            self._check(commit)
        if any(each.version > table.version for each in self._versions()):
            self._distrust(None, lambda version: version > table.version, "has gone back to an earlier version")

        self.wanted: dict[Source, Spans] = {}
        by_path = {table.path_of(source.path): source for source in live}
        for path, source in by_path.items():
            self.wanted[source] = spans.without(period, self._counted(path))
        self.unrecorded = {source for source in live if self.wanted[source]}
        for commit in commits:
            for path, partition in commit.appended.items():
                if path.startswith(table.inside) and (times := self._lacking(path, commit)):
                    source = by_path.get(path) or Source(table.file_at(path), 0, dict(table.columns) | partition, table)
                    self.wanted[source] = spans.union(self.wanted.get(source, ()), times)
        self.wanted = {source: times for source, times in self.wanted.items() if times}

    def _versions(self, path: str | None = None) -> list[RecordedTable]:
        """Return the recorded versions that cover a file at this path, or else any file that the run is about."""
        versions = (each for each in self._recorded.tables if each.id == self._table.id)
        if path is None:
            inside = self._table.inside
            return [each for each in versions if each.inside.startswith(inside) or inside.startswith(each.inside)]
        return [each for each in versions if path.startswith(each.inside)]

    def _counted(self, path: str, since_version: int = 0) -> Spans:
        """Return the times for which this path has been recorded, at this version or a later one."""
        return spans.union(*(each.counted for each in self._versions(path) if each.version >= since_version))

    def _lacking(self, path: str, commit: DeltaCommit) -> Spans:
        """Return the times of the period for which this path was recorded only before the commit."""
        return spans.without(spans.common(self._period, self._counted(path)), self._counted(path, commit.version))

    def _check(self, commit: DeltaCommit) -> None:
        """Distrust the versions before a commit, unless it shows exactly which rows it has added."""

        def is_before(version: int) -> bool:
            return version < commit.version

        table = self._table
        if commit.is_missing:
            self._distrust(None, is_before, f"no longer has version {commit.version} in its log")
        for path in commit.removed:
            if path.startswith(table.inside):
                self._distrust(path, is_before, f"had rows updated or deleted in version {commit.version}")
        for path in commit.appended:
            if path.startswith(table.inside) and not os.path.isfile(table.file_at(path)):
                self._distrust(path, is_before, f"no longer has the files that version {commit.version} appended")

    def _distrust(self, path: str | None, is_affected: Callable[[int], bool], cause: str) -> None:
        """Stop going by the affected versions for the run's period, so that the live files are read for it.

        If the history has rows of those versions in the period, that would count them twice, and the run stops.
        """
        for each in self._versions(path):
            if not is_affected(each.version):
                continue
            later = [other.counted for other in self._versions(each.inside) if not is_affected(other.version)]
            if doubtful := spans.without(spans.common(each.counted_times, self._period), spans.union(*later)):
                first, last = (format_time(time // MICROS_PER_SECOND) for time in (doubtful[0][0], doubtful[-1][1] - 1))
                raise InputError(
                    f"{self._table.folder} {cause}, so there is no telling which of its rows from {first} to {last} "
                    f"are new; `forget` those days and record them again, or give a later {option('since')}"
                )
            each.counted = spans.without(each.counted, self._period)

    def _adopt_format_1(self) -> None:
        """Make a recorded version from the records of release 0.3, which knew only a table's files.

        That release must have read the last version that added one of the files that it knew.
        """
        table = self._table
        by_path = {each.path: each for each in self._recorded.of_format_1}
        known: list[FileOfFormat1] = []
        version = 0
        for commit in table_logs.delta_commits(table.log, range(table.version + 1 if by_path else 0)):
            paths = (digest_of_path(table.file_at(path)) for path in commit.added if path.startswith(table.inside))
            if found := [by_path[path] for path in paths if path in by_path]:
                known += found
                version = commit.version
        if known:
            oldest, newest = min(each.oldest for each in known), max(each.newest for each in known)
            counted = spans.union(*(each.counted for each in known))
            self._recorded.tables.append(RecordedTable(counted, oldest, newest, table.id, table.inside, version))

    def remember(self, files: Sequence[FileToRead], counted: Spans) -> None:
        """Note the version, once these files of it have been read for these times."""
        table = self._table
        earlier = self._versions()
        if not (times := spans.union(*(file.times for file in files), *(each.times for each in earlier))):
            return
        for each in earlier:
            if each.inside.startswith(table.inside):
                each.counted = spans.without(each.counted, counted)
        latest = RecordedTable(counted, times[0][0], times[-1][1] - 1, table.id, table.inside, table.version)
        self._recorded.tables = [each for each in (*self._recorded.tables, latest) if each.counted]
