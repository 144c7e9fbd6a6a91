"""The shapes of a board's answers. The OpenAPI document is made from them, descriptions included."""

from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, UnsetType

from countmin.server.boards.settings import PublicList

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
    """An answer from one window, or from the history."""

    counts_from: Annotated[Time, Meta(description="The answer lacks the events from before this time.")] | UnsetType = (
        UNSET
    )
    note: Annotated[str, Meta(description="What the answer may lack, and how to mend that.")] | UnsetType = UNSET
    remarks: Annotated[list[str], Meta(description="What a history widened, or lacks.")] | UnsetType = UNSET
    once_per: (
        Annotated[float, Meta(description="Users were forgotten: repeats were left out for only these seconds.")]
        | UnsetType
    ) = UNSET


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
    """`key` is as the board counts it. For a dated period or a history, `start` and `end` are what the count covers."""

    key: str
    count: Upper
    lower: Lower
    start: Time | UnsetType = UNSET
    end: Time | UnsetType = UNSET


class Point(msgspec.Struct):
    start: Time
    count: Upper
    lower: Lower
    rank: Annotated[int | None, Meta(description="From a history. Null outside the top 100.")] | UnsetType = UNSET


class Series(Answer):
    """A key's count in each bucket, or in each hour or day of the history, oldest first."""

    key: str
    bucket: Annotated[float, Meta(description="In seconds.")]
    series: list[Point]


class Lists(Answer):
    """The list of each hour or day, oldest first."""

    lists: list[Top]


class Group(msgspec.Struct):
    group: str
    total: Whole


class Groups(Answer):
    """The groups that have events from `start` to just before `end`, largest first."""

    start: Time
    end: Time
    groups: list[Group]


class PublicEntry(msgspec.Struct):
    key: str
    count: Lower


class Public(msgspec.Struct):
    entries: list[PublicEntry]


class Preview(msgspec.Struct):
    """The keys among the first 10,000 of a period that a term would hide."""

    entries: list[Entry]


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
