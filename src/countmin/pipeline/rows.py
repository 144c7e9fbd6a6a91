"""`countmin.read`: files and pipes as rows, for a sketch or for pyarrow."""

from __future__ import annotations

import dataclasses
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import date, tzinfo
from typing import TYPE_CHECKING, Any

from countmin.errors import InputError, OptionError
from countmin.pipeline import counting
from countmin.pipeline.passes import Pass, unchanged
from countmin.pipeline.threads import default_threads
from countmin.readers.account import Account, Skipped
from countmin.readers.inputs import sources_of
from countmin.readers.keywords import checked
from countmin.readers.options import Options
from countmin.readers.reader import Reader
from countmin.readers.source import Source
from countmin.rules import Rules
from countmin.sketches import checks
from countmin.sketches.columns import RowStream
from countmin.text.messages import Message
from countmin.text.units import MICROS_PER_SECOND

if TYPE_CHECKING:
    import pyarrow

Path = str | os.PathLike[str]
Columns = str | int | Sequence[str | int]


def read(
    paths: Path | Iterable[Path],
    *,
    key: Columns | None = None,
    weight: Columns | None = None,
    time: Columns | None = None,
    user: str | int | None = None,
    distinct: str | int | None = None,
    by: str | int | None = None,
    where: str | Sequence[str] | None = None,
    since: str | float | date | None = None,
    until: str | float | date | None = None,
    extract: str | Sequence[str] | None = None,
    param: str | None = None,
    url_decode: bool = False,
    subnet: int | str | tuple[int, int] | None = None,
    normalize: bool = False,
    ignore_case: bool = False,
    match: str | re.Pattern[str] | None = None,
    words: bool = False,
    ngram: int | None = None,
    lines: bool = False,
    once_per_row: bool = False,
    format: str | None = None,
    pattern: str | None = None,
    log_format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quoted: bool = False,
    escape: str | None = None,
    thousands: str | None = None,
    decimals: int | None = None,
    time_format: str | None = None,
    timezone: str | tzinfo | None = None,
    strict: bool = False,
    threads: int | None = None,
    kafka_config: Path | None = None,
) -> Rows:
    """The rows of files, folders, standard input ("-") or a topic ("kafka://HOST:PORT/TOPIC").

    Each keyword is the command's option of that name.

    Nothing is read until the rows are passed to a sketch's `update`, or iterated over.

    >>> import countmin, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "log.csv").write_text("ip,status\\n192.0.2.1,500\\n192.0.2.2,200\\n")
    ...     errors = countmin.TopK()
    ...     errors.update(read(folder, key="ip", where="status>=500"))
    >>> errors.top()
    [Entry(key='192.0.2.1', count=1, lower=1, certain=True)]
    """
    keywords = {name: value for name, value in locals().items() if name not in ("paths", "threads", "kafka_config")}
    options = checked(**keywords)
    if hasattr(paths, "read"):  # no protocol matches a wrapper that forwards it, as NamedTemporaryFile does
        raise TypeError("read() takes paths, not an open file; give its name")
    names = [os.fsdecode(path) for path in ([paths] if isinstance(paths, str | bytes | os.PathLike) else paths)]
    if not names:
        raise OptionError("there is nothing to read; give at least one path")
    if names.count("-") > 1:
        raise OptionError("standard input can be read only once; give - once")
    sources = sources_of(names, None if kafka_config is None else os.fsdecode(kafka_config))
    threads = None if threads is None else checks.whole("threads", threads, 1, 256)
    return Rows(sources, options, threads, period_as_given={"since": since, "until": until, "time_format": time_format})


class Rows(RowStream):
    """What `read` returns. Files can be read again and again, and the figures are those of the latest pass.

    Set `on_progress` to a function, and a pass calls it many times a second, on the thread that began the pass.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        options: Options,
        threads: int | None = None,
        *,
        period_as_given: dict[str, Any] | None = None,
    ) -> None:
        self.sources = list(sources)
        self.options = options
        self.threads = threads
        self.on_progress: Callable[[], None] | None = None
        self.passes = 0  # how many have begun
        self._stop = threading.Event()
        self._pass: Pass | None = None
        self._period_as_given = period_as_given  # keywords of `read`, to be read again in the zone of a history

    def start(self, for_window: bool = False, zone: tzinfo | None = None, **changed: Any) -> Pass:
        """Begin a pass, with any `changed` options. Times that name no zone are in `zone`, unless `read` got one."""
        options = dataclasses.replace(self.options, **changed)
        if zone and not options.timezone:
            period = checked(timezone=zone, **self._period_as_given) if self._period_as_given else options
            options = dataclasses.replace(options, timezone=zone, since=period.since, until=period.until)
        reader = Reader(self.sources, options, for_window)
        self.passes += 1
        self._pass = Pass(reader, self.threads or default_threads(), self._stop, self._report_progress)
        return self._pass

    def start_again(self) -> Pass:
        """Begin a further pass, which keeps the remarks on the last one as a whole."""
        conclusions = self._account.conclusions
        current = self.start()
        current.reader.account.conclusions = conclusions
        return current

    def _report_progress(self) -> None:
        if self.on_progress:
            self.on_progress()

    @contextmanager
    def spooled(self) -> Iterator[None]:
        """Within a `with`, pipes can be read again as files can. They are first copied to temporary files in TMPDIR."""
        with ExitStack() as spools:
            for source in self.sources:
                if source.live:
                    spools.enter_context(source.spooled(self._report_progress))
            yield

    def stop(self) -> None:
        """End the pass early, from any thread or a signal handler. What a pipe holds already is still counted."""
        self._stop.set()

    @property
    def stopped(self) -> bool:
        """Whether `stop` has been called."""
        return self._stop.is_set()

    @property
    def live(self) -> bool:
        """Whether some input is a pipe or a topic, which may never end."""
        return any(source.live for source in self.sources)

    @property
    def caught_up(self) -> bool:
        """Whether a replay's pipes bring their rows no faster than time passes."""
        return self._pass is not None and self._pass.caught_up

    def so_far(self) -> Any:
        """For `on_progress`: a sketch with all that has been counted. The one being updated may hold only a part."""
        if self._pass is None or self._pass.so_far is None:
            raise ValueError("these rows are not being counted now; call so_far() from on_progress")
        return self._pass.so_far()

    @property
    def rules(self) -> Rules:
        """The rules that a sketch takes from these rows."""
        return (self._pass.reader if self._pass else Reader(self.sources, self.options)).rules

    @property
    def _account(self) -> Account:
        return self._pass.reader.account if self._pass else Account()

    @property
    def skipped(self) -> Skipped:
        """How many rows could not be counted: `count` in all, and `reasons` with the first place of each."""
        return self._account.skipped

    @property
    def counted(self) -> int:
        """How many rows were passed on to be counted."""
        return self._account.counted

    @property
    def filtered(self) -> int:
        """How many rows the filters left out."""
        return self._account.filtered

    @property
    def mostly_bad(self) -> bool:
        """Whether most rows so far could not be read. A pass that ends so raises InputError."""
        return self._account.mostly_bad

    @property
    def interval(self) -> tuple[float, float] | None:
        """The first and the last time of the rows, in epoch seconds, if all have dates or none has."""
        if len(spans := list(self._account.spans.values())) != 1:
            return None
        return spans[0][0] / MICROS_PER_SECOND, spans[0][1] / MICROS_PER_SECOND

    @property
    def dateless(self) -> bool:
        """Whether the times are times of day. They then count from the midnight that begins 1970-01-02, UTC."""
        return self._account.dateless

    @property
    def remarks(self) -> list[str]:
        """What the command would say about the input."""
        return [Message(note) for note in dict.fromkeys(self._account.notes())]

    def __iter__(self) -> Iterator[pyarrow.RecordBatch]:
        """In the order of the input. The columns are key and, where asked for, count, time, user and group.

        A topic's rows always have their time, partition and offset.
        """
        from countmin.readers.arrow import to_record_batch

        current = self.start()
        with closing(current.as_read(unchanged)) as batches:
            yield from map(to_record_batch, filter(None, batches))
        current.finish()

    def count_into(self, sketch: Any) -> None:
        """Count every row in a sketch, as `sketch.update(rows)` does."""
        counting.check_roles(sketch, self.options)
        is_window = counting.is_window(sketch)
        current = self.start(is_window)
        if is_window and any(options.time for options in current.reader.inputs.values()):
            from countmin.pipeline.player import Player

            for _ in Player(current, sketch).events():
                pass
            return
        with counting.advice_on_groups(self.options), counting.taking_rows(sketch, current):
            counting.count_as_read(sketch, current, None if self.threads else counting.COPIES_BYTES)

    def count_into_history(self, history: Any) -> None:
        """Count every row in a history, as `history.update(rows)` does."""
        from countmin.pipeline.record.run import count_rows

        count_rows(history, self)

    def record_into(self, history: Any, renamed: bool) -> None:
        """Count the rows that a history lacks, as `history.record(rows)` does."""
        from countmin.pipeline.record.recording import record

        record(history, self, renamed)

    def count_again(self, sketch: Any, counter: Any) -> None:
        counting.check_roles(sketch, self.options)
        if pipe := next((source for source in self.sources if source.live), None):
            raise InputError(
                f"exact counts need a second pass, and {pipe.name} can be read only once; "
                "give a file, or count and recount within `with rows.spooled():`"
            )
        sketch.rules.check(self.rules)
        counting.count_again(counter, self.start_again())
