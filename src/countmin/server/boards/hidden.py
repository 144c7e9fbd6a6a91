"""The terms whose keys a board counts and does not show."""

import functools
import hashlib
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Annotated, Literal, Self, get_args

import msgspec

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.terms import Alphabet, CharacterKind, Reach, TermSearch
from countmin.keys import spellings
from countmin.keys.normalize import normalize, plain
from countmin.server.boards.errors import TooLargeError
from countmin.server.boards.limits import MOST_TERMS, TERMS_BYTES
from countmin.text.units import format_size

Match = Literal["anywhere", "word", "key", "exact"]

_REACH = {"anywhere": Reach.ANYWHERE, "word": Reach.WORD, "key": Reach.WHOLE_KEY, "exact": Reach.WHOLE_KEY}
MATCHES = "Anywhere in a key, as whole words, as the whole key in any spelling, or as exactly that key."


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A plain string in its place matches anywhere."""

    term: str
    match: Annotated[Match, msgspec.Meta(description=MATCHES)] = "anywhere"


class Hidden:
    """Keys and terms are compared in their plain spelling, and also without what separates two Han characters.

    An exact term is compared byte for byte. A blank term hides only blank keys.
    `terms` are as they were given, less those that are the same as an earlier one.

    >>> hidden = Hidden(["Rude  Word", "ｒüｄｅ word", Term("tea", "word"), "杨丞琳"])
    >>> len(hidden.terms), [hidden.hides(key) for key in ("a RUDE wording", "steam", "iced tea!", "杨 丞·琳")]
    (3, [True, False, True, True])
    """

    def __init__(self, terms: Iterable[str | Term]) -> None:
        self._given: dict[Term, str | Term] = {}
        for term in terms:
            self._given.setdefault(_comparable(term), term if _whole(term).match != "anywhere" else _whole(term).term)
        self.terms = list(self._given.values())
        size = sum(len(_whole(term).term.encode(errors="surrogatepass")) for term in self.terms)
        if len(self.terms) > MOST_TERMS or size > TERMS_BYTES:
            raise TooLargeError(
                f"a board hides up to {MOST_TERMS:,} terms of {format_size(TERMS_BYTES)} in all; "
                "remove some, or hide what several have in common"
            )
        exact = [each for each in self._given if each.match == "exact"]
        loose = [each for each in self._given if each.match != "exact"]
        marks = dict.fromkeys(each for each in loose if each.term and not plain(each.term))
        visible = [Term("", "key") if each in marks else each for each in loose]
        searches: list[tuple[Collection[Term], Callable[[str], CharacterKind], Callable[[Texts], Texts]]] = [
            (visible, _kind_of, spellings.plainly_spelled),
            (marks, _kind_of, lambda texts: spellings.normalized(texts, 1)),
            (exact, _no_kind, lambda texts: texts),
        ]
        self._searches = [(_search_for(terms, kinds), spelled) for terms, kinds, spelled in searches if terms]
        self.digest = hashlib.sha256(ascii(sorted((each.term, each.match) for each in self._given)).encode()).digest()

    def marks(self, keys: Texts | list[bytes]) -> bytes:
        """A byte for each key: 1 if it is hidden."""
        texts = Texts.of(keys) if isinstance(keys, list) else keys
        found = (int.from_bytes(search.marks(spelled(texts))) for search, spelled in self._searches)
        return functools.reduce(operator.or_, found, 0).to_bytes(len(texts))

    def hides(self, key: str) -> bool:
        return bool(self.terms) and self.marks([_encoded(key)]) == b"\1"

    def has_all_of(self, other: Self) -> bool:
        return self._given.keys() >= other._given.keys()

    def without(self, terms: Iterable[str | Term]) -> list[str | Term]:
        """The terms, less these in any spelling. A string stands for that term with any `match`."""
        unwanted = {
            _comparable(Term(term, match)) if isinstance(term, str) else _comparable(term)
            for term in terms
            for match in get_args(Match)
        }
        return [given for term, given in self._given.items() if term not in unwanted]


def _whole(term: str | Term) -> Term:
    return Term(term) if isinstance(term, str) else term


def _comparable(term: str | Term) -> Term:
    """A term of nothing but accents and variation selectors keeps them, and is looked for as it is written."""
    if _whole(term).match == "exact":
        return _whole(term)
    text = plain(_whole(term).term) or normalize(_whole(term).term, 1)
    return Term(text, _whole(term).match if text else "key")


def _encoded(text: str) -> bytes:
    """No key has any other surrogate than those of stray bytes."""
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "\U0010ffff", text).encode(errors="surrogateescape")


def _search_for(terms: Iterable[Term], kind_of: Callable[[str], CharacterKind]) -> TermSearch:
    return TermSearch(_alphabet(kind_of), [(_encoded(each.term), _REACH[each.match]) for each in terms])


_alphabet = functools.cache(Alphabet)


def _no_kind(character: str) -> CharacterKind:
    return CharacterKind.OTHER


def _kind_of(character: str) -> CharacterKind:
    if unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY IDEO")) or character in "々〇":
        return CharacterKind.HAN
    category = unicodedata.category(character)[0]
    if category in "LMN":
        return CharacterKind.IN_WORD
    return CharacterKind.SEPARATOR if category in "PZ" or character.isascii() else CharacterKind.OTHER
