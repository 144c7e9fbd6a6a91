"""How a sketch's keys and times are spelled. A saved sketch remembers it in its metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

from countmin.readers import ReadOptions
from countmin.readers.compound import join_key, split_key
from countmin.report import iso_time

# The metadata in which sketches must agree to be merged, and what it stands for.
SETTINGS = {"ignore_case": "--ignore-case", "key_parts": "the number of --key", "dateless": "times without a date"}


def describe_input(options: ReadOptions) -> dict[str, str]:
    """The metadata of a sketch that counts with these options."""
    return {
        "columns": json.dumps(options.keys, ensure_ascii=True),
        "ignore_case": json.dumps(options.ignore_case),
        "key_parts": str(len(options.keys) or 1),
    }


@dataclass(frozen=True)
class Spelling:
    columns: Sequence[str] = ("key",)
    ignore_case: bool = False
    dateless: bool = False
    zone: tzinfo | None = None

    @classmethod
    def of(cls, metadata: Mapping[str, str], zone: tzinfo | None = None) -> Spelling:
        columns = ["key"]
        if "key_parts" in metadata:  # others may use the name "columns" for ends of their own
            with suppress(ValueError, TypeError):
                columns = [str(name) for name in json.loads(metadata.get("columns", ""))]
        columns = [f"field {name}" if name.isdigit() else name for name in columns] if len(columns) > 1 else ["key"]
        return cls(columns, metadata.get("ignore_case") == "true", metadata.get("dateless") == "true", zone)

    def parts(self, key: str | int) -> list[str]:
        """A key's text in each of `columns`."""
        width = len(self.columns)
        return [str(key)] if width == 1 else (split_key(str(key)) + [""] * width)[:width]

    def json_key(self, key: str | int) -> str | int | list[str]:
        return key if len(self.columns) == 1 else self.parts(key)

    def keys_of(self, arguments: Sequence[str]) -> list[str]:
        """The keys that a user means. A compound key is as many arguments as it has parts, or one with tabs."""
        texts = [text.casefold() for text in arguments] if self.ignore_case else list(arguments)
        if (width := len(self.columns)) == 1:
            return texts
        if all(text.count("\t") == width - 1 for text in texts):
            return [join_key(text.split("\t")) for text in texts]
        if len(texts) % width:
            raise ValueError(f"each key of this sketch has {width} parts; give {', '.join(self.columns)} for each")
        return [join_key(texts[start : start + width]) for start in range(0, len(texts), width)]

    def time(self, seconds: float) -> str:
        """ISO 8601 with an offset, or only the time of day if the input had no dates."""
        return (
            datetime.fromtimestamp(seconds, UTC).time().isoformat() if self.dateless else iso_time(seconds, self.zone)
        )

    def json_interval(self, start: float | None, end: float | None) -> dict[str, str]:
        """An answer's `start` and `end`, if it has them."""
        return {} if start is None or end is None else {"start": self.time(start), "end": self.time(end)}

    def interval(self, start: float, end: float) -> str:
        """For people: the date and the offset are given once where they are the same."""
        first, last = (self.time(seconds).replace("T", " ") for seconds in (start, end))
        if not self.dateless and first[-6:] == last[-6:]:
            first, last = first[:-6], f"{last[:-6].removeprefix(first[:11])} {last[-6:]}"
        return f"{first} to {last}"
