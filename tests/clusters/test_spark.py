import time
from datetime import UTC, datetime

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
from countmin import CountMinSketch, RangeSketch, TopDistinct, TopGroups, TopK
from countmin.clusters.partials import Template

try:
    from pyspark import TaskContext
    from pyspark.errors import PythonException
    from pyspark.sql import functions

    from countmin.spark import sketch, with_estimates
except ImportError:
    leave_out("the Spark tests need the extra countmin[spark]")

ROWS = events()
HAS_ESTIMATES = hasattr(functions, "arrow_udf")
needs_estimates = pytest.mark.skipif(not HAS_ESTIMATES, reason="with_estimates needs Spark 4.1")


@pytest.fixture(scope="module")
def df(spark):
    return spark.createDataFrame(ROWS, "key string, id long, weight int, at long").repartitionByRange(3, "at").cache()


@pytest.fixture
def jobs(classic, df):
    """The jobs that the test has started, in either kind of session."""
    context = classic.sparkContext
    tracker = context.statusTracker()

    def started():
        context._jsc.sc().listenerBus().waitUntilEmpty()
        return set(tracker.getJobIdsForGroup())

    before = started()
    return lambda: [tracker.getJobInfo(job) for job in sorted(started() - before)]


@pytest.mark.parametrize(("like", "column"), ORDER_FREE, ids=name_of)
def test_plain_tables_equal_one_process_byte_for_byte(df, like, column):
    expected = one_process(like, exact(ROWS, column, "weight"))
    assert sketch(df, column, like, weight="weight").to_bytes() == expected.to_bytes()


@pytest.mark.parametrize("like", BOUNDED, ids=name_of)
def test_bounds_contain_the_exact_counts(df, like):
    assert_bounded(sketch(df, "key", like), exact(ROWS))


def test_a_window_ends_at_the_newest_time_of_any_partition(df):
    result = sketch(df, "key", window(), weight="weight", time="at")
    assert (result.clock, result.start, result.end) == ("event", START + 600, START + 1200)
    assert_bounded(result, exact(ROWS, "key", "weight", since=START + 600))


def test_rows_without_times_count_now_on_the_wall_clock(df):
    result = sketch(df, "key", window())
    assert result.clock == "wall"
    assert_bounded(result, exact(ROWS))


def test_a_wall_clock_window_tallies_the_late_and_future_rows_of_all_partitions(spark):
    now = time.time()
    rows = [("a", now - 120), ("b", now - 7200), ("c", now + 7200)] * 4
    result = sketch(spark.createDataFrame(rows, "key string, at double"), "key", window(clock="wall"), time="at")
    assert (result.clock, result.total, result["a"], result.late, result.future) == ("wall", 4, 4, 4, 4)


@pytest.mark.parametrize(
    ("literal", "hour"),
    [("timestamp'2023-07-01 12:00:00Z'", 12), ("timestamp_ntz'2023-07-01 12:00:00'", 16), ("date'2023-07-01'", 4)],
)
def test_times_without_a_zone_are_in_the_zone_of_the_session(spark, literal, hour):
    result = sketch(spark.sql(f"select 'a' key, {literal} at"), "key", window(), time="at")
    assert result.end == datetime(2023, 7, 1, hour, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("memory", "to_driver"), [("1KiB", 3), ("9MiB", 1)], ids=["one round", "two rounds"])
def test_many_partitions_merge_on_the_executors_and_most_may_be_empty(spark, monkeypatch, memory, to_driver):
    received, finish = [], Template.finish
    monkeypatch.setattr(Template, "finish", lambda self, parts: received.extend(parts) or finish(self, received))
    like = CountMinSketch(memory=memory)
    result = sketch(spark.range(0, 3400, 1, 34).where("id < 900 or id > 3200"), "id", like)
    assert result.to_bytes() == one_process(like, [*range(900), *range(3201, 3400)]).to_bytes()
    assert len(received) == to_driver  # of 11 partial sketches


@pytest.mark.parametrize("memory", ["1MiB", "16KiB"], ids=["exact", "sampled"])
def test_distinct_counts_equal_one_process(df, memory):
    assert_distinct(sketch(df, "key", TopDistinct(memory), distinct="weight"), ROWS, "weight")


def test_a_user_counts_once_whichever_partitions_hold_the_rows(spark):
    rows = spark.createDataFrame(VISITS, "key string, user string, at long").repartition(3)
    assert_once_per(sketch(rows, "key", window(once_per="2m"), time="at", user="user"))


def test_a_subclass_from_a_notebook_counts_in_its_own_way(df):
    assert_own_way(sketch(df, "key", of_a_local_class()), ROWS)


@pytest.mark.parametrize("query", ["select 'a' key where false", "select null key"])
def test_no_rows_give_an_empty_sketch_whatever_like_holds(spark, query):
    like = TopK("64KiB")
    like.add(7)
    assert sketch(spark.sql(query), "key", like).to_bytes() == TopK("64KiB").to_bytes()
    assert like.total == 1


def test_a_task_that_fails_midway_and_is_retried_counts_once(df, tmp_path):
    def fail_once(batches):
        context = TaskContext.get()
        yield from batches
        if context.partitionId() == 1 and context.attemptNumber() == 0:
            (tmp_path / "failed").touch()
            raise OSError("lost")

    like = CountMinSketch(width=64)
    result = sketch(df.mapInArrow(fail_once, df.schema), "key", like)
    assert (tmp_path / "failed").exists()
    assert result.to_bytes() == one_process(like, exact(ROWS)).to_bytes()


def test_negative_weights_need_a_signed_sketch(spark):
    sales = spark.sql("select * from values ('tea', 5), ('tea', -2) t(item, units)").coalesce(1)
    assert sketch(sales, "item", TopK(signed=True), weight="units").bounds("tea") == (3, 3)
    with pytest.raises(PythonException, match="cannot be negative: -2"):
        sketch(sales, "item", TopK(), weight="units")


@needs_estimates
def test_names_are_never_sql_and_columns_may_be_expressions(spark):
    odd = spark.createDataFrame([("Tea", 2), ("tea", 3)], ["a.b `c`", "count(*)"])
    counts = sketch(odd, "a.b `c`", TopK(), weight="COUNT(*)")
    assert [tuple(row) for row in with_estimates(odd, "a.b `c`", counts).collect()] == [("Tea", 2, 2), ("tea", 3, 3)]
    assert sketch(odd, functions.lower("`a.b ``c```"), TopK())["tea"] == 2


@needs_estimates
@pytest.mark.parametrize("column", ["key", "id"])
def test_estimates_equal_the_local_ones_and_other_columns_are_untouched(df, column):
    counts = one_process(CountMinSketch(width=64), exact(ROWS, column))
    expected, estimated = counts.copy(), with_estimates(df, column, counts, name="hits")
    counts.clear()
    rows = estimated.collect()
    assert [row[:-1] for row in rows] == [tuple(row) for row in df.collect()]
    assert [row.hits for row in rows] == [0 if row[column] is None else expected[row[column]] for row in rows]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda df: sketch(df, "kye", TopK()), ValueError, "no column 'kye'; the columns are 'key', 'id'"),
        (lambda df: sketch(df, "key", TopK(), weight="n"), ValueError, "no column 'n'"),
        (lambda df: sketch(df, ["key"], TopK()), TypeError, "must be a column's name"),
        (lambda df: sketch(df, functions.array("id"), TopK()), TypeError, "array<bigint>, and keys are"),
        (lambda df: sketch(df, df.id / 2, TopK()), TypeError, "double, and keys are"),
        (lambda df: sketch(df, "key", TopK(), weight="key"), TypeError, "weights are integers"),
        (lambda df: sketch(df, "key", window(), time="key"), TypeError, "times are timestamps"),
        (lambda df: sketch(df, "key", RangeSketch()), TypeError, "holds integer keys"),
        (lambda df: sketch(df, "key", TopK), TypeError, "like must be a sketch"),
        (lambda df: sketch(df, "key", TopK(), time="at"), TypeError, "use a Trending"),
        (lambda df: sketch(df, "key", window(clock="event")), ValueError, "name a column as time="),
        (lambda df: sketch(df, "key", TopDistinct()), TypeError, "name their column as distinct="),
        (lambda df: sketch(df, "key", TopDistinct(), "weight", distinct="id"), TypeError, "leave out weight="),
        (lambda df: sketch(df, "key", TopDistinct(), distinct=df.id / 2), TypeError, "double, and items are"),
        (lambda df: sketch(df, "key", TopK(), distinct="id"), TypeError, "use a TopDistinct"),
        (lambda df: sketch(df, "key", TopK(), user="id"), TypeError, "takes no user="),
        (lambda df: sketch(ROWS, "key", TopK()), TypeError, "must be a pyspark.sql.DataFrame"),
        (lambda df: sketch(df.sparkSession.readStream.format("rate").load(), "value", TopK()), ValueError, "_sink"),
        (lambda df: with_estimates(df, "kye", TopK()), ValueError, "no column 'kye'"),
        (lambda df: with_estimates(df, "id", one_process(TopK(), ["1"])), TypeError, "holds text keys"),
        (lambda df: with_estimates(df, "key", TopK(), name="ID"), ValueError, "a column 'ID' already"),
    ],
)
def test_mistakes_are_refused_before_any_job(df, jobs, call, error, message):
    if "with_estimates" in call.__code__.co_names and not HAS_ESTIMATES:
        error, message = ImportError, "needs PySpark 4.1"
    with pytest.raises(error, match=message):
        call(df)
    assert not jobs()


def test_groups(df):
    assert_grouped(sketch(df, "key", TopGroups(), group="weight"), ROWS)
    with pytest.raises(TypeError, match="group="):
        sketch(df, "key", TopGroups())
