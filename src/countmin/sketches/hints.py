"""Asking a sketch for what only another can do names that other."""

from typing import NoReturn, TypeVar

_OFFERED_BY = {
    "top": "TopK, Trending or MisraGries, which keep keys",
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
    "spikes": "Trending",
    "advance": "Trending",
}

Class = TypeVar("Class", bound=type)


class _Elsewhere:
    """A missing attribute with a better message. `__getattr__` would slow down the look-up of every `add`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(f"{owner.__name__} has no {self._name}(); use {_OFFERED_BY[self._name]}")


def with_hints(base: Class) -> Class:
    for name in _OFFERED_BY:
        setattr(base, name, _Elsewhere(name))
    return base
