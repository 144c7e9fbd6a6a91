"""What every sketch can do: count, estimate, merge, copy, save and load."""

import copy
import dataclasses
import importlib
import io
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, Self, TypeVar

from countmin._kernel.core.sink import Sink
from countmin.errors import FormatError, IncompatibleSketchError
from countmin.rules import Rules
from countmin.sketches import attributes, checks
from countmin.sketches.columns import feed, to_column
from countmin.sketches.estimates import in_form_of
from countmin.sketches.hints import with_hints, without_hints
from countmin.sketches.ruled import KEY_TYPE_NAMES, KEY_TYPES, Found, Key, Ruled, as_text
from countmin.sketches.tabular import Tabular
from countmin.storage import SavedFile, atomic_write, saved_rules, seal
from countmin.storage.envelope import UNCOMPRESSED, VERSION, Bytes

Shape = dict[str, Any]
Result = TypeVar("Result")

_CLASSES: dict[int, type["Sketch"]] = {}  # those imported so far, by their numbers in saved files
_MODULE_OF_KIND = {
    1: "countmin.sketches.count_min",
    2: "countmin.sketches.topk",
    3: "countmin.trending.trending",
    4: "countmin.sketches.count_sketch",
    5: "countmin.sketches.misra_gries",
    6: "countmin.sketches.range",
    7: "countmin.sketches.prefix",
    8: "countmin.sketches.distinct",
    9: "countmin.sketches.groups",
}


@with_hints
class Sketch(Ruled):
    """The base of the public classes. All of them are safe to share between threads.

    `metadata` is a dict of text that is saved with the sketch and means nothing to it.
    """

    # A subclass gives its number in saved files as `kind=`, and fills in the hooks at the end of this class.
    _KIND: ClassVar[int]
    _VERSION: ClassVar[int] = VERSION  # of the format in which it is saved
    _ONLY_KEY_TYPE: ClassVar[type | None] = None
    _counts_in_copies = False  # whether threads may count rows into empty copies, which are then merged
    _sink: Sink
    _shape: Shape  # what `_build` takes: saved in the file, and equal in sketches that merge
    _rebuilt: frozenset[str] = frozenset()  # the attributes that `_start` makes; copies and pickles carry the others
    metadata: dict[str, str]

    def __init_subclass__(cls, kind: int | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind is not None:
            cls._KIND, _CLASSES[kind] = kind, cls

    def _start(self, shape: Shape) -> None:
        self._shape, self.metadata, self.rules = shape, {}, Rules()
        earlier = vars(self).keys() - self._rebuilt  # asking before any attribute is set would slow every `add`
        self._build(**shape)
        self._rebuilt = frozenset(vars(self).keys() - earlier | {"_rebuilt", "_shape", "_rules", "metadata"})
        self._key_type = self._ONLY_KEY_TYPE

    @classmethod
    def _from_shape(cls, shape: Shape) -> Self:
        sketch = cls.__new__(cls)
        sketch._start(shape)
        return sketch

    @property
    def _is_empty(self) -> bool:
        with self._lock:
            return not self._sink.gross_total

    def update(self, keys: Any, counts: Any = None) -> None:
        """Count a batch: an iterable, a mapping of counts, a NumPy array, or an Arrow, pandas or Polars column.

        Null rows of a column are skipped. A bad item raises an error with its position, after those before it count.
        """
        feed(self, keys, counts, may_add_up=self._key_type is not int)

    def estimate(self, key: Key) -> int:
        """The same as `sketch[key]`."""
        return self[key]

    def bounds(self, key: Any) -> tuple[int, int]:
        """(lower, upper), between which the key's true count lies."""
        raise NotImplementedError

    def look_up(self, key: Key, **options: Any) -> list[Found]:
        """The estimate and the bounds of each key that this one stands for: itself as the rules shape it, or its words.

        `options` are those of the class's `estimate` and `bounds`, such as a window's period.
        """
        with self._lock:
            return Tabular(
                Found(
                    as_text(each) if isinstance(each, bytes) else each,
                    self.estimate(each, **options),
                    *self.bounds(each, **options),
                )
                for each in self._keys_looked_up(key)
            )

    def estimate_many(self, keys: Any) -> Any:
        """The estimate of each key, in order. A null row gets 0, and so does a key that the rules leave empty.

        A NumPy array, an Arrow array or a pandas or Polars Series gives one of the same kind. Others give a list.
        """
        return in_form_of(keys, self._estimates(to_column(keys, "keys")))

    def frequency(self, key: Key) -> float:
        """The key's estimate as a share of the total."""
        with self._lock:
            return self[key] / (self.total or 1)

    def __contains__(self, key: Key) -> bool:
        """False means that the key's estimate is 0."""
        return self[key] != 0

    def __iter__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is not iterable; TopK.top() lists keys, and merge() joins sketches")

    @property
    def total(self) -> int:
        """The sum of all counts, exactly."""
        with self._lock:
            return self._sink.total

    @property
    def nbytes(self) -> int:
        """The bytes that the sketch owns, key text included."""
        with self._lock:
            return self._sink.nbytes

    @property
    def seed(self) -> int | None:
        """The seed of the hash, where results depend on it."""
        return self._shape.get("seed")

    @property
    def key_type(self) -> type | None:
        """`str` or `int`, as the first key decided; None before it."""
        return self._key_type

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._summary().items())
        return f"{type(self).__name__}({fields}, total={self.total})"

    def __dir__(self) -> list[str]:
        return without_hints(self, super().__dir__())

    def stats(self) -> dict[str, Any]:
        """The sketch's parameters and state, by name."""
        with self._lock:
            common = {"type": type(self).__name__, "keys": KEY_TYPE_NAMES[self._key_type]}
            return common | {"total": self.total, "nbytes": self.nbytes} | self._summary() | self._details()

    def clear(self) -> None:
        """Forget every event, and keep the parameters."""
        with self._lock:
            self._sink.clear()
            self._key_type = self._ONLY_KEY_TYPE
            self.rules = dataclasses.replace(self._rules, dates=())

    def empty_like(self) -> Self:
        """A new sketch with the same class, parameters and rules, and with no metadata."""
        twin = self._from_shape(self._shape)
        twin.rules = dataclasses.replace(self._rules, dates=())
        attributes.set_state(twin, self._other_attributes())
        return twin

    def copy(self) -> Self:
        """An independent sketch with the same counts and metadata. Attributes of a subclass are copied shallowly."""
        return self._copy(lambda twin, state: state)

    def _copy(self, copy_state: Callable[[Self, Any], Any]) -> Self:
        twin = self._from_shape(self._shape)
        attributes.set_state(twin, copy_state(twin, self._other_attributes()))
        Sketch.merge(twin, self)  # not a subclass's, which might add to the attributes that were just copied
        twin.metadata = dict(self.metadata)
        return twin

    def _other_attributes(self) -> Any:
        return attributes.state_of(self, without=self._rebuilt)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        def copy_state(twin: Self, state: Any) -> Any:
            memo[id(self)] = twin  # an attribute may lead back to the sketch
            return copy.deepcopy(state, memo)

        return self._copy(copy_state)

    def merge(self, other: Self) -> None:
        """Add the events of `other`, which must have the same class, parameters and rules.

        A refused merge changes nothing. It warns if the two were read from unlike columns, or cover the same dates.
        """
        doubts = self._doubts_about(other.rules) if isinstance(other, Sketch) else []
        self._combine(other, "merge", self._absorb)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Sketch):
            return NotImplemented
        combined = self.copy()
        combined.merge(other)
        return combined

    def __iadd__(self, other: Self) -> Self:
        self.merge(other)
        return self

    def __sub__(self, other: Self) -> Self:
        raise TypeError(f"a {type(self).__name__} cannot be subtracted from; use CountSketch for differences")

    def _combine(self, other: Self, verb: str, operation: Callable[[Self], None]) -> None:
        other = self.copy() if other is self else other

        def combine() -> None:
            if self._gross_with(other) > checks.MAX_TOTAL:
                raise OverflowError(f"cannot {verb}: the gross total would pass its limit of 2**62 - 1")
            if not other._takes_any_rules:
                self.rules = self._rules_with(other.rules)
            self._key_type = self._key_type or other._key_type  # first: Ctrl-C may come as the operation returns
            operation(other)

        self._beside(other, verb, combine)

    def _beside(self, other: Self, verb: str, action: Callable[[], Result]) -> Result:
        """Act with the locks of two sketches that are alike."""
        if not isinstance(other, Sketch):
            raise TypeError(f"cannot {verb} a {type(other).__name__}, only another sketch; update() counts keys")
        if other._KIND != self._KIND:
            raise IncompatibleSketchError(f"cannot {verb} a {type(self).__name__} and a {type(other).__name__}")
        for field, mine in self._shape.items():
            if mine != other._shape[field]:
                raise IncompatibleSketchError(f"cannot {verb} {self._difference(field, other)}")
        first, second = sorted((self, other), key=id)  # one order for all threads: no deadlock
        with first._lock, second._lock:
            if self._key_type and other._key_type and self._key_type != other._key_type:
                raise IncompatibleSketchError(f"cannot {verb} text keys and integer keys; the key kind must agree")
            self._check_rules_of(other)
            return action()

    def _check_rules_of(self, other: "Sketch") -> None:
        if not (self._takes_any_rules or other._takes_any_rules):
            self._rules.check(other.rules)

    def _difference(self, field: str, other: Self) -> str:
        mine, theirs = self._summary(), other._summary()
        shown = [name for name in mine if mine[name] != theirs[name]]
        if shown:
            field = field if field in shown else shown[0]
        else:
            mine, theirs = self._shape, other._shape
        return f"{field} {mine[field]} and {field} {theirs[field]}; build both with the same parameters"

    def _parameters(self) -> dict[str, Any]:
        if not all(isinstance(text, str) for item in self.metadata.items() for text in item):
            raise TypeError("metadata must map str to str")
        parameters = {"shape": self._shape, "keys": KEY_TYPE_NAMES[self._key_type], "metadata": self.metadata}
        return parameters | {"rules": saved_rules.dump_rules(self._rules)}

    def _pieces(self) -> Iterator[Bytes]:
        return seal(self._VERSION, self._KIND, self._parameters(), self._payload)

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        with self._lock:
            return b"".join(self._pieces())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the sketch to `path`. Whatever was there stays whole until the new file is."""
        with atomic_write(path) as file, self._lock:
            file.writelines(self._pieces())

    @classmethod
    def from_bytes(cls, data: Bytes) -> Self:
        """The sketch that `to_bytes` gave these bytes for. Raises FormatError on any damage."""
        return cls._read(SavedFile(io.BytesIO(data)))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The sketch saved at `path`. Raises FormatError on any damage."""
        with open(path, "rb") as file:
            try:
                return cls._read(SavedFile(file))
            except FormatError as error:
                raise FormatError(f"{os.fspath(path)}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),), self._other_attributes()

    @classmethod
    def _read(cls, file: SavedFile) -> Self:
        if file.kind not in _MODULE_OF_KIND:
            raise FormatError(f"a sketch of kind {file.kind}, which this release does not know; upgrade countmin")
        importlib.import_module(_MODULE_OF_KIND[file.kind])
        saved = _CLASSES[file.kind]
        if file.version > saved._VERSION:
            raise FormatError(f"a {saved.__name__} of the unknown format version {file.version}; upgrade countmin")
        if cls is not Sketch and not issubclass(cls, saved):
            raise FormatError(f"a saved {saved.__name__}, not a {cls.__name__}; countmin.load() opens any kind")
        target: Any = saved if cls is Sketch else cls
        try:
            shape, metadata = file.parameters["shape"], dict(file.parameters["metadata"].items())
            key_type = KEY_TYPES[file.parameters["keys"]]
            least_payload = target._check_shape(**shape)
            if file.version == UNCOMPRESSED:
                rules = saved_rules.rules_from_metadata(metadata)
            else:
                rules = saved_rules.read_rules(file.parameters["rules"])
        except FormatError:
            raise
        except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise file.damage(f"its parameters are impossible ({error})") from None
        file.require(least_payload <= file.remaining, "it claims more data than it holds")
        file.require(all(isinstance(text, str) for text in metadata.values()), "its metadata is not text")
        file.require(target._ONLY_KEY_TYPE in (None, key_type), "it holds the wrong kind of key")

        sketch: Self = target._from_shape(shape)
        sketch.metadata, sketch.rules, sketch._key_type = metadata, rules, key_type
        sketch._restore(file)
        file.finish()
        file.require(sketch._sink.gross_total <= checks.MAX_TOTAL, "its total is out of range")
        file.require(key_type or not sketch._sink.gross_total, "it has counts but no keys")
        return sketch

    # Hooks. Those that touch the sink are called with the lock held.

    _build: Callable[..., None]  # (**shape): allocate `_sink`, and `_attach` it
    _check_shape: ClassVar[Callable[..., int]]  # (**shape): raise if it is impossible, else give its least payload

    def _summary(self) -> dict[str, Any]:
        """The parameters as a user thinks of them."""
        return self._shape

    def _details(self) -> dict[str, Any]:
        return {}

    def _helpers(self, threads: int, most_bytes: int | None) -> list[Self]:
        """Empty sketches in which other threads may count rows, for `_take_back`. With this one, they fit the bytes."""
        sketches = threads if most_bytes is None else min(threads, most_bytes // max(self.nbytes, 1))
        return [self.empty_like() for _ in range(sketches - 1)] if self._counts_in_copies else []

    def _take_back(self, helper: Self) -> None:
        Sketch.merge(self, helper)  # not a subclass's, which might add up attributes that were only copied

    def _gross_with(self, other: Self) -> int:
        return self._sink.gross_total + other._sink.gross_total

    def _absorb(self, other: Self) -> None:
        self._sink.merge(other._sink)

    def _payload(self) -> Iterator[Bytes]:
        raise NotImplementedError

    def _restore(self, file: SavedFile) -> None:
        raise NotImplementedError
