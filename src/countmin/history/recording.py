"""The rows of files, pipes and topics into a history."""

import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import msgspec

from countmin._kernel.columns.json_events import unfit_texts
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.clock import now
from countmin._kernel.window.ring import FUTURE_LEEWAY
from countmin.history.base import HistoryBase
from countmin.history.calendar import EARLIEST, LATEST, TimeRange
from countmin.history.group_names import LONGEST_NAME
from countmin.history.recorded_files import Candidate, RecordedFile, RecordedFiles
from countmin.messages import number_of, option
from countmin.offsets import Offsets
from countmin.pipeline import counting
from countmin.pipeline.passes import Pass
from countmin.pipeline.rows import Rows
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import SECOND, microseconds
from countmin.readers.faults import Fault, InputError, OptionError
from countmin.readers.source import Source
from countmin.readers.stages.times import skip_future
from countmin.units import format_duration

RECENT = 300  # seconds; a pipe whose rows are this new brings them as they happen
FLUSH_EVERY = 60  # seconds, for such a pipe


def count_rows(history: HistoryBase, rows: Any) -> None:
    _Recording(history, rows).count(rows.sources)


def record(history: HistoryBase, rows: Rows) -> None:
    """A pipe cannot be read again, so the rows of one that keeps pace with the clock are stored as they come.

    So are those of a topic, with its offsets.
    """
    if not isinstance(rows, Rows):
        raise TypeError("record() takes the rows of countmin.read(); update() takes keys")
    if history._writer:
        history.flush()
    unsaved = history.metadata
    try:
        _Recording(history, rows).record()
    except BaseException:
        history._drop_changes()
        history.metadata = unsaved | history.metadata
        raise


class _Recording:
    def __init__(self, history: HistoryBase, rows: Rows) -> None:
        self._history, self._rows, self._writer = history, rows, history._begin_writing()
        self._pass: Pass = rows.start(for_window=True, zone=history.timezone)
        self._reader = reader = self._pass.reader
        self._files: dict[Source, Candidate] = {}
        self._noting, self._follows_live_pipe = threading.Lock(), False
        self._topics: set[str] = set()
        self._began, self._late_before = int(time.time() * SECOND), history.late
        reader.last_stage, reader.joins_files = self._new_rows, False
        if rows.options.distinct is not None:
            raise OptionError(f"a history has no use for {option('distinct')}; name the users with {option('user')}")
        for source, options in reader.inputs.items():
            if not (options.time or source.live):
                raise OptionError(f"a history needs the times of {source.name}; name them with {option('time')}")
        if history.key_type is int:
            raise InputError(f"{history.path} holds integer keys, and those of files are text; use another folder")
        self._rules = history._rules_with(reader.rules)

    def record(self) -> None:
        manifest, folder, options = self._writer.manifest, self._history._folder, self._reader.shared_options
        stored, expired_before = manifest.recorded, folder.read_manifest().expired_before
        records: list[RecordedFile] = (
            folder.reader(stored).take_value(stored.root, list[RecordedFile]) if stored else []
        )
        since = max(self._history._sink.oldest * SECOND, EARLIEST * SECOND if options.since is None else options.since)
        period = TimeRange(since, LATEST * SECOND if options.until is None else options.until)
        recorded = RecordedFiles(records, manifest.recorded_from, period)
        self._reader.stored_offsets = self._stored_offsets
        self._files = recorded.to_read({source: self._reader.inputs[source] for source in self._pass.files})
        self._reader.account.remark(*recorded.remarks)
        for source in self._pass.files:
            source.position = 0 if source in self._files else source.size

        def commit() -> None:
            for source in self._files:
                if source.was_replaced():
                    raise InputError(f"{source.name} was rotated while it was read, so nothing was added; run again")
            with self._history._lock:
                self._note_offsets()
                kept_from = self._writer.prepare_commit().first_day(self._history._calendar)
                after = recorded.after(self._files.values(), kept_from, self._began + FUTURE_LEEWAY + 1)
                file = folder.write("recorded", lambda file: file.put_value(after)) if after else None
                self._history._commit(recorded=file, recorded_from=max(kept_from, EARLIEST))

        self.count([*self._files, *self._pass.pipes], commit)
        if self._rows.stopped and not self._follows_live_pipe:
            raise KeyboardInterrupt
        commit()
        self._remark_on_expiry(expired_before)

    def _stored_offsets(self, source: str) -> Offsets | None:
        if source in self._topics:
            raise OptionError("a topic is given twice; give it once")
        self._topics.add(source)
        self._follows_live_pipe = True
        stored = self._history.metadata.get(source)
        return None if stored is None else msgspec.json.decode(stored, type=Offsets)

    def _note_offsets(self) -> None:
        """Not before a row has been counted, so that a run with wrong options passes over no message for good."""
        account = self._reader.account
        reached = {
            each.offsets.source: msgspec.json.encode(each.offsets).decode() for each in account.progress.values()
        }
        if account.counted > self._history.late - self._late_before:
            self._history.metadata = self._history.metadata | reached

    @property
    def _stores_as_it_goes(self) -> bool:
        """Bad messages do not hold a topic up."""
        account = self._reader.account
        return self._follows_live_pipe and (not account.mostly_bad or bool(self._topics and account.counted))

    def count(self, sources: Sequence[Source], commit: Callable[[], None] | None = None) -> None:
        history, account = self._history, self._reader.account
        next_flush = time.monotonic() + FLUSH_EVERY
        with counting.advice_on_groups(self._rows.options), closing(self._pass.as_read(_as_it_is, sources)) as batches:
            for batch in batches:
                if batch:
                    history.rules = self._rules
                    counting.count_batch(history, batch, batch.numbers(Role.TIME).as_times())
                if commit and time.monotonic() >= next_flush and self._stores_as_it_goes:
                    commit()
                    next_flush = time.monotonic() + FLUSH_EVERY
        if span := account.spans.get(False):
            rules = dataclasses.replace(self._reader.rules, dates=((span[0] / SECOND, span[1] / SECOND),))
            is_known = any(file.earlier for file in self._files.values())
            account.conclusions += history._doubts_about(self._reader.rules if is_known else rules)
            history.rules = history.rules.merged(rules)
        if late := history.late - self._late_before:
            account.conclusions.append(f"left out {number_of(late, 'row')} of days that have expired")
        if commit and account.mostly_bad and self._stores_as_it_goes:  # the run fails, and the next goes on from here
            commit()
        self._pass.finish()
        if account.counted and self._rows.options.by is not None and len(self._writer.groups.numbers) == 1:
            counting.remark_on_groups(self._reader, [""])

    def _remark_on_expiry(self, earlier: int | None) -> None:
        manifest = self._writer.manifest
        if manifest.expired_before is not None and manifest.expired_before != earlier:
            day, keep = self._history._calendar.date_of(manifest.expired_before), format_duration(manifest.keep)
            self._reader.account.conclusions.append(
                f"the days before {day} have expired, since {option('keep')} is {keep} back from the newest row"
            )

    def _new_rows(self, batch: Batch, source: Source) -> Batch:
        """Each with a time. Any thread may call this."""
        if file := self._files.get(source):
            batch = skip_future(batch, self._began)  # one time for all rows, so that a later run knows which are left
            if any(skip.fault is Fault.FUTURE for skip in batch.skips):
                file.has_future_rows = True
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
            batch = batch.with_column(Role.TIME, Numbers.repeat(microseconds(now()), batch.size))
        oldest, newest = batch.numbers(Role.TIME).extremes() or (0, 0)
        if source.live and newest >= microseconds(now() - RECENT):
            self._follows_live_pipe = True
        if file is None:
            return batch
        with self._noting:
            file.oldest = min(file.oldest, oldest) if file.through else oldest
            file.newest = max(file.newest, newest) if file.through else newest
            file.through = max(file.through, batch.place(batch.size - 1).number)
        if file.is_copy:
            return batch.keep(Numbers.range(0, 0))
        for record in file.earlier:
            before = batch.line_numbers.between(most=record.through - batch.origin.number)
            counted = before.take(batch.numbers(Role.TIME).take(before).between(record.since, record.until - 1))
            if counted:
                batch = batch.without(counted)._replace(filtered=batch.filtered + len(counted))
        return batch


def _as_it_is(batch: Batch, lane: int) -> Batch:
    return batch
