from datetime import UTC, datetime

import pytest

import countmin
from countmin.errors import InputError

LOG = (
    '10.0.0.1 - frank [17/May/2015:10:05:03 +0200] "GET /a?q=1 HTTP/1.1" 200 512 "http://r/" "Agent \\"X\\" 1"\n'
    '10.0.0.2 - - [17/May/2015:10:05:04 +0200] "-" 408 - "-" "-"\n'
    '::1 - - [17/May/2015:10:05:05 +0200] "POST /b c HTTP/1.0" 200 8\r\n'
    'example.com:443 10.0.0.1 - - [17/May/2015:10:05:06 +0200] "GET /a?q=1" 304 0 "-" "cut off\n'
)


@pytest.mark.parametrize(
    ("key", "counts"),
    [
        ("ip", {"10.0.0.1": 2, "10.0.0.2": 1, "::1": 1}),
        ("method", {"GET": 2, "POST": 1}),
        ("path", {"/a?q=1": 2, "/b c": 1}),
        ("page", {"/a": 2, "/b c": 1}),
        ("Status", {"200": 2, "408": 1, "304": 1}),
        ("referer", {"http://r/": 1, "-": 2}),
        ("agent", {'Agent \\"X\\" 1': 1, "-": 1}),
        ("3", {"frank": 1, "-": 3}),
    ],
)
def test_fields(read, key, counts):
    assert read({"access.log": LOG}, key).counts == counts


def test_weights_times_and_bad_lines(read):
    result = read({"access.log": LOG + "garbage\n"}, "status", weight="bytes", time="time")
    assert +result.counts == {"200": 520}
    assert result.times == [datetime(2015, 5, 17, 8, 5, second, tzinfo=UTC).timestamp() for second in range(3, 7)]
    assert 'line 5: "garbage" is not in the common or combined log format' in result.notes[0]


def test_numbers_beside_names_and_alone(read):
    files = {"access.log": "\na b garbage\n" + LOG}
    assert read(files, "3", "status").counts == {"frank\t200": 1, "-\t408": 1, "-\t200": 1, "-\t304": 1}
    assert read(files, "3").counts == {"frank": 1, "-": 3, "garbage": 1}
    assert read(files, "2", delimiter="/").counts == {"May": 4}
    with pytest.raises(InputError, match="delimiter= has no effect"):
        read(files, "ip", delimiter="/")


@pytest.mark.parametrize(
    ("before", "client"),
    [
        ("www.example.com 192.0.2.1 - -", "192.0.2.1"),
        ("192.0.2.1, 198.51.100.7 - -", "192.0.2.1"),
        ('"192.0.2.1,198.51.100.7" - -', "192.0.2.1"),
        ("www.example.com:443 192.0.2.1:42900 - -", "192.0.2.1"),
        ("192.0.2.1:42900 - -", "192.0.2.1"),
        ("127.0.1.1:80 192.0.2.1 - -", "192.0.2.1"),
        ("web-1  | 192.0.2.1 - -", "192.0.2.1"),
        ("192.0.2.1 - dependabot[bot]", "192.0.2.1"),
        ('192.0.2.1 - ""', "192.0.2.1"),
        ("Mar  4 14:00:00 web nginx[71]: 2001:db8::1 - -", "2001:db8::1"),
        ("[2001:db8::1]:42900 - -", "2001:db8::1"),
        ("crawler.example - -", "crawler.example"),
        ("www.example.com:443 192.0.2.1.isp.example - ann", "192.0.2.1.isp.example"),
    ],
)
@pytest.mark.parametrize("gap", [" ", "  "])
def test_the_client(read, before, client, gap):
    line = f'{before} [04/Mar/2025:14:00:00 +0000]{gap}"GET /a HTTP/1.1" 200 100 "-" "Mozilla/5.0" "203.0.113.9"\n'
    assert read({"access.log": line}, "ip", "page", "agent", strict=True).counts == {f"{client}\t/a\tMozilla/5.0": 1}


@pytest.mark.parametrize(
    ("line", "key", "way_out"),
    [
        ('[04/Mar/2025:14:00:27 +0000] - 200 GET "/a" [Client 192.0.2.1] "curl" "-"', "ip", "log_format= or pattern="),
        ('{"request":{"uri":"/a"}}', "request.uri", "format='jsonl'"),
        ('{"request":{"uri":"/a"}}', "path", "format='jsonl'"),
        ("#Software: IIS\n#Fields: c-ip\n192.0.2.1", "c-ip", "format='w3c'"),
        (LOG, "host", "ip, time, method.*log_format="),
    ],
)
def test_other_logs_are_told_their_way(tmp_path, line, key, way_out):
    (tmp_path / "access.log").write_text(line)
    with pytest.raises(InputError, match=way_out):
        countmin.TopK().update(countmin.read(tmp_path / "access.log", key=key))


@pytest.mark.parametrize("piece", ["[", '[] "', "1:", "1.", " ", "\\"])
def test_a_long_odd_line_is_refused_without_backtracking(read, piece):
    # Quadratic matching would take hours on these.
    junk = piece * (300_000 // len(piece))
    result = read({"access.log": f'{LOG}{junk}\n{junk}x [t] "GET {junk}" 200 1\n'}, "ip")
    assert result.counts["10.0.0.1"] == 2
    assert result.notes
