"""Every way of asking gives the same whole result for the same question about time, and it agrees with exact counts.

One board has a window of six hours and a history. Its window is also asked as a Trending and as a saved file, and its
history as a History and as a folder. Each is compared with the Client, plain HTTP, and the command on the URL.
"""

import json
import pickle
import random
import shutil
import time
from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from history.pasts import DAY, HOUR, Truth
from server.dashboard.sites import Site, at
from streams import check_ranking, zipf

from countmin import Client, History, ServiceError, Trending
from countmin.cli import cli
from countmin.timeline import questions
from countmin.timeline.encoding import Notation

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NOW, WINDOW, DAYS = at("12:00:30"), 6 * HOUR, 16  # the clocks of St John's went forward two days before
KEYS = ["key0", "key3", "key40", "bot", "never"]
WORLDS = {
    "roomy": ("Asia/Kathmandu", 8 << 20, False),
    "crowded": ("America/St_Johns", 100_000, False),
    "users": ("America/St_Johns", 8 << 20, True),
    "crowded-users": ("Asia/Kathmandu", 100_000, True),
}


def events_of(has_users):
    """In order. Those with users are older than the window, whose own rule for users has its own tests."""
    draw, events = random.Random(3), []
    times = sorted(NOW - draw.uniform(1, draw.choice([WINDOW, 2 * DAY, DAYS * DAY])) for _ in range(24_000))
    for key, moment in zip(zipf(len(times), 1500, 3), [*times[:-1], NOW - 1], strict=True):
        user = f"u{draw.randrange(5)}" if has_users and moment < NOW - WINDOW and draw.random() < 0.4 else None
        events.append((key, 1 if user else draw.choice([1, 1, 3]), moment, user, draw.choice(["north", "south", None])))
    if has_users:
        events += [("bot", 1, moment, "bot", "north") for moment in np.arange(NOW - 5 * DAY, NOW - 2 * WINDOW, HOUR)]
    return sorted(events, key=lambda event: event[2])


@pytest.fixture(scope="module", params=WORLDS)
def world(request, tmp_path_factory):
    (zone, memory, has_users), folder = WORLDS[request.param], tmp_path_factory.mktemp("contract")
    events, options = events_of(has_users), {"windows": [WINDOW], "bucket": 900, "keep": 60 * DAY, "timezone": zone}
    with pytest.MonkeyPatch.context() as patch:
        with Site(folder / "data", patch, memory=memory, **options) as site:
            site.post([dict(zip(("key", "count", "time", "user", "group"), each, strict=True)) for each in events])
        shutil.copytree(folder / "data" / "history", folder / "past")
        patch.setenv("TZ", zone)  # a Trending has no zone but the machine's
        time.tzset()
        with Site(folder / "data", patch) as site, Client(site.url) as client:
            client.snapshot().save(folder / "window.cms")
            yield SimpleNamespace(
                site=site,
                client=client,
                history=History(folder / "past"),
                window=Trending.load(folder / "window.cms"),
                paths={History: folder / "past", Trending: folder / "window.cms"},
                truth=Truth(zone, events),
                is_exact=memory > 1 << 20 and not has_users,
                has_users=has_users,
            )
    time.tzset()


def cases(world, seed, size=5):
    """Pairs of a store and a period that the board gives to that store."""
    draw, day = random.Random(seed), world.truth.local(NOW - 2 * DAY).date()
    yield world.window, {}
    yield world.window, {"last": 2000}
    yield world.history, {"last": 7 * DAY}
    yield world.history, {"day": str(day), "group": "north"}
    yield world.history, {"since": f"{day}T10:00", "until": f"{day}T22:00"}
    yield world.history, {"until": NOW - 600}
    for _ in range(size):
        since, until = sorted(draw.sample(range(int(NOW - WINDOW + 1000), int(NOW)), 2))
        yield world.window, draw.choice([{"since": since}, {"since": since, "until": until}])
        since = int(NOW - draw.uniform(0.3, 9) * DAY)
        until = since + int(draw.choice([HOUR, 9 * HOUR, 3 * DAY]) * draw.uniform(0.5, 1.5))
        yield world.history, {"since": since, "until": until, "group": draw.choice([None, "south"])}


def whole(result):
    """Its rows and all its attributes."""
    rows = [whole(row) if isinstance(row, list) else (type(row), row) for row in result]
    names = (name for name in dir(result) if not name.startswith("_") and not callable(getattr(result, name)))
    return type(result), rows, {name: getattr(result, name) for name in names}


def command(*arguments, form="json", **options):
    flags = [part for name, value in options.items() if value is not None for part in (f"--{name}", value)]
    result = CliRunner().invoke(cli, list(map(str, [*arguments, *flags, "-o", form])), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()] if form == "json" else result


def agreed(world, store, method, question, first, period, **parameters):
    """Return the store's result and its JSON, once the Client and plain HTTP have given the same."""
    result = getattr(store, method)(*first, **period)
    assert whole(getattr(world.client, method)(*first, **period)) == whole(result)
    assert whole(pickle.loads(pickle.dumps(result))) == whole(result)
    document = json.loads(json.dumps(question.form.to_json(result, Notation(world.truth.zone))))
    sent = {name: str(value).lower() if isinstance(value, bool) else value for name, value in period.items()}
    sent.pop("allow_fewer", None)
    assert world.site.get(f"/{question.name}", **sent, **parameters) == document
    assert whole(question.form.from_json(document)) == whole(result)
    return result, document


def inputs_of(world, store, period):
    """The inputs by which the command reaches this store. A saved window takes only --since and --until."""
    has_path = store is world.history or period.keys() <= {"since", "until"}
    return [world.site.url, f"{world.site.url}/boards/default"][: 2 - has_path] + [world.paths[type(store)]] * has_path


def exact(world, result, period):
    return world.truth.counts(result.start, result.end, period.get("group"))


def test_top(world):
    for store, period in cases(world, 1):
        for n, prefix in ((8, ""), (200, ""), (10, "key13")):
            asked = period | {"prefix": prefix, "allow_fewer": True}
            top, document = agreed(world, store, "top", questions.top, [n], asked, n=n)
            truth = exact(world, top, period)
            check_ranking(top, Counter({key: truth[key] for key in truth if key.startswith(prefix)}), may_be_empty=True)
            assert top.total >= truth.total() if world.has_users else top.total == truth.total()
            assert top.proven or not world.is_exact
            found = store.look_up(*(entry.key for entry in top), **period)
            assert [entry[:3] for entry in top] == [each[:3] for each in found]
        for source in inputs_of(world, store, period):
            assert command("top", source, "-n", n, prefix=prefix, **period) == [document]


def test_counts(world):
    for store, period in cases(world, 2):
        found, document = agreed(world, store, "look_up", questions.counts, KEYS, period, key=KEYS)
        truth = exact(world, found, period)
        assert all(lower <= truth[key] <= upper == count for key, count, lower, upper in found)
        assert all(each.lower == each.upper for each in found) or not world.is_exact
        assert world.site.get("/count", key="key3", **period).items() >= document["entries"][1].items()
        for way in (store, world.client):
            assert way.estimate_many(np.array(KEYS), **period).tolist() == [each.count for each in found]
            assert (way.estimate("key40", **period), way.bounds("key40", **period)) == (found[2].count, found[2][2:])
            assert (way.total_of(**period), way.interval(**period)) == (found.total, (found.start, found.end))
        for source in inputs_of(world, store, period):
            assert command("query", source, *KEYS, **period) == [document]


def test_series_and_lists_cover_just_their_period(world):
    for store, period in cases(world, 3, size=3):
        covered = store.look_up("key3", **period)
        for step in (1800,) if store is world.window else (HOUR, DAY, 7 * DAY):
            if step == HOUR and covered.end - covered.start > 3 * DAY:
                continue
            asked = period | {"step": step}
            series, of_series = agreed(world, store, "series", questions.series, ["key3"], asked, key="key3")
            lists, of_lists = agreed(world, store, "rankings", questions.lists, [100], asked, n=100)
            assert (series.start, series.end) == (lists.start, lists.end) == (lists[0].start, lists[-1].end)
            assert (series.start, min(series.end, NOW)) == (covered.start, min(covered.end, NOW))
            assert [each.start for each in lists[1:]] == [each.end for each in lists[:-1]]
            for point, ranking in zip(series, lists, strict=True):
                truth, keys = exact(world, ranking, period), [entry.key for entry in ranking]
                check_ranking(ranking, truth, may_be_empty=True)
                assert point.lower <= truth["key3"] <= point.count
                assert point.rank == (keys.index("key3") + 1 if point.lower and "key3" in keys else None)
            assert sum(point.count for point in series) == covered[0].count or not world.is_exact
            assert world.client.lists(100, **asked)["count"] == store.lists(100, **asked)["count"]
            for source in inputs_of(world, store, period | {"every": step}):
                assert command("top", source, "-n", 100, every=step, **period) == of_lists["lists"]
                assert command("query", source, "key3", every=step, **period) == [{"entries": [of_series]}]


def test_a_window_goes_by_its_buckets_and_a_week_begins_on_monday(world):
    series, _ = agreed(world, world.window, "series", questions.series, ["key0"], {"last": HOUR}, key="key0")
    assert [len(point) for point in series] == [3] * 4
    starts = [world.truth.local(point.start) for point in world.history.series("key0", step="1w")]
    assert [start.strftime("%a %H:%M") for start in starts[1:]] == ["Mon 00:00"] * 3


@pytest.mark.parametrize("share", [False, True])
def test_changes(world, share):
    day = world.truth.local(NOW - DAY).date()
    for store, period in (
        (world.window, {"last": 2 * HOUR}),
        (world.history, {"last": 4 * HOUR, "group": "north"}),
        (world.history, {"last": 4 * HOUR}),  # the window holds this period, but not the one before it
        (world.history, {"since": f"{day}T03:00", "until": f"{day}T11:00"}),
        (world.history, {"last": 3 * DAY}),
    ):
        found, document = agreed(world, store, "changes", questions.changes, [7], period | {"share": share}, n=7)
        after = exact(world, found, period)
        before = world.truth.counts(2 * found.start - found.end, found.start, period.get("group"))
        old, new = found.totals if share else (1, 1)
        truth = {key: after[key] / new - before[key] / old for key in before | after}
        assert len(found) == 7
        assert all(each.lower - 1e-12 <= truth.get(each.key, 0) <= each.upper + 1e-12 for each in found)
        if world.is_exact:
            assert [abs(each.change) for each in found] == pytest.approx(sorted(map(abs, truth.values()))[:-8:-1])
        for source in inputs_of(world, store, period):
            assert command("diff", source, "-n", 7, *["--share"] * share, **period) == [document]


def test_groups(world):
    day = str(world.truth.local(NOW - 3 * DAY).date())
    start, end = world.history.interval(day=day)
    truth = {group: world.truth.counts(start, end, group).total() for group in ("north", "south")}
    assert world.history.groups(day=day) == world.client.groups(day=day) == truth
    assert world.window.groups() == {}
    with pytest.raises(ValueError, match="a window has no groups"):
        world.window.top(group="north")


def test_a_window_and_a_history_agree_on_a_day_and_its_hours(world):
    first = world.truth.local(NOW - 4 * HOUR).replace(minute=0, second=0, tzinfo=None)
    period = {"since": first, "until": first + timedelta(hours=3), "step": "1h"}
    ours, theirs = (store.rankings(20, **period) for store in (world.window, world.history))
    assert [(each.start, each.end, each.total) for each in ours] == [
        (each.start, each.end, each.total) for each in theirs
    ]
    assert ours == theirs or not world.is_exact
    today = world.window.top(day="today", allow_fewer=True)
    assert (today.start, today.counts_from) == (world.window.start,) * 2


def test_a_part_never_exceeds_the_whole_and_a_later_end_counts_no_less(world):
    day = world.truth.local(NOW - 3 * DAY).date()
    for way in (world.history, world.client):
        ends = [f"{day}T{hour:02}:00" for hour in (1, 2, 9, 23)] + [str(day + timedelta(days=1))]
        growing = np.array([way.estimate_many(KEYS, since=day, until=end) for end in ends])
        assert (np.diff(growing, axis=0) >= 0).all()
        assert growing[-1].tolist() == way.estimate_many(KEYS, day=day)
    earlier, later = (world.client.estimate("key0", until=NOW - age) for age in (2 * HOUR, 600))
    assert earlier <= later


def test_a_bot_that_comes_hourly_counts_once_in_any_part_of_a_day(tmp_path):
    history = History(tmp_path, timezone="UTC")
    history.update(["spam"] * 48, at=range(0, 2 * DAY, HOUR), users=["bot"] * 48, groups=["north"] * 48)
    history.update(["tea"] * 2, at=[HOUR, 5 * HOUR], users=["ann", "bo"])
    for _ in ("in memory", "on disk"):
        for hours in (23, 24):
            top = history.top(until=hours * HOUR)
            assert (top, top.total, top.proven) == ([("tea", 2, 2, True), ("spam", 1, 1, True)], 3, True)
            assert history.groups(since=0, until=hours * HOUR) == {"north": 1}
            assert not top.remarks
        with pytest.warns(UserWarning, match="user-days"):
            assert history.estimate("spam", since=HOUR, until=47 * HOUR) == 2
        history.close()


def test_an_answer_says_what_it_covers_in_every_form(world):
    day = world.truth.local(NOW - 3 * DAY).date()
    abroad = {"since": day, "until": day + timedelta(days=1), "timezone": "+01:10"}
    for source, options in (
        (world.paths[History], abroad),
        (world.site.url, {"last": "15m", "group": "north"}),
        (world.site.url, {"last": "20m"}),
        (world.paths[Trending], {"since": int(NOW - 1000)}),
    ):
        for arguments in (["top", source], ["query", source, "key0"]):
            assert command(*arguments, form="tsv", **options).stderr.count("so the answer covers") == 1
    with pytest.warns(UserWarning, match="whole hours, so the answer covers"):
        world.client.estimate("key0", "15m", group="north")
    reply = world.site.request("GET", "/lists?last=15m&format=csv")
    assert "so the answer covers" in reply.headers["Countmin-Remarks"]


def test_many_keys_take_several_requests_and_odd_ones_arrive_whole(world):
    keys = ["a&key=b", "茶", b"\xff", 7, "", "x" * 8000, *(f"key{number}" for number in range(12_000))]
    expected = world.window.estimate_many([str(key) if key == 7 else key for key in keys], last=HOUR)
    assert world.client.estimate_many(keys, last=HOUR) == expected
    assert world.client.estimate_many([]) == []
    assert world.site.request("POST", "/counts", data=json.dumps(["a"] * 10_001)).status_code == 413
    assert world.site.request("POST", "/counts", data='["\\ud800"]').status_code == 400


def test_a_comparison_needs_both_periods(serve):
    with Client(serve().url) as client:
        for store, error in ((client, ServiceError), (Trending(), ValueError)):
            store.add("tea")
            assert [change[:4] for change in store.changes(3, "30m")] == [("tea", 0, 1, 1)]
            with pytest.raises(error, match="does not hold both"):
                store.changes(3, "31m")


def test_the_read_token_learns_no_hidden_count_among_many(serve):
    server = serve(token="write" * 4, COUNTMIN_READ_TOKEN="read" * 5)
    with Client(server.url, "write" * 4) as writer, Client(server.url, "read" * 5) as reader:
        writer.update(["tea", "rude", "rude"])
        writer.hide("rude")
        assert (writer.estimate_many(["tea", "rude"]), reader.estimate_many(["tea"])) == ([1, 2], [1])
        assert [change.key for change in reader.changes(5, "10m")] == ["tea"]
        for keys in (["tea", "RUDE"], [*map(str, range(5000)), "rude"]):
            with pytest.raises(ServiceError, match="403"):
                reader.estimate_many(keys)
