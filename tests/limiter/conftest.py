import pytest

from countmin._kernel.limiter import periods


@pytest.fixture
def clock(machine, monkeypatch):
    """A machine whose time the test sets, at the start of an hour."""
    machine.now = 1_700_049_600.0 + 10**9 // 3600 * 3600
    monkeypatch.setattr(periods, "time", machine)
    return machine


@pytest.fixture
def path(tmp_path):
    return tmp_path / "api.limit"
