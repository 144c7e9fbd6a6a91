"""The parts that come from a board's history: a period's list, the periods beside it, and the groups."""

from datetime import timedelta

from countmin._kernel.core.base import shaped
from countmin.history.snapshot import Asked, Snapshot
from countmin.history.view import RANKED
from countmin.server.boards import answers, past_questions
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError
from countmin.server.http.overview.rows import Json, listed, looked_up, places_of
from countmin.text.units import DAY, HOUR
from countmin.timeline.calendar import Calendar, TimeRange

MOST_DAYS = 1100  # of one chart
MOST_GROUPS = 1000


def hot(board: Board, n: int, asked: Asked, keys: tuple[str | None, ...]) -> Json:
    """As that of the present. It also has the chart's `steps` and the period's `hours`, in which to rank the keys."""
    return past_questions.ask(board, asked, lambda past: _hot(board, past, n, asked, keys))


def _hot(board: Board, past: Snapshot, n: int, asked: Asked, keys: tuple[str | None, ...]) -> Json:
    view, calendar, wanted = past.view(asked), past.calendar, past.times_of(asked)
    edges = [edge for edge in (view.start, view.end, *(wanted or ())) if edge is not None]
    times = TimeRange(min(edges), max(edges))  # widened where hours have expired, and not narrowed where days have
    top = past_questions.with_remarks(past_questions.top_of(past, view, n), board, past, asked)
    length, steps = _steps(past, times)  # after the list, whose remarks must not have the chart's
    leader = top.entries[0].key if top.entries else None
    spelled = [leader if key is None else board.settings.rules.spelling(key) for key in keys]
    shown = [key for key in spelled if key is not None]
    charted, totals, bounds = [shaped(key) for key in (*shown, *(entry.key for entry in top.entries))], [], []
    for step in past.views(steps):
        totals.append(step.total)
        bounds.append(step.bounds(charted))
    courses = [[found[place] for found in bounds] for place in range(len(charted))]
    counts = (
        answers.Count(key, upper, lower)
        for key, (lower, upper) in zip(shown, view.bounds(charted[: len(shown)]), strict=True)
    )
    before = [str(entry.key) for entry in past.with_the_one_before(asked)[0].top(RANKED)]
    now, first = board.clock(), past.manifest.days[0].start if past.manifest.days else times.start
    return listed(top, courses[len(shown) :]) | {
        "past": {
            **_described(calendar, times, int(now)),
            "group": asked.group,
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
        "compared": _described(calendar, calendar.before(times), int(now)) if before else None,
        "steps": steps,
        "hours": past.steps(Asked(since=times.start, until=times.end), HOUR),
    }


def _steps(past: Snapshot, times: TimeRange) -> tuple[float, list[TimeRange]]:
    """The chart's, and their length. One hour is charted within its day."""
    start, end = past.calendar.day_of(times.start) if times == past.calendar.hour_of(times.start) else times
    length, steps = past_questions.steps_of(past, Asked(since=start, until=end), None)
    if len(steps) > MOST_DAYS:
        raise InvalidError(f"the page shows up to {MOST_DAYS:,} days at a time")
    clipped = [TimeRange(max(step.start, start), min(step.end, end)) for step in steps]
    return DAY if all(map(past.calendar.days_in, clipped)) else length, clipped


def _described(calendar: Calendar, times: TimeRange, now: int) -> Json:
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
    """The parameters that ask for it."""
    days = calendar.days_in(times)
    since, until = (str(calendar.date_of(edge)) if days else calendar.spelled(edge) for edge in times)
    return {"day": since} if days == 1 else {"since": since, "until": until}


def groups(board: Board, asked: Asked) -> Json:
    """The names of the largest groups."""
    try:
        found = past_questions.groups(board, asked).groups if board.history else []
    except RefusalError:  # the windows still answer
        found = []
    return {"groups": sorted(each.group for each in found[:MOST_GROUPS])}
