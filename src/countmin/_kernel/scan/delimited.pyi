from collections.abc import Iterable, Iterator
from typing import Literal

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.records import Syntax

def pick(
    data: bytes | bytearray,
    line_feeds: int,
    dialect: Syntax,
    positions: Iterable[int],
    fewest: int,
    most: int,
    header: bytes,
    as_written: bool = False,
) -> tuple[
    list[Texts], int, Numbers | None, int, Iterator[tuple[int, int, int, Literal["whole", "unclosed", "overlong"]]]
]: ...
