"""A history whose zone's rules change after its days were stored."""

import os
import subprocess
import sys
from collections import Counter
from zoneinfo import ZoneInfo

import pytest
from history.pasts import DAY, HOUR, at

from countmin import FormatError, History
from countmin.history import partials
from countmin.text import zones
from countmin.timeline import calendar

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ZONE = "Asia/Almaty"
CHANGES = {  # zones that stand for its rules, before and after
    "an hour back": ("Asia/Dhaka", "Asia/Karachi"),
    "an hour ahead": ("Asia/Karachi", "Asia/Dhaka"),
    "half an hour": ("Asia/Dhaka", "Asia/Kolkata"),
}


@pytest.fixture
def use_rules_of(monkeypatch):
    return lambda name: monkeypatch.setattr(calendar, "zone_named", lambda zone: ZoneInfo(name))


@pytest.mark.parametrize("on_a_worker", [False, True])
@pytest.mark.parametrize("change", CHANGES)
def test_stored_days_keep_their_bounds(tmp_path, use_rules_of, change, on_a_worker):
    before, after = CHANGES[change]
    start = at("2024-03-04", before)
    History(tmp_path, timezone=ZONE)
    use_rules_of(before)
    with History(tmp_path) as history:
        history.update(["tea"] * 48, at=[start + hour * HOUR for hour in range(48)], users=range(48))
    use_rules_of(after)
    history = History(tmp_path)
    assert history.estimate("tea", day="2024-03-04") == 24
    assert history.interval(since="2024-03-05", until="2024-03-06") == (start + DAY, start + 2 * DAY)
    assert [point.count for point in history.series("tea", step="1h")] == [1] * 48

    times = [start + quarter * HOUR / 4 for quarter in range(4 * 24 * 4)]

    def count(into):
        into.update(["milk"] * len(times), at=times)
        into.add("tea", at=start, user=0)

    if on_a_worker:
        files = partials.count_in_copy(partials.blank_copy(history, start, start + 4 * DAY), count)
        partials.add_all(history, ((0, *file) for file in files))
    else:
        count(history)
    history.close()
    assert history["tea"] == 48
    assert [point.count for point in history.series("milk")][:2] == [96, 96]
    for step in ("1h", "1d"):
        for ranking in history.rankings(step=step):
            exact = sum(ranking.start <= time < ranking.end for time in times)
            assert Counter({entry.key: entry.count for entry in ranking})["milk"] == exact
    assert history.interval(day="2024-03-06") == (start + 2 * DAY, at("2024-03-07", after))
    assert set(Counter(file.name[:10] for file in tmp_path.glob("*.day.*")).values()) == {1}


def test_a_machine_without_a_zone_database_opens_it(tmp_path):
    with History(tmp_path, timezone=ZONE) as history:
        history.add("tea", at="2024-03-04")
    program = f"import countmin; assert countmin.History({str(tmp_path)!r}).estimate('tea', day='2024-03-04') == 1"
    assert subprocess.run([sys.executable, "-c", program], env=os.environ | {"PYTHONTZPATH": ""}).returncode == 0


def test_a_zone_that_is_unknown_here_is_no_damage(tmp_path, monkeypatch):
    History(tmp_path, timezone=ZONE)
    monkeypatch.setattr("zoneinfo.ZoneInfo", {}.__getitem__)
    zones._zone_of_text.cache_clear()
    with pytest.raises(FormatError, match="which this machine does not know; upgrade tzdata"):
        History(tmp_path)
