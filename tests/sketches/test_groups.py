import random
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest
from streams import check_bounds, check_ranking, zipf, zipf_numbers

import countmin
from countmin import TopGroups

GROUP_LIMIT = 10_000
ROWS = 60_000


def rows(signed=False):
    keys = [key + "-with-a-long-tail" * (len(key) % 3) * 3 for key in zipf(ROWS, 8000)]
    groups = [f"group{number}" + "-and-more-of-it" * (number % 2) for number in zipf_numbers(ROWS, 400, seed=1)]
    return keys, np.random.default_rng(2).integers(-3 * signed, 9, ROWS).tolist(), groups


def truths(keys, counts, groups):
    found = defaultdict(Counter)
    for key, count, group in zip(keys, counts, groups, strict=True):
        if count:
            found[group][key] += count
    return found


def counted(keys, counts, groups, column=pa.array, parts=1, **options):
    sketches = [TopGroups(**options) for _ in range(parts)]
    for start, sketch in enumerate(sketches):
        part = [column(values[start::parts]) for values in (keys, counts, groups)]
        sketch.update(*part[:2], groups=part[2])
    return sum(sketches[1:], sketches[0])


def lists(sketch, n):
    found = {name: sketch.top(n, group=name, allow_fewer=True) for name in sketch.groups()}
    assert any(found.values())
    return found


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("memory", ["8KiB", "64MiB"])
@pytest.mark.parametrize("parts", [1, 3])
def test_each_group_has_its_total_and_true_bounds(parts, memory, signed):
    truth = truths(*rows(signed))
    sketch = countmin.from_bytes(counted(*rows(signed), parts=parts, memory=memory, signed=signed).to_bytes())
    expected = sorted((-counts.total(), name) for name, counts in truth.items())
    assert [(-total, name) for name, total in sketch.groups().items()] == expected
    for name, ranking in lists(sketch, 5).items():
        check_ranking(ranking, truth[name])
    assert all(e.lower == e.count for ranking in lists(sketch, 5).values() for e in ranking) == (memory == "64MiB")
    check_bounds(sketch, truth["group0"], group="group0")

    whole = Counter()
    for counts in truth.values():
        whole.update(counts)
    check_ranking(sketch.top(20), whole)
    check_bounds(sketch, dict(whole.most_common()[::50]))


def test_the_way_in_does_not_matter():
    keys, counts, groups = rows()
    cut, one_by_one = TopGroups(memory="200KiB"), TopGroups(memory="200KiB")
    for start in range(0, ROWS, 777):
        cut.update(keys[start : start + 777], counts[start : start + 777], groups=groups[start : start + 777])
    for key, count, group in zip(keys, counts, groups, strict=True):
        one_by_one.add(key, count, group=group)
    others = one_by_one, counted(*rows(), memory="200KiB"), counted(*rows(), iter, memory="200KiB"), cut.copy()
    assert all(lists(other, 50) == lists(cut, 50) for other in others)


@pytest.mark.parametrize("signed", [False, True])
def test_a_recount_is_exact(tmp_path, signed):
    (tmp_path / "rows").write_text("".join(f"{k} {n} {g}\n" for k, n, g in zip(*rows(signed), strict=True)))
    truth, sketch = truths(*rows(signed)), TopGroups(memory="8KiB", signed=signed)
    sketch.update(read := countmin.read(tmp_path / "rows", key=1, weight=2, by=3))
    assert not all(ranking.proven for ranking in lists(sketch, 3).values())
    found = sketch.recount(read, 3)
    assert list(found) == list(sketch.groups())
    for name, ranking in found.items():
        check_ranking(ranking, truth[name])
        assert ranking.proven


def test_small_groups_are_cheap_and_one_too_many_is_refused():
    sketch, names = TopGroups(), list(map(str, range(GROUP_LIMIT)))
    sketch.update(names, groups=names)
    assert sketch.nbytes <= 2048 * GROUP_LIMIT
    with pytest.raises(ValueError, match="more than 10,000 groups"):
        sketch.update(pa.array(["a", "b"]), groups=pa.array(["7", "new"]))
    with pytest.raises(ValueError, match="more than 10,000 groups"):
        sketch.merge(counted(["a", "a"], [1, 1], ["7", "new"]))
    assert next(iter(sketch.groups().items())) == ("7", 2)


def test_a_late_group_is_not_starved_by_early_ones():
    sketch, keys = TopGroups(memory="8MiB"), pa.array(map(str, range(30_000)))
    for group in range(40):
        sketch.update(keys, groups=[str(group)] * len(keys))
    sketch.update(keys[:1000], groups=["late"] * 1000)
    assert [entry.count for entry in sketch.top(1000, group="late")] == [1] * 1000
    assert sketch.nbytes <= (8 << 20) + 41 * (128 << 10)


def test_a_key_longer_than_the_buffer_is_counted_whole():
    giant, sketch = "x" * (2 << 20), TopGroups(memory="1GiB")
    sketch.update(pa.array(["a" * 20, giant, giant, None, "b"]), groups=pa.array(["g", "g", "g", "g", None]))
    found = {name: sketch.most_common(group=name) for name in sketch.groups()}
    assert found == {"g": [(giant, 2), ("a" * 20, 1)], "": [("b", 1)]}


def test_an_integer_group_is_its_digits_and_an_unknown_one_is_empty():
    sketch = counted([1, 2, 2], [1, 1, 1], [5, 5, 6])
    sketch.add(1, group="5")
    assert (sketch.groups(), sketch.most_common(1, group=5)) == ({"5": 3, "6": 1}, [(1, 2)])
    assert (sketch.top(group="none"), sketch.bounds(1, group="none")) == ([], (0, 0))


def test_bad_rows_are_named():
    with pytest.raises(ValueError, match="negative: -1"):
        counted(["a"], [-1], ["g"])
    with pytest.raises(OverflowError, match="gross total"):
        counted(["a", "a"], [2**61, 2**61], ["g", "h"])
    with pytest.raises(OverflowError, match="gross total"):
        counted(["a", "a"], [2**61, 2**61], ["g", "g"], parts=2)
    with pytest.raises(TypeError, match="a group must be"):
        counted(["a"], [1], [0.5])
    with pytest.raises(TypeError, match="groups="):
        TopGroups().update(["a"])


@pytest.mark.parametrize("signed", [False, True])
def test_changes_hold_the_true_change_over_all_groups(signed):
    draw, sketches, truths = random.Random(33), [], []
    for _ in range(2):
        sketch, truth = TopGroups(memory="8KiB", signed=signed), Counter()
        for _ in range(20_000):
            key, count = f"a key of over 16 bytes {int(draw.paretovariate(0.3))}", draw.randint(-signed, 3)
            sketch.add(key, count, group=draw.randrange(3))
            truth[key] += count
        sketches.append(sketch)
        truths.append(truth)
    changes = sketches[1].changes(sketches[0], 200)
    assert len(changes) > 50
    assert not changes.exact
    assert all(each.lower <= truths[1][each.key] - truths[0][each.key] <= each.upper for each in changes)
    assert TopGroups().changes(TopGroups()) == []
