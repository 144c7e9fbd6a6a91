"""Feeds a server simulated searches: a window's worth at once, then as time passes."""

import collections
import contextlib
import threading
import time
from collections.abc import Iterator

import msgspec

from countmin.server.bodies import Form
from countmin.server.service import Service
from countmin.simulation import SURGES, Simulator

RATE = 400  # searches a second
MOST_SEARCHES = 1_500_000  # in a window, which keeps the start short
PAUSE = 0.1


@contextlib.contextmanager
def simulated_searches(service: Service) -> Iterator[None]:
    window, writer = service.ledger.window, service.writer
    scale = window.window / 3600
    surges = [surge._replace(start=surge.start * scale, length=surge.length * scale) for surge in SURGES]
    simulator = Simulator(min(RATE, MOST_SEARCHES / window.window), surges=surges, period=window.window)
    began = time.time() - window.window  # so the last surge is under way when the page opens
    stop = threading.Event()

    def feed(start: float, end: float) -> None:
        counts = collections.Counter(simulator.searches(start - began, end - began))
        events = [{"key": key, "count": count, "time": (start + end) / 2} for key, count in counts.items()]
        writer.submit(bytearray(msgspec.json.encode(events)), Form(is_json=True)).result()

    def keep_feeding(moment: float) -> None:
        while not stop.wait(PAUSE):
            searches = simulator.searches(moment - began, (moment := min(time.time(), moment + 1)) - began)
            writer.submit(bytearray("\n".join(searches).encode()), Form()).exception()

    now = began + window.window
    for start in map(window.start_of, window.numbers):
        feed(start, min(start + window.bucket, now))
    service.metrics.restart_rates()
    feeder = threading.Thread(target=keep_feeding, args=(now,), name="demo", daemon=True)
    feeder.start()
    try:
        yield
    finally:
        stop.set()
        feeder.join()
