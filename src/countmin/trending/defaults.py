"""The window that the commands and the service make of the options that they were given."""

WINDOW = 3600  # seconds
MEMORY = 32 << 20


def filled_in(window: float | None, bucket: float | None, memory: int | None) -> tuple[float, float, int]:
    """Window, bucket and memory, with a default for each None. A bucket is a minute, or a second where that fits.

    >>> [filled_in(window, None, None)[:2] for window in (None, 90, 0.5)]
    [(3600, 60), (90, 1), (0.5, 0.5)]
    """
    window = window or WINDOW
    return window, bucket or (60 if window % 60 == 0 else min(1, window)), MEMORY if memory is None else memory
