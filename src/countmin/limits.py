"""Storages for the package `limits`, and so for Flask-Limiter and slowapi, which all workers of a machine share.

Importing this module adds the URIs `countmin:///FOLDER?memory=32MiB`, and `async+countmin:///FOLDER` for asyncio.
"""

import time
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from countmin._kernel.limiter.periods import Periods
from countmin.errors import missing_extra
from countmin.limiter.folder import LimiterFolder
from countmin.text.units import MICROS_PER_SECOND

try:
    from limits.aio.storage import base as asynchronous
    from limits.errors import ConfigurationError
    from limits.limits import TIME_TYPES
    from limits.storage import base as synchronous
except ImportError as error:
    raise missing_extra("limits", error) from None

__all__ = ["AsyncStorage", "Storage"]

_ERRORS = (OSError, ValueError)


def _folder_of(uri: str, options: dict[str, Any]) -> LimiterFolder:
    """Open the folder that a URI names. `memory` may be in its query or among the options."""
    parts = urlsplit(uri)
    given = dict(parse_qsl(parts.query, keep_blank_values=True)) | options
    if parts.netloc or not parts.path.startswith("/"):
        raise ConfigurationError(f"{uri} names no folder; give its whole path, as in {parts.scheme}:///run/shop/limits")
    if unknown := given.keys() - {"memory"}:
        raise ConfigurationError(f"countmin's storage has no option {min(unknown)!r}; its only option is memory")
    return LimiterFolder(unquote(parts.path), given.get("memory", "32MiB"))


class Storage(synchronous.Storage, synchronous.SlidingWindowCounterSupport):
    """Serves the strategies "fixed-window" and "sliding-window-counter", from one file for each length of window."""

    STORAGE_SCHEME = ["countmin"]  # noqa: RUF012  # as `limits` declares it

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        self._files = _folder_of(uri, options)
        super().__init__(uri, wrap_exceptions=wrap_exceptions)

    @property
    def base_exceptions(self) -> tuple[type[Exception], ...]:
        return _ERRORS

    def _file_of(self, key: str) -> Periods:
        """Return the file of a key's window. `limits` ends each key with the window's length, such as "/5/minute"."""
        *_, multiple, unit = ["", "", *key.split("/")]
        if not (multiple.isdecimal() and unit in TIME_TYPES):
            raise ValueError(f"the key {key!r} does not end with the length of its window, such as /1/minute")
        return self._files[int(multiple) * TIME_TYPES[unit].seconds]

    def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        return self._files[expiry].add(key, amount)

    def get(self, key: str) -> int:
        _, current, _ = self._file_of(key).standing(key)
        return current

    def get_expiry(self, key: str) -> float:
        _, current, left = self._file_of(key).standing(key)
        return time.time() + (left / MICROS_PER_SECOND if current else 0)

    def clear(self, key: str) -> None:
        self._file_of(key).clear(key)

    def acquire_sliding_window_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        file = self._files[expiry]
        just_under_one = file.length - 1  # `limits` rounds the last window's share down
        return file.hit(key, amount, limit, just_under_one)[0]

    def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        previous, current, left = self._files[expiry].standing(key)
        seconds_left = left / MICROS_PER_SECOND
        return previous, seconds_left if previous else 0.0, current, seconds_left + expiry

    def clear_sliding_window(self, key: str, expiry: int) -> None:
        self._files[expiry].clear(key)

    def check(self) -> bool:
        return True  # a file that is open cannot go away

    def reset(self) -> None:
        for file in self._files.open_all():
            file.reset()


class AsyncStorage(asynchronous.Storage, asynchronous.SlidingWindowCounterSupport):
    """The same for asyncio. A check waits for no socket or disk, so it runs on the event loop itself."""

    STORAGE_SCHEME = ["async+countmin"]  # noqa: RUF012  # as `limits` declares it

    def __init__(self, uri: str, wrap_exceptions: bool = False, **options: Any) -> None:
        self._storage = Storage(uri, **options)
        super().__init__(uri, wrap_exceptions=wrap_exceptions)

    @property
    def base_exceptions(self) -> tuple[type[Exception], ...]:
        return _ERRORS

    async def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        return self._storage.incr(key, expiry, amount)

    async def get(self, key: str) -> int:
        return self._storage.get(key)

    async def get_expiry(self, key: str) -> float:
        return self._storage.get_expiry(key)

    async def clear(self, key: str) -> None:
        self._storage.clear(key)

    async def acquire_sliding_window_entry(self, key: str, limit: int, expiry: int, amount: int = 1) -> bool:
        return self._storage.acquire_sliding_window_entry(key, limit, expiry, amount)

    async def get_sliding_window(self, key: str, expiry: int) -> tuple[int, float, int, float]:
        return self._storage.get_sliding_window(key, expiry)

    async def clear_sliding_window(self, key: str, expiry: int) -> None:
        self._storage.clear_sliding_window(key, expiry)

    async def check(self) -> bool:
        return self._storage.check()

    async def reset(self) -> None:
        self._storage.reset()
