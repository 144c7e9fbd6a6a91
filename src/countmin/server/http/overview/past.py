"""The parts that come from a board's history: a period's list, the periods beside it, and the groups."""

from datetime import datetime, timedelta

from countmin.history.snapshot import MAY_REPEAT, Snapshot
from countmin.server.boards import answering
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError
from countmin.server.http.overview.rows import Json, listed, looked_up, places_of
from countmin.sketches.ranking import Ranking
from countmin.sketches.ruled import as_text
from countmin.text.units import DAY, HOUR
from countmin.timeline import questions
from countmin.timeline.calendar import Calendar, TimeRange
from countmin.timeline.query import Query
from countmin.timeline.view import RANKED

MOST_DAYS = 1100  # of one chart
MOST_GROUPS = 1000
LATEST_DAYS = 30  # that an empty page leads to


def hot(board: Board, n: int, query: Query, keys: tuple[str | None, ...]) -> Json:
    """Return a period's list and look-ups, as `present.hot` does. None among `keys` stands for the leader.

    It also has the chart's `steps` and the period's `hours`, in which the keys are still to be ranked.
    """
    return answering.from_history(board, query.group, lambda past: _hot(board, past, n, query, keys))


def _hot(board: Board, past: Snapshot, n: int, query: Query, keys: tuple[str | None, ...]) -> Json:
    top = questions.top.put_to(past, query, n=n)  # first, since its remarks must not have the chart's
    view, calendar = past.view(query), past.calendar
    edges = [int(edge) for edge in (view.start, view.end, *(past.times_of(query) or ())) if edge is not None]
    times = TimeRange(min(edges), max(edges))  # widened where hours have expired, and not narrowed where days have
    length, steps = _steps(past, times)
    leader = top[0].key if top else None
    asked = [leader if key is None else key for key in keys]
    counts = questions.counts.put_to(past, query, keys=[key for key in asked if key is not None])
    charted = [past.keys.hashed(row.key) for row in (*counts, *top)]
    totals, bounds = [], []
    for step in map(past.over, steps):
        totals.append(step.bucket.total)
        bounds.append(step.bucket.bounds(charted))
    courses = [[found[place] for found in bounds] for place in range(len(charted))]
    before = [str(entry.key) for entry in past.before(view).top(RANKED)]
    now, first = board.clock(), past.manifest.days[0].start if past.manifest.days else times.start
    group = None if query.group is None else as_text(query.group)
    return listed(board, top, courses[len(counts) :], group) | {
        "past": {
            **described(calendar, times, int(now)),
            **_caveats(past, query, times, top),
            "group": group,
            "is_under_way": times.start <= now < times.end,
            "earlier": _address(calendar, calendar.before(times)) if times.start > first else None,
            "later": _address(calendar, calendar.after(times)) if times.end <= now else None,
        },
        "totals": totals,
        "chart": {
            "since": calendar.spelled(steps[0].start if steps else times.start),
            "starts": [calendar.spelled(step.start) for step in steps],
            "end": calendar.spelled(steps[-1].end) if steps and steps[-1].end <= now else None,
            "step": length,
            "period": [sum(step.end <= times.start for step in steps), sum(step.start < times.end for step in steps)],
            "addresses": [_address(calendar, step) for step in steps],
        },
        "lookups": [looked_up(board, found, course) for found, course in zip(counts, courses, strict=False)],
        "places": places_of(before),
        "compared": described(calendar, calendar.before(times), int(now)) if before else None,
        "steps": steps,
        "hours": past.step_times(Query(since=times.start, until=times.end, step=HOUR))[1],
    }


def _caveats(past: Snapshot, query: Query, times: TimeRange, top: Ranking) -> Json:
    """Return what the history's remarks say, as facts that the page puts in its own words."""
    expired = past.manifest.expired_before
    days = [day for day in past.manifest.days if day.start < times.end and times.start < day.end]
    return {
        "is_widened": times != past.times_of(query),
        "expired_before": past.calendar.spelled(expired) if expired and times.start < expired else None,
        "counts_from": top.counts_from and past.calendar.spelled(top.counts_from),
        "has_users": any(day.users or day.forgot_users for day in days),
        "may_repeat": MAY_REPEAT in top.remarks,
    }


def _steps(past: Snapshot, times: TimeRange) -> tuple[float, list[TimeRange]]:
    """Return the length of the chart's steps, and the steps. One hour is charted within its day."""
    start, end = past.calendar.day_of(times.start) if times == past.calendar.hour_of(times.start) else times
    length, steps = past.step_times(Query(since=start, until=end))
    if len(steps) > MOST_DAYS:
        raise InvalidError(f"the page shows up to {MOST_DAYS:,} days at a time")
    return DAY if all(map(past.calendar.days_in, steps)) else length, steps


def described(calendar: Calendar, times: TimeRange, now: int) -> Json:
    today, days = calendar.date_of(now), calendar.days_in(times)
    names = {today: "today", today - timedelta(days=1): "yesterday"}
    return {
        "since": calendar.spelled(times.start),
        "until": calendar.spelled(times.end),
        "last_hour": calendar.spelled(calendar.hour_of(times.end - 1).start),
        "days": days,
        "day": names.get(calendar.date_of(times.start)) if days == 1 else None,
    }


def _address(calendar: Calendar, times: TimeRange) -> dict[str, str]:
    """Return the parameters that ask for these times."""
    days = calendar.days_in(times)
    since, until = (str(calendar.date_of(edge)) if days else calendar.spelled(edge) for edge in times)
    return {"day": since} if days == 1 else {"since": since, "until": until}


def last_days(board: Board, days: int, group: bytes | None) -> Query:
    """Return the query for this many whole days, of which today is the last."""
    today = datetime.fromtimestamp(board.clock(), board.settings.zone).date()
    since, until = today - timedelta(days=days - 1), today + timedelta(days=1)
    return Query.of(since=since, until=until, zone=board.settings.zone)._replace(group=group)


def latest(board: Board) -> Json:
    """Return the latest days that have events, for a page that has none to show."""

    def find(past: Snapshot) -> Json | None:
        now = int(board.clock())
        if not (days := [day for day in past.manifest.days if day.start <= now]):
            return None
        start = next(day.start for day in days if day.end > days[-1].end - LATEST_DAYS * DAY + HOUR)
        times = TimeRange(start, days[-1].end)
        return described(past.calendar, times, now) | {"address": _address(past.calendar, times)}

    try:
        return {"latest": answering.from_history(board, None, find) if board.history else None}
    except RefusalError:  # the windows still answer
        return {"latest": None}


def groups(board: Board, query: Query) -> Json:
    """Return the names of a period's largest groups."""
    try:
        found = answering.answer(board, questions.groups, query)[:MOST_GROUPS] if board.history else []
    except RefusalError:  # the windows still answer
        found = []
    return {"groups": sorted(each.group for each in found)}
