"""A column of keys, normalized, in its plain spelling, or with its case folded.

The kernel spells the keys whose characters each map alone, from a table that is filled here. The others go to the one
definition in Python, once for each distinct key.
"""

import functools
import re
import unicodedata
from collections.abc import Callable

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.spellings import Speller
from countmin.keys.normalize import ACCENTS, IN_EMOJI, VERSION, normalize, plain
from countmin.keys.strings import with_odd_rows

_VOWELS_AND_ENDINGS = range(0x1161, 0x11C3)  # of Hangul, whose syllables are composed by a formula
_SECOND_PLANE = range(0x10000, 0x20000)


def normalized(texts: Texts, version: int = VERSION) -> Texts:
    return _spelled(texts, _normalizer(version), functools.partial(normalize, version=version))


def plainly_spelled(texts: Texts) -> Texts:
    return _spelled(texts, _plain_speller(), plain)


def case_folded(texts: Texts) -> Texts:
    return _spelled(texts, _folder(), str.casefold)


def _spelled(texts: Texts, speller: Speller, definition: Callable[[str], str]) -> Texts:
    spelled, odd = speller.spell(texts)
    return with_odd_rows(spelled, texts, odd, definition)


@functools.cache
def _folder() -> Speller:
    return Speller(str.casefold, lambda character: False, False)


@functools.cache
def _normalizer(version: int) -> Speller:
    return Speller(functools.partial(_normalized_alone, version=version), unicodedata.combining, True)


@functools.cache
def _plain_speller() -> Speller:
    return Speller(_plain_alone, unicodedata.combining, True)


def _plain_alone(character: str) -> str | None:
    spelling = _normalized_alone(character, VERSION)
    if spelling in (None, " "):
        return spelling
    return None if re.match(ACCENTS, character) else plain(character)


def _normalized_alone(character: str, version: int) -> str | None:
    """Text is in NFKC already if no character can join the one before it, and no two marks stand together."""
    if character.isspace():
        return " "
    if re.match(IN_EMOJI, character):
        return None
    spelling = normalize(character, version)
    steps = unicodedata.normalize("NFKC", character) + spelling if spelling else ""
    if " " in steps or any(map(_joins_backward, steps)):
        return None
    if any(map(unicodedata.combining, character + steps)) and spelling != character:
        return None
    return spelling


def _joins_backward(character: str) -> bool:
    first = unicodedata.normalize("NFD", character)[0]
    if unicodedata.category(first)[0] == "M" or (first.isalpha() and ord(first) in _SECOND_PLANE):
        return first in _seconds_of_pairs()
    return ord(first) in _VOWELS_AND_ENDINGS


@functools.cache
def _seconds_of_pairs() -> frozenset[str]:
    """It takes some milliseconds, so it is not asked about the characters of most scripts."""
    found = filter(None, map(unicodedata.decomposition, map(chr, range(_SECOND_PLANE.stop))))
    return frozenset(chr(int(codes.split()[1], 16)) for codes in found if " " in codes and codes[0] != "<")
