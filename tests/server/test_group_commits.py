"""Posts that are committed together count as they would one by one."""

import asyncio
import contextlib
import json
import random
import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait

import pytest
from server.ledgers import START, Books
from server.running import DAY, HOUR

from countmin.server.boards import answering
from countmin.server.boards.admission import admit
from countmin.server.boards.events import JournalRow
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.joining import JOINED_BYTES, joined
from countmin.server.http.bodies import Form, open_body
from countmin.server.http.handover import Handover
from countmin.timeline import questions
from countmin.timeline.query import Query

GROUPS = [None, b"north", b"south"]


def test_only_rows_of_one_form_and_arrival_are_joined():
    def lengths(*rows):
        return [count for _, count in joined(rows)]

    lines = JournalRow(START, b"tea\n")
    assert lengths(lines, lines, JournalRow(START + 1, b"tea\n")) == [2, 1]
    assert lengths(lines, JournalRow(START, b"tea\n", times=bytes(8)), lines) == [1, 1, 1]
    assert lengths(*[JournalRow(START, b"tea")] * 2, *[JournalRow(START, [b"tea"])] * 2) == [1] * 4
    assert lengths(*[JournalRow(START, b"a\n" * (JOINED_BYTES // 4))] * 5) == [2, 2, 1]


def random_post(chance):
    """A body of text or of JSON, with or without each of the columns."""
    keys = chance.choices(["tea", "rum", "secret tea", "北京"], k=chance.randrange(1, 30))
    if chance.random() < 0.2:
        return open_body(bytearray(("\n".join(keys) + chance.choice(["", "\n", "\n\n"])).encode()), Form())
    values = {"time": [START - 5, START - 900, START - 2 * HOUR, 0], "group": ["north", "south", None]}
    values |= chance.choice([{"user": [None, *range(200)]}, {"user": range(200)}, {"count": range(4)}])
    names = [name for name in values if chance.random() < 0.85]
    events = [{"key": key} | {name: chance.choice(values[name]) for name in names} for key in keys]
    return open_body(bytearray(json.dumps(events).encode()), Form(is_json=True))


@pytest.mark.parametrize("seed", range(3))
def test_a_group_of_posts_counts_as_they_do_one_by_one(tmp_path, seed):
    chance, results = random.Random(seed), []
    posts = [random_post(chance) for _ in range(200)]
    for size in (1, 20):
        with contextlib.closing(Books(tmp_path / str(size), [600, HOUR], keep=9 * DAY, timezone="UTC")) as books:
            books.ledger.hide(Hidden(["secret"]))
            for start in range(0, len(posts), size):
                group = [admit(post.read(START), START, books.ledger, 10**9) for post in posts[start : start + size]]
                books.ledger.record([row for each in group for row in each.parts], {})
            for _ in range(2):
                days = [
                    answering.answer(books.board, questions.top, Query(2 * DAY, group=name), n=9) for name in GROUPS
                ]
                results.append((books.snapshots(), list(map(list, days)), books.ledger.history.through))
                books.restart()
    assert results == [results[0]] * 4


def test_a_question_that_follows_the_reply_waits_for_the_history(folder):
    with contextlib.closing(Books(folder, keep=9 * DAY)) as books, ThreadPoolExecutor(1) as pool:
        asked = []

        def acknowledge():
            asked.append(pool.submit(answering.answer, books.board, questions.top, Query(2 * DAY), n=9))
            wait(asked, timeout=0.2)  # the question's chance to come too soon

        books.ledger.record([JournalRow(START, b"tea\n").encode()], {}, acknowledge=acknowledge)
        assert [(entry.key, entry.count) for entry in asked[0].result()] == [("tea", 1)]


def test_a_handover_gives_each_waiter_its_own_result_or_error():
    futures, handover = [Future() for _ in range(2000)], Handover()

    def finish():
        for number, future in enumerate(futures):
            future.set_result(number) if number % 7 else future.set_exception(ValueError(number))

    async def wait_for_all():
        waiters = [asyncio.create_task(handover.result_of(future)) for future in futures]
        await asyncio.sleep(0)
        waiters.pop().cancel()
        threading.Thread(target=finish).start()
        return await asyncio.gather(*waiters, return_exceptions=True)

    expected = [number if number % 7 else ValueError(number) for number in range(1999)]
    assert repr(asyncio.run(wait_for_all())) == repr(expected)
