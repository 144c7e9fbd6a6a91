"""Exact counts by hour and day, worked out without the library's calendar, and a history for the golden folder."""

import random
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from streams import zipf

from countmin import History

HOUR, DAY = 3600, 86400


def at(text, zone="UTC"):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


class Truth:
    """An event is (key, count, time, user, group)."""

    def __init__(self, zone, events):
        self.zone, self.events = ZoneInfo(zone), events

    def local(self, time):
        return datetime.fromtimestamp(time, self.zone)

    def midnight(self, time, days=0):
        day = self.local(time).date() + timedelta(days)
        return datetime(day.year, day.month, day.day, tzinfo=self.zone).timestamp()

    def counts(self, start, end, group=None):
        """A user counts once for a key in each day that the period touches."""
        counts, seen = Counter(), set()
        for key, count, time, user, its_group in self.events:
            if start <= time < end and group in (None, its_group):
                pair = key, user, user and self.local(time).date()
                counts[key] += count * (user is None or pair not in seen)
                seen.add(pair)
        return +counts


def events_over(start, days, size, seed, users=True):
    """In order, but that a tenth come late, by up to ten days."""
    rng, events = random.Random(seed), []
    for number, key in enumerate(zipf(size, 300, seed)):
        time = start + number * days * DAY / size - (rng.uniform(0, 10 * DAY) if rng.random() < 0.1 else 0)
        user = f"u{rng.randrange(8)}" if users and rng.random() < 0.3 else None
        key += "-with-a-long-tail" * key.endswith("7")
        events.append((key, 1 if user else rng.choice([1, 1, 5]), time, user, rng.choice(["north", "south", None])))
    return events


def add_all(history, events):
    keys, counts, times, users, groups = map(list, zip(*events, strict=True))
    history.update(keys, counts, times, users=users, groups=groups)


GOLDEN_ZONE = "Asia/Kathmandu"


def golden_events():
    """They take no random numbers, so they are the same with every release of NumPy."""
    start = at("2025-01-01", GOLDEN_ZONE)
    times = [start + day * DAY + hour * HOUR for day, hour in ((0, 5), (50, 0), (50, 23), (51, 7))]
    return [
        (f"键{row * row % 1201 if row % 3 else row % 5}", 1, time + row, f"u{row % 7}" if row < 90 else None, group)
        for time, rows in zip(times, (40, 3000, 40, 40), strict=True)
        for row in range(rows)
        for group in [("north", "south", None, None)[row % 4]]
    ]


def write_golden(folder):
    """From format 2 on, some of its events still wait."""
    with History(folder, timezone=GOLDEN_ZONE, memory="512KiB", seed=7) as history:
        events = golden_events()
        add_all(history, events[:2000] + events[3000:])
        history.flush()
        add_all(history, events[2000:3000])
        history.metadata["source"] = "a test"
        history._commit(patience=0)
        history._drop_changes()


def recorded_logs():
    """The texts of the two files in `format-1-recorded`. The second has more than 64 KiB."""
    start = 1_741_046_400
    return [
        "t,q,u\n" + "".join(f"{start + day * DAY + row},q{row % 3},user {row}\n" for row in range(size))
        for day, size in enumerate((40, 3000))
    ]
