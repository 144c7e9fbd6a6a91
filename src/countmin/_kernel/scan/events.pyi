from collections.abc import Callable

from _typeshed import ReadableBuffer

def pick_events(
    data: ReadableBuffer, lead: bytes, longest: int, now: float, start_of_day: Callable[[bytes], float]
) -> tuple[int, int, bytes, bytes | None, bytes | None, bytes | None, bytes | None, float, float]: ...
