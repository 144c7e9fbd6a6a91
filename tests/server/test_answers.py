"""The questions that a server answers."""

import json
import os
import random
import shutil
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families
from server.servers import COMMAND, SLOW, YEAR, client, eventually

import countmin


def run(*arguments):
    return subprocess.run([*COMMAND[:-1], *map(str, arguments)], capture_output=True, check=True).stdout


def test_bounds_hold_the_exact_counts(serve):
    server, chance = serve(*SLOW, "--memory", "200KiB"), random.Random(1)
    events = [(f"k{int(2000 ** chance.random())}", chance.randint(1, 3), chance.randrange(10)) for _ in range(30_000)]
    server.post([{"key": key, "count": count, "time": time.time() - age * YEAR} for key, count, age in events])

    def exact(ages):
        return Counter(key for key, count, age in events if age in ages for _ in range(count))

    for buckets in (10, 3):
        truth, top = exact(range(buckets)), server.get("/top", n=60, last=buckets * YEAR)
        start, end = (datetime.fromisoformat(top[name]).timestamp() for name in ("start", "end"))
        assert (top["total"], len(top["entries"]), end - start) == (truth.total(), 60, buckets * YEAR)
        assert [entry["key"] for entry in top["entries"][:3]] == [key for key, _ in truth.most_common(3)]
        assert any(entry["lower"] < entry["count"] for entry in top["entries"])
        others = [server.get("/count", key=key, last=buckets * YEAR) for key in ("k1", "k1500", "never")]
        assert all(each["lower"] <= truth[each["key"]] <= each["count"] for each in top["entries"] + others)
    points = server.get("/series", key="k2")["series"]
    assert len(points) == 10
    assert all(point["lower"] <= exact([age])["k2"] <= point["count"] for age, point in enumerate(reversed(points)))


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("/top?n=0", 400, "from 1 to 10000, not '0'"),
        ("/top?n=many", 400, "not 'many'"),
        ("/top?last=soon", 400, "'soon'"),
        ("/top?last=2h", 400, "last=2h is longer than the window of 1h"),
        ("/top?by=rising", 400, "no parameter 'by'; it takes n, prefix, group, last"),
        ("/spikes?total=yes", 400, "true or false"),
        ("/rising?last=1h", 400, "a part shorter than 1h"),
        ("/top?last=5m&since=1700000000", 400, "by last, or by since and until"),
        ("/top?since=noon", 400, "is no time"),
        ("/top?since=2&until=1", 400, "since must be before until"),
        ("/count?key=a&until=1700000000", 400, "outside the window"),
        ("/series?key=a&since=1700000000000000", 400, "not milliseconds"),
        ("/healthz?x", 400, "it takes none"),
        ("/boards/nowhere/top", 404, "no board 'nowhere'"),
        ("/count", 400, "the key is missing"),
        ("/count?key=a&key=b", 400, "twice"),
        ("/series?key=" + "x" * 8193, 413, "over 8 KiB"),
        ("/events", 405, "Not Allowed"),
        ("/static/..%2Fapp.py", 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_question_gets_its_reason(shared, path, status, reason):
    reply = shared.request("GET", path)
    assert reply.status_code == status
    assert reason in reply.json()["error"]


def test_an_idle_window_empties(serve):
    server = serve("--window", "1s", "--bucket", "100ms")
    assert server.post(b"old").json()["accepted"] == 1
    eventually(lambda: server.get("/top")["total"] == 0)
    assert server.counts() == {}


def test_spikes_are_current_or_recent(serve):
    server, now = serve(*SLOW), time.time()
    events = [{"key": f"k{key}", "count": 100, "time": now - age * YEAR} for key in range(20) for age in range(10)]
    server.post([*events, {"key": "before", "count": 500, "time": now - 4 * YEAR}, {"key": "now", "count": 700}])
    spikes = server.get("/spikes")
    found = {name: [(spike["key"], spike["count"]) for spike in each] for name, each in spikes.items()}
    assert found == {"current": [("now", 700)], "recent": [("now", 700), ("before", 500)]}
    server.crash_and_restart()
    for name, listed in server.get("/spikes").items():  # a running spike's rate falls as its bucket goes on
        assert [spike | {"rate": 0} for spike in listed] == [spike | {"rate": 0} for spike in spikes[name]]


def test_a_fleets_snapshots_merge(serve, tmp_path):
    for name in "ab":
        server = serve(*SLOW, "--seed", 7, data=tmp_path / name)
        server.post(f"both\nboth\n{name}".encode())
        (tmp_path / f"{name}.cms").write_bytes(server.request("GET", "/snapshot").content)
    listed = json.loads(run("trending", tmp_path / "b.cms", "--output", "json"))
    (tmp_path / "b.txt").write_text("both\nboth\nb")
    counted = json.loads(run("top", tmp_path / "b.txt", "--output", "json"))
    assert server.get("/top") == counted | {"start": listed["start"], "end": listed["end"]}
    run("merge", tmp_path / "a.cms", tmp_path / "b.cms", "-o", tmp_path / "all.cms")
    merged = countmin.load(tmp_path / "all.cms")
    assert (type(merged), merged.clock) == (countmin.Trending, "wall")
    assert [(entry.key, entry.count) for entry in merged.top(5)] == [("both", 4), ("a", 1), ("b", 1)]


def test_a_snapshot_holds_whole_requests(serve):
    server = serve(*SLOW, "--memory", "2MiB")
    events = [{"key": "k", "time": time.time() - age * YEAR} for age in range(10)]

    def post():
        with client() as session:
            return {session.post(server.url + "/events", json=events).status_code for _ in range(200)}

    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(post)
        windows = [countmin.from_bytes(server.request("GET", "/snapshot").content) for _ in range(20)]
    assert posting.result() == {200}
    assert all(len({point.count for point in window.series("k")}) == 1 for window in windows)


def test_metrics(server):
    for _ in range(2):
        server.post([{"key": "a", "count": 3}, {"key": "a", "time": 0}], {"Idempotency-Key": "k"})
    server.post([{}])
    server.put("/boards/shop", {"windows": ["1h", "7d"]})
    server.post([{"key": "a", "user": 1}] * 3, board="shop")
    families = text_string_to_metric_families(server.request("GET", "/metrics").text)
    samples = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    expected = {
        ("countmin_events_total", "default", "accepted"): 1,
        ("countmin_events_total", "default", "late"): 1,
        ("countmin_events_total", "shop", "repeats"): 2,
        ("countmin_replays_total", "default"): 1,
        ("countmin_refusals_total", "400"): 1,
        ("countmin_post_seconds_count", "shop"): 1,
        ("countmin_window_events", "default", "1h"): 3,
        ("countmin_window_events", "shop", "7d"): 1,
        ("countmin_writable", "default"): 1,
    }
    assert expected.items() <= samples.items()
    server.request("DELETE", "/boards/shop")
    assert "shop" not in server.request("GET", "/metrics").text


def test_promtool_finds_no_fault_in_the_metrics(server):
    if not shutil.which("promtool"):
        stop = pytest.fail if os.environ.get("COUNTMIN_REQUIRE_ALL") == "1" else pytest.skip
        stop("this test needs promtool on PATH, which Debian has in the package prometheus")
    server.put("/boards/shop", {"windows": ["1h", "7d"]})
    for board in ("default", "shop", "nowhere"):
        server.post(b"tea", board=board)
    metrics = server.request("GET", "/metrics").text
    done = subprocess.run(["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True)
    assert "countmin_events_total{" in metrics
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
