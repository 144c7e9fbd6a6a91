from collections.abc import Sequence
from typing import Self, final

from countmin._kernel.scan.picker import Picker

@final
class JsonPicker(Picker):
    def __new__(cls, paths: Sequence[bytes], as_written: bool = False) -> Self: ...
