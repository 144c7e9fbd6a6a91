"""Rows come out in one order, whatever order they went in."""

import random
import time
from collections import Counter
from functools import partial

import pytest
from fuzzing import rounds

import countmin
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.order.page import sorted_page
from countmin.pipeline import sorting
from countmin.pipeline.pages import Page
from countmin.pipeline.threads import in_order


def pages_of(rows, rng):
    while rows:
        size = rng.choice([1, 30, 400])
        times, keys, counts, users = zip(*rows[:size], strict=True)
        data = sorted_page(Numbers.of(times), Texts.of(keys), Numbers.of(counts), Texts.of(users))
        yield Page(data, min(times), max(times))
        rows = rows[size:]


def rows_of(batches):
    return [row for batch in filter(None, batches) for row in zip(*batch, strict=True)]


@pytest.fixture
def small_memory(monkeypatch):
    for name, size in {
        "IN_MEMORY": 4000,
        "AT_ONCE": 900,
        "STORED_PAGE": 500,
        "MOST_RUNS": 3,
        "FILE_SIZE": 9000,
    }.items():
        monkeypatch.setattr(sorting, name, size)


@pytest.mark.parametrize("combine", [False, True])
def test_any_order_and_any_cuts_give_the_same_rows(small_memory, combine):
    for rng in rounds(25):
        spread, users = rng.choice([1, 20, 2**60]), [b""] if combine else [b"", b"ann", b"bo"]
        keys = [rng.randbytes(rng.randint(1, 40)) for _ in range(rng.choice([2, 500]))]
        rows = [(rng.randrange(-spread, spread), rng.choice(keys), 2, rng.choice(users)) for _ in range(1500)]
        found = rows_of(sorting.sort_through_files(pages_of(rows, rng), combine))
        assert [row[0] for row in found] == sorted(row[0] for row in found)
        assert Counter((at, key, 2, user) for at, key, count, user in found for _ in range(count // 2)) == Counter(rows)
        assert len(found) == len(set(rows) if combine else rows)
        rows.sort(key=lambda row: row[0])
        assert rows_of(sorting.sort_through_files(pages_of(rows, rng), combine)) == found
        try:
            assert rows_of(sorting.sort_in_memory(pages_of(rows, rng), combine)) == found
        except sorting.OutOfOrderError:
            assert spread < 2**60  # rows of one time did not fit


def test_held_rows_are_given_up_to_a_time(small_memory):
    rng, sorter, found = random.Random(1), sorting.Sorter(), []
    rows = [(n + rng.randrange(500), b"%d" % n, 1, b"") for n in range(5000)]
    for page in pages_of(rows, rng):
        sorter.add(page)
        found += (given := rows_of(sorter.take(page.last - 1000)))
        assert all(row[0] < page.last - 1000 for row in given)
    assert found
    assert sorter.stored > 0
    found += rows_of(sorter.take())
    assert ([row[0] for row in found], set(found), sorter.stored) == (sorted(row[0] for row in rows), set(rows), 0)


@pytest.mark.parametrize("users", [None, 3])
def test_a_window_is_the_same_from_any_order_of_rows_and_files(tmp_path, monkeypatch, users):
    monkeypatch.setattr(sorting, "IN_MEMORY", 200_000)
    rng = random.Random(1)
    lines = [f"{1740002400 + n // 20} k{int(9999 ** rng.random())} u{rng.randrange(50)}\n" for n in range(100_000)]

    def window(*parts):
        for number, part in enumerate(parts):
            (tmp_path / str(number)).write_text("".join(part))
        found = countmin.Trending(memory="256KiB")
        found.update(countmin.read([tmp_path / str(n) for n in range(len(parts))], key=2, time=1, user=users))
        return found

    whole = window(lines)
    assert not all(entry.lower == entry.count for entry in whole.top(20, allow_fewer=True))
    for parts in (
        [rng.sample(lines, len(lines))],
        [lines[::-1]],
        [lines[60_000:], lines[:60_000]],
        [lines[::2], lines[1::2]],
    ):
        assert window(*parts).to_bytes() == whole.to_bytes()


@pytest.mark.parametrize("live", [True, False])
def test_results_and_errors_come_in_their_turn(live):
    def job(number):
        time.sleep(random.random() / 500)
        return 1 / (number - 40) / (number - 41)

    found = []
    with pytest.raises(ZeroDivisionError):
        found.extend(filter(None, in_order((partial(job, number) for number in range(99)), threads=4, live=live)))
    assert found == [1 / (number - 40) / (number - 41) for number in range(40)]
