"""The server's own figures, for Prometheus. No key is ever a label."""

import contextlib
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from countmin.server.boards.registry import Boards
from countmin.text.units import format_duration


class Metrics(Collector):
    """Collecting waits for the windows' locks."""

    def __init__(self, boards: Boards) -> None:
        self._boards = boards
        self.registry = registry = CollectorRegistry()
        self._process = ProcessCollector(registry=registry)
        self.refusals = Counter("countmin_refusals", "Refused requests, by `status`.", ["status"], registry=registry)
        self.latency = Histogram("countmin_post_seconds", "Time to answer a post.", ["board"], registry=registry)
        registry.register(self)

    def forget(self, board: str) -> None:
        with contextlib.suppress(KeyError):
            self.latency.remove(board)

    def collect(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"countmin_{name}", meaning, labels=["board", *labels])

        events = CounterMetricFamily(
            "countmin_events", "Events since the start, by `outcome`.", labels=["board", "outcome"]
        )
        replays = CounterMetricFamily("countmin_replays", "Retries that were answered, not counted.", labels=["board"])
        writable = gauge("writable", "1 unless the last write to disk failed.")
        disk = gauge("disk_bytes", "Size of the board's files.")
        spikes = gauge("spikes", "Keys that surge now in the shortest window, and are not hidden.")
        surge = gauge("traffic_surge", "1 while all traffic surges in the shortest window.")
        totals = gauge("window_events", "Sum of the counts in the window.", "window")
        memory = gauge("window_bytes", "Memory of the window.", "window")
        once_per = gauge("once_per_seconds", "For how long the window really leaves a user's repeats out.", "window")
        lag = gauge("lag_messages", "Messages of a topic that are still to come, as its sender last said.", "source")
        lag_age = gauge(
            "lag_age_seconds", "How long ago the brokers told the sender that, or else the server started.", "source"
        )
        for board in self._boards:
            name = [board.name]
            for source, (messages, as_of) in board.activity.lags.items():
                lag_age.add_metric([*name, source], time.monotonic() - as_of)
                if messages is not None:
                    lag.add_metric([*name, source], messages)
            for outcome in ("accepted", "late", "repeats"):
                events.add_metric([*name, outcome], getattr(board.activity.total, outcome))
            replays.add_metric(name, board.activity.replays)
            writable.add_metric(name, board.trouble is None)
            disk.add_metric(name, board.folder.disk_bytes())
            keys = [each.key for each in board.windows[0].spikes(total=True, allow_fewer=True)]
            spikes.add_metric(name, sum(key is not None and not board.hidden.hides(key) for key in keys))
            surge.add_metric(name, None in keys)
            for window in board.windows:
                labels = [*name, format_duration(window.window)]
                totals.add_metric(labels, window.total)
                memory.add_metric(labels, window.nbytes)
                once_per.add_metric(labels, window.once_per if (span := window.shorter_once_per) is None else span)
        yield from (events, replays, writable, disk, spikes, surge, totals, memory, once_per, lag, lag_age)

    def resident_bytes(self) -> float | None:
        """The process's memory, where the system tells."""
        found = (family for family in self._process.collect() if family.name == "process_resident_memory_bytes")
        return next((family.samples[0].value for family in found), None)
