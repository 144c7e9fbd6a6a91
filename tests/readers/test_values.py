import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fuzzing import rounds

from countmin import InputError
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.times import read_common_times
from countmin.readers.dates import read_time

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
        "4.3.2025 14:05:00,000",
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


def test_the_kernel_reads_times_as_the_library_does():
    for rng in rounds(3000):
        moment = datetime(rng.randint(1001, 9998), 1, 1) + timedelta(microseconds=rng.randrange(366 * 86400 * 10**6))
        zone = rng.choice(["", "Z", " UTC", "+0530", " -0330", "-11:00", "+08"])
        spellings = ["%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.%f", "%d/%b/%Y:%H:%M:%S"]
        number = f"{rng.randrange(10 ** rng.randint(1, 19))}{rng.choice(['', '.5', '.123456789'])}"
        text = rng.choice([moment.strftime(rng.choice(spellings)) + zone, f"{moment:%Y-%m-%d}", number])
        if whole := rng.random() < 0.5:
            assert text is number or read_common_times(Texts.of([text.encode()]))[0][0] is not None
        at = rng.randrange(len(text))
        text = text if whole else rng.choice([text[:at], text[:at] + rng.choice("0369") + text[at + 1 :]])
        (time,), local, _ = read_common_times(Texts.of([text.encode()]))
        if time is not None:
            assert read_time(text, None, None) == (time, len(local)), text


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
    [("2,5", {"thousands": ","}, "does not fit thousands=','"), ("0.125", {"decimals": 2}, "decimals=3")],
)
def test_a_weight_is_never_rounded_or_regrouped(read, value, options, cause):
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


def test_a_spreadsheets_day_number_is_not_taken_for_1970(read):
    with pytest.raises(InputError, match=r"line 3: .*day number"):
        read(table("", "45720.5868"), "k", time=("v",))
