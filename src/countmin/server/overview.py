"""Everything that the dashboard shows, in one answer."""

import functools
import math
import time

from countmin.server import answers
from countmin.server.answers import Json
from countmin.server.ledger import Ledger
from countmin.server.metrics import Metrics
from countmin.server.writer import Writer
from countmin.trending.buckets import Buckets
from countmin.units import format_duration

ROWS, MOST_ROWS = 20, 100
CELLS = 60  # the most points in a chart
_PERIODS = (10, 60, 300, 900, 3600, 6 * 3600, 86400, 7 * 86400)


class Overview:
    def __init__(self, ledger: Ledger, writer: Writer, metrics: Metrics) -> None:
        self._ledger, self._window, self._writer, self._metrics = ledger, ledger.window, writer, metrics
        self._step = math.ceil(len(self._window.numbers) / CELLS)
        self._shared = functools.lru_cache(maxsize=8)(self._lists)

    def answer(self, n: int, last: float | None, key: str | None) -> Json:
        """Screens that show the same list share one pass a second. Without `key`, the hottest one is looked up."""
        answer: Json = self._shared(n, last, int(time.monotonic())) | {
            "rates": self._metrics.rates(),
            "resident": self._metrics.resident_bytes(),
            "trouble": self._writer.trouble,
        }
        if key is None:
            key = next((each["key"] for each in answer["spikes"]["current"] + answer["top"]["entries"]), None)
        if key is not None:
            with self._window.held():
                answer["lookup"] = answers.count(self._window, key, last) | {
                    "course": self._window.course(key, self._step)
                }
        return answer

    def _lists(self, n: int, last: float | None, _second: int) -> Json:
        window = self._window
        with window.held():
            period = window.numbers_of(last)
            lag = max(len(period) // 12, 1)
            earlier = range(max(period.start - lag, window.numbers.start), period.stop - lag)
            leaders = window.leaders_of(earlier, MOST_ROWS) if earlier else []
            places = {key: place for place, key in enumerate(leaders, 1)}
            top = answers.top(window, n, last)
            for entry in top["entries"]:
                entry["was"] = places.get(entry["key"])
                entry["course"] = [upper for _, upper in window.course(entry["key"], self._step)]
            return {
                "top": top,
                "compared": format_duration(lag * window.bucket) if leaders else None,
                "spikes": {name: found[:MOST_ROWS] for name, found in answers.spikes(self._ledger).items()},
                "window": format_duration(window.window),
                "periods": _periods(window),
                "cell": self._step * window.bucket,
                "step": format_duration(self._step * window.bucket),
                "cells": math.ceil(len(period) / self._step),
                "total": window.total,
                "late": window.late,
                "future": window.future,
                "memory": window.nbytes,
            }


def _periods(window: Buckets) -> list[str]:
    """Round lengths that are whole buckets, and the window."""
    fitting = [length for length in _PERIODS if length < window.window and not round(length / window.bucket, 6) % 1]
    return [format_duration(length) for length in sorted({window.bucket, *fitting[-3:], window.window})]
