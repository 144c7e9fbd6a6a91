"""A post may move the offsets of its source. They change in the commit of its events, so nothing counts twice."""

from typing import Annotated, NamedTuple

import msgspec

from countmin.server.boards.errors import ConflictError, MovedError
from countmin.storage.offsets import Offsets


class TopicAdvance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The part of a topic that a post holds: from the offsets `before` to `after`.

    The board must be at `before`, though its marks may differ.
    """

    before: Offsets | None
    after: Offsets
    lag: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1, description="How many messages are still to come.")] = 0
    lag_age: Annotated[float, msgspec.Meta(ge=0, description="How many seconds ago the brokers said so.")] = 0
    if_counted: Annotated[
        bool, msgspec.Meta(description="The offsets move only if an event is accepted or a repeat.")
    ] = False

    @property
    def source(self) -> str:
        return self.after.source

    def applied_to(self, stored: Offsets | None) -> Offsets | None:
        """Return the source's offsets after this post. Raises MovedError if it does not follow the stored ones."""
        if (stored and stored.without_marks()) != (self.before and self.before.without_marks()):
            raise MovedError("the board is at other offsets of this source; GET /offsets, and go on from those")
        return self.after


def is_of_topic(offsets: Offsets) -> bool:
    """Return whether these are a topic's offsets. Those of a source of batches have no id, and only partition 0."""
    return bool(offsets.id) or offsets.next.keys() != {0}


class BatchAdvance(NamedTuple):
    """Which of a source's batches a post holds. Their numbers rise."""

    source: str
    batch: int

    def applied_to(self, stored: Offsets | None) -> Offsets | None:
        """Return the source's offsets after this post, or None if its batch has been counted."""
        if stored and is_of_topic(stored):
            raise ConflictError("that source is a topic; give the batches another name")
        if stored and self.batch < stored.next[0]:
            return None
        return Offsets(self.source, "", {0: self.batch + 1})


Advance = TopicAdvance | BatchAdvance
