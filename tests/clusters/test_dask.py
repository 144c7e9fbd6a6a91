from datetime import UTC, datetime

import pyarrow as pa
import pytest
from prerequisites import leave_out

from clusters.engines import (
    BOUNDED,
    ORDER_FREE,
    START,
    VISITS,
    assert_bounded,
    assert_distinct,
    assert_grouped,
    assert_once_per,
    assert_own_way,
    events,
    exact,
    name_of,
    of_a_local_class,
    one_process,
    window,
)
from countmin import CountMinSketch, IncompatibleSketchError, PrefixSketch, TopDistinct, TopGroups, TopK

try:
    import dask.bag as db
    import dask.dataframe as dd
    import distributed  # noqa: F401
    import numpy as np
    import pandas as pd

    from countmin.dask import sketch
except ImportError:
    leave_out("the Dask tests need the extra countmin[dask]")

pytestmark = pytest.mark.usefixtures("client")
ROWS = events()


def frame(partitions=3):
    table = pd.DataFrame(ROWS, dtype=object).astype({"key": "string", "id": "Int64", "weight": float, "at": float})
    return dd.from_pandas(table, partitions)


def bag(partitions=3):
    return db.from_sequence(ROWS, npartitions=partitions)


both = pytest.mark.parametrize("rows", [frame, bag])


@both
@pytest.mark.parametrize(("like", "column"), ORDER_FREE, ids=name_of)
def test_plain_tables_equal_one_process_byte_for_byte(rows, like, column):
    expected = one_process(like, exact(ROWS, column, "weight"))
    assert sketch(rows(), like, column, weight="weight").compute().to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("like", BOUNDED, ids=name_of)
@pytest.mark.parametrize(
    "keys",
    [
        lambda: frame(20)["key"].rename(None),
        lambda: frame()["key"].astype("category"),
        lambda: frame()["key"].astype(pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))),
        lambda: bag(20).pluck("key"),
    ],
    ids=["series", "categories", "dictionary", "bag"],
)
def test_bounds_contain_the_exact_counts(keys, like):
    assert_bounded(sketch(keys(), like).compute(), exact(ROWS))


@both
def test_a_window_ends_at_the_newest_time_of_any_partition(rows):
    result = sketch(rows(10), window(), "key", weight="weight", time="at").compute()
    assert (result.clock, result.start, result.end) == ("event", START + 600, START + 1200)
    assert_bounded(result, exact(ROWS, "key", "weight", since=START + 600))


@both
@pytest.mark.parametrize("memory", ["1MiB", "16KiB"], ids=["exact", "sampled"])
def test_distinct_counts_equal_one_process(rows, memory):
    assert_distinct(sketch(rows(10), TopDistinct(memory), "key", distinct="weight").compute(), ROWS, "weight")


@pytest.mark.parametrize("times", [lambda at: at, lambda at: pd.to_datetime(at, unit="s", utc=True)], ids=["s", "ts"])
def test_a_user_counts_once_whichever_partitions_hold_the_rows(times):
    table = pd.DataFrame(VISITS, columns=["key", "user", "at"])
    rows = dd.from_pandas(table.assign(at=times(table["at"])), 3)
    assert_once_per(sketch(rows, window(once_per="2m"), "key", time="at", user="user").compute())


def test_a_subclass_from_a_notebook_counts_in_its_own_way():
    assert_own_way(sketch(frame(), of_a_local_class(), "key").compute(), ROWS)


@pytest.mark.parametrize("zone", ["America/New_York", "UTC-8", "<+08>-8"], indirect=True)
@pytest.mark.usefixtures("zone")
@pytest.mark.parametrize(
    "moment",
    [datetime(2023, 7, 1, 12), datetime(2023, 11, 5, 1, 30), datetime(2023, 1, 1, 12, tzinfo=UTC)],
    ids=["summer", "twice", "zoned"],
)
def test_times_without_a_zone_are_in_the_zone_of_the_client(moment):
    table = pd.DataFrame({"id": [7, 8], "at": [moment, None]})
    frames = [table, table.convert_dtypes(dtype_backend="pyarrow"), table.astype({"at": "category"})]
    lazy = [sketch(dd.from_pandas(each, 2), window(), "id", time="at") for each in frames]
    lazy.append(sketch(dd.from_pandas(table[:1].set_index("at")["id"], 1), window(), time="at"))
    for at in [moment] if moment.tzinfo else [moment, np.datetime64(moment)]:
        lazy.append(sketch(db.from_sequence([(7, at), (8, None)]), window(), 0, time=1))
    for result in (each.compute() for each in lazy):
        assert (result.total, result.end) == (1, moment.timestamp() + 60)


def test_nothing_is_read_until_compute_and_no_task_merges_more_than_eight(tmp_path):
    def read(number):
        (tmp_path / str(number)).touch()
        return number

    lazy = sketch(db.range(100, npartitions=100).map(read), TopK("64KiB"))
    assert not list(tmp_path.iterdir())
    assert max(map(len, lazy.dask.get_all_dependencies().values())) == 8
    assert lazy.compute().total == len(list(tmp_path.iterdir())) == 100


def test_a_task_that_fails_midway_and_is_retried_counts_once(tmp_path):
    def fail_once(items):
        yield from items
        if items[0] == 0 and not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("lost")

    like = CountMinSketch(width=64)
    result = sketch(db.range(100_000, npartitions=2).map_partitions(fail_once), like).compute(retries=1)
    assert (tmp_path / "failed").exists()
    assert result.to_bytes() == one_process(like, range(100_000)).to_bytes()


def test_empty_partitions_and_inputs_whatever_like_holds():
    like, table = one_process(TopK("64KiB"), [7]), frame(10)
    assert_bounded(sketch(table[table["at"] >= START + 900], like, "key").compute(), exact(ROWS, since=START + 900))
    for nothing in table[table["at"] < 0]["key"], db.from_sequence([]), db.from_sequence([None]):
        assert sketch(nothing, like).compute().to_bytes() == TopK("64KiB").to_bytes()
    assert like.total == 1


def test_sketches_of_one_frame_compute_together(client):
    table = frame()
    small, large = client.compute([sketch(table["key"], CountMinSketch(width=n)) for n in (8, 16)], sync=True)
    assert (small.width, large.width, small.total) == (8, 16, exact(ROWS).total())


def test_faults_in_the_data_reach_the_caller():
    sales = db.from_sequence([("tea", 5), ("tea", -2)], npartitions=2)
    assert sketch(sales, TopK(signed=True), lambda sale: sale[0].upper(), weight=1).compute().bounds("TEA") == (3, 3)
    with pytest.raises(ValueError, match="cannot be negative: -2"):
        sketch(sales, TopK(), 0, weight=1).compute()
    with pytest.raises(ValueError, match="has no field 'item'"):
        sketch(sales, TopK(), "item").compute()
    with pytest.raises(IncompatibleSketchError, match="text keys and integer keys"):
        sketch(db.from_sequence(["42", 42], npartitions=2), TopK()).compute()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda df: sketch(df, TopK()), ValueError, "name the keys' column"),
        (lambda df: sketch(df, TopK(), "kye"), ValueError, "no column 'kye'; the columns are 'key', 'id'"),
        (lambda df: sketch(df["key"], TopK(), weight=df["weight"]), TypeError, "must be a column's name"),
        (lambda df: sketch(df["at"] > 0, TopK()), TypeError, "bool, and keys are"),
        (lambda df: sketch(df["at"].astype(complex), TopK()), TypeError, "complex128, and keys are"),
        (lambda df: sketch(df, TopK(), "id", weight="key"), TypeError, "weights are integers"),
        (lambda df: sketch(df, window(), "id", time="key"), TypeError, "times are timestamps"),
        (lambda df: sketch(df, PrefixSketch(), "id"), TypeError, "holds text keys"),
        (lambda df: sketch(df["key"].value_counts(), TopK()), TypeError, "looks like counts by key"),
        (lambda df: sketch(df, "key", TopK()), TypeError, "like must be a sketch"),
        (lambda df: sketch(df, TopDistinct(), "key"), TypeError, "name their column as distinct="),
        (lambda df: sketch(bag(), window(), "key", user="id"), TypeError, "to_dataframe"),
        (lambda df: sketch(ROWS, TopK()), TypeError, "must be a Dask DataFrame, Series or Bag"),
    ],
)
def test_mistakes_are_refused_before_compute(call, error, message):
    with pytest.raises(error, match=message):
        call(frame())


@both
def test_groups(rows):
    assert_grouped(sketch(rows(), TopGroups(), "key", group="weight").compute(), ROWS)
    with pytest.raises(TypeError, match="has no groups"):
        sketch(rows(), TopK(), "key", group="weight")
