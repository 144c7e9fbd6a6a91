"""One pass over some sources: the way of a row from its file to its key."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING

from countmin._kernel.columns.texts import Texts
from countmin.errors import OptionError
from countmin.readers import formats
from countmin.readers.account import Account
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.kafka.topic import Topic
from countmin.readers.options import MESSAGE_TIME, Options
from countmin.readers.source import Source
from countmin.readers.stages import derive, filters, keys, splitting, times, weights
from countmin.rules import Rules
from countmin.text.messages import option, quote

if TYPE_CHECKING:
    from countmin.storage.offsets import Offsets

COLUMNS = (Role.KEY, Role.COUNT, Role.TIME, Role.USER, Role.GROUP)
NEED_TIMES = ("since", "until", "time_format", "timezone")


class Reader:
    """Its parts may be read on any threads, if each is begun in its turn. Their batches are for `account`, in order.

    With `for_window`, a log gives its own times unasked, and rows from the future are skipped. A caller may
    set `last_stage`, `after_time_of_day` if times without a date go on from an earlier one, `joins_files` to False
    if every batch must be of one file, and `stored_offsets` to a function that says where a topic goes on.

    A topic that goes on from stored offsets is never read again, so its rows from the future count as of now. With
    `keeps_future`, those of any source keep their times, for a caller that goes by another clock.

    With `for_copying`, a batch keeps what it takes to write its records again, and a row keeps its repeated lines.
    """

    def __init__(self, sources: Sequence[Source], options: Options, for_window: bool = False) -> None:
        self.account = Account(options.strict)
        self.inputs = _for_sources(sources, options, for_window)
        self.first_stage: Callable[[Batch, Source], Batch] | None = None  # for rows with times, before the filters
        self.last_stage: Callable[[Batch, Source], Batch] | None = None
        self.after_time_of_day: int | None = None
        self.joins_files = True
        self.keeps_future = False
        self.for_copying = False
        self.stored_offsets: Callable[[str], Offsets | None] | None = None
        self._options, self._for_window = options, for_window
        for source in sources:
            source.rewind()
        _check_use(options, self.inputs, for_window)

    def include(self, source: Source) -> None:
        """Let it read a source that it was not made with."""
        if source not in self.inputs:
            source.origin = source.origin._replace(source=len(self.inputs))
            self.inputs |= _for_sources([source], self._options, self._for_window)

    @property
    def shared_options(self) -> Options:
        """For what the sources have in common."""
        return next(iter(self.inputs.values()))

    @property
    def rules(self) -> Rules:
        options = self.shared_options
        parts = list(enumerate(options.key, 1))
        return Rules(
            key_parts=len(parts) or 1,
            ignore_case=options.ignore_case,
            normalize=options.normalize,
            ngram=options.ngram,
            subnet=options.subnet,
            extract=tuple(
                (part, rule.pattern) for rule in options.extract for part, key in parts if key == rule.column
            ),
            decimals=options.decimals,
            columns=options.key,
            lines=options.lines,
            once_per_row=options.once_per_row,
            param=(options.param_part, options.param) if options.param else None,
            url_decode=options.url_decode,
            url_encoding=options.url_encoding,
            subnet_part=options.subnet_part,
        )

    def parts(self, sources: Iterable[Source] | None = None) -> Iterator[Part]:
        """The parts of all sources, or of these, one source after another."""
        context = times.TimeContext.after(self.after_time_of_day)
        sources = list(self.inputs if sources is None else sources)
        if endless := [each for each in sources[:-1] if each.has_messages and self.inputs[each].until is None]:
            raise OptionError(f"{endless[0].name} has no end without {option('until')}; give it as the last input")
        for (options, _), alike in groupby(sources, self._settings_of):
            following = deque(alike)
            while following:
                if isinstance(source := following.popleft(), Topic):
                    yield from self._parts_of_topic(source)
                    continue
                parts = formats.parts(source, options, following if self.joins_files else None)
                for number, (turn, read) in enumerate(parts):
                    if options.time:
                        context = times.TimeContext(context, begins_file=number == 0)
                    yield Part(source.origin.source + turn, partial(self._read, source, read, options, context))

    def unfiltered(self, file: Source) -> Iterator[Batch]:
        """Read one file's rows and their times, as `first_stage` gets them. This leaves the account as it is."""
        options, context = self.inputs[file], times.TimeContext.after(None)
        for number, (_, read) in enumerate(formats.parts(file, options)):
            context = times.TimeContext(context, begins_file=number == 0)
            yield _read_up_to_times(file, read, options, context)

    def _parts_of_topic(self, topic: Topic) -> Iterator[Part]:
        """They have been read already, since they are merged by their rows' times."""
        from countmin.readers.kafka.merging import batches_of

        batches = batches_of(topic, self.inputs[topic], partial(self._read, topic), self.stored_offsets)
        for turn, batch in enumerate(batches):
            if self.stored_offsets and not self.keeps_future:
                batch = times.future_as_now(batch)
            yield Part(turn, partial(batch._replace))

    def _settings_of(self, source: Source) -> tuple[Options, list[str]]:
        options = self.inputs[source]
        return options, [source.folder_columns[name] for name in sorted(options.from_folder)]

    def _read(self, source: Source, read: Callable[[], Batch], options: Options, context: times.TimeContext) -> Batch:
        batch = _read_up_to_times(source, read, options, context)
        if self.first_stage and options.time:
            batch = self.first_stage(batch, source)
        batch = filters.keep_where(batch, options)
        batch = derive.extract(batch, options.extract)
        batch = times.skip_timeless(batch, options)
        batch = filters.keep_period(batch, options)
        batch = batch._replace(before_keys=batch.only()) if self.for_copying else batch._replace(block=None)
        batch = keys.choose_users_and_groups(batch, options)
        batch = derive.from_urls(batch, options)
        batch = derive.to_networks(batch, options)
        batch = keys.choose_keys(batch, options)
        batch = weights.read_weights(batch, options).only(*COLUMNS)
        if self._for_window and not (self.keeps_future or (source.has_messages and self.stored_offsets)):
            batch = times.skip_future(batch)
        if options.ngram and options.format != "words":
            batch = splitting.into_ngrams(batch, options.ngram)
        if options.lines:
            batch = splitting.into_lines(batch, numbered=self.for_copying)
        batch = keys.normalize_pieces(batch, options)
        batch = filters.keep_matching(batch, options.match)
        batch = keys.fold_case(batch, options)
        if options.once_per_row and not self.for_copying:
            batch = splitting.once_per_row(batch)
        if self.last_stage:
            batch = self.last_stage(batch, source)
        return batch._replace(span=batch.numbers(Role.TIME).extremes()) if Role.TIME in batch.columns else batch


def _read_up_to_times(source: Source, read: Callable[[], Batch], options: Options, context: times.TimeContext) -> Batch:
    try:
        batch = read()
        for name in options.from_folder:
            value = source.folder_columns[name].encode(errors="surrogateescape")
            batch = batch.with_column(name, Texts.repeat(value, batch.size))
        if options.time:  # before the filters: a row that they leave out still tells the next one's day
            batch = _with_times(batch, options, context)
    finally:
        if options.time:
            context.settle()
    return batch


def _with_times(batch: Batch, options: Options, context: times.TimeContext) -> Batch:
    """Times are read from what is extracted, and yet the filters must see their columns as the file has them."""
    rules = [rule for rule in options.extract if rule.column in options.time]
    for column, _ in rules:
        batch = batch.with_column(f"={column}", batch.texts(column))  # a name that no rule can have
    batch = times.read_times(derive.extract(batch, rules), options, context)
    for column, _ in rules:
        batch = batch.with_column(column, batch.texts(f"={column}"))
    return batch


def _for_sources(sources: Sequence[Source], options: Options, for_window: bool) -> dict[Source, Options]:
    """Each source's options, with its format and that format's defaults. Sources that are alike share them."""
    with_folder = cache(lambda chosen: replace(options, from_folder=chosen))
    with_format = cache(lambda chosen, format: _with_format(with_folder(chosen), format, for_window))
    inputs = {}
    for source in sources:
        chosen = frozenset(source.folder_columns.keys() & options.columns if source.folder_columns else ())
        inputs[source] = with_format(chosen, formats.format_of(source, with_folder(chosen)))
        if source.has_messages:
            inputs[source] = replace(inputs[source], time=options.time or (MESSAGE_TIME,))
    return inputs


def _with_format(options: Options, format: str, for_window: bool) -> Options:
    defaults = formats.describe(format)
    needs_time = for_window or any(getattr(options, name) is not None for name in NEED_TIMES)
    time = options.time or (defaults.time if needs_time else ())
    return replace(options, format=format, key=options.key or defaults.key, time=time)


def _check_use(options: Options, inputs: dict[Source, Options], for_window: bool) -> None:
    """An option that no source has a use for is an error."""
    if not inputs:
        return
    first, its = next(iter(inputs.items()))
    taken = {name for each in inputs.values() for name in formats.describe(each.format or "").takes}
    for name in ("encoding", "delimiter", "header", "quoted", "escape"):
        value = getattr(options, name)
        if value != getattr(Options, name) and name not in taken:
            raise OptionError(
                f"{option(name, value if isinstance(value, bool) else None)} does not apply to {first.name}, "
                f"which is read as {its.format}; leave it out, or give the right {option('format')}"
            )
    for source, each in inputs.items():
        for name in NEED_TIMES:  # a window's own times are printed in the zone
            if getattr(options, name) is not None and not each.time and not (for_window and name == "timezone"):
                raise OptionError(f"{option(name)} needs the times of {source.name}; name them with {option('time')}")
        used = {*each.key, *each.weight, *each.time, each.user, each.distinct, each.by}
        for column, _ in options.extract:
            if column not in used:
                raise OptionError(
                    f"{option('extract')} changes the column {quote(column)}, which is not counted; choose it with "
                    f"{option('key', column)}, or only filter with {option('where', f'{column}~REGEX')}"
                )
