from collections.abc import Iterable

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

def whole_lines(data: bytes | bytearray, line_feeds: int) -> Texts: ...
def filled_lines(lines: Texts, delimiter: bytes | None = None) -> Numbers: ...
def split_fields(
    data: bytes | bytearray,
    line_feeds: int,
    positions: Iterable[int],
    delimiter: bytes | None = None,
    quoted: bool = False,
    doubled: bool = False,
) -> tuple[list[Texts], Numbers]: ...
