"""What the Spark and Dask adapters share: the sketches of single partitions, and the checks made before a job.

A partial sketch travels as compressed bytes. No task changes its input, so one that runs twice counts once.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Generic, Literal, TypeVar

import pyarrow

from countmin.sketches.base import Sketch
from countmin.trending.window import Trending

FAN_IN = 8  # partial sketches that one task merges
NOTHING = b""  # the partial sketch of no rows

S = TypeVar("S", bound=Sketch)
Role = Literal["column", "weight", "time"]
Batch = Mapping[Role, Any]
# What a column's values are. "float" may hold whole numbers; "unknown" is left to the sketch, row by row.
Family = Literal["text", "integer", "float", "time", "unknown", "other"]

_CODEC = "lz4"
_RULES: dict[Role, tuple[tuple[Family, ...], str]] = {
    "column": (("text", "integer", "float"), "keys are text, bytes or integers"),
    "weight": (("integer", "float"), "weights are integers"),
    "time": (("time", "integer", "float"), "times are timestamps, dates or epoch seconds"),
}


class Template(Generic[S]):
    """Makes, fills and merges sketches with the class and parameters of `like`. It pickles to a few hundred bytes."""

    def __init__(self, like: S, *, timed: bool) -> None:
        require_sketch("like", like)
        self._class, self._shape = type(like), like._shape
        self._clock = like._sink.clock if isinstance(like, Trending) else 0
        self._moment: float | None = None
        if timed and not isinstance(like, Trending):
            raise TypeError(f"a {type(like).__name__} has no window for time= to move; leave it out, or use a Trending")
        if not timed and isinstance(like, Trending) and like.clock == "event":
            raise ValueError("this window runs on event time, so every row needs its time: name a column as time=")

    @property
    def key_type(self) -> type | None:
        """The only kind of key that the class takes, if it does not take both."""
        return self._class._ONLY_KEY_TYPE

    def follow(self, window: Trending) -> None:
        """Start each sketch where `window` stands, so that rows too old for it are tallied as late."""
        if window.clock == "event" and window.end is not None:
            self._moment = window.end - window.bucket / 2

    def empty(self) -> S:
        sketch = self._class._from_shape(self._shape)
        if isinstance(sketch, Trending):
            sketch._chosen_clock = sketch._sink.clock = self._clock
            if self._moment is not None:
                sketch.advance(self._moment)
        return sketch

    def count(self, batches: Iterable[Batch]) -> bytes:
        """The partial sketch of one partition."""
        sketch = None
        for batch in batches:
            sketch = self.empty() if sketch is None else sketch
            times = {"at": batch["time"]} if "time" in batch else {}
            sketch.update(batch["column"], batch.get("weight"), **times)
        return NOTHING if sketch is None else _pack(sketch)

    def merge(self, *partials: bytes) -> bytes:
        """One partial sketch in place of several."""
        filled = [partial for partial in partials if partial]
        return _pack(self.finish(*filled)) if len(filled) > 1 else b"".join(filled)

    def finish(self, *partials: bytes) -> S:
        """The sketch of all that the partial sketches counted."""
        sketch = self.empty()
        for partial in filter(None, partials):
            sketch.merge(sketch.from_bytes(pyarrow.input_stream(pyarrow.py_buffer(partial), _CODEC).read()))
        return sketch


def _pack(sketch: Sketch) -> bytes:
    return bytes(pyarrow.compress(sketch.to_bytes(), _CODEC, asbytes=True))


def by_role(column: Any, weight: Any, time: Any) -> dict[Role, Any]:
    """The keys' column, and those of the others that are given."""
    optional: dict[Role, Any] = {"weight": weight, "time": time}
    return {"column": column, **{role: name for role, name in optional.items() if name is not None}}


def require_sketch(name: str, value: object) -> None:
    if not isinstance(value, Sketch):
        raise TypeError(f"{name} must be a sketch, such as TopK(), not {value!r}")


def check_type(role: Role, name: object, type_name: object, family: Family, key_type: type | None) -> None:
    """Refuse a column that cannot play its role. `key_type` is the kind of key that the sketch holds, if settled."""
    families, rule = _RULES[role]
    if role == "column" and key_type is not None:
        families = ("text",) if key_type is str else ("integer", "float")
        rule = f"this sketch holds {families[0]} keys"
    if family not in (*families, "unknown"):
        raise TypeError(f"the column {name!r} is of type {type_name}, and {rule}; cast it first")


def missing_column(name: object, columns: Iterable[object]) -> ValueError:
    return ValueError(f"there is no column {name!r}; the columns are {', '.join(map(repr, columns))}")


def missing_extra(extra: str, error: ImportError) -> ImportError:
    way_out = f"install the extra countmin[{extra}], as with pip install '.[{extra}]' in a clone"
    return ImportError(f"countmin.{extra} lacks a package ({error}); {way_out}")
