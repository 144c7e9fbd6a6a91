from collections.abc import Sequence
from enum import IntEnum
from typing import Self, final

from countmin._kernel.scan.picker import Picker

class Shape(IntEnum):
    TEXT = 0
    QUOTED = 1
    STATUS = 2
    TWO_WORDS = 3
    LIST = 4

@final
class LogFormatPicker(Picker):
    def __new__(
        cls, literals: Sequence[bytes], shapes: Sequence[Shape], columns: Sequence[int], separator: int
    ) -> Self: ...
