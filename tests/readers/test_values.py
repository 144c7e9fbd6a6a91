import re
import time
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fuzzing import rounds

from countmin import InputError
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.time_formats import read_formatted_times
from countmin._kernel.scan.times import read_common_times
from countmin.readers import dates
from countmin.readers.dates import latest_reading, read_time

NEW_YORK = ZoneInfo("America/New_York")
INSTANT = datetime(2025, 3, 4, 14, 5, tzinfo=UTC).timestamp()


def table(*values):
    return {"t.tsv": "k\tv\n" + "".join(f"a\t{value}\n" for value in values)}


def test_weights_in_many_spellings_are_netted(read):
    result = read(table("5", " +5 ", "5.0", "5e1", "-3", "\N{MINUS SIGN}2", "0", "", "NA", "0x10"), "k", weight="v")
    assert result.counts == {"a": 60}
    assert "2 malformed rows, the first at t.tsv, line 10" in result.notes[0]
    assert "1 row without a weight, at t.tsv, line 9" in result.notes[1]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("2.5", "not a whole number"),
        ("1,234", "thousands separator"),
        ("1.000", "thousands separator"),
        ("$12", "not a plain number"),
        ("1e30", "past 2"),
    ],
)
def test_an_ambiguous_weight_stops_the_run(read, value, cause):
    with pytest.raises(InputError, match=f"line 3: the weight .*{cause}"):
        read(table("1", value), "k", weight="v")


@pytest.mark.parametrize(
    "text",
    [
        "2025-03-04T14:05:00Z",
        "2025-03-04T22:05:00.000+08:00",
        "2025-03-04 14:05:00 UTC",
        "2025-03-04 14:05:00 +0000",
        "2025-03-04 09:05:00",
        "2025-03-04T09:05",
        "20250304T090500",
        "2025/3/4 9:05",
        "04/Mar/2025:15:05:00 +0100",
        "Mar 4, 2025 @ 09:05:00.000",
        "4 Mar 2025 9:05",
        "March 4, 2025 9:05 AM",
        "04-Mar-2025 09:05:00",
        "Tue, 04 Mar 2025 14:05:00 GMT",
        "Tue Mar  4 09:05:00 EST 2025",
        "Tue Mar 04 2025 22:05:00 GMT+0800 (China Standard Time)",
        "2025-03-04 22:05:00.000 +0800 CST m=+0.01",
        "2025-03-04T15:05:00+01:00[Europe/Paris]",
        "2025-03-04 22:05:00+08",
        "2025-03-04 09:05:00 EST",
        "[04/Mar/2025:15:05:00 +0100]",
        " 2025-03-04T14:05:00Z ",
        "1.7410971E9",
        "2025-03-04 22:05:00 UTC +08:00",
        "2025-03-04 06:05:00 PST-08:00",
        "4 Mar 2025 15:05 CET+1",
        "4 Mar 2025 10:05 P.M. +0800",
        "09:05 2025-03-04",
        "4 Mar 2025 4:05 PM UTC+2",
        "Tue Mar 04 22:05:00 +0800 2025",
        "Tue Mar 4 15:05:00 2025 +0100",
        "2025-03-04 11:05:00.000 -0300 -03",
        "2025-03-04 10:35:00 -0330",
        "04.03.2025 09:05",
        "4.3.2025 9:05:00,000",
        "Tuesday, March 4th, 2025 at 9:05\u202fam",
        "9:05 MAR 4 2025",
        "2025-03-04t14:05:00z",
        "20250304 090500",
        "20250304140500Z",
        "2025-03-04_9:5:0",
        "2025年3月4日 09:05",
        "2025-03-04 14:05:00 (UTC)",
        "2025-03-04T14:05Z[UTC]",
        "1741097100",
        "1741097100.0",
        "1741097100000",
        "1741097100000000000",
    ],
)
@pytest.mark.parametrize("others", [(), ("never",)], ids=["whole column", "value by value"])
def test_times_in_many_spellings(read, text, others):
    result = read(table(text, *others), "k", time=("v",), timezone=NEW_YORK)
    assert result.times == [pytest.approx(INSTANT, abs=1e-3)]
    assert len(result.notes) == len(others)


@pytest.mark.parametrize(
    "text",
    [
        "04/03/2025 14:05",
        "3/4/2025 2:05:00 PM",
        "3/4/25 2:05pm",
        "4.3.25 14:05:00,000",
        "250304 140500",
        "25/03/04 14:05",
        "04-Mar-25 14:05",
        "04-03-2025 15:05:00 +0100",
        "Tue 04/03/2025 14:05 UTC",
        "04/03/2025 14:05:00Z",
        "20250304140500",
    ],
)
def test_an_ambiguous_time_is_refused_with_a_format_that_reads_it(read, text):
    with pytest.raises(InputError, match="line 2: ") as refusal:
        read(table(text), "k", time="v")
    offered = re.findall("time_format='(%.*?)'", str(refusal.value))
    assert [INSTANT] in [read(table(text), "k", time="v", time_format=each, timezone=UTC).times for each in offered]


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("14/03/2025", "2025-03-14"),
        ("3/14/2025", "2025-03-14"),
        ("4/4/2025", "2025-04-04"),
        ("04.03.2025", "2025-03-04"),
        ("March 2025", "2025-03-01"),
        ("4 Mar 2025 10 AM UTC+2", "2025-03-04T08:00"),
        ("4 Mar 2025 12:30 AM", "2025-03-04T00:30"),
        ("2025-03-04 14", "2025-03-04T14:00"),
        ("Tue May 31 17:46:55 +0800 2011", "2011-05-31T09:46:55"),
        ("2025-03-04 14:05:00.123 -0300 -03", "2025-03-04T17:05:00.123"),
    ],
)
def test_a_time_with_one_reading_is_read(read, text, meant):
    moment = datetime.fromisoformat(meant).replace(tzinfo=UTC)
    assert read(table(text), "k", time="v", timezone=UTC).times == [moment.timestamp()]


@pytest.mark.parametrize(
    ("text", "formats"),
    [
        ("25/03/09", ["%y/%m/%d", "%d/%m/%y"]),
        ("01/03/09", ["%y/%m/%d", "%d/%m/%y", "%m/%d/%y"]),
        ("12/31/99", ["%m/%d/%y"]),
        ("250309", ["%y%m%d", "%d%m%y"]),
        ("250309 101500", ["%y%m%d %H%M%S", "%d%m%y %H%M%S"]),
    ],
)
def test_a_year_of_two_digits_needs_a_format_and_every_reading_is_offered(read, text, formats):
    with pytest.raises(InputError, match=r"line 1: .*year of two digits") as refusal:
        read({"t": f"tea {text}\n"}, "1", time=("2", "3")[: len(text.split())])
    assert re.findall("time_format='(%.*?)'", str(refusal.value)) == formats


@pytest.mark.parametrize("spelling", [None, "%a, %d %b %Y %H:%M:%S %Z"])
def test_a_named_zone_is_used_or_refused(read, spelling):
    options = {"time": "v", "time_format": spelling, "timezone": NEW_YORK}
    for text in ("14:05:00 GMT", "09:05:00 EST"):
        assert read(table(f"Tue, 04 Mar 2025 {text}"), "k", **options).times == [INSTANT]
    with pytest.raises(InputError, match=r"line 2: .*zone CET.*timezone="):
        read(table("Tue, 04 Mar 2025 15:05:00 CET"), "k", **options)
    first, second = read(table(*(f"Sun, 02 Nov 2025 01:30:00 {name}" for name in ("EST", "EDT"))), "k", **options).times
    assert first - second == 3600


@pytest.mark.parametrize("text", ["2016-12-31T23:59:60Z", "31 Dec 2016 23:59:60 GMT"])
def test_a_leap_second_stays_in_its_minute(read, text):
    assert read(table(text), "k", time="v").times == [datetime(2016, 12, 31, 23, 59, 59, tzinfo=UTC).timestamp()]


@pytest.mark.parametrize(
    "text",
    [
        "May",
        "Mon",
        "1.2.3",
        "03-04T10:00:01Z",
        "2025:03:04 10:30:00",
        "2025-03-04T10-05-00",
        "2025-03-04-14-05",
        "2025-03-04 14-05",
        "2025-03-04 14.30",
        "2025-03-04 14:05.30",
        "2025-03-04 24:00:00",
        "4 Mar 2025 14 PM",
        "4 Mar 20251",
        "2025-03-04T14:05:00[Asia/Tokyo]",
        "2025-03-04 14:05:00 (Pacific Time)",
        "03.14.2025",
        "Feb 30 10:00:00",
        "2025-02-30",
        "0001-01-01T00:00:00Z",
        "1e999",
        "25:00:00",
        "9" * 30,
    ],
)
def test_what_is_no_time_is_a_malformed_row(read, text):
    assert "1 malformed row, at t.tsv, line 3" in read(table("1741097100", text), "k", time="v").notes[0]


@pytest.mark.parametrize("spelling", [None, "%b %d %H:%M:%S"])
def test_a_time_without_a_year_takes_the_latest(read, spelling):
    truth = [datetime.now(UTC).replace(microsecond=0) - timedelta(days) for days in (0, 300)]
    files = table(*(f"{moment:%b %d %H:%M:%S}" for moment in truth))
    assert read(files, "k", time="v", time_format=spelling, timezone=UTC).times == [t.timestamp() for t in truth]


@pytest.mark.parametrize("spelling", [None, "%b %d %H:%M:%S"])
@pytest.mark.parametrize(
    ("now", "text", "meant"),
    [
        ("2026-12-31T12:00Z", "Jan  1 09:30:00", "2026-01-01T09:30-05:00"),
        ("2026-12-31T12:00Z", "Jan  1 02:00:00", "2027-01-01T02:00-05:00"),  # the present in Kiribati
        ("2026-12-31T12:00Z", "Dec 31 09:00:00", "2026-12-31T09:00-05:00"),
        ("2026-12-31T12:00Z", "Dec 31 07:01:00", "2026-12-31T07:01-05:00"),  # a clock that is a little ahead
        ("2027-01-01T02:00Z", "Dec 31 20:00:00", "2026-12-31T20:00-05:00"),
        ("2026-12-31T12:00Z", "Feb 29 00:30:00", "2024-02-29T00:30-05:00"),
        ("2028-02-27T12:00Z", "Feb 29 00:30:00", "2024-02-29T00:30-05:00"),
        ("2025-11-02T06:10Z", "Nov  2 01:50:00", "2025-11-02T01:50-04:00"),  # clocks have just been put back
    ],
)
def test_a_time_without_a_year_is_no_later_than_the_present_of_any_zone(read, monkeypatch, spelling, now, text, meant):
    monkeypatch.setattr(time, "time", datetime.fromisoformat(now).timestamp)
    options = {"pattern": r"^(?P<t>\w+ +\d+ \S+) (?P<host>\S+)", "time_format": spelling, "timezone": NEW_YORK}
    result = read({"t.log": f"{text} box cron[1]: ok\n"}, "host", time="t", strict=True, **options)
    assert result.times == [datetime.fromisoformat(meant).timestamp()]


def test_the_kernel_reads_times_as_python_does(monkeypatch):
    spellings = ["%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%d/%b/%Y:%H:%M:%S"]
    for rng in rounds(3000):
        now = rng.randrange(4_300_000_000)
        monkeypatch.setattr(time, "time", lambda now=now: now)
        moment = datetime(rng.randint(1001, 9998), 1, 1) + timedelta(microseconds=rng.randrange(366 * 86400 * 10**6))
        near = rng.choice([moment, datetime(2024, 2, 29), latest_reading(UTC) + timedelta(0, rng.randint(-99, 99))])
        zone = rng.choice(["", "Z", " UTC", "+0530", " -0330", "-11:00", "+08"])
        number = f"{rng.randrange(10 ** rng.randint(1, 19))}{rng.choice(['', '.5', '.123456789'])}"
        syslog = f"{near:%b} {near.day:{rng.choice(['2', '02', ''])}} {near:%H:%M:%S}{rng.choice(['', '.25'])}"
        text = rng.choice([moment.strftime(rng.choice(spellings)) + zone, f"{moment:%Y-%m-%d}", number, syslog])
        text = rng.choice([text] * 5 + [moment.strftime(rng.choice(["%H:%M", "%H:%M:%S", "%H:%M:%S,%f"]))])
        places = rng.choices(range(len(text)), k=3)
        texts = [text, text[: places[0]], *(text[:at] + rng.choice("0369 ") + text[at + 1 :] for at in places)]
        times, local, dateless, _ = read_common_times(Texts.of(each.encode() for each in texts), latest_reading(UTC))
        assert text is number or times[0] is not None
        for row, each in enumerate(texts):
            if times[row] is not None:
                kind = (row in list(local)) + 2 * (row in list(dateless))
                assert read_time(each, None, UTC) == (times[row], kind), each


def test_the_kernel_reads_formats_as_strptime_does():
    dates_ = ["%Y-%m-%d", "%d.%m.%y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y", ""]
    clocks = ["%H:%M", "%H%M%S", "%H:%M:%S.%f", "%H:%M:%S%f", "%Hh"]
    for rng in rounds(3000):
        spelling = f"{rng.choice(dates_)} {rng.choice(clocks)}".strip()
        spelling += rng.choice(["", "", "Z", " UTC", "%z", " %z"]) if "%d" in spelling else ""
        zone = timezone(timedelta(minutes=15 * rng.randint(-48, 48)))
        moment = datetime(rng.randint(1969, 2068), 1, 1, tzinfo=zone)
        text = (moment + timedelta(microseconds=rng.randrange(365 * 86400 * 10**6))).strftime(spelling)
        places = rng.choices(range(len(text)), k=4)
        texts = [text, text[: places[0]], *(text[:at] + rng.choice("0369 ") + text[at + 1 :] for at in places)]
        times = read_formatted_times(Texts.of(each.encode() for each in texts), spelling.encode())
        assert times[0] is not None
        for time_, each in zip(times, texts, strict=True):
            assert time_ is None or read_time(each, spelling, UTC) == (time_, dates.plain_kind(spelling)), each


def test_a_text_that_an_earlier_batch_had_is_not_parsed_again(read, monkeypatch):
    parsed, recognize = [], dates.recognize
    monkeypatch.setattr(dates, "recognize", lambda text: parsed.append(text) or recognize(text))
    files = dict.fromkeys(["a.tsv", "b.tsv"], table("7 Jul 1987 7:07")["t.tsv"])
    assert len(read(files, "k", time="v").times) == 2
    assert parsed == ["7 Jul 1987 7:07"]


@pytest.mark.parametrize(
    ("values", "options", "total"),
    [
        (["3,505", "１２", "1,23,456", "-1,000"], {"thousands": ","}, 125_973),
        (["1.234,5", "1.000", "0,25"], {"thousands": ".", "decimals": 2}, 223_475),
        (["1\u202f000", "2 000"], {"thousands": "space"}, 3000),
        (["2.55", "-0.5", "3", "1.000", "1e-2"], {"decimals": 2}, 606),
    ],
)
def test_weights_with_separators_and_decimals(read, values, options, total):
    assert read(table(*values), "k", weight="v", strict=True, **options).counts == {"a": total}


@pytest.mark.parametrize(
    ("value", "options", "cause"),
    [
        ("2,5", {"thousands": ","}, "does not fit thousands=','"),
        ("0.125", {}, "decimals=3"),
        ("0.0012345678901234567", {}, "decimals=6"),
    ],
)
def test_a_weight_is_never_rounded_or_regrouped_unasked(read, value, options, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(table(value), "k", weight="v", **options)


def test_a_date_and_a_time_in_two_fields(read):
    assert read({"t": "2025-03-04 14:05:00,250 a\n"}, "3", time=("1", "2"), timezone=UTC).times == [INSTANT + 0.25]


@pytest.mark.parametrize("name", ["t.tsv", "t.parquet"])
def test_the_hour_that_repeats(read, tmp_path, name):
    start = datetime(2025, 11, 2, 4, 30, tzinfo=UTC).timestamp()
    truth = [start + 60 * minute - 90 * (minute % 7 == 0) for minute in range(180)]  # some rows a little out of order
    wall = [datetime.fromtimestamp(at, NEW_YORK).replace(tzinfo=None) for at in truth]
    pq.write_table(pa.table({"k": ["a"] * len(wall), "v": wall}), tmp_path / "t.parquet")
    result = read({name: table(*wall).get(name)}, "k", time=("v",), timezone=NEW_YORK)
    assert (result.times, "daylight saving" in result.notes[0]) == (truth, True)


def test_a_format_that_spells_out_utc_is_in_utc(read):
    options = {"time": "v", "time_format": "%d/%m/%Y %H:%M:%SZ", "timezone": NEW_YORK}
    assert read(table("04/03/2025 14:05:00Z"), "k", **options).times == [INSTANT]


def test_times_without_a_date_roll_over_at_midnight(read):
    result = read(table("8:00:00", "23:59:58", "00:00:01", "23:59:59", "00:00:02"), "k", time=("v",))
    assert [at - result.times[1] for at in result.times] == [8 * 3600 - 86398, 0, 3, 1, 4]
    assert result.account.dateless


def test_one_stray_time_of_day_does_not_move_the_rest_to_the_next_day(read):
    times = read(table("08:00:00", "21:00:00", "08:00:01"), "k", time=("v",)).times
    assert times[2] - times[0] == 1


@pytest.mark.parametrize(("values", "line"), [(("", "45720.5868"), 3), (("45000", "10"), 2), (("10", "45000"), 3)])
def test_a_spreadsheets_day_number_is_not_taken_for_1970(read, values, line):
    with pytest.raises(InputError, match=rf"line {line}: .*day number"):
        read(table(*values), "k", time="v")
    assert read(table(*values), "k", time="v", time_format="epoch").times == [float(each) for each in values if each]


def test_with_decimals_a_weight_is_rounded_with_a_remark(read):
    for value, units in (("0.0012345678901234567", 1), ("0.0025", 2), ("0.0035", 4), ("-0.0026", -3), ("26e-4", 3)):
        result = read(table(value), "k", weight="v", decimals=3)
        assert (result.counts, result.notes) == ({"a": units}, ["some weights were rounded to 3 decimals"])
    assert read(table("0.002", "0.0020"), "k", weight="v", decimals=3).notes == []


def test_several_weights_are_multiplied_exactly(read):
    for rng in rounds(30):
        decimals = rng.randrange(5)
        rows = [
            [
                f"{Decimal(rng.randint(-999, 10 ** rng.randint(1, 22))).scaleb(-rng.randint(18, 23)):f}",
                str(rng.randint(-9, 999)),
            ]
            if rng.random() < 0.3
            else [
                f"{rng.randint(-9, 99)}.{rng.choice(['5', '25', '005', '10'])}",
                rng.choice(["3", "0.5", "1e2", " 2"]),
            ]
            for _ in range(50)
        ]
        text = "k,x,y\n" + "".join(f"{row},{x},{y}\n" for row, (x, y) in enumerate(rows))
        truth = {str(row): round(Fraction(x) * Fraction(y) * 10**decimals) for row, (x, y) in enumerate(rows)}
        assert dict(read({"t.csv": text}, "k", weight=["x", "y"], decimals=decimals, strict=True).counts) == truth


def test_a_product_needs_each_of_its_numbers_and_decimals_unless_it_is_whole(read):
    result = read({"t.csv": "k,x,y\na,12,1.50\na,,2\na,2,n/a\n"}, "k", weight=["x", "y"])
    assert result.counts == {"a": 18}
    assert [each.cause for each in result.rows.skipped.reasons] == [
        'the weight "x" is empty or absent',
        'the weight "2 * n/a" is no number',
    ]
    with pytest.raises(InputError, match=r'"3 \* 1.50" is not a whole number.*decimals=2'):
        read({"t.csv": "k,x,y\na,3,1.50\n"}, "k", weight=["x", "y"])


def test_a_number_that_may_count_days_asks_for_its_format(read):
    with pytest.raises(InputError, match="time_format='epoch-days'"):
        read(table("20788"), "k", time="v")
    times = read(table("20788"), "k", time="v", time_format="epoch-days", timezone=NEW_YORK).times
    assert times == [datetime(2026, 12, 1, tzinfo=NEW_YORK).timestamp()]
