"""The attributes that a user or a subclass has added to a sketch, which copies and pickles keep.

A state is what `__getstate__` returns: a dict, a pair of dicts if there are `__slots__`, or whatever a subclass likes.
"""

from collections.abc import Set
from typing import Any, Protocol, runtime_checkable


@runtime_checkable
class _SetsItsState(Protocol):
    def __setstate__(self, state: Any) -> None: ...


def state_of(instance: object, without: Set[str]) -> Any:
    """The instance's state, less the attributes named in `without`."""

    def trimmed(part: Any) -> Any:
        return {name: value for name, value in part.items() if name not in without} if type(part) is dict else part

    state = instance.__getstate__()
    return tuple(map(trimmed, state)) if type(state) is tuple else trimmed(state)


def set_state(instance: Any, state: Any) -> None:
    """Give the instance a state, as `pickle` would."""
    if state is None:
        return
    if issubclass(kind := type(instance), _SetsItsState):
        kind.__setstate__(instance, state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    vars(instance).update(attributes or {})
    for name, value in slots.items():
        setattr(instance, name, value)
