"""What every class promises."""

import copy
import pickle
import subprocess
import sys

import pytest
from streams import SMALL, stream_for

import countmin
from countmin import CountMinSketch, IncompatibleSketchError, TopK

CLASSES = [getattr(countmin, name) for name in countmin.__all__ if hasattr(getattr(countmin, name), "_KIND")]


@pytest.fixture(params=SMALL)
def make(request):
    return SMALL[request.param]


@pytest.fixture
def sketch(make):
    filled = make()
    filled.update(stream_for(filled))
    assert filled.total == 600
    return filled


@pytest.mark.parametrize("kind", [kind for kind in CLASSES if kind is not countmin.TopDistinct])  # it counts pairs
def test_every_class_works_with_no_arguments(kind):
    sketch, key = kind(), 7 if kind is countmin.RangeSketch else "a"
    assert key not in sketch
    sketch.add(key, 3)
    assert key in sketch
    assert (sketch[key], sketch.estimate(key), sketch.estimate_many([key]), sketch.bounds(key)) == (3, 3, [3], (3, 3))
    assert repr(sketch).startswith(kind.__name__)
    assert (sketch.stats()["total"], sketch.frequency(key)) == (3, 1)


@pytest.mark.parametrize("kind", [kind for kind in CLASSES if kind not in (countmin.MisraGries, countmin.TopGroups)])
@pytest.mark.parametrize("memory", [100_000, 3_333_333])
def test_memory_is_a_cap_that_is_used(kind, memory):
    assert 0.97 * memory <= kind(memory=memory).nbytes <= memory


def test_copies_are_equal_and_independent(sketch, tmp_path):
    sketch.metadata["source"] = "搜索"
    sketch.save(tmp_path / "saved")
    saved = sketch.to_bytes()
    assert (tmp_path / "saved").read_bytes() == saved
    twins = [sketch.copy(), copy.copy(sketch), copy.deepcopy(sketch), pickle.loads(pickle.dumps(sketch))]
    twins += [countmin.load(tmp_path / "saved"), type(sketch).from_bytes(saved)]
    for each in [*twins, sketch]:
        assert (type(each), each.to_bytes()) == (type(sketch), saved)
        each.update(stream_for(sketch, seed=1))
    assert {twin.to_bytes() for twin in twins} == {sketch.to_bytes()}


def test_the_way_in_does_not_matter(make, sketch):
    single, generated = make(), make()
    for key in stream_for(sketch):
        single.add(key)
    generated.update(iter(stream_for(sketch)))
    assert single.to_bytes() == generated.to_bytes() == sketch.to_bytes()


def test_clear_gives_a_new_sketch(make, sketch):
    sketch.add(stream_for(sketch)[0])
    sketch.clear()
    assert sketch.to_bytes() == make().to_bytes()


def test_empty_like_has_the_parameters_and_nothing_else(make, sketch):
    sketch.metadata["source"] = "monday"
    before, empty = sketch.to_bytes(), sketch.empty_like()
    assert (type(empty), empty.total, empty.key_type, empty.metadata) == (type(sketch), 0, make().key_type, {})
    empty.update(stream_for(sketch))
    empty.metadata["source"] = "monday"
    assert empty.to_bytes() == sketch.to_bytes() == before


def test_merging_with_itself_doubles(sketch):
    expected = sketch + sketch.copy()
    sketch.merge(sketch)
    assert (sketch.total, sketch.to_bytes()) == (1200, expected.to_bytes())


def test_the_gross_total_has_a_limit(make):
    sketch, other = make(), make()
    key = stream_for(sketch)[0]
    sketch.add(key, 2**62 - 3)
    other.add(key, 3)
    for refused in (lambda: sketch.add(key, 3), lambda: sketch.add(key, 2**70), lambda: sketch.merge(other)):
        with pytest.raises(OverflowError):
            refused()
    with pytest.raises(OverflowError, match="position 2"):
        sketch.update([key] * 5)
    assert sketch.total == sketch[key] == countmin.from_bytes(sketch.to_bytes())[key] == 2**62 - 1


@pytest.mark.parametrize("count", [0.5, float("nan"), float("inf"), "3", None, 1j])
def test_an_odd_count_changes_nothing(sketch, count):
    before = sketch.to_bytes()
    with pytest.raises((TypeError, ValueError), match="whole number"):
        sketch.add(stream_for(sketch)[0], count)
    assert sketch.to_bytes() == before


def test_python_protocols(sketch):
    with pytest.raises(TypeError, match="not iterable"):
        list(sketch)
    with pytest.raises(TypeError, match=r"use add\(\)"):
        sketch.update("abc")
    with pytest.raises(TypeError):
        sketch + 1
    with pytest.raises(TypeError, match="only another sketch"):
        sketch.merge({"a": 1})


def test_classes_do_not_mix():
    with pytest.raises(IncompatibleSketchError, match="CountMinSketch and a TopK"):
        CountMinSketch().merge(TopK())
    with pytest.raises(countmin.FormatError, match="a saved TopK"):
        CountMinSketch.from_bytes(TopK().to_bytes())


def test_a_missing_operation_names_the_class_that_has_it():
    with pytest.raises(AttributeError, match="use TopK"):
        CountMinSketch().top(3)
    with pytest.raises(AttributeError, match="use RangeSketch"):
        TopK().estimate_range(1, 2)
    with pytest.raises(TypeError, match="use CountSketch"):
        CountMinSketch() - CountMinSketch()


def test_bytes_do_not_depend_on_the_process():
    program = (
        "import sys, countmin\n"
        "for sketch in countmin.TopK('2KiB'), countmin.MisraGries(4):\n"
        "    sketch.update(str(i % 97) * (i % 11) for i in range(999)); print(sketch.to_bytes().hex())\n"
        "assert not {'numpy', 'pyarrow', 'starlette', 'click'} & set(sys.modules)"
    )
    outputs = {subprocess.check_output([sys.executable, "-R", "-c", program]) for _ in range(2)}
    assert len(outputs) == 1


@pytest.mark.parametrize("kind", CLASSES)
def test_a_new_process_loads_any_class_and_imports_no_other(kind, tmp_path):
    kind().save(tmp_path / "saved")
    program = "import sys, countmin; print(type(countmin.load(sys.argv[1])).__name__, *sys.modules)"
    name, *modules = subprocess.check_output([sys.executable, "-c", program, tmp_path / "saved"], text=True).split()
    assert name == kind.__name__
    assert [other for other in CLASSES if other.__module__ in modules] == [kind]
    assert "html" not in modules


def test_every_exported_name_exists():
    assert all(hasattr(countmin, name) and name in dir(countmin) for name in countmin.__all__)
    assert not hasattr(countmin, "Topk")
