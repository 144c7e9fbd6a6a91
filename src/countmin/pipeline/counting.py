"""Counts rows into a sketch in the order in which they are read, and gives the sketch their rules."""

import dataclasses
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeGuard

from countmin._kernel.core.base import PairBase
from countmin.errors import InputError, OptionError, TooManyGroupsError
from countmin.pipeline.passes import Pass, unchanged
from countmin.pipeline.remarks import remark_on_encoding, remark_on_groups
from countmin.readers.batch import Batch, Role
from countmin.readers.options import Options
from countmin.sketches.base import Sketch
from countmin.sketches.columns import feed, is_instance
from countmin.sketches.intake import Intake
from countmin.sketches.leaders import ListsLeaders
from countmin.text.messages import option

if TYPE_CHECKING:
    from countmin.sketches.groups import TopGroups

COPIES_BYTES = 24 * 1024 * 1024  # of the sketches in all threads together, unless the user chooses the threads
CHECKED_KEYS = 100  # the leading keys whose encoding is looked at


def is_window(sketch: Sketch) -> bool:
    """Tell whether the sketch is a Trending. Counting into another class must not import that one."""
    return is_instance(sketch, "countmin.trending.trending", "Trending")


def _is_grouped(sketch: Sketch) -> "TypeGuard[TopGroups]":
    return is_instance(sketch, "countmin.sketches.groups", "TopGroups")


def check_roles(sketch: Sketch, options: Options) -> None:
    """Refuse a column that the sketch has no use for, and the lack of one that it needs."""
    kind = type(sketch).__name__
    is_pairs = isinstance(sketch, PairBase)
    is_grouped = _is_grouped(sketch)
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
    """Wrap any counting of rows into a sketch.

    Before the block, the sketch takes the rows' rules. After it, the sketch notes their dates, and the reader's account
    gets the remarks on them. A sketch that is still empty after a failure has its old rules again.
    """
    reader = current.reader
    earlier_rules = sketch.rules
    rules = dataclasses.replace(reader.rules, dateless=earlier_rules.dateless)
    intake = Intake(sketch)
    intake.take_rules(rules)
    was_empty = intake.is_empty
    earlier_keys = _leading_texts(sketch)
    current.so_far = lambda: sketch
    try:
        yield
    except BaseException:
        if was_empty and intake.is_empty:
            sketch.rules = earlier_rules
        raise
    finally:
        current.so_far = None
    rules = dataclasses.replace(rules, dates=reader.account.dates)
    reader.account.conclusions += intake.doubts_about(rules)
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


def count_as_read(sketch: Any, current: Pass, most_bytes: int | None = COPIES_BYTES) -> None:
    """Count a pass into a sketch. Where its class merges well, each thread counts into a copy.

    The sketch and its copies take up to `most_bytes` together.
    """
    if not (helpers := Intake(sketch).helpers(current.threads, most_bytes)):
        # Counting is then slower than reading, so this thread does nothing else.
        for batch in filter(None, current.as_read(unchanged)):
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
    """Count a pass into an exact counter. Order does not matter to it, so each thread counts what it has read."""
    for _ in current.as_read(lambda batch, lane: count_batch(counter, batch)):
        pass


def count_batch(counter: Any, batch: Batch, at: Any = None) -> None:
    """Feed a batch's keys to a sketch or a history, with whichever counts, users and groups the batch has."""
    counts = batch.numbers(Role.COUNT).as_counts() if Role.COUNT in batch.columns else None
    users = batch.texts(Role.USER).as_keys() if Role.USER in batch.columns else None
    groups = batch.texts(Role.GROUP).as_keys() if Role.GROUP in batch.columns else None
    keys = batch.texts(Role.KEY).as_keys()
    may_add_up = isinstance(counter, Sketch) and counter.key_type is not int
    feed(counter, keys, counts, at, users=users, groups=groups, are_shaped=True, may_add_up=may_add_up)


class _Lanes:
    """Lets several threads count at once: the first lane into the sketch, and each other one into a helper."""

    def __init__(self, sketch: Sketch, helpers: list[Sketch]) -> None:
        self._sketches = [sketch, *helpers]
        self._locks = [threading.Lock() for _ in self._sketches]
        self._is_closed = False

    def count(self, batch: Batch, lane: int) -> None:
        with self._locks[lane]:
            if not self._is_closed:  # after an error, other threads still finish what they have read
                count_batch(self._sketches[lane], batch)

    def so_far(self) -> Sketch:
        """Return a copy of the sketch that also has what the helpers have counted."""
        whole = self._sketches[0].copy()
        for helper in self._sketches[1:]:
            Sketch.merge(whole, helper)
        return whole

    def close(self) -> None:
        """Wait for the batches that are being counted, and then merge the helpers into the sketch."""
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
    return {entry.key for entry in sketch.top(CHECKED_KEYS, allow_fewer=True, **within)}
