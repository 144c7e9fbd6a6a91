"""`History.record`: counts the rows that a history lacks, and remembers their inputs in the same commit."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import msgspec

from countmin._kernel.core.clock import FUTURE_LEEWAY, now
from countmin.errors import InputError, OptionError
from countmin.history import spans
from countmin.history.access import WriteAccess
from countmin.history.base import HistoryBase
from countmin.history.recorded import Recorded, read_recorded
from countmin.history.spans import Spans
from countmin.pipeline.passes import Startable
from countmin.pipeline.record.file_to_read import FileToRead, KnownLines, rows_at
from countmin.pipeline.record.files import KnownFiles
from countmin.pipeline.record.run import HistoryRun
from countmin.pipeline.record.scanned import scan
from countmin.pipeline.record.tables import TableToRead
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.folders import DeltaTable
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.readers.stages.times import skip_future
from countmin.storage.offsets import Offsets
from countmin.text.messages import number_of, option
from countmin.text.units import MICROS_PER_SECOND, format_duration
from countmin.timeline.calendar import EARLIEST, LATEST

RECENT = 300  # seconds; a pipe whose rows are this new brings them as they happen
FLUSH_EVERY = 60  # seconds, for such a pipe


def record(history: HistoryBase, rows: Startable, renamed: bool) -> None:
    """Count the rows that the history lacks, and commit them.

    A pipe cannot be read again, so the rows of one that keeps pace with the clock are stored as they come. So are those
    of a topic, with its offsets.
    """
    with WriteAccess(history).all_or_nothing():
        _Recording(history, rows, renamed).record()


class _Recording(HistoryRun):
    """A run that leaves out what was recorded before, and remembers what it has counted."""

    def __init__(self, history: HistoryBase, rows: Startable, renamed: bool) -> None:
        super().__init__(history, rows, renamed)
        self._began = int(time.time() * MICROS_PER_SECOND)
        self._next_flush = time.monotonic() + FLUSH_EVERY  # seconds
        self._recorded: Recorded = read_recorded(self._access.folder, self._writer.manifest)
        self._known = KnownFiles(self._recorded, lambda digest: digest in self._writer.backlog.held)
        self._files: dict[int, FileToRead] = {}  # those that are read, by their places among the sources
        self._tables: list[tuple[TableToRead, list[FileToRead]]] = []
        self._topics: set[str] = set()
        self._follows_live_pipe = False
        self._period = _period_of(self._reader.shared_options, self._writer.first_day)
        self._reader.first_stage = self._new_rows
        self._reader.stored_offsets = self._stored_offsets

    def record(self) -> None:
        """Count the files and then the pipes, and commit. Raises KeyboardInterrupt if a stop left it incomplete."""
        expired_before = self._access.folder.read_manifest().expired_before
        self._choose_files()
        read = {file.source for file in self._files.values()}
        for source in self._pass.files:
            source.position = 0 if source in read else source.size  # progress takes a skipped file for done
        self.count([file.source for file in self._files.values()])
        if self._files and self._rows.stopped:
            raise KeyboardInterrupt
        self._check_files()
        if self._pass.pipes:
            self.count(self._pass.pipes, self._commit_when_due)
        if self._account.mostly_bad and self._stores_as_it_goes:  # the run fails, and the next goes on from here
            self._commit()
        self.finish()
        if self._rows.stopped and not self._follows_live_pipe:
            raise KeyboardInterrupt
        self._commit()
        self._remark_on_expiry(expired_before)

    def _choose_files(self) -> None:
        """Work out which files may have new rows, and which of their lines the history has."""
        by_table: dict[DeltaTable, list[Source]] = defaultdict(list)
        to_compare: list[FileToRead] = []  # with the recorded files
        appended: list[FileToRead] = []  # to a table, whose log says that they are new
        for source in self._pass.files:
            if source.table is None:
                to_compare.append(FileToRead(source, self._reader, self._period))
            else:
                by_table[source.table].append(source)
        _refuse_tables_given_twice(by_table)
        for table, live in by_table.items():
            to_read = TableToRead(table, live, self._recorded, self._period)
            files = [self._file_of_table(source, times) for source, times in to_read.wanted.items()]
            to_compare += [file for file in files if file.source in to_read.unrecorded]
            appended += [file for file in files if file.source not in to_read.unrecorded]
            self._tables.append((to_read, files))
            if not files:
                self._account.remark(f"skipped {table.folder}, which has no new rows since it was recorded")
        chosen = self._known.to_read(to_compare, partial(scan, current=self._pass, folder=self._access.folder))
        self._account.remark(*self._known.remarks)
        self._files = {file.source.origin.source: file for file in chosen + appended}

    def _file_of_table(self, source: Source, wanted: Spans) -> FileToRead:
        """Prepare to read a table's file for these times. It may be one that the table has compacted by now."""
        self._reader.include(source)
        file = FileToRead(source, self._reader, self._period)
        file.known.append(KnownLines(wanted))
        return file

    def _new_rows(self, batch: Batch, source: Source) -> Batch:
        return batch if source.live else self._files[source.origin.source].new_rows(batch)

    def _with_times(self, batch: Batch, source: Source) -> Batch:
        """Also leave out a file's rows from the future, and notice a pipe that keeps pace with the clock."""
        if not source.live:
            batch = skip_future(batch, self._began)  # one time for all rows, so that a later run knows which are left
        batch = super()._with_times(batch, source)
        if batch.size and not source.live:
            self._files[source.origin.source].has_counted_rows = True
        elif batch.size and batch.numbers(Role.TIME).between(microseconds(now() - RECENT)):
            self._follows_live_pipe = True
        return batch

    @property
    def _has_unchecked_rows(self) -> bool:
        return any(not source.has_messages for source in self._pass.pipes)

    def _count_batch(self, batch: Batch) -> None:
        """Count a batch. The event of an unfinished last line is held apart, so that the whole line can replace it."""
        file = self._files.get(batch.origin.source)
        if file and file.record and file.open_line and (last := rows_at(batch, file.open_line, file.open_line + 1)):
            super()._count_batch(batch.without(last))
            with self._access.holding(file.record.digest):
                super()._count_batch(batch.take(last))
            file.open_line_time = batch.numbers(Role.TIME)[last[0]]
        else:
            super()._count_batch(batch)

    def _commit_when_due(self) -> None:
        if time.monotonic() >= self._next_flush and self._stores_as_it_goes:
            self._commit()
            self._next_flush = time.monotonic() + FLUSH_EVERY

    @property
    def _stores_as_it_goes(self) -> bool:
        """Whether the run commits before its end. Bad rows stop that for a pipe, but must not hold a topic up."""
        account = self._account
        return self._follows_live_pipe and (not account.mostly_bad or bool(self._topics and account.counted))

    def _check_files(self) -> None:
        """Refuse the run if a file changed while it was read, or repeats recorded rows that cannot be told."""
        for file in self._files.values():
            if file.source.was_replaced():
                raise InputError(f"{file.source.name} was rotated while it was read, so nothing was added; run again")
            file.check()
            if file.known_rows and file.record:
                rows = number_of(file.known_rows, "row")
                self._account.remark(f"{file.source.name} has {rows} that counted before, so only the rest counts")

    def _commit(self) -> None:
        writer = self._writer
        with self._access.lock:
            self._note_offsets()
            for file in self._files.values():
                writer.take_back(file.completed)
            first_kept_second = max(writer.prepare_commit().first_day(self._access.calendar()), EARLIEST)
            self._remember(first_kept_second)
            self._access.commit(recorded=self._recorded.write(self._access.folder), recorded_from=first_kept_second)

    def _remember(self, first_kept_second: int) -> None:
        """Bring the records of the files and the tables up to date with what this run has counted."""
        kept_from = first_kept_second * MICROS_PER_SECOND
        for file in self._files.values():
            if file.record and file.open_line_time is not None:
                # A line that is cut within its time can seem to have expired. The whole line must then still count.
                file.record.open_line_counted = file.open_line_time >= kept_from
        self._recorded.forget(EARLIEST, first_kept_second)
        self._known.remember(lambda file: self._counted_times([file], kept_from))
        for table, files in self._tables:
            read = [file for file in files if file.source.origin.source in self._files]
            # If wrong options let no row count, the version is not noted, so that a later run reads it again.
            if not read or any(file.has_counted_rows for file in read):
                table.remember(files, self._counted_times(files, kept_from))

    def _counted_times(self, files: Sequence[FileToRead], kept_from: int) -> Spans:
        """Return the times for which the history now has these files' rows.

        That is the run's period, less what has expired, and less the future if the files have rows there.
        """
        future = self._began + FUTURE_LEEWAY + 1
        has_future_rows = any(end > future for file in files for _, end in file.times)
        until = future if has_future_rows else LATEST * MICROS_PER_SECOND
        return spans.common(self._period, spans.between(kept_from, until))

    def _stored_offsets(self, source: str) -> Offsets | None:
        """Return where the history left off in a topic. The reader calls this as it begins to read one."""
        if source in self._topics:
            raise OptionError("a topic is given twice; give it once")
        self._topics.add(source)
        self._follows_live_pipe = True
        stored = self._history.metadata.get(source)
        return None if stored is None else msgspec.json.decode(stored, type=Offsets)

    def _note_offsets(self) -> None:
        """Put the topics' offsets in the metadata, once a row has counted, so that wrong options lose no message."""
        account = self._account
        reached = {
            each.offsets.source: msgspec.json.encode(each.offsets).decode() for each in account.progress.values()
        }
        if account.counted > self._late_rows:
            self._history.metadata = self._history.metadata | reached

    def _remark_on_expiry(self, earlier: int | None) -> None:
        """Say so if days have expired in this run. `earlier` is the manifest's `expired_before` at its start."""
        manifest = self._writer.manifest
        if manifest.expired_before is not None and manifest.expired_before != earlier:
            day = self._access.calendar().date_of(manifest.expired_before)
            keep = format_duration(manifest.keep)
            self._account.conclusions.append(
                f"the days before {day} have expired, since {option('keep')} is {keep} back from the newest row"
            )


def _period_of(options: Options, first_kept_second: int) -> Spans:
    """Return the times that a run asks for, less those that have expired."""
    since = EARLIEST * MICROS_PER_SECOND if options.since is None else options.since
    until = LATEST * MICROS_PER_SECOND if options.until is None else options.until
    return spans.between(max(since, first_kept_second * MICROS_PER_SECOND), until)


def _refuse_tables_given_twice(by_table: dict[DeltaTable, list[Source]]) -> None:
    seen: set[tuple[str, str]] = set()
    for table, sources in by_table.items():
        for source in sources:
            if (file := (table.id, table.path_of(source.path))) in seen:
                raise OptionError(f"the rows of the table {table.folder} are given twice; give them once")
            seen.add(file)
