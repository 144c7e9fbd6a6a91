"""The library, the command and the service give the same answers about the same events, and they are the true ones."""

import inspect
import json
import random
import time
import warnings
from collections import Counter
from datetime import datetime

import pytest
from click.testing import CliRunner
from server.servers import Server, eventually

import countmin
from countmin import Client, Trending
from countmin.cli import cli
from countmin.timeline.query import Within

DAY = 86400
BUCKET, BUCKETS = 50 * DAY, 24  # no bucket ends during a test
SEED = 7


def events(seed, now):
    """Rows of time, key and count, with a flood that is over, one that runs, and a key that has been up for a while."""
    draw, start = random.Random(seed), (now // BUCKET - BUCKETS + 1) * BUCKET
    rows = []
    for age in range(BUCKETS):
        first = start + age * BUCKET
        keys = [f"{draw.choice(['key', 'KEY', 'ｋｅｙ'])} {int(60 ** draw.random())}" for _ in range(700)]
        keys += ["flood"] * 400 * (age == 12) + ["quake"] * 500 * (age == BUCKETS - 1)
        keys += ["slow"] * (350 if age >= BUCKETS - 2 else 200)
        rows += [(first + int(draw.random() * min(BUCKET, now - first)), key, draw.randint(1, 2)) for key in keys]
    return sorted(rows)


@pytest.fixture(scope="module", params=[1, 2])
def ways(request, tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("ways"), int(time.time())
    rows, file, saved = events(request.param, now), folder / "rows.csv", str(folder / "window.cms")
    file.write_text("time,key,count\n" + "".join(f"{at},{key},{count}\n" for at, key, count in rows), "utf-8")
    columns = {"key": "key", "time": "time", "weight": "count"}
    window = Trending(BUCKETS * BUCKET, BUCKET, "4MiB")
    window.update(countmin.read(file, normalize=True, **columns))
    shape = ["--window", BUCKETS * BUCKET, "--bucket", BUCKET, "--memory", "4MiB"]
    command("trending", file, "-k", "key", "-t", "time", "-w", "count", "--normalize", *shape, "--save", saved)
    with Server("--data", folder / "data") as server, Client(server.url, board="same") as client:
        client.configure(windows=BUCKETS * BUCKET, bucket=BUCKET, memory="4MiB", normalize=True)
        client.update(countmin.read(file, **columns))
        with warnings.catch_warnings(action="ignore"):
            eventually(lambda: client.surges() and "capped" not in server.get("/boards/same/spikes"))
        yield rows, window, client, saved


def command(*arguments):
    result = CliRunner().invoke(cli, [*map(str, arguments), "-o", "json"], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def periods(window):
    """The whole window, and parts that begin and end anywhere in a bucket."""
    draw = random.Random(SEED)
    yield {}
    for _ in range(12):
        since, until = sorted(draw.sample(range(int(window.start + BUCKET), int(window.end)), 2))
        yield draw.choice([{"since": since}, {"until": until}, {"since": since, "until": until}])


def flags(period):
    return [part for name, moment in period.items() for part in (f"--{name}", moment)]


def test_lists_counts_and_series(ways):
    rows, window, client, saved = ways
    for period in periods(window):
        start, end = window.interval(**period)
        assert start <= period.get("since", start) < start + BUCKET
        assert end - BUCKET < period.get("until", end) <= end
        truth = Counter()
        for at, key, count in rows:
            truth[window.rules.spelling(key)] += count * (start <= at < end)
        best = sorted((+truth).items(), key=lambda row: (-row[1], row[0]))[:15]

        for way in (window, client):
            ranking = way.top(15, **period)
            assert [entry[:2] for entry in ranking] == way.most_common(15, **period) == best
            assert (ranking.start, ranking.end, way.total_of(**period)) == (*way.interval(**period), truth.total())
            assert (ranking.start, ranking.end, ranking.proven) == (start, end, True)
            assert way.bounds(" Key 2", **period) == (truth["key 2"],) * 2
        assert client.series("KEY 2", **period) == window.series("KEY 2", **period)

        for name in ("top", "trending"):
            (answer,) = command(name, saved, "-n", 15, *flags(period))
            assert [(entry["key"], entry["count"]) for entry in answer["entries"]] == best
            assert (seconds(answer["start"]), seconds(answer["end"]), answer["total"]) == (start, end, truth.total())
        assert answer["entries"][0]["series"] == [point.count for point in window.series(best[0][0], **period)]
        (answer,) = command("query", saved, " Key 2", *flags(period))
        assert (answer["entries"][0]["count"], answer["total"]) == (truth["key 2"], truth.total())


def test_what_is_rising(ways):
    _, window, client, saved = ways
    assert [riser.key for riser in window.rising(2)] == ["quake", "slow"]
    for period in periods(window):
        if window.interval(**period)[1] <= window.start + 2 * BUCKET:
            continue
        risers = window.rising(20, **period)
        assert client.rising(20, **period) == client.snapshot().rising(20, **period) == risers
        (answer,) = command("trending", saved, "--rising", "-n", 20, *flags(period))
        assert [tuple(entry.values()) for entry in answer["entries"]] == [
            (key, count, round(expected, 2), round(score, 2)) for key, count, expected, score in risers
        ]
    (answer,) = command("trending", saved, "-n", 100)
    marked = {entry["key"] for entry in answer["entries"] if entry["rising"]}
    assert marked == {riser.key for riser in window.rising(100)}


def test_spikes_and_surges(ways):
    _, window, client, saved = ways
    assert [(surge.key, surge.end is None) for surge in window.surges()] == [("quake", True), ("flood", False)]
    for period in periods(window):
        surges = window.surges(**period)
        assert (client.surges(**period), client.spikes(**period)) == (surges, window.spikes(**period))
        sizes = [(surge.peak, surge.total) for surge in surges]
        assert [(surge.peak, surge.total) for surge in client.surges(**period)] == sizes
        printed = [
            (line["key"], seconds(line["start"]), line["count"]) for line in command("spikes", saved, *flags(period))
        ]
        assert printed == [surge[:3] for surge in (surges[::-1] if period else window.spikes())]


@pytest.mark.parametrize(
    "name", ["top", "most_common", "rising", "bounds", "estimate", "total_of", "interval", "series", "spikes", "surges"]
)
def test_a_client_takes_its_arguments_as_a_window_does(name):
    """Only a window of one's own can be judged by another rule."""
    ours, theirs = (inspect.signature(getattr(kind, name)).parameters for kind in (Client, Trending))
    by_position = [
        [(each.name, each.default) for each in side.values() if each.kind < each.KEYWORD_ONLY]
        for side in (ours, theirs)
    ]
    keywords = ours.keys() | (Within.__optional_keys__ if "period" in ours else set())
    assert keywords >= theirs.keys() - {"threshold", "lift", "at"}
    assert by_position[0] == [each for each in by_position[1] if each[0] not in ("threshold", "lift")]


def test_a_period_that_reaches_back_too_far_is_answered_from_where_the_counts_begin(ways):
    _, window, client, _ = ways
    for way in (window, client):
        with pytest.warns(UserWarning, match="holds nothing from before"):
            assert way.top(3, since=window.start - 3 * BUCKET) == window.top(3)
        with pytest.raises((ValueError, countmin.ServiceError), match="outside the window"):
            way.top(until=window.start)


def test_a_period_picks_the_shortest_window_that_reaches_back_to_it(serve):
    server, now = serve("--window", "1h", "--window", "1d"), time.time()
    buckets = [server.get("/series", key="a", since=now - age)["bucket"] for age in (3000, 4000, 10**6)]
    assert buckets == [60, 900, 900]
    typed = time.strftime("%Y-%m-%dT%H:%M:00+08:00", time.gmtime(now - 600 + 8 * 3600))  # the + becomes a space
    assert seconds(server.get(f"/count?key=a&since={typed}")["start"]) == seconds(typed)
