"""The questions about time. Each is one function, which every window, history, board and client answers by.

To add one, write its function here, and give it a method in `asking`. The service makes its path and its part of the
OpenAPI document from the `Question`, and the client needs nothing more.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from countmin.sketches.changes import Change, Changes
from countmin.sketches.ranking import Entry, RankedPoint, Ranking, to_key
from countmin.sketches.ruled import Found, as_text
from countmin.sketches.tabular import Dated
from countmin.timeline.encoding import JsonForm
from countmin.timeline.query import Query
from countmin.timeline.results import GroupTotal, KeyCounts, PeriodGroups, Point, Rankings, Series
from countmin.timeline.view import Caveats, Timeline, View

Result = TypeVar("Result", bound=Dated[Any])

QUESTIONS: list["Question[Any]"] = []


@dataclasses.dataclass(frozen=True)
class Question(Generic[Result]):
    """A question, with what the service needs to offer it.

    `takes` names its arguments, and the parts of a query that it heeds beside the period. The last two fields tell the
    `plan` which store suits it.
    """

    work_out: Callable[..., Result]
    form: JsonForm
    takes: tuple[str, ...]
    prefers_history: bool = False
    with_period_before: bool = False

    @property
    def name(self) -> str:
        return self.work_out.__name__

    @property
    def summary(self) -> str:
        return self.work_out.__doc__ or self.name

    def put_to(self, timeline: Timeline, query: Query, **arguments: Any) -> Result:
        """Return the answer, with all that the timeline had to say while it was worked out."""
        return with_caveats(self.work_out(timeline, query, **arguments), timeline.caveats)


def with_caveats(result: Result, caveats: Caveats) -> Result:
    result.remarks = caveats.remarks
    result.counts_from = caveats.counts_from
    result.once_per = caveats.once_per
    result.rounded = caveats.rounded
    return result


def question(
    form: JsonForm, takes: tuple[str, ...] = (), **planning: bool
) -> Callable[[Callable[..., Result]], Question[Result]]:
    """Make a function a Question, and list it in QUESTIONS."""

    def listed(work_out: Callable[..., Result]) -> Question[Result]:
        QUESTIONS.append(made := Question(work_out, form, takes, **planning))
        return made

    return listed


@question(
    JsonForm("Top", Ranking, ("total", "start", "end"), "entries", (Entry,)),
    takes=("n", "prefix", "group"),
)
def top(timeline: Timeline, query: Query, n: int) -> Ranking:
    """The leading keys."""
    return timeline.view(query).top(n, query.prefix)


@question(JsonForm("Counts", KeyCounts, ("total", "start", "end"), "entries", (Found,)), takes=("keys", "group"))
def counts(timeline: Timeline, query: Query, keys: Sequence[object]) -> KeyCounts:
    """The counts of any keys, and the total of all."""
    view = timeline.view(query)
    hashed = list(map(timeline.keys.hashed, keys))
    found = KeyCounts(
        Found(to_key(key.raw), upper, lower, upper)
        for key, (lower, upper) in zip(hashed, view.bucket.bounds(hashed), strict=True)
    )
    found.total = view.bucket.total
    return _covering(view, found)


@question(
    JsonForm("Series", Series, ("key", "bucket", "start", "end"), "series", (RankedPoint, Point)),
    takes=("key", "group", "step"),
)
def series(timeline: Timeline, query: Query, key: object) -> Series:
    """One key's count in each step."""
    hashed = timeline.keys.hashed(key)
    steps = timeline.steps(query)
    found = Series()
    found.key = to_key(hashed.raw)
    found.bucket = steps.length
    for view in steps.views:
        ((lower, upper),) = view.bucket.bounds([hashed])
        point = Point(view.start or 0.0, upper, lower)
        found.append(RankedPoint(*point, view.rank_of(hashed) if lower else None) if steps.are_ranked else point)
        _covering(view, found)
    return found


@question(
    JsonForm("Lists", Rankings, ("start", "end"), "lists", top.form),
    takes=("n", "prefix", "group", "step"),
    prefers_history=True,
)
def lists(timeline: Timeline, query: Query, n: int) -> Rankings:
    """The leading keys of each step."""
    found = Rankings()
    for view in timeline.steps(query).views:
        found.append(view.top(n, query.prefix))
        _covering(view, found)
    return found


@question(
    JsonForm("Changes", Changes, ("before_total", "after_total", "start", "end", "exact"), "entries", (Change,)),
    takes=("n", "share", "group"),
    with_period_before=True,
)
def changes(timeline: Timeline, query: Query, n: int, share: bool) -> Changes:
    """The keys that rose or fell most, against the period of the same length before."""
    view = timeline.view(query)
    return view.changes(timeline.before(view), n, share)


@question(JsonForm("Groups", PeriodGroups, ("start", "end"), "groups", (GroupTotal,)), prefers_history=True)
def groups(timeline: Timeline, query: Query) -> PeriodGroups:
    """The groups, with their totals."""
    view = timeline.view(query)
    totals = sorted(view.bucket.group_totals().items(), key=lambda item: (-item[1], item[0]))
    return _covering(view, PeriodGroups(GroupTotal(as_text(name), total) for name, total in totals))


def _covering(view: View, result: Result) -> Result:
    """Extend the time that a result covers to the end of this view, and return the result."""
    if result.start is None:
        result.start = view.start
    result.end = view.end
    return result
