"""How a counter's rules apply to the keys that it is given, and asked about."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from countmin._kernel.columns.texts import Texts
from countmin._kernel.core.base import ShapedKey, SketchBase, shaped
from countmin.rules import Rules, shaper_of
from countmin.storage import saved_rules

Key = str | bytes | int

KEY_TYPES: dict[str | None, type | None] = {None: None, "text": str, "integer": int}  # by their names in files
KEY_TYPE_NAMES = {key_type: name for name, key_type in KEY_TYPES.items()}


class Found(NamedTuple):
    """A key as the sketch holds it, its estimate, and the bounds on its true count."""

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int
    upper: int


class Ruled(SketchBase):
    bounds: Callable[..., tuple[int, int]]

    @property
    def _is_empty(self) -> bool:
        raise NotImplementedError

    @property
    def rules(self) -> Rules:
        """What shaped the keys and counts. They apply to every key that is added or looked up."""
        return self._rules

    @rules.setter
    def rules(self, rules: Rules) -> None:
        saved_rules.check_rules(rules)
        self._rules, self._shapes_keys, self._decimals = rules, rules.shapes_keys, rules.decimals

    @property
    def _takes_any_rules(self) -> bool:
        """Whether nothing has settled how its keys are shaped."""
        return self._is_empty and self._rules == Rules()

    def _rules_with(self, rules: Rules) -> Rules:
        """Its rules once it has counted what these have shaped. Raises IncompatibleSketchError if it must not."""
        return rules if self._takes_any_rules else self._rules.merged(rules)

    def _doubts_about(self, rules: Rules) -> list[str]:
        return self._rules.doubts(rules)

    def _shaper_for_counting(self, keys_come_alone: bool) -> Callable[[Texts], Texts] | None:
        """Return what shapes a column of keys. None if that would put them out of step with their counts or times."""
        return shaper_of(self._rules).counted if keys_come_alone or not self._rules.splits_keys else None

    def _shaper_for_asking(self) -> Callable[[Texts], Texts] | None:
        """Return what shapes a column of keys that are asked about. None if each needs `_keys_meant`."""
        return None if self._rules.rewrites_keys else shaper_of(self._rules).counted

    def _keys_counted(self, key: str | bytes) -> list[bytes]:
        return [shaped(each) for each in self._rules.keys_for(as_text(key))]

    def _keys_meant(self, key: str | bytes) -> list[bytes]:
        """Nothing is extracted from a key that the sketch is known to hold, and nor is it decoded or split."""
        if self._rules.rewrites_keys:
            as_typed = shaped(self._rules.spelling(as_text(key)))
            lower, upper = self.bounds(as_typed)
            if lower > 0 or upper < 0:
                return [as_typed]
        return self._keys_counted(key) or [shaped(self._rules.spelling(as_text(key)))]

    def _key_asked(self, key: str | bytes) -> bytes:
        first, *others = self._keys_meant(key)
        if others:
            raise ValueError(f"{key!r} is {len(others) + 1} keys of this sketch; look_up() gives the count of each")
        return first

    def _prefix_asked(self, prefix: str | bytes) -> bytes:
        """Spelled as the keys are. A space at its end stays, since it says that the word is whole."""
        if not isinstance(prefix, str | bytes):
            raise TypeError(f"a prefix must be text, not {type(prefix).__name__}")
        if prefix and self._key_type is int:
            raise TypeError("integer keys have no prefix; leave it out")
        spelled = self._rules.spelling(text := as_text(prefix))
        if self._rules.normalize and spelled and text[-1].isspace():
            spelled += " "
        return spelled.encode(errors="surrogateescape")

    def _keys_looked_up(self, key: Key) -> list[Key]:
        """The keys that this one stands for: itself as the rules shape it, or its words."""
        if not (self._shapes_keys and isinstance(key, str | bytes)) or isinstance(key, ShapedKey):
            return [key]
        if (n := self._rules.ngram) and not self._keys_counted(key):
            raise ValueError(f"this sketch counts {'words' if n == 1 else f'runs of {n} words'}, and {key!r} has none")
        return list(self._keys_meant(key))

    def _all_looked_up(self, keys: Sequence[Key]) -> list[Key]:
        return [each for key in keys for each in self._keys_looked_up(key)]


def as_text(key: str | bytes) -> str:
    return key.decode(errors="surrogateescape") if isinstance(key, bytes) else key
