"""The window that the library, the commands and the service make of the options that they were given."""

from countmin.text.units import parse_duration

WINDOW = 3600  # seconds
MEMORY = 32 << 20
MOST_BUCKETS = 120  # in a long window; with the default memory, each then has room for keys of 4 KiB
LEAST_BUCKETS = 10
_ROUND = "1s 2s 5s 10s 15s 30s 1m 2m 5m 10m 15m 30m 1h 2h 3h 6h 12h 1d 2d 3d 5d 7d 10d 30d"
_ROUND_LENGTHS = [parse_duration(length) for length in _ROUND.split()]


def default_bucket(window: float) -> float:
    """The seconds of a bucket, for a window of this many.

    Up to two hours, a window that is no whole number of minutes has seconds, and one of ten minutes or more has
    minutes. Any other has the shortest round length that divides it into 10 to 120 buckets. Where none does, it has a
    hundred buckets, or ten if it is under ten seconds.

    >>> [default_bucket(parse_duration(window)) for window in ("500ms", "1m", "5m", "2h", "1d", "7d", "30d", "127m")]
    [0.05, 1.0, 5.0, 60, 900.0, 7200.0, 21600.0, 76.2]
    """
    if LEAST_BUCKETS * 60 <= window <= MOST_BUCKETS * 60 and window % 60 == 0:
        return 60
    if LEAST_BUCKETS <= window <= MOST_BUCKETS * 60 and window % 1 == 0 and window % 60:
        return 1
    for length in _ROUND_LENGTHS:
        if window % length == 0 and LEAST_BUCKETS <= window / length <= MOST_BUCKETS:
            return length
    return window / 100 if window > LEAST_BUCKETS else min(max(window / LEAST_BUCKETS, 0.001), window)


def filled_in(window: float | None, bucket: float | None, memory: int | None) -> tuple[float, float, int]:
    """Window, bucket and memory, with a default for each None."""
    window = window or WINDOW
    return window, bucket or default_bucket(window), MEMORY if memory is None else memory
