"""The terms whose keys a board counts and does not show."""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable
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
_Spelling = Callable[[Texts], Texts]

_REACH = {"anywhere": Reach.ANYWHERE, "word": Reach.WORD, "key": Reach.WHOLE_KEY, "exact": Reach.WHOLE_KEY}
MATCHES = "Anywhere in a key, as whole words, as the whole key in any spelling, or as exactly that key."


class Term(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A hidden term, and where in a key it must be found. A plain string in its place matches anywhere."""

    term: str
    match: Annotated[Match, msgspec.Meta(description=MATCHES)] = "anywhere"


_BLANK_KEY = Term("", "key")


class Hidden:
    """A board's hidden terms, and the search for them in keys. It never changes.

    Keys and terms are compared in their plain spelling, and also without what separates two Han characters. An exact
    term is compared byte for byte. A blank term hides only blank keys.

    `terms` are as they were given, less those that are the same as an earlier one.

    >>> hidden = Hidden(["Rude  Word", "ｒüｄｅ word", Term("tea", "word"), "杨丞琳"])
    >>> len(hidden.terms), [hidden.hides(key) for key in ("a RUDE wording", "steam", "iced tea!", "杨 丞·琳")]
    (3, [True, False, True, True])
    """

    def __init__(self, terms: Iterable[str | Term]) -> None:
        self._given: dict[Term, str | Term] = {}  # each term as it is listed, by the form in which it is compared
        for term in map(_whole, terms):
            self._given.setdefault(_comparable(term), term.term if term.match == "anywhere" else term)
        self.terms = list(self._given.values())
        _check_size(self.terms)
        self._searches = _searches_for(self._given)
        in_order = sorted((each.term, each.match) for each in self._given)
        self.digest = hashlib.sha256(ascii(in_order).encode()).digest()  # the same for terms that compare alike

    def marks(self, keys: Texts | list[bytes]) -> bytes:
        """Return a byte for each key, which is 1 if the key is hidden and otherwise 0."""
        texts = Texts.of(keys) if isinstance(keys, list) else keys
        found = 0  # all the marks as one large number, so that `|` joins those of two searches in one step
        for search, spelled in self._searches:
            found |= int.from_bytes(search.marks(spelled(texts)))
        return found.to_bytes(len(texts))

    def hides(self, key: str) -> bool:
        return bool(self.terms) and self.marks([_encoded(key)]) == b"\1"

    def has_all_of(self, other: Self) -> bool:
        return self._given.keys() >= other._given.keys()

    def without(self, terms: Iterable[str | Term]) -> list[str | Term]:
        """Return the terms, less these in any spelling. A string stands for that term with any `match`."""
        unwanted: set[Term] = set()
        for term in terms:
            forms = [Term(term, match) for match in get_args(Match)] if isinstance(term, str) else [term]
            unwanted.update(map(_comparable, forms))
        return [given for term, given in self._given.items() if term not in unwanted]


def _check_size(terms: list[str | Term]) -> None:
    size = sum(len(_whole(term).term.encode(errors="surrogatepass")) for term in terms)
    if len(terms) > MOST_TERMS or size > TERMS_BYTES:
        raise TooLargeError(
            f"a board hides up to {MOST_TERMS:,} terms of {format_size(TERMS_BYTES)} in all; "
            "remove some, or hide what several have in common"
        )


def _whole(term: str | Term) -> Term:
    return Term(term) if isinstance(term, str) else term


def _comparable(term: Term) -> Term:
    """Return a term in the spelling in which it is looked for.

    That is the plain one, except for a term of nothing but accents and variation selectors, which keeps them.
    """
    if term.match == "exact":
        return term
    text = plain(term.term) or normalize(term.term, 1)
    return Term(text, term.match) if text else _BLANK_KEY


def _searches_for(terms: Iterable[Term]) -> list[tuple[TermSearch, _Spelling]]:
    """Return the searches that find these comparable terms, each with the spelling that keys need for it."""
    in_plain, with_accents, exact = [], [], []
    for term in terms:
        if term.match == "exact":
            exact.append(term)
        elif term.term and not plain(term.term):  # it is nothing but accents, so its plain spelling is blank
            with_accents.append(term)
            in_plain.append(_BLANK_KEY)
        else:
            in_plain.append(term)
    searches: list[tuple[TermSearch, _Spelling]] = []
    if in_plain:
        searches.append((_search_for(in_plain, _kind_of), spellings.plainly_spelled))
    if with_accents:
        searches.append((_search_for(with_accents, _kind_of), lambda texts: spellings.normalized(texts, 1)))
    if exact:
        searches.append((_search_for(exact, _no_kind), lambda texts: texts))
    return searches


def _encoded(text: str) -> bytes:
    """Encode text as keys are. A surrogate that stands for no stray byte is in no key, and becomes a noncharacter."""
    return re.sub("[\ud800-\udc7f\udd00-\udfff]", "\U0010ffff", text).encode(errors="surrogateescape")


def _search_for(terms: Iterable[Term], kind_of: Callable[[str], CharacterKind]) -> TermSearch:
    return TermSearch(_alphabet(kind_of), [(_encoded(each.term), _REACH[each.match]) for each in terms])


_alphabet = functools.cache(Alphabet)


def _no_kind(character: str) -> CharacterKind:
    return CharacterKind.OTHER


def _kind_of(character: str) -> CharacterKind:
    """Classify a character for the search, which needs to know where words end and which characters are Han."""
    if unicodedata.name(character, "").startswith(("CJK UNIFIED", "CJK COMPATIBILITY IDEO")) or character in "々〇":
        return CharacterKind.HAN
    category = unicodedata.category(character)[0]
    if category in "LMN":
        return CharacterKind.IN_WORD
    return CharacterKind.SEPARATOR if category in "PZ" or character.isascii() else CharacterKind.OTHER
