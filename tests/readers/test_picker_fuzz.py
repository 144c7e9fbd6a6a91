"""Each picker for logs against its library, on good lines and on damaged ones."""

import json
from contextlib import suppress

from fuzzing import rounds

from countmin._kernel.scan.json_array import ArraySplitter
from countmin._kernel.scan.picker import Picker
from countmin.readers.blocks import Block
from countmin.readers.faults import Place
from countmin.readers.formats import access_log, json_lines, log_format, logfmt
from countmin.readers.formats.nginx import layout_of


def mutate(rng, line, pieces):
    """With a few bytes lost or added, and sometimes cut short."""
    for _ in range(rng.randrange(1, 3)):
        at = rng.randrange(len(line) + 1)
        line = line[:at] + b"".join(rng.choices(pieces, k=rng.randrange(3))) + line[at + rng.choice([0, 0, 1, 1, 7]) :]
    return line[: rng.choice([None] * 9 + [rng.randrange(len(line) + 1)])]


def contents(batch):
    places = [batch.place(row) for row in range(batch.size)]
    return {name: list(column) for name, column in batch.columns.items()}, places, batch.skips, batch.ignored


def assert_picker_equals_library(rng, grammar, lines):
    """On a block of these lines and some blank ones. Return the batch."""
    lines = [line for given in lines for line in [given, *[rng.choice([b"", b" \t"])] * (rng.random() < 0.02)]]
    data = bytearray(rng.choice([b"\n", b"\r\n"]).join(lines) + rng.choice([b"", b"\n"]) or b"\n")
    block = Block(data, 0, Place(0, "t", 1), data.count(b"\n"))
    batch = grammar.read(block)
    assert contents(batch) == contents(grammar._replace(picker=Picker).read(block)), (grammar.names, data)
    records = data.removesuffix(b"\n").split(b"\n")
    assert batch.ignored == sum(not line.strip(b" \t\r") for line in records)
    assert batch.size + batch.ignored + sum(skip.count for skip in batch.skips) == len(records)
    assert all(records[batch.place(row).number - 1].strip(b" \t\r") for row in range(batch.size))
    return batch


def odd_lines(grammar, lines):
    """Those that the picker leaves to the library."""
    return list(grammar.picker().pick(b"\n".join(lines), len(lines) - 1)[-1])


NAMES = ["a", "b", "a.b", "b.a", "0", "1", "", "é", "城市", 'q"', "a rather long name, which takes several comparisons"]
STRINGS = ["", "x", "é北😀", '"\\/\b\f\n\r\t\x00', "{[,:]}", "long " * 30, "\\" * 40, "a" * 63 + '"']
SINGLES = [*STRINGS, 0, 7, -12, 10**30, 0.5, -1.5e-9, 1e22, True, False, None, float("nan")]
JSON_NOISE = [
    *(bytes([byte]) for byte in b'{}[]",:\\ \t\r\n01-+.eEu\x00\x1f\x7f\xff\xe5'),
    *(rb"\u", rb"\ud83d", rb"\udcff", rb"\u00E9", rb"\u00g9", b"null", b"-0", b"Infinity", b'"a":1,', b'"a":{},'),
]


def any_value(rng, depth):
    if depth and rng.random() < 0.4:
        return any_object(rng, depth - 1) if rng.random() < 0.6 else any_list(rng, depth - 1)
    return rng.choice(SINGLES)


def any_object(rng, depth):
    return {name: any_value(rng, depth) for name in rng.choices(NAMES, [9, 9, *[1] * 9], k=rng.randrange(5))}


def any_list(rng, depth):
    return [any_value(rng, depth) for _ in range(rng.randrange(4))]


def varied(rng, value):
    """Of nearly the same shape, as the next row of a log is."""
    if isinstance(value, dict) and rng.random() < 0.97:
        return {name: varied(rng, inner) for name, inner in value.items()}
    if isinstance(value, list) and rng.random() < 0.8:
        return [varied(rng, inner) for inner in value]
    return any_value(rng, 1) if rng.random() < 0.3 else value


def dump(rng, value):
    separators = rng.choice([(",", ":")] * 4 + [(", ", ": "), ("\t, ", " :\r")])
    return json.dumps(value, ensure_ascii=rng.random() < 0.5, separators=separators).encode()


def test_json_lines():
    rows = 0
    for rng in rounds(600):
        paths = {".".join(rng.choices(NAMES, [9, 9, 1, 1, 4, 4, *[1] * 5], k=rng.randint(1, 3))) for _ in range(5)}
        shape = any_object(rng, 3)
        lines = [dump(rng, varied(rng, shape)) for _ in range(rng.choice([1, 5, 60]))]
        lines = [mutate(rng, line, JSON_NOISE) if rng.random() < 0.4 else line for line in lines]
        rows += assert_picker_equals_library(rng, json_lines.grammar_of(sorted(paths)), lines).size
    assert rows > 1000


def test_json_lines_of_more_shapes_than_the_picker_keeps():
    for rng in rounds(2):
        lines = [dump(rng, {f"id{rng.random()}": any_value(rng, 2), "k": row}) for row in range(3000)]
        lines += [dump(rng, {**dict.fromkeys(map(str, range(width)), 1), "k": 1}) for width in (3000, 5000, 3)]
        lines += [b'{"k":1,"a":%s}' % (b"[" * depth + b"]" * depth) for depth in (62, 63, 64, 65, 100_000)]
        assert assert_picker_equals_library(rng, json_lines.grammar_of(["k", "a.0.x"]), lines).size == len(lines) - 1


def test_any_json_is_plain_while_the_wanted_value_is_single():
    for rng in rounds(200):
        rows = [{"before": any_value(rng, 4), "城": [0, {"x.y": rng.choice(SINGLES)}], **any_object(rng, 3)}] * 3
        assert odd_lines(json_lines.grammar_of(["城.1.x.y"]), [dump(rng, row) for row in rows]) == []


def test_json_arrays_in_any_chunks():
    for rng in rounds(1000):
        items = [any_value(rng, 3) if rng.random() < 0.2 else any_object(rng, 3) for _ in range(rng.randrange(6))]
        text = json.dumps(items, indent=rng.choice([None, 0, 2, "\t"]), ensure_ascii=rng.random() < 0.5).encode()
        text = text.replace(b"\n", rng.choice([b"\n", b"\r\n"]))
        damaged = rng.random() < 0.5
        text = mutate(rng, text, JSON_NOISE) if damaged else text
        whole, pieces, size = ArraySplitter(), ArraySplitter(), rng.choice([1, 7, 64, 65])
        lines = whole.split(text)
        in_pieces = b"".join(pieces.split(text[at : at + size]) for at in range(0, len(text), size))
        assert (pieces.broken, pieces.closed, pieces.line_feeds) == (whole.broken, whole.closed, whole.line_feeds), text
        assert in_pieces.split(b"\n")[:-1] == lines.split(b"\n")[:-1], text
        if damaged:
            items = None
            with suppress(ValueError):
                items = json.loads(text.decode())
        if isinstance(items, list):
            assert (whole.closed, whole.line_feeds) == (True, text.count(b"\n")), text
            assert json.dumps([json.loads(line.decode()) for line in lines.splitlines()]) == json.dumps(items), text


CLIENTS = [
    b"192.0.2.1 - -",
    b"::1 - frank",
    b"2001:db8::1 - dependabot[bot]",
    b"example.com:443 192.0.2.1:42900 - -",
    b"127.0.1.1:80 ::ffff:192.0.2.1 - -",
    b"192.0.2.1:80, 198.51.100.7 - -",
    b'"192.0.2.1, 198.51.100.7" - ""',
    b"crawler.example - -",
    b"Mar  4 14:00:00 web nginx[7]: 1:2:3:4:5:6:7:8 - -",
]
RARE_CLIENTS = [b"[2001:db8::1]:443 - -", b"fe80::1%eth0 - -", b"www:80 host:9 - -", b"1:2:3:4:5:6:7:8:99 - -", b""]
REQUESTS = [b"GET /a?b=c HTTP/1.1", b"POST /b c HTTP/2", b"-", b"GET /", rb"\x16\x03 \" \\", b"GET /%s" % (b"x" * 99)]
ENDINGS = [b"200 512", b'404 - "-" "-"', rb'200 8 "http://r/[1]" "Agent \"X\"" 0.5', b'304  0  "-"  "cut off']
LOG_NOISE = [*(bytes([byte]) for byte in b'  "\\[]-:.,?09a\r\n\xff'), b"::", b" HTTP/", b"1.2.3.4", b'] "']


def log_line(rng, clients):
    parts = rng.choice(clients), rng.choice([b" ", b"  "]), rng.choice(REQUESTS), rng.choice(ENDINGS)
    return b'%s [17/May/2015:10:05:03 +0000]%s"%s" %s' % parts


def test_access_logs():
    rows = 0
    for rng in rounds(600):
        grammar = access_log.grammar_of(rng.sample(access_log.FIELDS, rng.choice([0, 2, 9, 9])))
        assert odd_lines(grammar, [log_line(rng, CLIENTS) for _ in range(5)]) == []
        lines = [log_line(rng, CLIENTS + RARE_CLIENTS) for _ in range(rng.choice([1, 5, 99]))]
        lines = [mutate(rng, line, LOG_NOISE) if rng.random() < 0.8 else line for line in lines]
        rows += assert_picker_equals_library(rng, grammar, lines).size
    assert rows > 1000


PAIRS = [
    b"a=1",
    b"b=",
    b"ab=x=y",
    b'a="x y=z"',
    b'b=""',
    "城=北京".encode(),
    rb'b="\"\u00e9\ud83d\ude00\n"',
    rb"a=C:\d",
]


def test_logfmt():
    rows = 0
    for rng in rounds(600):
        grammar = logfmt.grammar_of(rng.sample(["a", "b", "ab", "城", ""], rng.randrange(5)))
        lines = [b" ".join([b"web[1]:", *rng.choices(PAIRS, k=rng.randint(1, 9))]) for _ in range(rng.choice([1, 99]))]
        assert odd_lines(grammar, lines) == []
        noise = [*JSON_NOISE, b"=", b" ", b'="', b"long" * 20]
        rows += assert_picker_equals_library(rng, grammar, [mutate(rng, line, noise) for line in lines]).size
    assert rows > 1000


VALUES = {
    "remote_addr": ["192.0.2.1", "::1"],
    "remote_user": ["-", "Zoë Li"],
    "status": ["200"],
    "time_local": ["04/Mar/2025:14:00:00 +0000"],
    "upstream_addr": ["-", "a:80, b:80 : c:80"],
    "http_user_agent": ["curl/8", r"A \"B\" | 北" + "x" * 70],
    "arg_q": ["", "北京"],
}


def test_log_formats():
    rows = 0
    for rng in rounds(200):
        names = rng.choices(list(VALUES), k=rng.randint(1, 5))
        wraps = [rng.choice(["%s", "%s", '"%s"', "[%s]", "x=%s", "「%s」"]) for _ in names]
        template = "> " + rng.choice([" ", " - ", "|", "\t"]).join(wraps)
        layout = layout_of(template % tuple(f"${name}" for name in names))
        grammar = log_format.grammar_of(layout, rng.sample(sorted(set(names)), rng.randint(0, len(set(names)))))
        lines = [(template % tuple(rng.choice(VALUES[name]) for name in names)).encode() for _ in range(40)]
        lines = [mutate(rng, line, [*LOG_NOISE, b"|", b", "]) if rng.random() < 0.6 else line for line in lines]
        rows += assert_picker_equals_library(rng, grammar, lines).size
    assert rows > 1000
