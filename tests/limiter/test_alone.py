"""An application can install countmin without its dependencies, and still limit and count."""

import subprocess
import sys
from pathlib import Path

import countmin

PROGRAM = """
import countmin

limiter = countmin.Limiter(1, "3650d", path="api.limit", memory="1MiB")
assert [limiter.hit("a").allowed for _ in range(2)] == [True, False] and limiter.top(1)[0].count == 2
for name in ("CountMinSketch", "CountSketch", "TopK", "MisraGries", "PrefixSketch", "Trending"):
    sketch = getattr(countmin, name)()
    sketch.update(["tea", "tea", "milk"])
    sketch.merge(sketch.copy())
    assert sketch["tea"] == 4 and sketch.bounds("tea")[1] == 4 and repr(sketch) and sketch.stats()
    assert not hasattr(sketch, "top") or sketch.top(1)[0].key == "tea"
ranges, distinct, groups = countmin.RangeSketch(), countmin.TopDistinct(), countmin.TopGroups()
ranges.update([1, 2])
distinct.update(["tea"], ["ann"])
groups.update(["tea"], groups=["north"])
assert ranges.estimate_range(0, 9) == 2 and distinct.top(1) and groups.top(1, group="north")
"""


def test_the_limiter_and_the_sketches_need_no_other_package(tmp_path):
    (tmp_path / "countmin").symlink_to(Path(countmin.__file__).parent)
    done = subprocess.run([sys.executable, "-S", "-E", "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
