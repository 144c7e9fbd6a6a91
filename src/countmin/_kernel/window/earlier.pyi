from typing import final

from countmin._kernel.core.base import HashedKey
from countmin._kernel.window.ring import Ring

LEAST_HISTORY: int

@final
class EarlierBuckets:
    def __new__(
        cls, ring: Ring, oldest: int, number: int, surges: list[tuple[HashedKey | None, int, int, float]]
    ) -> EarlierBuckets: ...
