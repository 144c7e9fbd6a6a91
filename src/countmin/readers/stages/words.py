"""Words and n-grams."""

import re
import unicodedata
from array import array

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.ngrams import Kind, Ngrams
from countmin.messages import option
from countmin.readers.batch import Batch, Role
from countmin.readers.blocks import MAX_RECORD
from countmin.readers.faults import InputError, Place

HAN = "[々〇〡-〩\u2e80-\u2fdf\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
CJK_FORMS = "[\u3001-\u303f\u30a0\u30fb\ufe10-\ufe1f\ufe30-\ufe6f\uff01-\uff65]"
SHARED_PUNCTUATION = "“”‘’…—·"  # Chinese text uses these too


def classify(character: str) -> Kind:
    """A word is a run of letters and digits, with their accents and any stray bytes. A Han character is a word."""
    category = unicodedata.category(character)
    if re.match(HAN, character):
        return Kind.HAN
    if character.isalnum() or category == "Cs":
        return Kind.LETTER
    if category.startswith("M"):
        return Kind.MARK
    if re.match(CJK_FORMS, character):
        return Kind.STOP
    return Kind.PAUSE if character in SHARED_PUNCTUATION else Kind.SPACE


class Splitter:
    """Splits texts into runs of `n` words. The last text of a call may go on in the next."""

    def __init__(self, n: int) -> None:
        self._ngrams = Ngrams(n, classify, MAX_RECORD)

    def split(self, data: bytes | bytearray, bounds: "array[int]", final: bool, origin: Place) -> tuple[Texts, Numbers]:
        """The n-grams of each `data[bounds[i]:bounds[i + 1]]`, and the `i` of each."""
        try:
            offsets, text, rows = self._ngrams.split(data, bounds, final)
        except OverflowError:
            message = f"a word is longer than 1 MiB; {option('words', True)} needs text with blanks"
            raise InputError(f"{origin} or later: {message}") from None
        return Texts.unpack(memoryview(offsets).cast("i"), text), Numbers.from_bytes(rows)


def ngrams_of(text: str, n: int) -> list[str]:
    data = text.encode(errors="surrogateescape")
    ngrams, _ = Splitter(n).split(data, array("i", [0, len(data)]), True, Place(0, "the key", 1))
    return [ngram.decode(errors="surrogateescape") for ngram in ngrams]


def split_keys(batch: Batch, n: int) -> Batch:
    """A row for each n-gram of each key, with its row's count and time. A key without one is left out."""
    offsets, data = batch.texts(Role.KEY).pack()
    ngrams, rows = Splitter(n).split(data, array("i", offsets), True, batch.origin)
    wordless = batch.size - len(rows.runs(1)[0])
    return batch.take(rows).with_column(Role.KEY, ngrams)._replace(filtered=batch.filtered + wordless)
