"""How a sketch's keys, counts and times are written."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal

from countmin import Rules
from countmin.keys.compound import split_key
from countmin.timeline.encoding import Notation

Interval = tuple[float, float]  # in epoch seconds


@dataclass(frozen=True)
class Spelling(Notation):
    """Writes keys as their parts, counts with their decimals, and times in the zone of the output."""

    rules: Rules
    zone: tzinfo | None = None
    rows_are_dateless: bool = False

    @property
    def dateless(self) -> bool:
        return self.rows_are_dateless or self.rules.dateless

    @property
    def columns(self) -> list[str]:
        """A heading for each part of a key."""
        names = self.rules.columns
        return [f"field {name}" if name.isdigit() else name for name in names] if len(names) > 1 else ["key"]

    def parts(self, key: str | int) -> list[str]:
        """A key's text in each of `columns`."""
        width = len(self.columns)
        return [str(key)] if width == 1 else (split_key(str(key)) + [""] * width)[:width]

    def json_key(self, key: str | int) -> str | int | list[str]:
        return key if len(self.columns) == 1 else self.parts(key)

    def amount(self, units: int) -> int | Decimal:
        return self.rules.amount(units)

    def json_amount(self, units: float) -> float:
        return units / 10**self.rules.decimals if self.rules.decimals else units

    def time(self, seconds: float) -> str:
        """ISO 8601 with an offset, or only the time of day if the input had no dates."""
        return datetime.fromtimestamp(seconds, UTC).time().isoformat() if self.dateless else super().time(seconds)

    def json_interval(self, interval: Interval | None) -> dict[str, str]:
        """An answer's `start` and `end`, if it has them."""
        return {} if interval is None else {"start": self.time(interval[0]), "end": self.time(interval[1])}

    def interval(self, start: float, end: float) -> str:
        """For people: the date and the offset are given once where they are the same."""
        first, last = (self.time(seconds).replace("T", " ") for seconds in (start, end))
        if not self.dateless and first[-6:] == last[-6:]:
            first, last = first[:-6], f"{last[:-6].removeprefix(first[:11])} {last[-6:]}"
        return f"{first} to {last}"
