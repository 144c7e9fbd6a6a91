"""What the tests of both engines share: their events, and the checks against exact counts."""

import random
import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa

from countmin import CountMinSketch, CountSketch, MisraGries, PrefixSketch, RangeSketch, TopK, Trending

START = 1_700_000_040  # a whole minute
SPARK_JARS = Path(sys.prefix, "spark-jars")  # `make everything` puts the Kafka connector there
WORKER_ZONE = "Asia/Tokyo"
# A plain table does not depend on the order of its input. Each class, with the column that it counts.
ORDER_FREE = [
    (CountMinSketch(width=64, depth=3, seed=7), "key"),
    (CountSketch(width=64, depth=3), "id"),
    (RangeSketch(bits=64, memory="64KiB"), "id"),
    (PrefixSketch(4, memory="16KiB"), "key"),
]
BOUNDED = [TopK("16KiB", seed=3), MisraGries(40)]
# Five users, and someone unknown, ask for two keys every ten seconds for ten minutes. The rows are in no order.
VISITS = [(key, user, START + at) for key in ("tea", "milk") for user in (*"abcde", None) for at in range(0, 600, 10)]
random.Random(0).shuffle(VISITS)


def name_of(value):
    return value if isinstance(value, str) else type(value).__name__


def window(**options):
    return Trending("10m", "1m", "256KiB", **options)


def events(n=6000):
    """Rows over 20 minutes, with far more keys than the sketches track, ids that no float holds, and nulls."""
    rng, rows = random.Random(0), []
    for i in range(n):
        rank = int(5000 ** rng.random())
        row = {"key": f"k{rank}", "id": 2**60 + rank, "weight": rng.randrange(1, 9), "at": START + 1200 * i // n}
        rows.append({name: None if rng.random() < 0.02 else value for name, value in row.items()})
    return rows


def exact(rows, column="key", weight=None, since=None):
    counts = Counter()
    for row in rows:
        if row[column] is not None and (since is None or (row["at"] or 0) >= since):
            counts[row[column]] += (row[weight] or 0) if weight else 1
    return counts


def one_process(like, counts):
    sketch = like.empty_like()
    sketch.update(counts)
    assert sketch.total
    return sketch


def of_a_local_class():
    """A subclass that no worker can import, with an attribute."""

    class Excepting(TopK):
        def update(self, keys):
            super().update(key for key in pa.array(keys).to_pylist() if key not in (None, self.unwanted))

    sketch = Excepting("1MiB")
    sketch.unwanted = "k1"
    return sketch


def assert_own_way(sketch, rows):
    assert (type(sketch).__name__, sketch.unwanted) == ("Excepting", "k1")
    assert dict(sketch.most_common()) == {key: count for key, count in exact(rows).items() if key != "k1"}


def assert_distinct(sketch, rows, item):
    pairs = {(row["key"], row[item]) for row in rows if None not in (row["key"], row[item])}
    single = sketch.empty_like()
    single.update(*zip(*pairs, strict=True))
    assert (sketch.top(50), sketch.total, sketch.exact) == (single.top(50), single.total, single.exact)
    assert sketch.exact == (sketch.nbytes > 100_000)
    assert not sketch.exact or dict(sketch.most_common()) == Counter(key for key, _ in pairs)


def assert_once_per(window):
    """Of VISITS, each of five users counts at minutes 0, 2, 4, 6 and 8, and every row without a user counts."""
    assert dict(window.most_common()) == {"tea": 5 * 5 + 60, "milk": 5 * 5 + 60}
    assert [point.count for point in window.series("tea")] == [5 + 6, 6] * 5
    assert (window.repeats, window.once_per) == (len(VISITS) - window.total, 120)


def assert_bounded(sketch, truth):
    assert sketch.total == truth.total()
    for key, count in truth.items():
        lower, upper = sketch.bounds(key)
        assert lower <= count <= upper
    assert sketch.top(1)[0].key == truth.most_common(1)[0][0]


def assert_grouped(sketch, rows):
    """Of keys within the groups that their weights name."""
    for weight in {row["weight"] for row in rows}:
        truth = exact([row for row in rows if row["weight"] == weight])
        assert dict(sketch.most_common(group="" if weight is None else weight)) == truth
    assert sketch.total == exact(rows).total()
