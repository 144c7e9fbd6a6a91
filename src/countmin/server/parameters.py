"""A request's query parameters, checked."""

import re
from reprlib import repr as brief
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from countmin.server.limits import LONGEST_KEY, LONGEST_LIST, key_too_long
from countmin.units import format_duration, parse_duration

_LONGEST_DURATION = 64  # characters


class Parameters:
    def __init__(self, request: Request) -> None:
        # Starlette's own parser replaces stray bytes, and the keys that hold them could not be asked for.
        query: str = request.scope["query_string"].decode(errors="surrogateescape")
        pairs = parse_qsl(query, keep_blank_values=True, errors="surrogateescape")
        self._values = dict(pairs)
        if len(self._values) < len(pairs):
            raise HTTPException(400, "a parameter is given twice; give each once, and write & in a key as %26")

    def key(self) -> str:
        if "key" not in self._values:
            raise HTTPException(400, "the key is missing; ask like ?key=green%20tea")
        if len(self._values["key"].encode(errors="surrogateescape")) > LONGEST_KEY:
            raise key_too_long("?key=")
        return self._values["key"]

    def n(self, default: int = 10, most: int = LONGEST_LIST) -> int:
        text = self._values.get("n") or str(default)
        if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise HTTPException(400, f"n must be a whole number from 1 to {most}, not {brief(text)}")
        return int(text)

    def last(self, window: float) -> float | None:
        if not (text := self._values.get("last")):
            return None
        try:
            seconds = parse_duration(text if len(text) <= _LONGEST_DURATION else brief(text))
        except ValueError as error:
            raise HTTPException(400, f"last: {error}") from None
        if round(seconds, 6) > window:
            raise HTTPException(400, f"last={text} is longer than the window of {format_duration(window)}; shorten it")
        return min(seconds, window)
