"""The JSON of the answers that only a board gives, and what the fields of all answers mean.

The OpenAPI document is made from these, descriptions included.
"""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from countmin.server.boards.settings import PublicList

_AT_LEAST, _AT_MOST = "The true count is at least this.", "The true count is at most this."
MEANINGS = {  # of a field by its name, or in one type by both names
    "count": _AT_MOST,
    "upper": _AT_MOST,
    "lower": _AT_LEAST,
    "Riser.count": _AT_LEAST,
    "Change.lower": "The true change is at least this.",
    "Change.upper": "The true change is at most this.",
    "certain": "No key that is left off the list has a higher count, unless it is hidden.",
    "total": "The sum of all counts, with those of hidden keys.",
    "expected": "The count that the key's history and the other traffic lead one to expect.",
    "score": "The strength of the evidence that it has gained.",
    "rank": "Null outside the top 100. A window's own buckets have none.",
    "bucket": "The seconds of a whole step.",
    "exact": "Both periods kept every key.",
    "complete": "It is there, and false, if the list is shorter than was asked for although more keys exist.",
    "counts_from": "The answer lacks the events from before this time.",
    "once_per": "Users were forgotten: repeats were left out for only these seconds.",
    "note": "Some keys are too long to list, and how to mend that.",
    "rounded": "A window has widened the period to whole buckets.",
    "remarks": "What the answer lacks, or how it differs from what was asked.",
}

Whole = Annotated[int, Meta(ge=0)]
Time = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Lower = Annotated[Whole, Meta(description=_AT_LEAST)]


class Posted(msgspec.Struct):
    """What became of a request's events, whatever their counts."""

    accepted: Whole
    late: Annotated[
        Whole, Meta(description="Events from before the longest window and the history, which were not counted.")
    ]
    future: Annotated[
        Whole, Meta(description="It is 0: an event that is dated ahead of the server is counted as of now.")
    ]
    repeats: (
        Annotated[Whole, Meta(description="Events whose user had counted for their key in the shortest window.")]
        | UnsetType
    ) = UNSET


class PublicEntry(msgspec.Struct):
    key: str
    count: Lower


class Public(msgspec.Struct):
    entries: list[PublicEntry]


class Spike(msgspec.Struct):
    """A surge that has lasted from `since` to `end`. `count` and its figures are of the bucket at `start`."""

    key: Annotated[str | None, Meta(description="Null for a surge of all traffic.")]
    start: Time
    count: Lower
    expected: Annotated[float, Meta(description=MEANINGS["expected"])]
    score: Annotated[float, Meta(description=MEANINGS["score"])]
    since: Time
    end: Annotated[Time | None, Meta(description="Null while it lasts.")]
    rate: Annotated[float, Meta(description="The count for each second that has passed of that bucket.")]
    new_normal: Annotated[bool, Meta(description="It ended only because it had lasted so long.")]
    peak: Annotated[Whole, Meta(description="The highest count in one bucket of the surge is at least this.")]
    total: Annotated[Whole, Meta(description="The sum of the key's counts during the surge is at least this.")]


class Spikes(msgspec.Struct):
    """`current` has the running surges as they are now, and `recent` each with the count of its first bucket."""

    current: list[Spike]
    recent: list[Spike]
    capped: Annotated[list[str], Meta(description="Which of the two lists leave surges out.")] | UnsetType = UNSET
    counts_from: Annotated[Time, Meta(description=MEANINGS["counts_from"])] | UnsetType = UNSET
    once_per: Annotated[float, Meta(description=MEANINGS["once_per"])] | UnsetType = UNSET
    note: Annotated[str, Meta(description=MEANINGS["note"])] | UnsetType = UNSET
    remarks: Annotated[list[str], Meta(description=MEANINGS["remarks"])] | UnsetType = UNSET


class BoardInfo(msgspec.Struct):
    """A board's settings. `buckets` and `counts_from` go by window."""

    name: str
    windows: list[str]
    memory: Annotated[Whole, Meta(description="The bytes of each window.")]
    normalize: bool
    once_per: Annotated[str, Meta(description="That of the shortest window.")]
    buckets: dict[str, str]
    counts_from: Annotated[
        dict[str, Time], Meta(description="When a window was added, while it reaches back before that.")
    ]
    keep: Annotated[str, Meta(description="Only with a history, as is `timezone`.")] | UnsetType = UNSET
    timezone: str | UnsetType = UNSET
    public: PublicList | UnsetType = UNSET


class BoardList(msgspec.Struct):
    boards: list[BoardInfo]
