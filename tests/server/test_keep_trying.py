"""The loop through which a client makes every request again, on a clock that only its pauses move."""

from types import SimpleNamespace

import pytest

from countmin.client import connection
from countmin.client.connection import ServiceError, TemporaryError, keep_trying


class Outage:
    """A request that fails for some seconds, and a record of what the loop did about it."""

    def __init__(self, monkeypatch, seconds, retry_after=0):
        self.now, self.end, self.retry_after = 0.0, seconds, retry_after
        self.pauses, self.news = [], []
        monkeypatch.setattr(connection, "time", SimpleNamespace(monotonic=lambda: self.now, sleep=self.sleep))

    def sleep(self, seconds):
        self.pauses.append(seconds)
        self.now += seconds

    def request(self):
        if self.now >= self.end:
            return "answer"
        error = TemporaryError("away")
        error.retry_after = self.retry_after
        raise error

    def run(self, patience, **options):
        news = {
            "on_outage": lambda error: self.news.append(str(error)),
            "on_recovery": lambda: self.news.append("back"),
        }
        return keep_trying(self.request, patience, **news, **options)


def test_pauses_grow_to_a_second_and_an_outage_is_told_once(monkeypatch):
    outage = Outage(monkeypatch, 10)
    assert (outage.run(60), outage.news) == ("answer", ["away", "back"])
    for number, pause in enumerate(outage.pauses):
        longest = min(0.05 * 2**number, 1)
        assert longest / 2 <= pause <= longest


def test_a_request_that_succeeds_at_once_is_no_news(monkeypatch):
    outage = Outage(monkeypatch, 0)
    assert (outage.run(60), outage.news, outage.pauses) == ("answer", [], [])


@pytest.mark.parametrize(("patience", "urgent_from"), [(0, 0), (3, 0), (3, 100)])
def test_patience_runs_from_the_first_urgent_try(monkeypatch, patience, urgent_from):
    outage = Outage(monkeypatch, 1000)
    with pytest.raises(TemporaryError, match="away"):
        outage.run(patience, is_urgent=lambda: outage.now >= urgent_from)
    latest_start = urgent_from + 1 if urgent_from else 0  # a pause may be under way then
    assert urgent_from + patience <= round(outage.now, 6) <= latest_start + patience


def test_the_pause_that_the_service_asks_for_is_kept(monkeypatch):
    outage = Outage(monkeypatch, 6, retry_after=5)
    assert (outage.run(60), outage.pauses) == ("answer", [5, 5])


def test_a_refusal_is_not_tried_again():
    tries = []

    def refused():
        tries.append(1)
        raise ServiceError("no", 400)

    with pytest.raises(ServiceError, match="no"):
        keep_trying(refused, 60)
    assert tries == [1]
