import importlib.util
import os
import signal
import time
from pathlib import Path

import pytest
from hypothesis import settings
from prerequisites import leave_out

from countmin._kernel.core import clock

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A job in the background ignores Ctrl-C, and so would every command that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the same for nohup


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets. They are not ours to ship, so tests that need them are left out without it."""
    folder = os.environ.get("COUNTMIN_DATA")
    if not folder or not Path(folder).is_dir():
        leave_out("COUNTMIN_DATA does not name a folder of real data sets")
    return Path(folder)


class Machine:
    """Time has got to `now`, and the machine's clock shows that plus `error`."""

    def __init__(self):
        self.now, self.error = 1_700_049_630.0, 0
        self._started = time.time() - time.monotonic()

    def time(self):
        return self.now + self.error

    def monotonic(self):
        return self.now - self._started


@pytest.fixture
def machine(monkeypatch):
    """A machine whose time the test sets. To set it back is a step of the clock that has lasted."""
    machine = Machine()
    monkeypatch.setattr(clock, "time", machine)
    yield machine
    machine.error = 0
    for _ in range(2):  # so that no step is left in doubt, or followed
        machine.now += 1000
        clock.now()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    from kafka.brokers import Broker, lacking

    if reason := lacking() or (not importlib.util.find_spec("confluent_kafka") and "it needs countmin[kafka]"):
        leave_out(reason)
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker
