"""Asking a sketch for what only another can do names that other."""

from collections.abc import Iterable
from typing import NoReturn, TypeVar

_KEEP_KEYS = "TopK, Trending, TopDistinct or MisraGries, which keep keys"
_OFFERED_BY = {
    "top": _KEEP_KEYS,
    "most_common": _KEEP_KEYS,
    "changes": "TopK, Trending or MisraGries",
    "recount": "TopK, TopGroups, TopDistinct or MisraGries",
    "groups": "TopGroups",
    "top_of": "CountMinSketch, or top() of a TopK",
    "remove": "a plain CountMinSketch, a CountSketch or TopK(signed=True)",
    "subtract": "CountSketch",
    "l2_norm": "CountSketch",
    "inner_product": "a plain CountMinSketch or a CountSketch",
    "estimate_range": "RangeSketch",
    "quantile": "RangeSketch",
    "heavy_ranges": "RangeSketch",
    "estimate_prefix": "PrefixSketch",
    "series": "Trending",
    "rising": "Trending",
    "spikes": "Trending",
    "surges": "Trending",
    "advance": "Trending",
}

Class = TypeVar("Class", bound=type)


class _Hint:
    """A missing attribute with a better message. `__getattr__` would slow down the look-up of every `add`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(f"{owner.__name__} has no {self._name}(); use {_OFFERED_BY[self._name]}")


def with_hints(base: Class) -> Class:
    for name in _OFFERED_BY:
        setattr(base, name, _Hint(name))
    return base


def without_hints(owner: object, names: Iterable[str]) -> list[str]:
    """Those of the names that the sketch really has."""
    return [name for name in names if name not in _OFFERED_BY or hasattr(owner, name)]
