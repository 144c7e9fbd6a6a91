"""A post that is made again counts once, whatever has happened in between."""

import contextlib
import sqlite3

import pytest
from server.ledgers import START
from server.running import DAY, HOUR, YEAR, Running

from countmin import Client
from countmin.server.boards import store
from countmin.server.boards.errors import ConflictError, KeyReusedError
from countmin.server.boards.writer import NumberedPost

TEA = [{"key": "tea", "time": START}]


@pytest.mark.parametrize("outage", [2 * HOUR, 30 * DAY])
@pytest.mark.parametrize("is_down", [True, False])
def test_a_retry_after_a_long_outage_counts_once(folder, outage, is_down):
    with Running(folder, keep=YEAR) as service:
        first = service.post(TEA, b"batch")
        service.restart_at(START + outage, crash=True) if is_down else service.set_clock(START + outage)
        service.restart_at(service.now)
        assert service.post(TEA, b"batch") == (first.tally, True)
        assert service.counts(last=40 * DAY) == {"tea": 1}


def test_the_posts_of_others_do_not_push_out_that_of_a_sender_who_is_cut_off(folder, monkeypatch):
    monkeypatch.setattr(store, "MOST_RECEIPTS", 2)
    monkeypatch.setattr(store, "MOST_SENDERS", 2)
    with Running(folder) as service:
        service.post(TEA, NumberedPost(b"gone for good", 1))
        first = service.post(TEA, NumberedPost(b"cut off", 7))
        for number in range(20):
            service.post([{"key": "milk"}], NumberedPost(b"busy", number))
            service.post([{"key": "milk"}], b"%d" % number)
        service.restart_at(START + 60)
        assert service.post(TEA, NumberedPost(b"cut off", 7)) == (first.tally, True)
        with pytest.raises(ConflictError, match="post 6 comes after its sender's post 7"):
            service.post(TEA, NumberedPost(b"cut off", 6))
        with pytest.raises(KeyReusedError):
            service.post(TEA * 2, NumberedPost(b"cut off", 7))
        assert service.counts() == {"tea": 2, "milk": 40}
        assert service.board.between_posts(lambda ledger: rows_of_receipts(ledger.store.connection)) == (2, 2)


def rows_of_receipts(database):
    return database.execute("SELECT (SELECT count(*) FROM receipts), (SELECT count(*) FROM senders)").fetchone()


def test_a_sequence_is_a_name_and_a_number(server):
    replies = [server.post(b"tea", {"Countmin-Sequence": each}) for each in ("a 1", "a 1", "a 2", "a 1", "b 1", "a")]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 409, 200, 400]
    assert server.counts() == {"tea": 3}


def test_a_client_takes_one_receipt_for_all_its_posts(server, folder):
    with Client(server.url, "") as client:
        for posts in range(1, 4):
            client.add("tea")
            assert client["tea"] == posts
    server.stop()
    with contextlib.closing(sqlite3.connect(folder / "events.sqlite")) as database:
        assert rows_of_receipts(database) == (0, 1)
