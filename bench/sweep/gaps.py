"""One timing beside that of its neighbour."""

from dataclasses import dataclass
from typing import ClassVar

UNNOTICED = 0.001  # seconds; a neighbour counts as at least this slow, so that no gap is made of microseconds


@dataclass(frozen=True)
class Gap:
    HEADER: ClassVar = ("What", "Rows", "ms", "Beside", "Its ms", "Times as long")

    name: str
    rows: int
    seconds: float
    neighbour: str
    neighbours_seconds: float

    @property
    def ratio(self) -> float:
        return self.seconds / max(self.neighbours_seconds, UNNOTICED)

    def cells(self) -> tuple[str, ...]:
        own, theirs = (f"{seconds * 1e3:,.1f}" for seconds in (self.seconds, self.neighbours_seconds))
        return f"`{self.name}`", f"{self.rows:,}", own, f"`{self.neighbour}`", theirs, f"{self.ratio:.1f}"
