"""A board takes windows that were counted elsewhere, and every bound still holds."""

import contextlib
import random
import time
from collections import Counter

import pytest
from server.ledgers import START, Books
from server.senders import passed_on, stand_in

import countmin
from countmin import Client, ServiceError, TopK, Trending
from countmin.server.boards import answering
from countmin.server.boards.errors import ConflictError
from countmin.server.boards.hidden import Hidden
from countmin.timeline import questions
from countmin.timeline.query import Query

pytestmark = pytest.mark.filterwarnings("ignore:the history counts (from|in whole hours)")
BINARY = {"Content-Type": "application/octet-stream"}


@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_in_every_window_and_the_history_through_restarts(folder, seed):
    """Buckets are so small that most keys are crowded out, and some are too long for one window or for all."""
    books, draw, events = (
        Books(folder, (600, 3600, 86_400), keep=9 * 86_400, timezone="+05:45"),
        random.Random(seed),
        [],
    )
    keys = [f"key {rank} {'x' * draw.choice([0, 0, 0, 50, 90, 500, 1500])}" for rank in range(3000)]
    weights = [1 / rank for rank in range(1, 3001)]
    if seed % 2:
        books.ledger.hide(Hidden(["key 1"]))
    for turn in range(14):
        drawn = [
            (key, books.now - draw.uniform(0, 500)) for key in draw.choices(keys, weights, k=draw.choice([30, 9000]))
        ]
        events += drawn
        if turn % 3 == 2:
            books.post([{"key": key, "time": at} for key, at in drawn])
        else:
            (window := books.empty_like()).update([key for key, _ in drawn], at=[at for _, at in drawn])
            assert books.merge(window).accepted == len(drawn)
        books.restart(200) if draw.random() < 0.4 else books.wait(200)
    books.ledger.checkpoint(clear=True)
    books.restart()
    for window in books.ledger.windows:
        for last in (window.window, 2 * window.bucket):
            truth, listed = (
                Counter(key for key, at in events if at >= window.interval(last)[0]),
                window.top(10, last, allow_fewer=True),
            )
            assert window.total_of(last) == truth.total()
            assert listed or not truth
            assert [
                key for key in keys if not window.bounds(key, last)[0] <= truth[key] <= window.estimate(key, last)
            ] == []
            left_off = [
                truth[key]
                for key in keys
                if key not in {each.key for each in listed} and not books.ledger.hidden.hides(key)
            ]
            assert all(truth[each.key] >= max(left_off) for each in listed if each.certain)
            assert not any(books.ledger.hidden.hides(each.key) for each in listed)
    books.close()
    past = countmin.History(folder / "history")
    for since in (START - 86_400, books.now - 1):
        start, _ = past.interval(since=since)
        truth = Counter(key for key, at in events if at >= start)
        assert past.total_of(since=since) == truth.total() > 0
        assert all(each.lower <= truth[each.key] <= each.upper for each in past.look_up(*keys, since=since))


def test_a_sketch_that_is_exact_stays_exact_and_one_that_is_not_raises_no_remark(folder):
    books = Books(folder, (600, 86_400), keep=86_400, timezone="UTC")
    (window := books.empty_like()).update(["tea", "milk", "tea"], at=[START - 300, START - 1, START + 200])
    assert books.merge(window)[:2] == (3, 0)  # the last is dated ahead, and so is of now
    for query in (Query(last=600), Query(last=86_400), Query.of(day="2023-11-14")):
        listed = answering.answer(books.board, questions.top, query, n=5)
        assert [(each.key, each.lower, each.count) for each in listed] == [("tea", 2, 2), ("milk", 1, 1)]
    (window := books.empty_like()).update(map(str, range(50_000)), at=START)
    books.merge(window)
    assert [each.long_keys_remark() for each in books.ledger.windows] == [None, None]


def test_buckets_that_are_too_old_are_late(folder):
    books = Books(folder)
    (window := books.empty_like()).update(["old", "old", "tea"], at=[START - 900, START - 900, START - 500])
    assert (books.merge(window)[:2], books.counts(), books.window.late) == ((1, 2), {"tea": 1}, 2)


def test_a_bucket_that_lies_across_several_of_the_boards_is_refused(folder):
    books = Books(folder, (600, 86_400))
    books.post([{"key": "old", "time": START - 5000}])
    old = Trending.from_bytes(books.snapshots()[1])
    books.post([{"key": "tea", "time": START - 100}])
    with pytest.raises(ConflictError, match="across several buckets of the 10m window"):
        books.merge(Trending._from_shape(old._shape) + _on_event_time(books.snapshots()[1]))
    books.merge(_on_event_time(old.to_bytes()))
    assert books.ledger.windows[1].most_common() == [("old", 2), ("tea", 1)]


def _on_event_time(data):
    """The test's clock is not the machine's, which a snapshot follows."""
    window = Trending.from_bytes(data)
    window._sink.clock = 2
    return window


def test_machines_count_locally_and_merge_durably(serve):
    server = serve("--window", "1h", "--window", "7d", "--keep", "9d", "--normalize")
    with Client(server.url) as client:
        for keys in (["Tea", "tea"], ["TEA", "milk"]):
            (window := client.empty_like()).update(keys)
            assert client.merge(window)
        server.crash_and_restart()
        for period in ({}, {"last": "7d"}, {"last": "8d"}):
            assert client.most_common(**period) == [("tea", 3), ("milk", 1)]
        assert client.tally.accepted == 4


@pytest.mark.parametrize("options", [("--window", "7d", "--keep", "9d"), ("--window", "12h", "--window", "1d")])
def test_the_window_to_count_in_fits_buckets_that_do_not_line_up(serve, options):
    with Client(serve(*options).url) as client:
        (window := client.empty_like()).update(["tea"] * 200, at=[time.time() - 180 * n for n in range(200)])
        client.merge(window)
        assert client.bounds("tea") == (200, 200)


def test_a_snapshot_is_restored_on_a_server_of_its_seed(serve, tmp_path):
    old = serve()
    old.post([{"key": "tea", "count": 3}, {"key": "milk", "time": time.time() - 1800}])
    snapshot = Client(old.url).snapshot()
    with pytest.raises(ServiceError, match="another seed"):
        Client(serve(data=tmp_path / "other").url).merge(snapshot)
    new = serve("--seed", snapshot.seed, data=tmp_path / "new")
    Client(new.url).merge(snapshot)
    assert (new.counts(), new.counts(last="5m")) == ({"tea": 3, "milk": 1}, {"tea": 3})


def test_a_merge_counts_once_although_its_answer_is_lost(server):
    answers = []

    def lose_two(request):
        answers.append(passed_on(server, request))
        return answers[-1] if len(answers) > 2 else None

    (window := Client(server.url).empty_like()).add("tea")
    with stand_in(lose_two) as url:
        assert Client(url).merge(window)
    assert (len(answers), server.counts()) == (3, {"tea": 1})


def test_a_batch_of_a_source_counts_once_for_good(server):
    client = Client(server.url)
    (window := client.empty_like()).add("tea")
    assert [client.merge(window, source="job", batch=batch) for batch in (0, 0, 5)] == [True, False, True]
    server.crash_and_restart()
    assert [client.merge(window, source=name, batch=3) for name in ("job", "other")] == [False, True]
    assert server.counts() == {"tea": 3}
    with pytest.raises(ServiceError, match="go together"):
        client.merge(window, source="job")


def test_a_damaged_oversized_or_mismatched_sketch_is_refused(serve):
    server = serve("--memory", "1MiB", "--seed", 7, "--normalize", token="secret", COUNTMIN_READ_TOKEN="reader")
    (good := Client(server.url, "secret").empty_like()).update(map(str, range(5000)))
    data, plain, of_integers = good.to_bytes(), Trending(memory="1MiB", seed=7), good.empty_like()
    plain.add("Tea")
    of_integers.add(5)
    for body, status, reason in [
        (b"", 400, "empty"),
        (b"tea\n", 400, "not a saved"),
        (data[:-9], 400, "cut short"),
        (data[:500] + b"x" + data[501:], 400, "checksum"),
        (bytes(4 << 20), 413, "no window of this board"),
        (TopK().to_bytes(), 409, "is not of the kind"),
        (Trending(memory="1GiB", seed=7).to_bytes(), 409, "memory"),
        (Trending("30m", memory="1MiB", seed=7).to_bytes(), 409, "length"),
        (Trending(memory="1MiB").to_bytes(), 409, "another seed"),
        (plain.to_bytes(), 409, "normalizes"),
        (of_integers.to_bytes(), 409, "integer keys"),
    ]:
        reply = server.request("POST", "/sketch", data=body, headers=BINARY)
        assert (reply.status_code, reason in reply.text) == (status, True), reply.text
    for method in ("GET", "POST"):  # the seed is a secret
        assert server.request(method, "/sketch", headers={"Authorization": "Bearer reader"}).status_code == 403
    assert server.get("/top")["total"] == 0


def test_one_sketch_cannot_fill_a_board(folder):
    with contextlib.closing(Books(folder)) as books:
        window = books.empty_like()
        window.add("bytes", 10**16, at=books.now)
        assert books.merge(window).accepted == 10**16
        window.add("bytes", at=books.now)
        with pytest.raises(ValueError, match="in a bucket of this sketch, the count 10000000000000001 is over"):
            books.merge(window)
