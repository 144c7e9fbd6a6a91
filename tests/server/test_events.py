"""POST /events."""

import gzip
import json
import socket
import time
import tracemalloc
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from server.servers import JSON, PATIENCE, TEXT, client, eventually

import countmin
from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.server.http.json_events import read_json

MIB = 1 << 20
NDJSON = {"Content-Type": "application/x-ndjson"}
GZIP = {"Content-Encoding": "gzip"}


def test_every_form_of_body_counts_alike(server):
    events = [{"key": "tea", "count": 2}, {"key": "北京"}]
    lines = "\r\n".join(map(json.dumps, events)).encode()
    forms = [
        ("tea\n北京\ntea".encode(), TEXT, 3),
        ("\ufefftea\r\n\r\n北京\r\ntea\r\n".encode(), {"Content-Type": "Text/Plain; charset=UTF-8"}, 3),
        (iter([b"te", "a\n北京\n".encode(), b"tea"]), TEXT, 3),
        (gzip.compress("tea\n北京\ntea".encode()), GZIP, 3),
        (gzip.compress("tea\n北京\ntea".encode()), {"Content-Encoding": "x-gzip"}, 3),
        (json.dumps(events, indent=2).encode(), JSON, 2),
        (lines, NDJSON, 2),
        (lines, JSON, 2),
    ]
    for body, headers, accepted in forms:
        assert server.post(body, headers).json() == {"accepted": accepted, "late": 0, "future": 0}
    assert server.post(b"").json()["accepted"] == server.post([]).json()["accepted"] == 0
    assert server.counts() == {"tea": 2 * len(forms), "北京": len(forms)}


def test_odd_keys_stay_apart_across_a_crash(server):
    server.post(b"a\0b\na\0b\na\n\xff\n\xff\n\xff\n\xfe\n a \n42\n")
    server.post([{"key": "", "count": 3}, {"key": "a\nb"}, {"key": 42}, {"key": "none", "count": 0}])
    server.crash_and_restart()
    assert server.counts() == {"a\0b": 2, "a": 1, chr(0xDCFF): 3, chr(0xDCFE): 1, " a ": 1, "42": 2, "": 3, "a\nb": 1}
    assert server.get("/count?key=%FF").items() >= {"key": "\udcff", "count": 3, "lower": 3}.items()
    assert server.get("/count?key=")["count"] == 3


def test_times_decide_what_is_counted(server):
    now = time.time()
    times = [now - 600, datetime.fromtimestamp(now - 600, UTC).isoformat(), now + 100, None, now - 3700, 0, now + 400]
    assert server.post([{"key": "k", "count": 5, "time": at} for at in times]).json() == {
        "accepted": 5,
        "late": 2,
        "future": 0,
    }
    assert (server.counts(), server.counts(last="5m")) == ({"k": 25}, {"k": 15})
    assert "not milliseconds" in server.post([{"key": "k"}, {"key": "k", "time": now * 1000}]).json()["error"]
    assert server.counts() == {"k": 25}


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b'{"key": "a"', "malformed"),
        (b"tea", "malformed"),
        (b'{"count": 1}', "missing required field `key`"),
        (b'{"key": null}', "got `null`"),
        (b'{"key": "a", "count": -1}', "whole number from 0 to 10**16, not -1"),
        (b'{"key": "a", "count": null}', "got `null` - at `count`"),
        (b'{"key": "a", "count": 0.5}', "not 0.5"),
        (b'{"key": "a", "count": 4611686018427387904}', "4611686018427387904 is over"),
        (b'{"key": "a", "count": "2"}', "got `str` - at `count`"),
        (b'{"key": "a", "time": "yesterday"}', "yesterday"),
        (b'{"key": "a", "weight": 2}', "unknown field `weight`"),
        (b'{"key": "\xff"}', "utf-8"),
        (b'{"key": "a", "user": "ann", "count": 2}', "with a user counts once"),
        (b'{"key": "a", "user": 1.5}', "got `float` - at `user`"),
    ],
)
@pytest.mark.parametrize("before", [2, 20_000])
def test_a_malformed_event_is_named_and_nothing_is_counted(shared, bad, reason, before):
    rows = [b'{"key": "whole},"}'] * before + [bad, b'{"key": "whole},"}']
    for body, place in (
        (b"\n".join(rows), f"line {before + 1}:"),
        (b"[\n" + b",\n".join(rows) + b"]", f"line {before + 2}, event {before + 1}:"),
    ):
        reply = shared.post(body, JSON)
        assert reply.status_code == 400
        assert reply.json()["error"].startswith(place)
        assert reason in reply.json()["error"].lower()
    assert shared.get("/count", key="whole},")["count"] == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Type": "application/x-www-form-urlencoded"},
        {"Content-Type": ""},
        {"Content-Type": "text/plain; charset=utf-16"},
        {"Content-Encoding": "br"},
    ],
)
def test_a_body_that_would_be_misread_is_refused(shared, headers):
    assert shared.post(b"misread", headers).status_code == 415
    assert "misread" not in shared.counts()


def test_the_limit_on_keys(shared):
    longest = "é" * 4096
    assert shared.post(f"{longest}\r\n{longest}\n{longest}".encode()).json()["accepted"] == 3
    assert shared.post([{"key": longest}]).json()["accepted"] == 1
    text, events = shared.post(f"short\n\n{longest}x\n".encode()), shared.post([{"key": longest + "x"}])
    assert (text.status_code, events.status_code) == (413, 413)
    assert text.json()["error"].startswith("line 3:")
    assert (shared.get("/count", key=longest)["count"], shared.get("/count", key="short")["count"]) == (4, 0)


def test_the_longest_key_may_be_all_escapes_amid_much_space(shared):
    body = b'[{"key": 1},' + b" " * MIB + b'{"key": "' + b"\\u0001" * 8192 + b'"}]'
    assert shared.post(body, JSON).json()["accepted"] == 2


@pytest.mark.parametrize(
    ("event", "refusal"),
    [
        ('{"key": "%s"}', TooLargeError),
        ('{"count": 2, "key" : "%s"}', TooLargeError),
        ('{"key": 1, "user": "%s"}', TooLargeError),
        ('{"%s": 1}', InvalidError),
        ('{"key": 1, "time": "%s', InvalidError),
    ],
)
def test_a_huge_string_is_refused_without_a_copy(event, refusal):
    body = bytearray(f'[{{"key": 1}},\n{event % ("😀" + "x" * 4 * MIB)}]'.encode())
    tracemalloc.start()
    try:
        with pytest.raises(refusal, match=r"^line 2, event 2:"):
            list(read_json(body, 0, 0))
        assert tracemalloc.get_traced_memory()[1] < MIB
    finally:
        tracemalloc.stop()


def test_the_limit_on_bodies(shared):
    largest = b"largest\n" * MIB
    assert shared.post(largest).json()["accepted"] == MIB
    over = largest + b"x"
    for body, headers in ((over, None), (iter([largest, b"x"]), None), (gzip.compress(over, 1), GZIP)):
        assert shared.post(body, headers).status_code == 413
    with pytest.raises(urllib.error.HTTPError, match="413") as refusal:  # it sends everything before it reads
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            urllib.request.Request(shared.url + "/events", largest * 2, TEXT), timeout=PATIENCE
        )
    refusal.value.close()
    with begun_upload(shared, 2**40, b"") as upload:
        assert upload.recv(100).startswith(b"HTTP/1.1 413")
    assert shared.counts()["largest"] == MIB


def begun_upload(server, length, beginning):
    upload = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    head = f"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\r\n"
    upload.sendall(head.encode() + beginning)
    return upload


def test_overload_is_refused_until_it_passes(server):
    large = b"\n" * (6 * MIB)
    server.put("/boards/other", {})
    with begun_upload(server, 8 * MIB, b"unfinished\n" + b"\n" * (7 * MIB)) as slow, ThreadPoolExecutor(1) as pool:
        posting = pool.submit(server.post, large)
        while not posting.done():
            slow.sendall(b"\n")
            time.sleep(0.02)
        assert (posting.result().status_code, posting.result().headers["Retry-After"]) == (503, "1")
        assert server.post(b"small").status_code == server.post(large, board="other").status_code == 200
    eventually(lambda: server.post(large).status_code == 200)
    assert server.counts() == {"small": 1}


def test_a_stalled_post_gives_way(server):
    with begun_upload(server, 8 * MIB, b"unfinished\n" + b"\n" * (7 * MIB)) as stalled:
        assert server.post(b"\n" * (6 * MIB) + b"served").status_code == 200
        assert stalled.recv(100).startswith(b"HTTP/1.1 408")
    assert server.counts() == {"served": 1}


def test_an_unknown_parameter_is_refused(shared):
    reply = shared.request("POST", "/events?board=x", data=b"astray", headers=TEXT)
    assert (reply.status_code, "/boards/NAME/events" in reply.json()["error"]) == (400, True)
    assert "astray" not in shared.counts()


def test_a_retry_counts_once(server):
    def attempt(_):
        with client() as session:
            return session.post(server.url + "/events", b"a\nb\n", headers=TEXT | {"Idempotency-Key": "one"})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(attempt, range(16)))
    server.crash_and_restart()
    replies.append(attempt(None))
    assert all(reply.json() == {"accepted": 2, "late": 0, "future": 0} for reply in replies)
    assert sum("Idempotent-Replayed" not in reply.headers for reply in replies) == 1
    assert server.post(b"other", {"Idempotency-Key": "one"}).status_code == 422
    assert server.counts() == {"a": 1, "b": 1}


def test_a_retry_may_be_compressed_anew(shared):
    key = {"Idempotency-Key": "packed"}
    replies = [shared.post(gzip.compress(b"packed", mtime=second), GZIP | key) for second in (1, 2)]
    replies.append(shared.post(b"packed", key))
    assert [reply.headers.get("Idempotent-Replayed") for reply in replies] == [None, "true", "true"]
    assert shared.counts()["packed"] == 1


def test_a_refused_request_leaves_its_idempotency_key_free(shared):
    assert shared.post([{"key": "mended", "count": -1}], {"Idempotency-Key": "two"}).status_code == 400
    assert shared.post([{"key": "mended"}], {"Idempotency-Key": "two"}).json()["accepted"] == 1


@pytest.mark.parametrize("count", [10**16 + 1, 2**62 - 1, 1e17, 10**30])
def test_one_event_cannot_fill_a_board(shared, count):
    reply = shared.post([{"key": "a"}, {"key": "huge", "count": count}])
    assert (reply.status_code, "over a board's limit of 10**16" in reply.json()["error"]) == (400, True)
    assert shared.get("/count", key="huge")["count"] == 0


def test_a_row_with_such_a_count_is_skipped_and_the_others_are_sent(server, tmp_path):
    (tmp_path / "rows.csv").write_text(f"key,bytes\nhuge,{10**16 + 1}\nlargest,{10**16}\n" + "tea,1\n" * 200)
    rows = countmin.read(tmp_path / "rows.csv", key="key", weight="bytes")
    with countmin.Client(server.url, "") as client:
        client.update(rows)
    assert "over a board's limit" in " ".join(rows.remarks)
    assert server.counts() == {"largest": 10**16, "tea": 200}


def test_overflow_is_refused_before_it_is_stored(server):
    most, largest = 2**62 - 1, {"key": "a", "count": 10**16}
    assert server.post([largest] * 462).status_code == 409
    assert server.post([largest] * 461 + [{"key": "a", "count": (most - 1) % 10**16}]).status_code == 200
    assert [server.post(body).status_code for body in (b"b\nb", b"b", b"b")] == [409, 200, 409]
    server.crash_and_restart()
    assert server.counts() == {"a": most - 1, "b": 1}


def test_with_dedupe_body_a_body_counts_once_through_a_restart(server):
    def post(body, headers=JSON):
        return server.request("POST", "/events?dedupe=body", data=body, headers=headers)

    now = time.time()
    first, second = (json.dumps([{"key": "tea", "time": at}] * 2).encode() for at in (now - 1, now))
    assert post(first).json()["accepted"] == post(second).json()["accepted"] == 2
    server.crash_and_restart()
    assert post(gzip.compress(first), JSON | {"Content-Encoding": "gzip"}).headers["Idempotent-Replayed"] == "true"
    for undated in ({"key": "tea"}, {"key": "tea", "time": None}, {"key": "caf\u00e9"}):
        for events in ([undated], [{"key": "tea", "time": now}, undated]):
            assert "a time on every event" in post(json.dumps(events)).json()["error"]
    assert post(b"tea\n", TEXT).status_code == post(first, JSON | {"Idempotency-Key": "1"}).status_code == 400
    assert server.counts() == {"tea": 4}


def test_events_with_offsets_count_only_after_the_offsets_that_the_board_has(server):
    def post(before, after, events=b'{"key": "tea"}'):
        offsets = [each and {"source": "kafka/a/b", "id": "c", "next": {"0": each}} for each in (before, after)]
        first = json.dumps(dict(zip(("before", "after"), offsets, strict=True))).encode()
        return server.request("POST", "/offsets", data=first + b"\n" + events, headers=JSON).status_code

    assert server.get("/offsets", source="kafka/a/b") == {"offsets": None}
    assert [post(None, 1), post(None, 1), post(2, 3), post(1, 2, b"{"), post(1, 2), post(2, 9, b"")] == [
        200,
        412,
        412,
        400,
        200,
        200,
    ]
    server.crash_and_restart()
    assert (server.get("/offsets", source="kafka/a/b")["offsets"]["next"], server.counts()) == ({"0": 9}, {"tea": 2})
    assert server.request("POST", "/offsets", json={"key": "tea"}).status_code == 400
