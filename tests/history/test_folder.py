"""What is on disk: writers and readers, kills, a full disk, damage, and the released format."""

import fcntl
import gc
import math
import os
import pickle
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import contextmanager
from pathlib import Path

import pytest
from history.pasts import DAY, GOLDEN_ZONE, HOUR, Truth, golden_events, write_golden
from streams import check_ranking

from countmin import FormatError, History, read
from countmin.history import partials
from countmin.history.open_bucket import OpenBucket

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

GOLDEN = Path(__file__).parent / "format-1"
MANIFEST = "countmin-history.json"


def test_readers_see_what_was_flushed(tmp_path):
    writer, reader = History(tmp_path, timezone="UTC"), History(tmp_path)
    writer.update(["tea"] * 3, at=[0, HOUR, DAY])
    writer.metadata["batch"] = "7"
    assert (writer["tea"], reader["tea"]) == (3, 0)
    with pytest.raises(BlockingIOError, match="another writer"):
        reader.add("milk", at=0)
    writer.close()
    assert (reader["tea"], reader.metadata) == (3, {"batch": "7"})
    reader.add("tea", at=0)
    del reader
    gc.collect()
    assert pickle.loads(pickle.dumps(writer))["tea"] == 4


def test_a_program_that_never_closes_it_loses_nothing(tmp_path):
    program = f"import countmin; past = countmin.History({str(tmp_path)!r}); past.add('tea', at=0)"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=30)
    assert History(tmp_path)["tea"] == 1


def test_a_forked_process_is_a_reader(tmp_path):
    history = History(tmp_path)
    history.add("tea", at=0)
    history.flush()
    history.add("tea", at=HOUR)
    if not (child := os.fork()):
        os._exit(history["tea"])
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    history.close()
    assert History(tmp_path)["tea"] == 2


def test_a_forked_process_is_told_that_it_cannot_write(tmp_path):
    history = History(tmp_path)
    history.add("tea", at=0)
    if not (child := os.fork()):
        try:
            history.add("tea", at=0)
        except BlockingIOError:
            os._exit(7)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def test_a_later_event_does_not_change_an_earlier_period(tmp_path):
    with History(tmp_path, timezone="UTC") as history:
        history.update(["tea", "tea"], at=[0, HOUR], users=["ann", "ann"])
        assert (history["tea"], history.estimate("tea", until=2 * HOUR)) == (1, 1)
        history.add("milk", at=5 * HOUR)
        assert (history["tea"], history.estimate("tea", until=2 * HOUR)) == (1, 1)


def test_merging_users_that_it_has_forgets_none(tmp_path):
    with History(tmp_path, timezone="UTC", memory="1MiB") as history:
        history.update(["tea"] * 12_000, at=0, users=range(12_000))
        history.flush()
        blank = partials.blank_copy(history, 0, DAY)
        for user in ("ann", "bo", "cy"):
            files = partials.count_in_copy(blank, lambda copy, user=user: copy.add("tea", at=0, user=user))
            partials.add_all(history, ((0, *file) for file in files))
        history.update(["tea"] * 12_001, at=0, users=range(12_001))
        assert history["tea"] == 12_004
        assert not history._refresh().days[0].forgot_users


def test_questions_while_others_write(tmp_path):
    writer, totals = History(tmp_path, timezone="UTC", memory="64KiB"), []

    def write(seed):
        rng = random.Random(seed)
        for _ in range(40):
            writer.update(
                ["tea"] * 10, at=[rng.randrange(DAY // 2, 3 * DAY // 2) for _ in range(10)], groups=[seed] * 10
            )
            writer.flush()

    threads = [threading.Thread(target=write, args=(seed,)) for seed in (1, 2)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        totals.append(History(tmp_path).estimate("tea", since=HOUR, until=2 * DAY - HOUR))
    assert totals == sorted(totals)
    assert History(tmp_path).groups() == {"1": 400, "2": 400}


def test_a_kill_leaves_it_as_at_some_flush(tmp_path):
    program = f"""
import countmin
history = countmin.History({str(tmp_path)!r}, timezone="UTC", memory="64KiB")
while True:
    history.update(["tea"] * 7, at=[hour * 20_000 for hour in range(7)])
    history.flush()
    print(history.total, flush=True)
"""
    for pause in (0, 0.003, 0.011, 0.02):
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
            first = process.stdout.readline()
            time.sleep(pause)
            process.kill()
            acknowledged = int((first + process.stdout.read()).split()[-1])
        history = History(tmp_path)
        assert history.total in (acknowledged, acknowledged + 7)
        assert sum(point.count for point in history.series("tea", step="1h")) == history.total
    with history:
        history.add("tea", at=0)
    assert len(list(tmp_path.iterdir())) == 2 + 2 + 7


@contextmanager
def full_disk():
    limit, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_loses_nothing(tmp_path):
    history = History(tmp_path, timezone="UTC")
    history.add("tea", at=HOUR, user="ann", group="north")
    history.flush()
    history.update(["tea", "tea"], at=[HOUR, 0])
    with full_disk():
        for write in (history.flush, history.close, lambda: history.add("tea", at=DAY)):
            with pytest.raises(OSError, match="too large"):
                write()
    assert History(tmp_path)["tea"] == 1
    history.close()
    assert History(tmp_path)["tea"] == 3


def test_settings(tmp_path):
    History(tmp_path, timezone="Europe/Paris")
    with History(tmp_path, timezone="UTC") as history:  # it had no events yet
        history.update(["tea"] * 9, at=[day * DAY for day in range(9)])
    with pytest.raises(ValueError, match="was made with timezone='UTC', not Europe/Paris"):
        History(tmp_path, timezone="Europe/Paris")
    History(tmp_path, keep="2d").close()
    assert (History(tmp_path).keep, History(tmp_path).total) == (2 * DAY, 3)
    with pytest.raises(ValueError, match="from 1d to 100 years"):
        History(tmp_path, keep=400)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="holds other files"):
        History(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_the_limits_on_groups(tmp_path):
    with History(tmp_path, memory="64KiB") as history:
        with pytest.raises(ValueError, match="up to 1,024 bytes"):
            history.add("tea", at=0, group="x" * 1025)
        history.update(["tea"] * 9999, at=0, groups=range(9999))
    with pytest.raises(ValueError, match="up to 9,999 groups"):
        history.add("tea", at=DAY, group="one more")
    assert len(history.groups()) == history.total == 9999


def check_golden(history):
    truth = Truth(GOLDEN_ZONE, golden_events())
    for group in (None, "north"):
        hours, days = history.rankings(2000, step="1h", group=group), history.rankings(2000, group=group)
        assert any(hours)
        assert any(days)
        for ranking in hours + days:
            counts = truth.counts(ranking.start, ranking.end, group) if ranking.total else {}
            check_ranking(ranking, counts)
            assert ranking.total == sum(counts.values())
        counts = truth.counts(history.interval()[0], math.inf, group)
        assert all(lower <= counts[key] <= upper for key, _, lower, upper in history.look_up(*counts, group=group))
        assert history.total_of(group=group) == counts.total()


@pytest.mark.parametrize("made", ["format-1", "format-2", "now"])
def test_each_format_opens_whole_and_takes_more(tmp_path, made):
    write_golden(tmp_path) if made == "now" else shutil.copytree(GOLDEN.with_name(made), tmp_path, dirs_exist_ok=True)
    with History(tmp_path) as history:
        check_golden(history)
        assert history.metadata == {"source": "a test"}
        (key, _, moment, user, group), total = golden_events()[40], history.total
        history.add(key, at=moment, user=user, group=group)
        history.add(key, at=moment, user="another")
    assert history.total == total + 1


def read_everything(folder):
    history = History(folder)
    history.update(["tea"] * len(golden_events()), at=[event[2] for event in golden_events()])
    history.close()


def test_damage_is_refused_with_the_name_of_the_file(tmp_path):
    rng = random.Random(0)
    for file in sorted(GOLDEN.iterdir()):
        data = file.read_bytes()
        place = rng.randrange(len(data) - 1)
        flipped = data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]
        for number, content in enumerate([flipped, data[:-2], None]):
            folder = shutil.copytree(GOLDEN, tmp_path / f"{file.name}-{number}")
            (folder / file.name).unlink()
            if content is not None:
                (folder / file.name).write_bytes(content)
            with pytest.raises(FormatError, match=file.name):
                read_everything(folder)


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / MANIFEST).write_text('{"format": 3, "anything": 1}')
    with pytest.raises(FormatError, match="upgrade countmin"):
        History(tmp_path)


def test_a_history_that_is_collected_in_a_cycle_is_flushed(tmp_path):
    cycle = [History(tmp_path, timezone="UTC")]
    cycle.append(cycle)
    cycle[0].add("tea", at="2025-03-03")
    del cycle
    gc.collect()
    assert History(tmp_path).total == 1


@pytest.mark.parametrize("locked", ["countmin-history.lock", "."], ids=["another host", "release 0.3"])
def test_a_lock_on_the_file_or_on_the_folder_keeps_a_writer_out(tmp_path, locked):
    history = History(tmp_path)
    descriptor = os.open(tmp_path / locked, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    with pytest.raises(BlockingIOError, match="another writer"):
        history.add("tea", at=0)
    os.close(descriptor)
    with history:
        history.add("tea", at=0)
    assert history.total == 1


def test_closing_frees_the_memory_without_a_collection(tmp_path):
    history = History(tmp_path, timezone="UTC")
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(each, OpenBucket) for each in gc.get_objects())
        for hour in range(3):
            with history:
                history.update(["tea"] * 2, at=[hour * HOUR, 0], users=["ann", "bo"], groups=["north", None])
                assert history["tea"] == 2
        assert sum(isinstance(each, OpenBucket) for each in gc.get_objects()) == before
        closed = weakref.ref(history)
        del history
        assert closed() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("size", [1, 100_000], ids=["a bucket", "the backlog"])
def test_a_full_disk_is_reported_with_the_folder(tmp_path, size):
    file = tmp_path / "q.csv"
    file.write_text("t,q\n" + f"{10**9},tea\n" + f"{10**9 - DAY},tea\n" * size)
    history = History(tmp_path / "past")
    with full_disk(), pytest.raises(OSError, match="too large") as raised:
        history.record(read(file, key="q", time="t"))
    assert raised.value.filename == history.path
    assert {path.stem for path in (tmp_path / "past").iterdir()} == {"countmin-history"}
