from enum import IntEnum
from typing import Any, final

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

MOST_GROUPS: int
MOST_TEXT: int

class Instruction(IntEnum):
    TEXT = 0
    GREEDY = 1
    LAZY = 2
    POSSESSIVE = 3
    SPLIT = 4
    JUMP = 5
    SAVE = 6
    BEGIN = 7
    END = 8
    BOUNDARY = 9
    MATCH = 10

@final
class Matcher:
    def __new__(
        cls,
        steps: list[Any],
        groups: int,
        signs: tuple[bytes, int, bytes] | None,
        is_anchored: bool,
        highest: int,
    ) -> Matcher: ...
    def match(self, texts: Texts) -> tuple[Numbers, list[Texts], Numbers]: ...
