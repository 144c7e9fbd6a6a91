"""The repeat filters that release 0.3 saved open with every user that they remembered.

The files in `filters` are what `write_sample` wrote when it ran on that release.
"""

import contextlib
import random
import shutil
from array import array
from pathlib import Path

import pytest
from server.ledgers import START, Books
from server.running import DAY

from countmin import Trending
from countmin.server.boards.users import Users
from countmin.trending.internals import ring_of

SAMPLES = Path(__file__).parent / "filters"
GENERATION = 3000  # a few pairs less than one holds in 64 KiB

# For each sample, how many pairs came at each time, and how many of the last ones that release remembered.
STREAMS = {
    "growing": ([(START, 500)], 500),
    "slow": ([(START - 3 * DAY, 100), (START, 300)], 400),
    "slow-then-large": ([(START - 3 * DAY, 100), (START, 2900)], 3000),
    "full": ([(START, 9000)], 5900),
}


def pairs(count, seed=0):
    return random.Random(seed).randbytes(8 * count)


def times_of(name):
    return array("d", [at + place / 1000 for at, count in STREAMS[name][0] for place in range(count)])


def new_ring():
    return ring_of(Trending("1d", "1h", memory="64KiB"))


def write_sample(name):
    ring, times = new_ring(), times_of(name)
    users = Users(ring)
    ring.start_filter().admit(pairs(len(times)), times, times[0])
    users.are_saved = False
    users.save(SAMPLES / name)


def loaded(path):
    ring = new_ring()
    Users(ring).load(path)
    return ring


@pytest.mark.parametrize("name", STREAMS)
def test_each_remembered_pair_is_a_repeat(name):
    times, remembered = times_of(name), STREAMS[name][1]
    known = pairs(len(times))
    for start in range(len(times) - remembered, len(times), 50):  # so few that their renewal drops no generation
        repeats, some = loaded(SAMPLES / name).filter, known[8 * start : 8 * (start + 50)]
        assert repeats.admit(some, times[start : start + 50], START - 3 * DAY) == bytes(50)


@pytest.mark.parametrize("name", STREAMS)
def test_an_upgraded_filter_goes_on_through_generations_and_restarts(name, tmp_path):
    ring, times = loaded(SAMPLES / name), times_of(name)
    regulars = pairs(len(times))[-8 * 300 :]
    for turn in range(1, 9):
        crowd = pairs(GENERATION - 300, seed=turn)
        assert ring.filter.admit(crowd, None, START + turn) == b"\1" * (GENERATION - 300)
        users = Users(ring)
        users.are_saved = False
        users.save(tmp_path / "users")
        ring = loaded(tmp_path / "users")
        assert ring.filter.admit(regulars + crowd, None, START + turn) == bytes(GENERATION)
    assert ring.filter.admit(regulars, None, START + DAY + 10) == b"\1" * 300


def test_an_upgraded_filter_still_says_that_it_had_to_forget():
    assert 3e6 < loaded(SAMPLES / "full").filter.remembers(START * 10**6) < 3.1e6  # at 1,000 pairs a second


@pytest.mark.parametrize("golden", ["format-3", "format-4"])
def test_a_released_folder_keeps_its_users(golden, folder):
    shutil.copytree(Path(__file__).parent / "folders" / golden, folder)
    for _ in range(2):
        with contextlib.closing(Books(folder)) as books:
            assert books.post([{"key": "tea", "user": "ann"}]).repeats == 1
            books.ledger.checkpoint(clear=True)
