import array
from collections import Counter, deque
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from countmin import CountMinSketch, TopK, Trending

WORDS = [
    ("", "北京", "tea", "twelve bytes", "thirteen byte", "a key that is too long to inline")[i * i % 11 % 6]
    for i in range(300)
]
GAPPY = [None if i % 7 == 0 else word for i, word in enumerate(WORDS)]
NUMBERS = [i * i % 101 for i in range(300)]
GAPPY_NUMBERS = [None if i % 7 == 0 else number - 50 for i, number in enumerate(NUMBERS)]
TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()]
INTEGER_TYPES = [f"{order}{sign}{size}" for order in "<>" for sign in "iu" for size in (1, 2, 4, 8)]


def check(column, values):
    """As keys of `update` and of `estimate_many`."""
    leaders, truth = TopK("64KiB"), Counter(value for value in values if value is not None)
    leaders.update(column)
    assert {entry.key: entry.count for entry in leaders.top(1000)} == truth
    assert leaders.total == truth.total()
    estimates = leaders.estimate_many(column)
    assert np.asarray(estimates).tolist() == [truth[value] for value in values]


@pytest.mark.parametrize("values", [WORDS, GAPPY], ids=["full", "nulls"])
@pytest.mark.parametrize("kind", [*TEXT_TYPES, pa.dictionary(pa.int8(), pa.string())], ids=str)
def test_arrow_text(kind, values):
    whole = pa.array(values, kind)
    check(whole, values)
    check(whole[13:211], values[13:211])
    check(
        pa.chunked_array([whole[:0], whole[3:70], pa.array(values[:5], kind), whole[299:]]),
        values[3:70] + values[:5] + values[299:],
    )
    check(pa.chunked_array([], kind), [])


def test_other_arrow_layouts():
    check(pa.array(GAPPY_NUMBERS, pa.int16())[5:], GAPPY_NUMBERS[5:])
    check(pa.array(GAPPY_NUMBERS).dictionary_encode(null_encoding="encode"), GAPPY_NUMBERS)
    check(pa.DictionaryArray.from_arrays([1, 0, 1], pa.array(["x", "a", "b"])[1:]), ["b", "a", "b"])
    check(pa.array([b"abc", b"xyz", None, b"abc"], pa.binary(3))[1:], ["xyz", None, "abc"])
    check(pa.array([2**64 - 1, 2**63], pa.uint64()), [2**64 - 1, 2**63])
    check(pa.array([1.0, float("nan"), None, -2.0], pa.float32()), [1, None, None, -2])
    check(pa.nulls(70), [None] * 70)


@pytest.mark.parametrize("column_of", [pd.Series, pl.Series])
def test_a_categorical_column_that_is_added_up_keeps_true_bounds(column_of):
    values = [None if number == 3 else f"k{number % 5000}" for number in np.random.default_rng(0).zipf(1.1, 50_000)]
    sketch, truth = TopK("16KiB"), Counter(filter(None, values))
    sketch.update(column_of(values, dtype="category" if column_of is pd.Series else pl.Categorical))
    assert sketch.total == truth.total()
    assert all(sketch.bounds(key)[0] <= count <= sketch.bounds(key)[1] for key, count in truth.items())
    assert [entry.key for entry in sketch.top(3)] == [key for key, _ in truth.most_common(3)]


def test_a_dictionary_index_out_of_range_is_refused():
    broken = pa.DictionaryArray.from_arrays([0, 0, -3], pa.array(["a"]), safe=False)
    with pytest.raises(ValueError, match="dictionary"):
        TopK().update(broken)


@pytest.mark.parametrize("dtype", [*INTEGER_TYPES, "<f8", ">f8", "<f4", ">f4", "f2", "O"])
def test_numpy_numbers(dtype):
    numbers = [number - 50 * (np.dtype(dtype).kind != "u") for number in NUMBERS]
    values = np.array(numbers, dtype)
    values.flags.writeable = False
    check(values, numbers)
    check(values[::-3], numbers[::-3])
    check(np.broadcast_to(values[:1], 100), numbers[:1] * 100)


def test_other_numpy_arrays():
    for dtype in ("U", "O", np.dtypes.StringDType()):
        check(np.array(WORDS * 60, dtype), WORDS * 60)
    check(np.array([b"a", b"bc"]), ["a", "bc"])
    check(np.array(["a", None, np.nan, pd.NA, "a"], object), ["a", None, None, None, "a"])
    check(np.ma.array([1, 2, 3], mask=[False, True, False]), [1, None, 3])
    check(np.frombuffer(b"x" + np.arange(9).tobytes(), "i8", offset=1), list(range(9)))


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category", None])
def test_pandas_text(dtype):
    check(pd.Series(GAPPY, dtype=dtype), GAPPY)
    check(pd.Index(GAPPY, dtype=dtype), GAPPY)
    check(pd.Series(GAPPY, dtype=dtype).array, GAPPY)


@pytest.mark.parametrize("dtype", [float, "Int64", "int64[pyarrow]", "category", "Sparse[float]"])
def test_pandas_ids_with_gaps(dtype):
    check(pd.Series(GAPPY_NUMBERS, dtype=dtype), GAPPY_NUMBERS)


def test_polars():
    for dtype in (pl.String, pl.Categorical, pl.Object):
        check(pl.Series(GAPPY, dtype=dtype), GAPPY)
    check(pl.Series(GAPPY_NUMBERS)[9:], GAPPY_NUMBERS[9:])


def test_plain_collections():
    for column in (tuple(NUMBERS), deque(NUMBERS), array.array("H", NUMBERS), memoryview(bytes(NUMBERS))):
        check(column, NUMBERS)


def test_estimates_come_in_the_kind_of_column_that_was_given():
    sketch, keys, counts = TopK(), ["tea", None, "milk", "tea"], [2, 0, 1, 2]
    sketch.update(pa.array(keys))
    assert sketch.estimate_many(pa.array(keys)).equals(pa.array(counts))
    assert sketch.estimate_many(pa.chunked_array([keys[:1], keys[1:]])).equals(pa.chunked_array([counts]))
    for dtype in pl.String, pl.Object:
        found = sketch.estimate_many(pl.Series("q", keys, dtype))
        assert found.equals(pl.Series("q", counts), check_dtypes=True, check_names=True)
    array = sketch.estimate_many(np.array(keys))
    assert (type(array), array.dtype, array.tolist(), array.flags.writeable) == (np.ndarray, np.int64, counts, True)
    for others in ("milk", "tea"), iter(["milk", "tea"]), {"milk": 5, "tea": 5}, pd.Index(["milk", "tea"]):
        assert sketch.estimate_many(others) == [1, 2]
    for empty in np.array([], object), pd.Series([], dtype=str), pl.Series([], dtype=pl.String), pa.array([], "string"):
        found = sketch.estimate_many(empty)
        assert (len(found), np.asarray(found).dtype) == (0, np.int64)


def test_estimates_become_a_column_of_a_frame():
    sketch, frame = CountMinSketch(), pd.DataFrame({"q": WORDS * 300})
    frame = frame.sample(frac=0.9, random_state=0).rename(index=lambda label: label // 2)  # shuffled, with repeats
    sketch.update(frame["q"])
    frame["n"] = sketch.estimate_many(frame["q"])
    pd.testing.assert_series_equal(frame["n"], frame.groupby("q")["q"].transform("size"), check_names=False)
    counted = pl.LazyFrame({"q": frame["q"].tolist()}).select(pl.col("q").map_batches(sketch.estimate_many, pl.Int64))
    assert counted.collect()["q"].to_list() == frame["n"].tolist()


PERIODS = pd.Series(pd.period_range("2024-01", periods=3, freq="M"))


@pytest.mark.parametrize(
    "column",
    [PERIODS, pd.Index(PERIODS), PERIODS.astype("category"), pa.chunked_array([pa.array(PERIODS)])],
    ids=["series", "index", "categories", "arrow"],
)
def test_periods_are_not_read_as_their_ordinals(column):
    window = Trending(memory="1MiB")
    for arguments in ([column], [[1, 2, 3], column], [[1, 2, 3], None, column]):
        with pytest.raises(TypeError, match=r"pandas.period.*to_timestamp\(\)"):
            window.update(*arguments)
    assert window.total == 0


@pytest.mark.parametrize(
    "at",
    [PERIODS[0], PERIODS.array, np.timedelta64(5, "ns"), np.True_, np.str_("5"), np.array([5] * 3, "m8[ns]")],
    ids=range(6),
)
def test_what_is_no_time(at):
    with pytest.raises(TypeError):
        Trending(memory="1MiB").update([1, 2, 3], at=at)


@pytest.mark.parametrize("unit", ["s", "ns", "m", "10s"])
def test_masked_and_missing_times_skip_their_rows(unit):
    times = np.array(["2023-11-15T12:00", "2023-11-16T12:00", "NaT"], f"datetime64[{unit}]")
    masked = np.ma.array(times, mask=[False, True, False])
    for column in masked, np.fromiter(masked, object):
        window = Trending(memory="1MiB")
        window.update(["tea", "masked", "missing"], at=column)
        assert (window.total, window["tea"], window.end) == (1, 1, datetime(2023, 11, 15, 12, 1).timestamp())


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns", None])
def test_a_column_of_times_is_read_as_its_single_times_are(unit):
    seconds = [*range(-200, 200, 7), 5, -3, 4 * 10**9, *range(100, 300)]  # around 1970, and one far ahead
    scale = {"ms": 10**3, "us": 10**6, "ns": 10**9}.get(unit, 1)
    ticks = [second * scale + scale - 1 for second in seconds] + [2**63 - 1 if unit else 2**37]
    batched, single = (Trending("10m", "1s", memory="1MiB") for _ in range(2))
    batched.update(list(range(len(ticks))), at=pa.array(ticks, unit and pa.timestamp(unit, "UTC")))
    for key, tick in enumerate(ticks):
        single.add(key, at=min(tick // scale, 2**37))
    assert (batched.to_bytes(), batched.future) == (single.to_bytes(), 2)


def test_a_group_by_is_not_mistaken_for_keys():
    sales = pd.DataFrame({"product": ["tea", "milk", "tea"], "sold": [2, 1, 3]})
    sums, sketch = sales.groupby("product")["sold"].sum(), CountMinSketch()
    for counts in (sums, pd.Series(["tea"]).value_counts()):
        with pytest.raises(TypeError, match=r"update\(s.index, s\)"):
            sketch.update(counts)
    sketch.update(sums.index, sums)
    assert (sketch["tea"], sketch.total) == (5, 6)


@pytest.mark.parametrize(
    "column",
    [
        pd.DataFrame({"a": [1]}),
        pl.DataFrame({"a": [1]}),
        pa.table({"a": [1]}),
        pa.array([[1]]),
        pa.array([True]),
        pa.array([1], pa.timestamp("s")),
        np.zeros((2, 2), int),
        np.array([True]),
        np.array([1], "m8[ns]"),
        np.array([0.5]),
        b"ab",
        7,
        None,
    ],
    ids=range(13),
)
def test_what_is_no_column_of_keys(column):
    sketch = CountMinSketch()
    with pytest.raises(TypeError):
        sketch.update(column)
    assert sketch.total == 0


WAYS = {
    "list": list,
    "iterator": iter,
    "numpy": np.array,
    "chunked": lambda values: pa.chunked_array([values[:37], values[37:]]),
}


@pytest.mark.parametrize("as_counts", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("as_keys", [*WAYS.values(), pa.array], ids=[*WAYS, "arrow"])
class TestCounts:
    def test_any_keys_go_with_any_counts(self, as_keys, as_counts):
        sketch, truth = CountMinSketch(), Counter()
        sketch.update(as_keys(WORDS), as_counts(NUMBERS))
        for word, count in zip(WORDS, NUMBERS, strict=True):
            truth[word] += count
        assert sketch.estimate_many(truth) == list(truth.values())

    @pytest.mark.parametrize("bad", [-1.0, 0.5, float("inf")])
    def test_a_bad_count_stops_the_batch_at_its_position(self, as_keys, as_counts, bad):
        sketch = CountMinSketch()
        with pytest.raises(ValueError, match="position 200"):
            sketch.update(as_keys(list(range(300))), as_counts([2.0] * 200 + [bad] + [2.0] * 99))
        assert (sketch.total, sketch[199], sketch[200], sketch[201]) == (400, 2, 0, 0)

    @pytest.mark.parametrize("counts", [299, 301])
    def test_lengths_must_agree(self, as_keys, as_counts, counts):
        sketch = CountMinSketch()
        with pytest.raises(ValueError, match="lengths"):
            sketch.update(as_keys(WORDS), as_counts([1] * counts))
        assert sketch.total == (min(counts, 300) if iter in (as_keys, as_counts) else 0)


def test_a_null_count_skips_its_row():
    sketch = CountMinSketch()
    sketch.update(pa.array(["a", None, "b", "a"]), pa.array([1, 20, None, 300]))
    assert (sketch["a"], sketch["b"], sketch.total) == (301, 0, 301)


@pytest.mark.parametrize("bad", [None, 1.5, 7, object()], ids=range(4))
def test_a_bad_key_stops_the_batch_at_its_position(bad):
    sketch = CountMinSketch()
    with pytest.raises(TypeError, match="position 100"):
        sketch.update(["before"] * 100 + [bad, "after"])
    assert (sketch.total, sketch["before"], sketch["after"]) == (100, 100, 0)
