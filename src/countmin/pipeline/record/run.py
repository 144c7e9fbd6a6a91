"""Counts rows in a history, once it has checked that they fit it."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import closing

from countmin._kernel.columns.json_events import unfit_texts
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.core.clock import now
from countmin.errors import InputError, OptionError
from countmin.history import columns
from countmin.history.access import WriteAccess
from countmin.history.base import HistoryBase
from countmin.history.columns import CountedColumns
from countmin.history.group_names import LONGEST_NAME
from countmin.pipeline import counting
from countmin.pipeline.passes import Startable, unchanged
from countmin.pipeline.remarks import remark_on_groups
from countmin.readers.batch import Batch, Role
from countmin.readers.dates import microseconds
from countmin.readers.faults import Fault
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import number_of, option


def count_rows(history: HistoryBase, rows: Startable) -> None:
    """Count all the rows, whether or not the history has them already."""
    run = HistoryRun(history, rows)
    run.count(rows.sources)
    run.finish()


class HistoryRun:
    """Checks that some rows fit a history, and counts them. The history is its folder's writer from then on."""

    def __init__(self, history: HistoryBase, rows: Startable, renamed: bool = False) -> None:
        self._history = history
        self._rows = rows
        self._access = WriteAccess(history)
        self._writer = self._access.begin_writing()
        self._pass = rows.start(for_window=True, zone=history.timezone)
        self._reader = reader = self._pass.reader
        self._account = reader.account
        self._late_before = history.late
        reader.last_stage = self._with_times
        reader.joins_files = False  # each batch must belong to one file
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
        """Count the rows of these sources. `between_batches` is also called while a pipe is quiet."""
        with counting.advice_on_groups(self._rows.options), closing(self._pass.as_read(unchanged, sources)) as batches:
            for batch in batches:
                if batch:  # only a run that counts a row settles the rules and the columns
                    self._history.rules = self._rules
                    self._writer.note_columns(self._columns)
                    self._count_batch(batch)
                between_batches()

    def finish(self) -> None:
        """Note the rows' dates and what should be said of them. Raises InputError if they were mostly bad."""
        history = self._history
        account = self._account
        if account.dates:
            rules = dataclasses.replace(self._reader.rules, dates=account.dates)
            if self._has_unchecked_rows:
                account.conclusions += history.rules.doubts(dataclasses.replace(rules, columns=()))
            history.rules = history.rules.merged(rules)
        if self._late_rows:
            account.conclusions.append(f"left out {number_of(self._late_rows, 'row')} of days that have expired")
        self._pass.finish()
        has_groups = len(self._writer.groups.numbers) > 1  # one number stands for no group
        if account.counted and self._rows.options.by is not None and not has_groups:
            remark_on_groups(self._reader, [""])

    @property
    def _late_rows(self) -> int:
        """How many rows of this run belonged to days that had expired."""
        return self._history.late - self._late_before

    @property
    def _has_unchecked_rows(self) -> bool:
        """Whether some rows were counted without asking whether the history had them."""
        return True

    def _count_batch(self, batch: Batch) -> None:
        counting.count_batch(self._history, batch, batch.numbers(Role.TIME).as_times())

    def _with_times(self, batch: Batch, source: Source) -> Batch:
        """Return the rows that a history can count, each with a time. Any thread may call this."""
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


def _columns_of(options: Options) -> CountedColumns:
    user, by = (() if name is None else (name,) for name in (options.user, options.by))
    return CountedColumns(options.key, user, tuple(sorted(options.weight)), by)
