from datetime import datetime
from typing import Any, final

from countmin._kernel.core.base import SketchBase
from countmin._kernel.window.ring import Ring

@final
class ClockedRing(Ring):
    clock: int
    paused: bool

class TimedBase(SketchBase):
    def add(
        self, key: Any, count: int = 1, at: float | datetime | None = None, *, user: str | bytes | int | None = None
    ) -> None: ...
