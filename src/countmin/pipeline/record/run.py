"""One run of rows into a history."""

import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import msgspec

from countmin._kernel.columns.json_events import unfit_texts
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.clock import now
from countmin._kernel.window.ring import FUTURE_LEEWAY
from countmin.errors import InputError, OptionError
from countmin.history import columns, spans
from countmin.history.access import WriteAccess
from countmin.history.base import HistoryBase
from countmin.history.columns import CountedColumns
from countmin.history.group_names import LONGEST_NAME
from countmin.history.recorded import Recorded, read_recorded
from countmin.history.spans import Spans
from countmin.pipeline import counting
from countmin.pipeline.record.file_to_read import FileToRead, KnownLines, rows_at
from countmin.pipeline.record.files import KnownFiles
from countmin.pipeline.record.scanned import scan
from countmin.pipeline.record.tables import TableToRead
from countmin.pipeline.rows import Rows
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.faults import Fault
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


def count_rows(history: HistoryBase, rows: Any) -> None:
    """Count all the rows, whether or not the history has them already."""
    run = _Run(history, rows)
    run.count(rows.sources)
    run.finish()


def record(history: HistoryBase, rows: Rows, renamed: bool) -> None:
    """Count the rows that the history lacks, and commit them.

    A pipe cannot be read again, so the rows of one that keeps pace with the clock are stored as they come. So are those
    of a topic, with its offsets.
    """
    with WriteAccess(history).all_or_nothing():
        _Recording(history, rows, renamed).record()


class _Run:
    """Checks that some rows fit a history, and counts them."""

    def __init__(self, history: HistoryBase, rows: Rows, renamed: bool = False) -> None:
        self._history = history
        self._rows = rows
        self._access = WriteAccess(history)
        self._writer = self._access.begin_writing()
        self._pass = rows.start(for_window=True, zone=history.timezone)
        self._reader = reader = self._pass.reader
        self._account, self._late_before = reader.account, history.late
        reader.last_stage, reader.joins_files = self._with_times, False
        if rows.options.distinct is not None:
            raise OptionError(f"a history has no use for {option('distinct')}; name the users with {option('user')}")
        for source, options in reader.inputs.items():
            if not (options.time or source.live):
                raise OptionError(f"a history needs the times of {source.name}; name them with {option('time')}")
        if history.key_type is int:
            raise InputError(f"{history.path} holds integer keys, and those of files are text; use another folder")
        self._rules = self._access.rules_with(reader.rules)
        known = self._writer.manifest.columns
        self._columns = columns.checked(known, _columns_of(reader.shared_options), renamed, history.path)
        self._account.columns_are_proven = self._columns == known

    def count(self, sources: Sequence[Source], between_batches: Callable[[], None] = lambda: None) -> None:
        with counting.advice_on_groups(self._rows.options), closing(self._pass.as_read(_as_it_is, sources)) as batches:
            for batch in batches:
                if batch:
                    self._history.rules = self._rules
                    self._writer.note_columns(self._columns)
                    self._count_batch(batch)
                between_batches()

    def finish(self) -> None:
        """Note the rows' dates and what should be said of them. Raises InputError if they were mostly bad."""
        history, account = self._history, self._account
        if span := account.spans.get(False):
            rules = dataclasses.replace(
                self._reader.rules, dates=((span[0] / MICROS_PER_SECOND, span[1] / MICROS_PER_SECOND),)
            )
            if self._has_unchecked_rows:
                account.conclusions += history.rules.doubts(dataclasses.replace(rules, columns=()))
            history.rules = history.rules.merged(rules)
        if late := history.late - self._late_before:
            account.conclusions.append(f"left out {number_of(late, 'row')} of days that have expired")
        self._pass.finish()
        if account.counted and self._rows.options.by is not None and len(self._writer.groups.numbers) == 1:
            counting.remark_on_groups(self._reader, [""])

    @property
    def _has_unchecked_rows(self) -> bool:
        """Whether some rows were counted without asking whether the history had them."""
        return True

    def _count_batch(self, batch: Batch) -> None:
        counting.count_batch(self._history, batch, batch.numbers(Role.TIME).as_times())

    def _with_times(self, batch: Batch, source: Source) -> Batch:
        """The rows that a history can count, each with a time. Any thread may call this."""
        if source.has_messages and Role.GROUP in batch.columns:
            unfit = unfit_texts(batch.texts(Role.GROUP), LONGEST_NAME)
            batch = batch.skip(
                unfit, Fault.MALFORMED, lambda row: f"its group is no text of up to {LONGEST_NAME:,} bytes"
            )
        if not batch.size:
            return batch
        if batch.dateless:
            raise InputError(
                f"the times of {source.name} have no date; give the date's column with another {option('time')}"
            )
        if Role.TIME not in batch.columns:
            return batch.with_column(Role.TIME, Numbers.repeat(microseconds(now()), batch.size))
        return batch


class _Recording(_Run):
    """A run that leaves out what was recorded before, and remembers what it has counted."""

    def __init__(self, history: HistoryBase, rows: Rows, renamed: bool) -> None:
        super().__init__(history, rows, renamed)
        self._began, self._next_flush = int(time.time() * MICROS_PER_SECOND), time.monotonic() + FLUSH_EVERY
        self._recorded: Recorded = read_recorded(self._access.folder, self._writer.manifest)
        self._known = KnownFiles(self._recorded, lambda digest: digest in self._writer.backlog.held)
        self._files: dict[int, FileToRead] = {}  # that are read, by their places among the sources
        self._tables: list[tuple[TableToRead, list[FileToRead]]] = []
        self._topics: set[str] = set()
        self._follows_live_pipe = False
        options = self._reader.shared_options
        since = max(
            self._writer.first_day * MICROS_PER_SECOND,
            EARLIEST * MICROS_PER_SECOND if options.since is None else options.since,
        )
        self._period = spans.between(since, LATEST * MICROS_PER_SECOND if options.until is None else options.until)
        self._reader.first_stage, self._reader.stored_offsets = self._new_rows, self._stored_offsets

    def record(self) -> None:
        expired_before = self._access.folder.read_manifest().expired_before
        self._choose_files()
        read = {file.source for file in self._files.values()}
        for source in self._pass.files:
            source.position = 0 if source in read else source.size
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
        by_table: dict[DeltaTable | None, list[Source]] = defaultdict(list)
        for source in self._pass.files:
            by_table[source.table].append(source)
        compared = [FileToRead(source, self._reader, self._period) for source in by_table.pop(None, [])]
        appended: list[FileToRead] = []
        _refuse_tables_given_twice(by_table)
        for table, live in by_table.items():
            assert table is not None
            to_read, files = TableToRead(table, live, self._recorded, self._period), []
            for source, times in to_read.wanted.items():
                self._reader.include(source)
                files.append(file := FileToRead(source, self._reader, self._period))
                file.known.append(KnownLines(times))
                (compared if source in to_read.unrecorded else appended).append(file)
            self._tables.append((to_read, files))
            if not files:
                self._account.remark(f"skipped {table.folder}, which has no new rows since it was recorded")
        chosen = self._known.to_read(compared, partial(scan, current=self._pass, folder=self._access.folder))
        self._account.remark(*self._known.remarks)
        self._files = {file.source.origin.source: file for file in chosen + appended}

    def _new_rows(self, batch: Batch, source: Source) -> Batch:
        return batch if source.live else self._files[source.origin.source].new_rows(batch)

    def _with_times(self, batch: Batch, source: Source) -> Batch:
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
        """The event of an unfinished last line is held apart, so that the whole line can take its place."""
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
        """Bad messages do not hold a topic up."""
        account = self._account
        return self._follows_live_pipe and (not account.mostly_bad or bool(self._topics and account.counted))

    def _check_files(self) -> None:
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
            kept_from = max(writer.prepare_commit().first_day(self._access.calendar()), EARLIEST)
            self._remember(kept_from)
            self._access.commit(recorded=self._recorded.write(self._access.folder), recorded_from=kept_from)

    def _remember(self, kept_from: int) -> None:
        def counted(files: Sequence[FileToRead]) -> Spans:
            """The times of the period that are kept, and for files that have such rows, not in the future."""
            future = self._began + FUTURE_LEEWAY + 1
            has_future_rows = any(end > future for file in files for _, end in file.times)
            return spans.common(
                self._period,
                ((kept_from * MICROS_PER_SECOND, future if has_future_rows else LATEST * MICROS_PER_SECOND),),
            )

        for file in self._files.values():
            if file.record and file.open_line_time is not None:
                # A line that is cut within its time can seem to have expired. The whole line must then still count.
                file.record.open_line_counted = file.open_line_time >= kept_from * MICROS_PER_SECOND
        self._recorded.forget(EARLIEST, kept_from)
        self._known.remember(lambda file: counted([file]))
        for table, files in self._tables:
            read = [file for file in files if file.source.origin.source in self._files]
            if not read or any(file.has_counted_rows for file in read):  # wrong options pass over no row for good
                table.remember(files, counted(files))

    def _stored_offsets(self, source: str) -> Offsets | None:
        if source in self._topics:
            raise OptionError("a topic is given twice; give it once")
        self._topics.add(source)
        self._follows_live_pipe = True
        stored = self._history.metadata.get(source)
        return None if stored is None else msgspec.json.decode(stored, type=Offsets)

    def _note_offsets(self) -> None:
        """Not before a row has been counted, so that a run with wrong options passes over no message for good."""
        account = self._account
        reached = {
            each.offsets.source: msgspec.json.encode(each.offsets).decode() for each in account.progress.values()
        }
        if account.counted > self._history.late - self._late_before:
            self._history.metadata = self._history.metadata | reached

    def _remark_on_expiry(self, earlier: int | None) -> None:
        manifest = self._writer.manifest
        if manifest.expired_before is not None and manifest.expired_before != earlier:
            day, keep = self._access.calendar().date_of(manifest.expired_before), format_duration(manifest.keep)
            self._account.conclusions.append(
                f"the days before {day} have expired, since {option('keep')} is {keep} back from the newest row"
            )


def _refuse_tables_given_twice(by_table: dict[DeltaTable | None, list[Source]]) -> None:
    seen: set[tuple[str, str]] = set()
    for table, sources in by_table.items():
        for source in sources:
            assert table is not None
            if (file := (table.id, table.path_of(source.path))) in seen:
                raise OptionError(f"the rows of the table {table.folder} are given twice; give them once")
            seen.add(file)


def _columns_of(options: Options) -> CountedColumns:
    user, weight, by = (() if name is None else (name,) for name in (options.user, options.weight, options.by))
    return CountedColumns(options.key, user, weight, by)


def _as_it_is(batch: Batch, lane: int) -> Batch:
    return batch
