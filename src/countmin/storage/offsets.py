"""How far a source has been counted. A board or a history stores that in the same commit as the events."""

from typing import Annotated

import msgspec

_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_WholeOrUnknown = Annotated[int, msgspec.Meta(ge=-1, le=2**63 - 1)]
SOURCE_NAME = "^[!-~]{1,512}$"


class Mark(msgspec.Struct, frozen=True, array_like=True):
    """A message's offset, and a checksum of its timestamp and value."""

    offset: _Whole
    checksum: _Whole


class Marks(msgspec.Struct, frozen=True, array_like=True):
    """The first and the last message that were read from a partition, by which a reader knows it again.

    Then come the epoch of the leader that took the last, and the newest timestamp of all. Each is -1 if unknown.
    """

    first: Mark
    last: Mark
    epoch: _WholeOrUnknown
    newest: _WholeOrUnknown


class Offsets(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """`next` has the first offset of each partition that is still to be counted.

    `id` tells a topic from an earlier one of the same name. `marks` tell whether the offsets still mean the same
    messages.
    """

    source: Annotated[str, msgspec.Meta(pattern=SOURCE_NAME)]
    id: Annotated[str, msgspec.Meta(max_length=64)]
    next: dict[_Whole, _Whole]
    marks: dict[_Whole, Marks] = {}

    def without_marks(self) -> "Offsets":
        return Offsets(self.source, self.id, self.next)
