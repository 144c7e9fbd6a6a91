"""A post that is made again counts once, whatever has happened in between."""

import pytest
from server.ledgers import START
from server.running import DAY, HOUR, YEAR, Running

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
