import os
import pickle
import stat
import threading
import tracemalloc
from collections import Counter
from pathlib import Path

import pytest
from saved_kinds import KINDS, fill, parts
from streams import NOON, stream_for

import countmin
from countmin import CountMinSketch, FormatError, TopK, Trending
from countmin.storage import atomic_write

GOLDEN = Path(__file__).parent / "golden"


def golden_sketch(name):
    sketch = KINDS[name]()
    fill(sketch, stream_for(sketch), **{"at": NOON} if isinstance(sketch, Trending) else {})
    return sketch


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*.cms")), ids=lambda path: path.stem)
def test_files_of_every_released_version_open_whole(path):
    sketch = countmin.load(path)
    expected = golden_sketch(path.stem.partition(".")[0])
    truth = Counter(stream_for(sketch))
    assert (type(sketch), sketch.total) == (type(expected), expected.total)
    assert sketch.total == truth.total() or not sketch.exact
    assert sketch.estimate_many(truth) == expected.estimate_many(truth)


@pytest.mark.parametrize("name", KINDS)
def test_the_current_version_is_written_to_the_byte(name):
    """Before compression, that is: another release of zstd may write the same payload in other bytes."""
    latest = max(GOLDEN.glob(f"{name}.v*.cms"))
    assert parts(golden_sketch(name).to_bytes()) == parts(latest.read_bytes())


@pytest.mark.parametrize("name", ["CountMinSketch", "TopK", "Trending", "TopDistinct", "TopGroups", "RangeSketch"])
def test_a_file_takes_room_in_proportion_to_what_it_holds(name):
    sketch = getattr(countmin, name)()
    fill(sketch, stream_for(sketch))
    assert len(sketch.to_bytes()) < 50_000


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")

    def fail_halfway():
        with atomic_write(path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


def test_saving_keeps_permissions_and_links(tmp_path):
    private, link = tmp_path / "private", tmp_path / "link"
    private.touch(0o600)
    link.symlink_to(private)
    golden_sketch("topk").save(link)
    assert (link.is_symlink(), stat.S_IMODE(private.stat().st_mode), TopK.load(private).total) == (True, 0o600, 600)


def test_errors_name_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing/sketch"):
        TopK().save(tmp_path / "missing" / "sketch")
    (tmp_path / "pickled").write_bytes(pickle.dumps([1]))
    with pytest.raises(FormatError, match="pickled: not a saved countmin sketch"):
        countmin.load(tmp_path / "pickled")


def test_a_pipe_can_carry_a_sketch(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=golden_sketch("topk").save, args=[tmp_path / "pipe"])
    writer.start()
    assert countmin.load(tmp_path / "pipe").total == 600
    writer.join()


def test_saving_and_loading_make_no_second_copy(tmp_path):
    sketch = CountMinSketch(memory="32MiB")
    tracemalloc.start()  # sees Python's allocations, and not the table
    sketch.save(tmp_path / "large")
    countmin.load(tmp_path / "large")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20
