"""Alarms: surges that are planted in several kinds of simulated traffic, and real traffic."""

from collections.abc import Iterator

from bench.alarms import days, mixes, packets, planted, real
from bench.harness import Table, real_data


def run() -> Iterator[Table]:
    yield planted.jumps()
    yield planted.climbs()
    yield mixes.after_others()
    yield packets.weighted()
    yield days.fortnight()
    if data := real_data():
        table = Table("`countmin spikes` on real traffic, with default thresholds", ["Measure", "Result", "Target"])
        real.web_requests(table, data / "web-requests")
        real.tweets(table, data / "tweet-volumes")
        yield table
