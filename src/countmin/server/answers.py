"""The answers to questions about the window, as JSON. Each is of one moment."""

from typing import Any

from countmin.report import iso_time, ranking_json, spike_json
from countmin.server.ledger import Ledger
from countmin.trending.buckets import Buckets

Json = dict[str, Any]


def top(window: Buckets, n: int, last: float | None) -> Json:
    with window.held():
        return ranking_json(window.top(n, last, allow_fewer=True), window.total_of(last))


def count(window: Buckets, key: str, last: float | None) -> Json:
    lower, upper = window.bounds(key, last)
    return {"key": key, "count": upper, "lower": lower}


def series(window: Buckets, key: str, last: float | None) -> Json:
    points = [
        {"start": iso_time(start), "count": upper, "lower": lower} for start, upper, lower in window.series(key, last)
    ]
    return {"key": key, "bucket": window.bucket, "series": points}


def spikes(ledger: Ledger) -> Json:
    with ledger.window.held():
        current, recent = ledger.alarms.current(), ledger.alarms.recent()
    return {"current": [spike_json(spike) for spike in current], "recent": [spike_json(spike) for spike in recent]}
