"""What a word is, and the words and n-grams of a text."""

import functools
import re
import unicodedata

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.ngrams import Kind, Kinds, Ngrams
from countmin.errors import InputError
from countmin.keys.normalize import VERSION
from countmin.text.messages import option

HAN = "[々〇〡-〩\u2e80-\u2fdf\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
CJK_FORMS = "[\u3001-\u303f\u30a0\u30fb\ufe10-\ufe1f\ufe30-\ufe6f\uff01-\uff65]"
SHARED_PUNCTUATION = "“”‘’…—·"  # Chinese text uses these too
LONGEST_WORD = 1 << 20  # bytes


def classify(character: str, version: int = VERSION) -> Kind:
    """A word is a run of letters and digits, with their accents and any stray bytes. A Han character is a word."""
    category = unicodedata.category(character)
    if character in "'’" and version > 1:
        return Kind.APOSTROPHE
    if re.match(HAN, character):
        return Kind.HAN
    if character.isalnum() or category == "Cs":
        return Kind.LETTER
    if category.startswith("M"):
        return Kind.MARK
    if re.match(CJK_FORMS, character):
        return Kind.STOP
    return Kind.PAUSE if character in SHARED_PUNCTUATION else Kind.SPACE


@functools.cache
def splitter(n: int, version: int = VERSION) -> Ngrams:
    return Ngrams(n, Kinds(functools.partial(classify, version=version)), LONGEST_WORD)


def split(ngrams: Ngrams, texts: Texts, place: object, final: bool = True) -> tuple[Texts, Numbers, Ngrams]:
    """Return the texts' n-grams, the row of each, and the splitter for what follows. An error names the `place`."""
    try:
        return ngrams.split(texts, final)
    except OverflowError:
        message = f"a word is longer than 1 MiB; {option('words', True)} needs text with blanks"
        raise InputError(f"{place} or later: {message}") from None
