"""Rows into a sketch: the rules that come with them, and the counting of those whose order does not matter."""

import dataclasses
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeGuard

from countmin._kernel.core.base import PairBase
from countmin.errors import InputError, OptionError, TooManyGroupsError
from countmin.pipeline.passes import Pass
from countmin.readers import formats
from countmin.readers.batch import Batch, Role
from countmin.readers.options import Options
from countmin.readers.reader import Reader
from countmin.sketches.base import Sketch
from countmin.sketches.columns import feed, is_instance
from countmin.sketches.intake import Intake
from countmin.sketches.ranking import ListsLeaders
from countmin.text.messages import option
from countmin.text.units import MICROS_PER_SECOND

if TYPE_CHECKING:
    from countmin.sketches.groups import TopGroups

COPIES = 24 * 1024 * 1024  # bytes of sketches in all threads together, unless the user chooses the threads
LEADERS = 100  # whose text is looked at


def is_window(sketch: Sketch) -> bool:
    """Tell whether the sketch is a Trending. Counting into another class must not import that one."""
    return is_instance(sketch, "countmin.trending.trending", "Trending")


def _is_grouped(sketch: Sketch) -> "TypeGuard[TopGroups]":
    return is_instance(sketch, "countmin.sketches.groups", "TopGroups")


def check_roles(sketch: Sketch, options: Options) -> None:
    """Refuse a column that the sketch has no use for, and the lack of one that it needs."""
    kind = type(sketch).__name__
    is_pairs, is_grouped = isinstance(sketch, PairBase), _is_grouped(sketch)
    if is_pairs and not (options.distinct or options.user):
        raise OptionError(f"a {kind} counts each key's distinct values; name their column with {option('distinct')}")
    if is_grouped and options.by is None:
        raise OptionError(f"a {kind} counts keys within groups; name their column with {option('by')}")
    for name, is_usable in (
        ("by", is_grouped),
        ("distinct", is_pairs),
        ("user", is_pairs or is_window(sketch)),
    ):
        if getattr(options, name) is not None and not is_usable:
            raise OptionError(f"a {kind} has no use for {option(name)}; leave it out")


@contextmanager
def taking_rows(sketch: Sketch, current: Pass) -> Iterator[None]:
    """Around any counting of rows. The sketch takes their rules, and the account gets what should be said of them."""
    reader, earlier_rules = current.reader, sketch.rules
    rules = dataclasses.replace(reader.rules, dateless=earlier_rules.dateless)
    intake = Intake(sketch)
    intake.take_rules(rules)
    was_empty, earlier_keys = intake.is_empty, _leading_texts(sketch)
    current.so_far = lambda: sketch
    try:
        yield
    except BaseException:
        if was_empty and intake.is_empty:
            sketch.rules = earlier_rules
        raise
    finally:
        current.so_far = None
    account = reader.account
    if span := account.spans.get(False):
        rules = dataclasses.replace(rules, dates=((span[0] / MICROS_PER_SECOND, span[1] / MICROS_PER_SECOND),))
    account.conclusions += intake.doubts_about(rules)
    sketch.rules = sketch.rules.merged(dataclasses.replace(rules, dateless=sketch.rules.dateless))
    current.finish()
    remark_on_encoding(reader, _leading_texts(sketch) - earlier_keys)
    if _is_grouped(sketch):
        remark_on_groups(reader, list(sketch.groups()))


@contextmanager
def advice_on_groups(options: Options) -> Iterator[None]:
    """Give the refusal of too many groups its ways out, in the terms of `read`."""
    try:
        yield
    except TooManyGroupsError as error:
        raise InputError(
            f"{option('by', options.by)}: {error}; choose a column with fewer values, leave groups out with "
            f"{option('where')}, or count group and key together by adding {option('key', options.by)}"
        ) from None


def count_as_read(sketch: Any, current: Pass, most_bytes: int | None = COPIES) -> None:
    """Count on all threads: in copies that take up to `most_bytes` together, where the class can merge them well."""
    if not (helpers := Intake(sketch).helpers(current.threads, most_bytes)):
        # Counting is then slower than reading, so this thread does nothing else.
        for batch in filter(None, current.as_read(lambda batch, lane: batch)):
            count_batch(sketch, batch)
        return
    lanes = _Lanes(sketch, helpers)
    current.so_far = lanes.so_far
    try:
        for _ in current.as_read(lanes.count, lanes=1 + len(helpers)):
            pass
    finally:
        lanes.close()


def count_again(counter: Any, current: Pass) -> None:
    """Exact counts do not depend on their order, so each thread counts what it has read."""
    for _ in current.as_read(lambda batch, lane: count_batch(counter, batch)):
        pass


def count_batch(counter: Any, batch: Batch, at: Any = None) -> None:
    counts = batch.numbers(Role.COUNT).as_counts() if Role.COUNT in batch.columns else None
    users = batch.texts(Role.USER).as_keys() if Role.USER in batch.columns else None
    groups = batch.texts(Role.GROUP).as_keys() if Role.GROUP in batch.columns else None
    feed(counter, batch.texts(Role.KEY).as_keys(), counts, at, users=users, groups=groups, are_shaped=True)


class _Lanes:
    """The first lane counts into the sketch, and each other one into one of its helpers."""

    def __init__(self, sketch: Sketch, helpers: list[Sketch]) -> None:
        self._sketches = [sketch, *helpers]
        self._locks = [threading.Lock() for _ in self._sketches]
        self._is_closed = False

    def count(self, batch: Batch, lane: int) -> None:
        with self._locks[lane]:
            if not self._is_closed:  # after an error, other threads still finish what they have read
                count_batch(self._sketches[lane], batch)

    def so_far(self) -> Sketch:
        whole = self._sketches[0].copy()
        for helper in self._sketches[1:]:
            Sketch.merge(whole, helper)
        return whole

    def close(self) -> None:
        self._is_closed = True
        for lock in self._locks:
            with lock:
                pass
        for helper in self._sketches[1:]:
            Intake(self._sketches[0]).take_back(helper)


def _leading_texts(sketch: Any) -> set[str]:
    """Return the sketch's leading keys if they are text. Of a TopGroups, return those of its largest group."""
    lists_keys = isinstance(sketch, ListsLeaders)
    if sketch.key_type is not str or not lists_keys:
        return set()
    within = {"group": next(iter(sketch.groups()), None)} if _is_grouped(sketch) else {}
    return {entry.key for entry in sketch.top(LEADERS, allow_fewer=True, **within)}


def remark_on_encoding(reader: Reader, keys: set[str]) -> None:
    """Input is counted as bytes, so its leading keys are what shows that it was in another encoding."""
    texts = [each for each in reader.inputs.values() if "encoding" in formats.describe(each.format or "").takes]
    odd = [key for key in keys if re.search("[\0\udc80-\udcff]", key)]
    if odd and texts and texts[0].encoding is None:
        example = "utf-16" if any("\0" in key for key in odd) else "gb18030 or cp1252"
        reader.account.conclusions.append(
            f"{len(odd):,} of the {len(keys):,} leading keys {'is' if len(odd) == 1 else 'are'} not UTF-8 text; if "
            f"that is more than a stray byte, name the input's encoding with {option('encoding')}, such as {example}"
        )


def remark_on_groups(reader: Reader, names: list[str]) -> None:
    if names == [""]:
        column = option("by", reader.shared_options.by)
        reader.account.conclusions.append(f"{column}: no row has a group; check the column's name")
    remark_on_encoding(reader, set(names))
