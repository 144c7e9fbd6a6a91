from datetime import timedelta

import numpy as np
import pytest

from countmin.text.units import parse_duration, parse_size


@pytest.mark.parametrize(
    ("text", "size"), [("64mb", 64 * 10**6), (" 2 GiB", 2 << 30), ("10k", 10_000), ("512B", 512), (1e6, 10**6)]
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("size", ["", "MB", "-1MB", "1,5MB", "1iB", 1.5, float("nan"), float("inf"), None, True])
def test_what_is_no_size(size):
    with pytest.raises((TypeError, ValueError), match="size"):
        parse_size(size)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1.5h", 5400),
        ("2 days", 172_800),
        ("1m 30s", 90),
        (timedelta(hours=1), 3600),
        (np.timedelta64(120 * 10**9, "ns"), 120),
    ],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("duration", ["", "0s", "-5m", "1h30", "1 month", float("nan"), None])
def test_what_is_no_duration(duration):
    with pytest.raises((TypeError, ValueError), match="duration"):
        parse_duration(duration)
