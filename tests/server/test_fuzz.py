"""Damaged bodies, judged by a plain reader built on the standard library."""

import gzip
import itertools
import json
import re
import time
from collections import Counter
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import msgspec
import pytest
from fuzzing import rounds

from countmin.server.boards import admission
from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.server.boards.events import JournalRow
from countmin.server.boards.settings import Settings, SettingsAsked, WindowSettings
from countmin.server.boards.window import BoardWindow
from countmin.server.http import bodies, json_events
from countmin.server.http.bodies import Form, open_body
from countmin.trending.shape import for_window

NOW = 1_700_000_010
SETTINGS = Settings.from_options(SettingsAsked())
KEYS = ["tea", "北京", "", " ", "a\0b", '"},{"', "\\", "}", "a\nb", "😀", 42, -(2**70), "x" * 8192, "é" * 4096]
COUNTS = [0, 1, 7, 2.0, 2**40]
TIMES = [NOW, NOW - 100.5, NOW - 10**4, NOW + 200, NOW + 301, -1e300, 9e10, None, "2023-11-14T22:12:00+00:00"]
TIMES += ["0001-01-01T00:00:00+23:59", "4999-12-31T23:59:59Z", "2023-11-15T06:12:07.25+08:00", "2023-02-29T00:00:00Z"]
USERS = ["ann", "北京", "", None, 17, "17", "-", "a\nb"]
SPLINTERS = [bytes([byte]) for byte in b'{}[],:"\\\n\r\t 0-.eE\x00\x0c\xff\xc3'] + [
    *(b"\xef\xbb\xbf", b"\\ud800", b"\\u0000", b"null", b"true", b"NaN", b"1e999", b"9" * 30, b"9" * 5000, b"\r\n"),
    *(b'"count":', b'"time":', b'"key":', b'"count":-1,', b'"count":0.5,', b'"x":{"y":1},', b"[" * 3000, b"y" * 8193),
    b'"time":"0001-01-01T00:00:00",',
]


def some_body(chance):
    events = [{"key": chance.choice(KEYS[: chance.choice([12, 12, 14])])} for _ in range(chance.randrange(12))]
    for event, (name, values) in itertools.product(events, {"count": COUNTS, "time": TIMES, "user": USERS}.items()):
        if chance.random() < (0.1 if name == "user" else 0.4):
            event[name] = chance.choice(values)
    style = {"ensure_ascii": chance.random() < 0.5, "indent": chance.choice([None, None, 1])}
    newline = chance.choice(["\n", "\r\n", "\n\n"])
    is_json, text = chance.choice(
        [
            (True, json.dumps(events, **style)),
            (True, newline.join(json.dumps(event, **style) for event in events)),
            (False, newline.join(str(event["key"]) for event in events)),
        ]
    )
    return damaged(text.encode(), chance), is_json


def damaged(body, chance):
    for _ in range(chance.choice([0, 1, 1, 2, 5])):
        start = chance.randint(0, len(body))
        end = start + chance.choice([0, 0, 1, 1, 8, len(body)])
        body = body[:start] + chance.choice([b"", chance.choice(SPLINTERS), body[start // 2 : start]]) + body[end:]
    return body


def require(condition):
    if not condition:
        raise ValueError


def checked(pairs):
    """An event from all its fields. One that is given twice has the right type both times, and the last counts."""
    kinds = {"key": (str, int), "count": (int, float), "time": (int, float, str, type(None))}
    kinds["user"] = (str, int, type(None))
    for name, value in pairs:
        require(type(value) in kinds.get(name, ()) and value not in (float("inf"), float("-inf")))
        if isinstance(value, str):
            value.encode()
            if name == "time":
                msgspec.convert(value, datetime)  # the standard library reads more than RFC 3339
    return dict(pairs)


def plain_events(body, is_json):
    """The body's events as dicts. Raises ValueError if it is malformed."""
    body = body.removeprefix(b"\xef\xbb\xbf")
    if not is_json:
        lines = (line.removesuffix(b"\r") for line in body.split(b"\n"))
        return [{"key": line.decode(errors="surrogateescape")} for line in lines if line]
    decoder = json.JSONDecoder(object_pairs_hook=checked, parse_constant=lambda _: require(False))
    text, events = body.decode().strip(" \t\r\n"), []
    if text.startswith("["):
        return decoder.decode(text)
    while text:
        event, end = decoder.raw_decode(text)
        events.append(event)
        text = text[end:].lstrip(" \t\r\n")
    return events


def plain_reading(body, is_json, start, now):
    """The tally and the counts in a window that begins at `start`, or None if the body must be refused."""
    tally, counts, seen = Counter(accepted=0, late=0, future=0), Counter(), set()
    try:
        for event in plain_events(body, is_json):
            require(isinstance(event, dict) and "key" in event)
            key, count, moment = str(event["key"]), event.get("count", 1), event.get("time")
            moment = now if moment is None else moment
            require(len(key.encode(errors="surrogateescape")) <= 8192 and 0 <= count <= 10**16 and count == int(count))
            moment = msgspec.convert(moment, datetime).timestamp() if isinstance(moment, str) else float(moment)
            require(moment < 1e11)
            outcome = "late" if moment < start else "accepted"
            if event.get("user") == "-":
                tally["repeats"] += 0
            if (user := event.get("user")) not in (None, "", "-"):
                require(count == 1 and len(str(user).encode()) <= 8192)
                tally["repeats"] += 0
                if outcome == "accepted":
                    outcome = "repeats" if (key, str(user)) in seen else outcome
                    seen.add((key, str(user)))
            tally[outcome] += 1
            counts[key] += int(count) * (outcome == "accepted")
    except (ValueError, OverflowError, RecursionError, msgspec.ValidationError):
        return None
    return dict(tally), +counts


def admit(body, is_json, window):
    events = open_body(bytearray(body), Form(is_json)).read(NOW)
    ledger = SimpleNamespace(settings=SETTINGS, windows=[window], earliest=lambda _: window.oldest_start)
    return admission.admit(events, NOW, ledger, 2**80)


def test_a_body_is_read_as_the_plain_reader_reads_it(monkeypatch):
    settings = WindowSettings(for_window("5m", "1m", "16MiB", 0))
    window = BoardWindow(settings, NOW)
    outcomes = Counter()
    for chance in rounds(4000):
        monkeypatch.undo()
        monkeypatch.setattr(json_events, "PIECE", chance.choice([1, 30, 100, 65536]))
        monkeypatch.setattr(json_events, "PICKED", chance.choice([1, 60, 65536, 65536]))
        monkeypatch.setattr(bodies, "PART", chance.choice([1, 65536]))
        body, is_json = some_body(chance)
        expected = plain_reading(body, is_json, window.start, NOW)
        outcomes[expected is None] += 1
        if expected is None:
            with pytest.raises((InvalidError, TooLargeError), match=r"^line \d+|^the time") as refusal:
                admit(body, is_json, window)
            assert int(re.match(r"line (\d+)|", str(refusal.value))[1] or 0) <= body.count(b"\n") + 1, body
            continue
        batch = admit(body, is_json, window)
        batch.undo.close()
        assert (batch.tally._asdict(), batch.weight) == ({"repeats": None} | expected[0], expected[1].total()), body
        if batch.weight < 2**62:
            window = BoardWindow(settings, NOW)
            for part in batch.parts:
                window.count(JournalRow.decode(part))
            assert {entry.key: entry.count for entry in window.top(1000)} == expected[1], body
    print(f"{outcomes.total():,} bodies")
    assert min(outcomes.values()) > outcomes.total() / 4


def test_no_body_fails_the_server_or_is_counted_in_part(serve):
    server = serve("--window", "1d", "--bucket", "1h")
    total = posts = 0
    for chance in rounds(400):
        body, is_json = some_body(chance)
        body = body.replace(b'"user"', b'"resu"')  # the plain reader knows no repeats of earlier requests
        expected = plain_reading(body, is_json, time.time() - 86400, time.time())
        headers = {"Content-Type": "application/json" if is_json else "text/plain"}
        intact = True
        if chance.random() < 0.3:
            packed = gzip.compress(body, mtime=0)
            body, headers["Content-Encoding"] = damaged(packed, chance), "gzip"
            if not body:  # an empty stream of gzip
                continue
            intact = body == packed
        if chance.random() < 0.1:
            headers["Content-Type"] += "; " + re.sub("[^!-~]", "", damaged(b"charset=utf-8", chance).decode("latin-1"))
            intact = False
        reply, posts = server.post(body, headers), posts + 1
        if reply.status_code == 200:
            assert reply.json() == expected[0], body
            total += expected[1].total()
        else:
            assert reply.status_code in (400, 409, 413, 415), body
            assert expected is None or not intact or total + expected[1].total() >= 2**62, body
            assert reply.json()["error"]
    print(f"{posts:,} requests")
    server.crash_and_restart()
    assert server.get("/top")["total"] == total > 0


def test_the_kernel_picks_what_the_library_reads(monkeypatch):
    def columns(body):
        for events in json_events.read_json(bytearray(body), 0, NOW):
            picked.append(isinstance(events.keys, bytes))
            keys, users = (
                each.split(b"\n") if isinstance(each, bytes) else each for each in (events.keys, events.users)
            )
            counts, times = events.counts or [1] * events.size, events.times or [NOW] * events.size
            yield from zip(keys, users or [b""] * events.size, counts, times, strict=False)

    def some_event(chance):
        moment = chance.uniform(1e8, 4e9)
        zone = timezone(timedelta(minutes=chance.choice([0, 0, 480, -210])))
        text = datetime.fromtimestamp(moment, zone).isoformat(
            timespec=chance.choice(["seconds", "milliseconds", "auto"])
        )
        fields = {
            "time": chance.choice([moment, int(moment), text, text.replace("+00:00", "Z"), None]),
            **chance.choice([{"count": chance.randrange(10**9)}, {"user": chance.choice(USERS[:-1])}]),
        }
        key = "".join(
            chr(chance.choice([34, 47, 92, chance.randrange(32, 0xD800)])) for _ in range(chance.randint(1, 5))
        )
        kept = [item for item in fields.items() if chance.random() < 0.7] + [("key", chance.choice([key, key, 42]))]
        return dict(chance.sample(kept, len(kept)))

    for chance in rounds(500):
        events, picked = [some_event(chance) for _ in range(20)], []
        style = {"ensure_ascii": chance.random() < 0.5, "indent": chance.choice([None, 1])}
        body = chance.choice([json.dumps(events, **style), "\n".join(json.dumps(each, **style) for each in events)])
        monkeypatch.undo()
        by_kernel = list(columns(body.encode()))
        monkeypatch.setattr(json_events, "PICKED", 0)
        by_library = list(columns(body.encode()))
        assert (picked, len(by_kernel)) == ([True, False], len(events))
        assert [row[:3] for row in by_kernel] == [row[:3] for row in by_library]
        assert [row[3] for row in by_kernel] == pytest.approx([row[3] for row in by_library], rel=0, abs=1e-6)
