"""How far a source has been counted. A board or a history stores that in the same commit as the events."""

from typing import Annotated

import msgspec

_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
SOURCE_NAME = "^[!-~]{1,512}$"


class Offsets(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`next` has the first offset of each partition that is still to be counted.

    `id` tells a topic from an earlier one of the same name.
    """

    source: Annotated[str, msgspec.Meta(pattern=SOURCE_NAME)]
    id: Annotated[str, msgspec.Meta(max_length=64)]
    next: dict[_Whole, _Whole]
