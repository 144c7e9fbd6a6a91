"""The server's own figures, for Prometheus and the dashboard. No key is ever a label."""

import collections
import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from countmin.server.batch import Tally
from countmin.trending.buckets import Buckets

RATE_SECONDS = 60


class Metrics:
    def __init__(self, window: Buckets) -> None:
        self.registry = registry = CollectorRegistry()
        self._process = ProcessCollector(registry=registry)
        events = Counter("countmin_events", "Events since the start, by outcome.", ["outcome"], registry=registry)
        self._events = [events.labels(outcome) for outcome in Tally._fields]
        self.replays = Counter("countmin_replays", "Retries that were answered, not counted.", registry=registry)
        self.refusals = Counter("countmin_refusals", "Refused requests, by status.", ["status"], registry=registry)
        self.latency = Histogram("countmin_post_seconds", "Time to answer POST /events.", registry=registry)
        self.writable = Gauge("countmin_writable", "1 unless the last write to disk failed.", registry=registry)
        self.disk = Gauge("countmin_disk_bytes", "Size of the database and its log.", registry=registry)
        total = Gauge("countmin_window_count", "Sum of the counts in the window.", registry=registry)
        total.set_function(lambda: window.total)
        Gauge("countmin_window_bytes", "Memory of the window.", registry=registry).set(window.nbytes)
        self.spikes = Gauge("countmin_spikes", "Keys that spike in the current bucket.", registry=registry)
        self._seconds: collections.deque[tuple[int, int]] = collections.deque(
            maxlen=RATE_SECONDS + 1
        )  # events by second
        self._since = int(time.monotonic())

    def restart_rates(self) -> None:
        self._since = int(time.monotonic()) + 1

    def observe(self, tally: Tally) -> None:
        for counter, events in zip(self._events, tally, strict=True):
            counter.inc(events)
        second = int(time.monotonic())
        if self._seconds and self._seconds[-1][0] == second:
            self._seconds[-1] = second, self._seconds[-1][1] + tally.accepted
        else:
            self._seconds.append((second, tally.accepted))

    def rates(self) -> list[int]:
        """The events accepted in each whole second of the last minute, or since the start."""
        now, known = int(time.monotonic()), dict(self._seconds.copy())
        return [known.get(second, 0) for second in range(max(now - RATE_SECONDS, self._since), now)]

    def resident_bytes(self) -> float | None:
        """The process's memory, where the system tells."""
        found = (family for family in self._process.collect() if family.name == "process_resident_memory_bytes")
        return next((family.samples[0].value for family in found), None)
