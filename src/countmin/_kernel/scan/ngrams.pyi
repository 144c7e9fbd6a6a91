from collections.abc import Callable
from enum import IntEnum
from typing import final

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

LONGEST_NGRAM: int

class Kind(IntEnum):
    LETTER = 1
    MARK = 2
    HAN = 3
    SPACE = 4
    STOP = 5
    PAUSE = 6
    APOSTROPHE = 7

@final
class Kinds:
    def __new__(cls, classify: Callable[[str], Kind]) -> Kinds: ...

@final
class Ngrams:
    def __new__(cls, n: int, kinds: Kinds, limit: int) -> Ngrams: ...
    def split(self, texts: Texts, final: bool) -> tuple[Texts, Numbers, Ngrams]: ...
