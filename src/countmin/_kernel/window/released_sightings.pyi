from collections.abc import Sequence

from countmin._kernel.window.repeats import Repeats

def restore_released(repeats: Repeats, numbers: Sequence[int], tables: bytes) -> bool: ...
