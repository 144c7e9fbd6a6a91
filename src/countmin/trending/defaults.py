"""The window that the library, the commands and the service make of the options that they were given."""

from countmin.text.units import HOUR, MINUTE, parse_duration

WINDOW = HOUR  # seconds
MEMORY = 32 << 20  # bytes
MOST_BUCKETS = 120  # in a long window; with the default memory, each then has room for keys of 4 KiB
LEAST_BUCKETS = 10
_ROUND = "1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 3d 5d 7d 10d 30d"
_ROUND_LENGTHS = [parse_duration(length) for length in _ROUND.split()]


def default_bucket(window: float) -> float:
    """Return the default length of a bucket for a window of this length. Both are in seconds.

    The first of these rules that applies decides:

    - A window of whole minutes, from ten minutes to two hours, has buckets of a minute.
    - A window of whole seconds but not whole minutes, from ten seconds to two hours, has buckets of a second.
    - A window has the shortest round length that divides it into 10 to 120 buckets.
    - A window has a hundred buckets, or ten if it is of ten seconds or less. None is under a millisecond.

    >>> [default_bucket(parse_duration(window)) for window in ("500ms", "1m", "5m", "2h", "1d", "7d", "30d", "127m")]
    [0.05, 1.0, 5.0, 60, 900.0, 7200.0, 21600.0, 76.2]
    """
    if window % MINUTE == 0 and LEAST_BUCKETS * MINUTE <= window <= MOST_BUCKETS * MINUTE:
        return MINUTE
    if window % 1 == 0 and window % MINUTE != 0 and LEAST_BUCKETS <= window <= MOST_BUCKETS * MINUTE:
        return 1
    for length in _ROUND_LENGTHS:
        if window % length == 0 and LEAST_BUCKETS <= window / length <= MOST_BUCKETS:
            return length
    if window > LEAST_BUCKETS:
        return window / 100
    return min(max(window / LEAST_BUCKETS, 0.001), window)


def filled_in(window: float | None, bucket: float | None, memory: int | None) -> tuple[float, float, int]:
    """Return the window, the bucket and the memory, with a default for each None."""
    window = window or WINDOW
    return window, bucket or default_bucket(window), MEMORY if memory is None else memory
