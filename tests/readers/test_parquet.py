import gzip
import random
import uuid
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import countmin
from countmin import InputError

ID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
NOON = datetime(2025, 3, 4, 12, tzinfo=UTC)
CHINA = timezone(timedelta(hours=8))


def parquet(columns, **options):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream(), **options)
    return {"t.parquet": sink.getvalue().to_pybytes()}


@pytest.mark.parametrize("rows_in_group", [1, 3])
@pytest.mark.parametrize(
    ("column", "key"),
    [
        (pa.array([42, None, 42]), "42"),
        (pa.array([2**64 - 1, None, 2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([1e15, float("nan"), 1e15]), "1000000000000000"),
        (pa.array([0.1, None, 0.1], pa.float32()), "0.1"),
        (pa.array(["007", "", "007"], pa.large_string()), "007"),
        (pa.array(["北京", None, "北京"], pa.large_string()), "北京"),
        (pa.array(["thé", None, "thé"]), "thé"),
        (pa.array([b"\xff", None, b"\xff"], pa.binary(1)), "\udcff"),
        (pa.array(["a", None, "a"]).dictionary_encode(), "a"),
        (pa.array([date(2025, 3, 4), None, date(2025, 3, 4)]), "2025-03-04"),
        (pa.array([time(14, 5), None, time(14, 5)], pa.time32("ms")), "14:05:00.000"),
        (pa.array([True, None, True]), "true"),
        (pa.array([Decimal(0), None, Decimal(0)], pa.decimal128(20, 10)), "0.0000000000"),
        (pa.array([Decimal("-1e-8"), None, Decimal("-1e-8")], pa.decimal128(9, 8)), "-0.00000001"),
        (pa.array([Decimal("1.1"), None, Decimal("1.1")], pa.decimal128(5, 2)), "1.10"),
        (pa.array([ID.bytes, None, ID.bytes], pa.uuid()), str(ID)),
    ],
)
def test_keys_are_the_text_of_a_csv(read, column, key, rows_in_group):
    columns = {"tags": [[{"a": 1, "b": 2}]] * 3, "outer": pa.StructArray.from_arrays([[1, 2, 3], column], ["n", "K"])}
    result = read(parquet({**columns, "w": [1.0, 2.0, 4.0]}, row_group_size=rows_in_group), "outer.k", weight="w")
    assert result.counts == {key: 5}
    assert "t.parquet, row 2" in result.notes[0]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 21, reason="this pyarrow cannot write Parquet's own UUID type")
def test_a_uuid_is_text_without_arrows_schema_too(read):
    assert read(parquet({"id": pa.array([ID.bytes], pa.uuid())}, store_schema=False)).counts == {str(ID): 1}


@pytest.mark.parametrize(
    ("column", "options"),
    [
        *((pa.array([NOON, None], pa.timestamp(unit, "America/New_York")), {}) for unit in ("s", "ms", "us", "ns")),
        (pa.array([datetime(2025, 3, 4, 20), None]), {}),
        (pa.array([datetime(2025, 3, 4, 12), None]), {"use_deprecated_int96_timestamps": True, "store_schema": False}),
        (pa.array([int(NOON.timestamp()) * 1000, None]), {}),
        (pa.array(["2025-03-04T12:00:00Z", None]), {}),
    ],
)
def test_times(read, column, options):
    result = read(parquet({"k": ["a", "b"], "t": column}, **options), "k", time="t", timezone=CHINA)
    assert result.times == [NOON.timestamp()]
    assert "1 row without a time, at t.parquet, row 2" in result.notes[0]


def test_dates_and_times_of_day_in_columns_of_their_own(read):
    files = parquet({"day": [date(2025, 3, 4)], "clock": [time(20)]})
    assert read(files, "day", time=["day", "clock"], timezone=CHINA).times == [NOON.timestamp()]
    result = read(files, "day", time="day", timezone=UTC)
    assert (result.counts, result.times) == ({"2025-03-04": 1}, [NOON.timestamp() - 12 * 3600])


def test_weights(read):
    prices = pa.array([Decimal("5.000"), Decimal("1.250")], pa.decimal128(6, 3))
    files = parquet({"k": ["a", "a"], "n": pa.array([-2, None], pa.int8()), "price": prices, "huge": [1, -(2**63)]})
    assert read(files, "k", weight="n").counts == {"a": -2}
    assert read(files, "n", weight="n", decimals=1).counts == {"-2": -20}
    assert read(files, "k", weight="price", decimals=2).counts == {"a": 625}
    assert read(files, "k", weight="price", decimals=2, thousands=".").counts == {"a": 625}
    with pytest.raises(InputError, match=r'row 2: the weight "1\.250" is not a whole number'):
        read(files, "k", weight="price")
    with pytest.raises(InputError, match=r"row 2: .* past 2\^62"):
        read(files, "k", weight="huge")


def test_places_and_counts_across_batches_and_row_groups(read):
    keys = [None if i == 170_000 else f"k{i % 997}" for i in range(200_000)]
    result = read(parquet({"k": keys}, row_group_size=70_000))
    assert result.counts == Counter(filter(None, keys))
    assert "at t.parquet, row 170001" in result.notes[0]


def test_short_row_groups_are_decoded_side_by_side(tmp_path):
    keys = [f"key {row % 997}" for row in range(60_000)]
    pq.write_table(pa.table({"k": keys}), tmp_path / "t.parquet", row_group_size=500)
    for threads in (1, 4):
        sketch = countmin.TopK()
        sketch.update(countmin.read(tmp_path / "t.parquet", key="k", threads=threads))
        assert dict(sketch.most_common(1000)) == Counter(keys)


@pytest.mark.parametrize("rows_in_group", [3000, 250_000])
@pytest.mark.parametrize("stored", ["text", "categories", "nested", "deltas", "with gaps"])
def test_a_column_of_few_values_is_counted_by_its_codes(tmp_path, rows_in_group, stored):
    source = random.Random(1)
    values = ["North", "north", "北京", "x" * 40, *([None, ""] if stored == "with gaps" else [])]
    keys = source.choices(values, k=600_000)
    column = pa.array(keys).dictionary_encode() if stored == "categories" else pa.array(keys)
    table = pa.table({"a": pa.StructArray.from_arrays([column], ["k"])} if stored == "nested" else {"a.k": column})
    deltas = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"} if stored == "deltas" else {}
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=rows_in_group, **deltas)
    for ignore_case in (False, True):
        rows = countmin.read(tmp_path / "t.parquet", key="a.k", ignore_case=ignore_case)
        sketch = countmin.TopK()
        sketch.update(rows)
        assert dict(sketch.most_common(10)) == Counter(key.lower() if ignore_case else key for key in keys if key)


@pytest.mark.parametrize("rows_in_group", [None, 8000])
def test_batches_of_long_values_from_a_dictionary_stay_small(tmp_path, rows_in_group):
    column = pa.DictionaryArray.from_arrays([0] * 20_000, ["x" * 2000])
    pq.write_table(pa.table({"k": column}), tmp_path / "t.parquet", row_group_size=rows_in_group, store_schema=False)
    sizes = [batch.nbytes for batch in countmin.read(tmp_path / "t.parquet")]
    assert max(sizes) < 5e6 < 40e6 < sum(sizes)


def test_a_file_that_is_unnamed_packed_or_empty(read):
    (data,) = parquet({"k": ["a", "a"]}).values()
    empty = parquet({"k": pa.array([], pa.string())})
    assert read({"t": data, "t.parquet.gz": gzip.compress(data), **empty}, "k").counts == {"a": 4}


def test_a_column_of_lists_is_refused(read):
    with pytest.raises(InputError, match="single values"):
        read(parquet({"k": ["a"], "tags": [[1]]}), "tags")


def test_damage_is_an_error(read):
    options = {"compression": None, "write_page_checksum": True, "write_statistics": False}
    (data,) = parquet({"k": ["hello world"]}, **options).values()
    for damaged in (data.replace(b"hello", b"jello"), data[:-20], b""):
        with pytest.raises(InputError, match="damaged, or not a whole Parquet file"):
            read({"t.parquet": damaged}, "k")


def with_footer(files, old, new):
    """pyarrow cannot write every type, so this changes some bytes of a file's schema."""
    data = files["t.parquet"]
    assert data.count(old) == 1
    size = int.from_bytes(data[-8:-4], "little") + len(new) - len(old)
    return {"t.parquet": data[:-8].replace(old, new) + size.to_bytes(4, "little") + b"PAR1"}


def test_a_variant_is_refused_by_name(read):
    plain = parquet({"k": ["a"], "v": [{"metadata": b"\1\0\0", "value": b"\x0c\7"}]}, store_schema=False)
    files = with_footer(plain, b"\x18\x01v\x15\x04\0", b"\x18\x01v\x15\x04\x5c\x0c\x20\0\0\0")
    for key in ("v", "v.value", "v.city"):
        with pytest.raises(InputError, match="VARIANT") as refusal:  # an old pyarrow cannot open the file at all
            read(files, key)
        assert "damaged" not in str(refusal.value)
    assert read(plain, "v.metadata").counts == {"\1\0\0": 1}


def test_a_period_or_a_duration_is_not_counted_as_its_stored_number(read):
    marks = {"ARROW:extension:name": "pandas.period", "ARROW:extension:metadata": '{"freq": "M"}'}
    schema = pa.schema([pa.field("month", pa.int64(), metadata=marks), ("took", pa.duration("s")), ("k", pa.string())])
    files = parquet(pa.table([[660], [90], ["a"]], schema=schema))
    for column, cause in (("month", "pandas.period"), ("took", "duration")):
        with pytest.raises(InputError, match=f'"{column}" holds {cause}'):
            read(files, column)
        with pytest.raises(InputError, match=f'"{column}" holds {cause}'):
            read(files, "k", time=column)
    assert read(files, "k", weight="took").counts == {"a": 90}
