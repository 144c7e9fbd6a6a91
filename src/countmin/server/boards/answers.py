"""The shapes of a board's answers. The OpenAPI document is made from them, descriptions included."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

_DATE_TIME = {"format": "date-time"}
Whole = Annotated[int, Meta(ge=0)]
Time = Annotated[str, Meta(extra_json_schema=_DATE_TIME)]
Upper = Annotated[Whole, Meta(description="The true count is at most this.")]
Lower = Annotated[Whole, Meta(description="The true count is at least this.")]
Expected = Annotated[
    float, Meta(description="The count that the key's history and the other traffic lead one to expect.")
]
Score = Annotated[float, Meta(description="The strength of the evidence that it has gained.")]


class Answer(msgspec.Struct, kw_only=True):
    """An answer from one window."""

    counts_from: Annotated[Time, Meta(description="The answer lacks the events from before this time.")] | UnsetType = (
        UNSET
    )
    note: Annotated[str, Meta(description="What the answer may lack, and how to mend that.")] | UnsetType = UNSET


class Posted(msgspec.Struct):
    """What became of a request's events, whatever their counts."""

    accepted: Whole
    late: Annotated[Whole, Meta(description="Events from before the longest window, which were not counted.")]
    future: Annotated[Whole, Meta(description="Events over five minutes ahead of the server, which were not counted.")]
    repeats: (
        Annotated[Whole, Meta(description="Events whose user had counted for their key. Only with users.")] | UnsetType
    ) = UNSET


class Entry(msgspec.Struct):
    key: str
    count: Upper
    lower: Lower
    certain: Annotated[
        bool, Meta(description="No key that is left off the list has a higher count, unless it is hidden.")
    ]


class Top(Answer):
    """The leading keys from `start` to just before `end`. `total` includes the counts of hidden keys."""

    total: Whole
    start: Time
    end: Time
    entries: list[Entry]


class Riser(msgspec.Struct):
    key: str
    count: Lower
    expected: Expected
    score: Score


class Rising(Answer):
    """The keys that gain most from `start` to just before `end`, against the rest of the window."""

    start: Time
    end: Time
    entries: list[Riser]


class Count(Answer):
    """`key` is as the board counts it. With `since` or `until`, `start` and `end` are what the count covers."""

    key: str
    count: Upper
    lower: Lower
    start: Time | UnsetType = UNSET
    end: Time | UnsetType = UNSET


class Point(msgspec.Struct):
    start: Time
    count: Upper
    lower: Lower


class Series(Answer):
    """A key's count in each bucket, oldest first."""

    key: str
    bucket: Annotated[float, Meta(description="In seconds.")]
    series: list[Point]


class Spike(msgspec.Struct):
    """A surge that has lasted from `since` to `end`. The other figures are of the bucket that begins at `start`."""

    key: Annotated[str | None, Meta(description="Null for a surge of all traffic.")]
    start: Time
    count: Lower
    expected: Expected
    score: Score
    since: Time
    end: Annotated[Time | None, Meta(description="Null while it lasts.")]
    rate: Annotated[float, Meta(description="The count for each second that has passed of that bucket.")]
    new_normal: Annotated[bool, Meta(description="It ended only because it had lasted so long.")]


class Spikes(Answer):
    """`current` has the running surges as they are now, and `recent` each surge as it was in its first bucket."""

    current: list[Spike]
    recent: list[Spike]
    capped: Annotated[list[str], Meta(description="Which of the two lists leave surges out.")] | UnsetType = UNSET


class BoardInfo(msgspec.Struct):
    """A board's settings. `buckets` and `counts_from` go by window."""

    name: str
    windows: list[str]
    memory: Annotated[Whole, Meta(description="The bytes of each window.")]
    normalize: bool
    once_per: str
    buckets: dict[str, str]
    counts_from: Annotated[
        dict[str, Time], Meta(description="When a window was added, while it reaches back before that.")
    ]


class BoardList(msgspec.Struct):
    boards: list[BoardInfo]
