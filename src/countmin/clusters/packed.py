"""A sketch that every task of a job needs, in a form that is small to send and is opened once in each process."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from countmin.sketches.base import Sketch

S = TypeVar("S", bound=Sketch)
Dumps = Callable[[object], bytes]


class PackedSketch(Generic[S]):
    """The sketch as it is now. `dumps` is the engine's own pickler, which can send a class defined in a notebook."""

    def __init__(self, sketch: S, dumps: Dumps) -> None:
        self._data = dumps(sketch)

    @functools.cached_property  # finding it in the process's cache compares all its bytes
    def shared(self) -> S:
        """The sketch, for reading only: other tasks of this process may get the same object."""
        sketch: S = _shared(self._data)
        return sketch

    def empty_like(self) -> S:
        sketch: S = _emptied(self._data)
        return sketch.empty_like()


_shared = functools.lru_cache(maxsize=2)(pickle.loads)


@functools.lru_cache(maxsize=8)
def _emptied(data: bytes) -> Any:
    return pickle.loads(data).empty_like()  # its tables are never touched, so keeping it costs next to no memory
