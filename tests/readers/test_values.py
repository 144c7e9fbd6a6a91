from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countmin.readers import InputError

NEW_YORK = ZoneInfo("America/New_York")
INSTANT = datetime(2025, 3, 4, 14, 5, tzinfo=UTC).timestamp()


def table(*values):
    return {"t.tsv": "k\tv\n" + "".join(f"a\t{value}\n" for value in values)}


def test_weights_in_many_spellings_are_netted(read):
    result = read(table("5", " +5 ", "5.0", "5e1", "-3", "\N{MINUS SIGN}2", "0", "", "NA", "0x10"), "k", weight="v")
    assert result.counts == {"a": 60}
    assert "3 malformed rows, the first at t.tsv, line 9" in result.notes[0]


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
    ("text", "spelling"), [("04/03/2025 14:05", "%d/%m/%Y %H:%M"), ("20250304140500", "%Y%m%d%H%M%S")]
)
def test_an_ambiguous_time_needs_its_format(read, text, spelling):
    with pytest.raises(InputError, match=f"line 2: .*--time-format '?{spelling}"):
        read(table(text), "k", time=("v",))
    assert read(table(text), "k", time=("v",), time_format=spelling, timezone=UTC).times == [INSTANT]


def test_a_date_and_a_time_in_two_fields(read):
    assert read({"t": "2025-03-04 14:05:00,250 a\n"}, "3", time=("1", "2"), timezone=UTC).times == [INSTANT + 0.25]


@pytest.mark.parametrize("name", ["t.tsv", "t.parquet"])
def test_the_hour_that_repeats(read, tmp_path, name):
    start = datetime(2025, 11, 2, 4, 30, tzinfo=UTC).timestamp()
    truth = [start + 60 * minute - 90 * (minute % 7 == 0) for minute in range(180)]  # some rows a little out of order
    wall = [datetime.fromtimestamp(at, NEW_YORK).replace(tzinfo=None) for at in truth]
    pq.write_table(pa.table({"k": ["a"] * len(wall), "v": wall}), tmp_path / "t.parquet")
    assert read({name: table(*wall).get(name)}, "k", time=("v",), timezone=NEW_YORK).times == truth


def test_times_without_a_date_roll_over_at_midnight(read):
    result = read(table("8:00:00", "23:59:58", "00:00:01", "23:59:59", "00:00:02"), "k", time=("v",))
    assert [at - result.times[1] for at in result.times] == [8 * 3600 - 86398, 0, 3, 1, 4]
    assert result.reader.dateless


def test_one_stray_time_of_day_does_not_move_the_rest_to_the_next_day(read):
    times = read(table("08:00:00", "21:00:00", "08:00:01"), "k", time=("v",)).times
    assert times[2] - times[0] == 1


def test_a_spreadsheets_day_number_is_not_taken_for_1970(read):
    with pytest.raises(InputError, match=r"line 2: .*day number"):
        read(table("45720.5868"), "k", time=("v",))
