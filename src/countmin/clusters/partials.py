"""The sketches of single partitions, and their merging.

A partial sketch travels as its saved bytes. No task changes its input, so one that runs twice counts once.
"""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Generic

from countmin.clusters.packed import Dumps, PackedSketch, S
from countmin.clusters.roles import Role
from countmin.sketches.groups import TopGroups
from countmin.trending.trending import Trending

NOTHING = b""  # the partial sketch of no rows

Batch = Mapping[Role, Any]

# The keywords of `update`.
_KEYWORDS: dict[Role, str] = {"weight": "counts", "time": "at", "distinct": "items", "user": "users", "group": "groups"}


def count_batch(counter: Any, batch: Batch) -> None:
    counter.update(batch["column"], **{keyword: batch[role] for role, keyword in _KEYWORDS.items() if role in batch})


class Template(Generic[S]):
    """Makes, fills and merges sketches with the class and parameters of `like`. It pickles to a few kilobytes at most.

    With `follow`, a window starts where `like` stands, so that rows too old for `like` are tallied as late.
    """

    def __init__(self, like: S, dumps: Dumps, *, follow: bool = False) -> None:
        empty = like.empty_like()
        self.key_type = empty.key_type  # None, unless the class takes only one kind of key
        self.nbytes = empty.memory if isinstance(empty, TopGroups) else empty.nbytes  # groups take theirs as they come
        self._like = PackedSketch(empty, dumps)
        self._moment: float | None = None
        if follow and isinstance(like, Trending) and like.clock == "event" and like.end is not None:
            self._moment = like.end - like.bucket / 2

    def _empty(self) -> S:
        sketch = self._like.empty_like()
        if isinstance(sketch, Trending) and self._moment is not None:
            sketch.advance(self._moment)
        return sketch

    def count(self, batches: Iterable[Batch]) -> bytes:
        """The partial sketch of one partition."""
        sketch = None
        for batch in batches:
            sketch = self._empty() if sketch is None else sketch
            count_batch(sketch, batch)
        return NOTHING if sketch is None else sketch.to_bytes()

    def merge(self, partials: Iterable[bytes]) -> bytes:
        """One partial sketch in place of any number, which are read one at a time."""
        filled = filter(None, partials)
        first, second = next(filled, NOTHING), next(filled, NOTHING)
        return self.finish(itertools.chain([first, second], filled)).to_bytes() if second else first

    def finish(self, partials: Iterable[bytes]) -> S:
        """The sketch of all that the partial sketches counted."""
        sketch = self._empty()
        for partial in filter(None, partials):
            sketch.merge(sketch.from_bytes(partial))
        return sketch
