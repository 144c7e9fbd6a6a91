from datetime import UTC, datetime

import pytest
from fuzzing import rounds

from countmin import InputError

IIS = (
    "#Software: Microsoft Internet Information Services 10.0\r\n"
    "#Date: 2025-03-04 14:00:00\r\n"
    "#Fields: date time cs-uri-stem c-ip cs(User-Agent) sc-bytes\r\n"
    "2025-03-04 14:00:00 /a#top 192.0.2.1 Mozilla/5.0+(X11) 15\r\n"
    '2025-03-04 14:01:00 /北京 192.0.2.2 "><script> -\r\n'
)
RESTARTED = "#Version: 1.0\n#Fields: time date c-ip sc-bytes\n14:02:00 2025-03-04 192.0.2.1 4\n"
CLOUDFRONT = (
    "#Version: 1.0\n#Fields: date time c-ip cs(User-Agent) cs(Referer)\n2025-03-04\t14:00:00\t192.0.2.1\tA (b c)\t\n"
)


def test_each_fields_line_names_the_rows_below_it(read):
    result = read({"t.log": IIS + RESTARTED}, "C-IP", format="w3c", weight="sc-bytes", since="2025-01-01", strict=True)
    assert result.counts == {"192.0.2.1": 19, "192.0.2.2": 0}
    assert result.times == [datetime(2025, 3, 4, 14, minute, tzinfo=UTC).timestamp() for minute in range(3)]


def test_a_column_that_a_later_line_drops_is_absent(read):
    result = read({"t.log": IIS + RESTARTED}, "cs-uri-stem", format="w3c")
    assert result.counts == {"/a#top": 1, "/北京": 1}
    assert "1 row without a key, at t.log, line 8" in result.notes[0]
    assert "does not name cs-uri-stem" in result.notes[0]


def test_values_between_tabs_or_quotes_may_hold_spaces(read):
    quoted = '#Fields: c-ip cs(User-Agent) x\n192.0.2.1 "A (b c)" -\n'
    result = read({"a": CLOUDFRONT, "b": quoted, "c": IIS}, "cs(User-Agent)", format="w3c", strict=True)
    assert result.counts == {"A (b c)": 2, "Mozilla/5.0+(X11)": 1, '"><script>': 1}


def test_a_row_of_another_width_is_malformed(read):
    result = read({"t": IIS + "\r\n2025-03-04 14:02:00 /a b 192.0.2.1 - 0\n2025-03-04 14:0"}, "c-ip", format="w3c")
    assert result.counts.total() == 2
    assert result.notes == ["skipped 2 malformed rows, the first at t, line 7: it has 7 fields, and the table has 6"]


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("#Version: 1.0\n\na b\n", ["c-ip"], "line 3: no #Fields: line above it"),
        (IIS, ["ip"], 'no column "ip"; its columns are date, time, cs-uri-stem'),
        (IIS, [], "choose one with key=: date, time"),
    ],
)
def test_refusals(read, text, keys, message):
    with pytest.raises(InputError, match=message):
        read({"t": text}, *keys, format="w3c")


def test_every_line_is_accounted_for_across_blocks(read):
    lines = [*(IIS + RESTARTED + CLOUDFRONT).splitlines(), "", " ", "\ufeff#Version: 1.0", "x", "#"]
    for rng in rounds(30):
        chosen = [lines[2], *rng.choices(lines, k=rng.choice([5] * 9 + [15_000]))]
        account = read({"t": "\n".join(chosen) + "\n"}, "c-ip", format="w3c").account
        assert account.rows + account.ignored == len(chosen)
        assert account.ignored == sum(line.strip("\ufeff ")[:1] in "#" for line in chosen)


@pytest.mark.parametrize("gap", [" ", "\t"])
@pytest.mark.parametrize("value", ['say "hi"', 'a "b" c', '" "', '"', "C:\\", "C:\\a b\\", "北 京"])
def test_a_quote_in_a_string_is_doubled(read, gap, value):
    row = gap.join(["1", '"' + value.replace('"', '""') + '"', 'x""y', '""'])
    assert read({"t": f"#Fields: a b c d\n{row}\n"}, "b", format="w3c", strict=True).counts == {value: 1}
    assert read({"t": f"#Fields: a b c d\n{row}\n"}, "c", format="w3c", strict=True).counts == {'x""y': 1}


def test_rows_without_a_date_take_that_of_the_date_line(read):
    text = (
        "#Version: 1.0\n#Date: 12-Jan-1996 00:00:00\n#Fields: time cs-uri\n00:34:23 /a\n23:50:00 /a\n"
        "#Date: 1996-01-14 22:00:00\n21:59:58 /b\n00:10 /b\n"
    )
    meant = ["1996-01-12T00:34:23Z", "1996-01-12T23:50Z", "1996-01-14T21:59:58Z", "1996-01-15T00:10Z"]
    result = read({"t": text}, "cs-uri", format="w3c", since="1990-01-01", strict=True)
    assert result.times == [datetime.fromisoformat(each).timestamp() for each in meant]
    with pytest.raises(InputError, match='no column "date"'):
        read({"t": "#Fields: time cs-uri\n00:34:23 /a\n"}, "cs-uri", format="w3c", since="1990-01-01")
