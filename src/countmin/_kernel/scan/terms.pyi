from collections.abc import Callable, Iterable
from enum import IntFlag
from typing import final

from countmin._kernel.columns.texts import Texts

class CharacterKind(IntFlag):
    OTHER = 1
    IN_WORD = 2
    HAN = 3
    SEPARATOR = 4

class Reach(IntFlag):
    WHOLE_KEY = 0
    WORD = 1
    ANYWHERE = 2

@final
class Alphabet:
    def __new__(cls, kind_of: Callable[[str], CharacterKind]) -> Alphabet: ...

@final
class TermSearch:
    def __new__(cls, alphabet: Alphabet, terms: Iterable[tuple[bytes, Reach]]) -> TermSearch: ...
    def marks(self, texts: Texts) -> bytes: ...
