"""What shaped a sketch's keys and counts, and which rows it has counted."""

import dataclasses
import operator
from dataclasses import dataclass
from decimal import Decimal
from typing import Self

from countmin.errors import IncompatibleSketchError
from countmin.keys.normalize import VERSION
from countmin.keys.shaping import Shaper
from countmin.keys.strings import decoded, encoded
from countmin.text.messages import Message, option
from countmin.text.units import format_time

MOST_SPANS = 1000

Span = tuple[float, float]  # the first and the last time of some rows, in epoch seconds

_shaping_fields = operator.attrgetter(*Shaper._fields)
_MUST_AGREE = {
    "key_parts": f"the number of {option('key')}",
    "ignore_case": option("ignore_case"),
    "normalize": option("normalize"),
    "ngram": f"{option('words')} or {option('ngram')}",
    "lines": option("lines"),
    "once_per_row": option("once_per_row"),
    "subnet": option("subnet"),
    "extract": option("extract"),
    "param": option("param"),
    "url_decode": option("url_decode"),
    "url_encoding": f"the {option('encoding')} of their URLs",
    "subnet_part": option("subnet"),
    "decimals": option("decimals"),
    "dateless": "times without a date",
}


@dataclass(frozen=True)
class Rules:
    """A sketch takes its rules from the rows of `countmin.read`, and applies them to the keys that you add or look up.

    Most fields are the keywords of `read`. `key_parts` and `ngram` are None if a program made the keys, which may then
    be compound keys or words of its own. Each of `extract` is a part of the key, from 1, and its pattern, and `param`
    is a part and a name. `subnet_part` is the only part that `subnet` applies to, if there is one. `url_encoding` is
    that of percent escapes, unless it is UTF-8. `columns` and `dates` say what was counted, and do not keep two
    sketches from merging.

    >>> Rules(normalize=True, ngram=1).keys_for("Ｇreen TEA")
    ['green', 'tea']
    """

    key_parts: int | None = None
    ignore_case: bool = False
    normalize: bool = False
    ngram: int | None = None
    subnet: tuple[int, int] | None = None
    extract: tuple[tuple[int, str], ...] = ()
    decimals: int = 0
    dateless: bool = False  # whether a window's times are times of day
    columns: tuple[str, ...] = ()
    dates: tuple[Span, ...] = ()
    version: int = VERSION
    lines: bool = False
    once_per_row: bool = False
    param: tuple[int, str] | None = None
    url_decode: bool = False
    url_encoding: str | None = None
    subnet_part: int | None = None

    @property
    def splits_keys(self) -> bool:
        """Whether a text is counted as its words, n-grams or lines."""
        return bool(self.ngram or self.lines)

    @property
    def rewrites_keys(self) -> bool:
        """Whether a key that has been counted might be made another key if the rules were applied to it again."""
        return bool(self.splits_keys or self.extract or self.param or self.url_decode)

    @property
    def shapes_keys(self) -> bool:
        """Whether a key may be counted in another form than it is given in."""
        return bool(self.ignore_case or self.normalize or self.subnet or self.rewrites_keys)

    def keys_for(self, text: str) -> list[str]:
        """The keys that a row with this key counts for. A part in which nothing can be extracted stays as it is."""
        return [key for key in decoded(shaper_of(self).counted(encoded(text))) if key]

    def spelling(self, text: str) -> str:
        """The text as `normalize` and `ignore_case` write it."""
        return decoded(shaper_of(self).spelled(encoded(text)))[0] if self.normalize or self.ignore_case else text

    def amount(self, count: int) -> int | Decimal:
        """A count with its point. A sketch's counts are whole units, such as cents.

        >>> Rules(decimals=2).amount(300), Rules().amount(300)
        (Decimal('3.00'), 300)
        """
        return Decimal(count).scaleb(-self.decimals) if self.decimals else count

    def check(self, other: Self) -> None:
        """Raise IncompatibleSketchError if counts that were made by these two would not add up."""
        for name, meaning in _MUST_AGREE.items():
            mine, theirs = getattr(self, name), getattr(other, name)
            if mine != theirs and not (name in ("key_parts", "ngram") and None in (mine, theirs)):
                raise IncompatibleSketchError(Message(f"they differ in {meaning}; count both with the same options"))
        if self.version != other.version and (self.normalize or self.ngram or other.ngram):
            raise IncompatibleSketchError("their releases normalize keys or split words differently; count both again")

    def merged(self, other: Self) -> Self:
        """The rules of two sketches together."""
        self.check(other)
        return dataclasses.replace(
            self,
            key_parts=other.key_parts if self.key_parts is None else self.key_parts,
            ngram=other.ngram if self.ngram is None else self.ngram,
            columns=self.columns or other.columns,
            dates=_union(self.dates + other.dates),
        )

    def doubts(self, other: Self) -> list[str]:
        """What suggests that adding the two is a mistake: unlike columns, or mostly the same dates."""
        found = []
        if self.columns and other.columns and self.columns != other.columns:
            mine, theirs = (" and ".join(rules.columns) for rules in (self, other))
            found.append(f"keys of the column {theirs} were added to keys of the column {mine}")
        shared = [(max(a, c), min(b, d)) for a, b in self.dates for c, d in other.dates if a <= d and c <= b]
        if shared and 2 * _seconds_in(shared) > min(_seconds_in(self.dates), _seconds_in(other.dates)):
            first, last = format_time(shared[0][0]), format_time(shared[-1][1])
            found.append(f"both have rows from {first} to {last}; any row that both have counted is counted twice")
        return found


def shaper_of(rules: Rules) -> Shaper:
    return Shaper._make(_shaping_fields(rules))


def _seconds_in(spans: list[Span] | tuple[Span, ...]) -> float:
    """A span includes its last second."""
    return sum(last - first + 1 for first, last in spans)


def _union(spans: tuple[Span, ...]) -> tuple[Span, ...]:
    """In order and apart. Past MOST_SPANS, the oldest become one."""
    joined: list[Span] = []
    for first, last in sorted(spans):
        if joined and first <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(last, joined[-1][1])
        else:
            joined.append((first, last))
    if len(joined) > MOST_SPANS:
        joined[: 1 - MOST_SPANS] = [(joined[0][0], joined[-MOST_SPANS][1])]
    return tuple(joined)
