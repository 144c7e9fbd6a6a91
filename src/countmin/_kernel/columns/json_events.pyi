from collections.abc import Iterator
from typing import Any

from countmin._kernel.columns.column import Column
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

BEFORE_GROUP: int

def unfit_texts(texts: Texts, longest: int) -> Numbers: ...
def encode_events(
    times: Numbers, keys: Texts, counts: Numbers | None, users: Texts | None, start: int, size: int
) -> tuple[bytes, int]: ...
def values_of(column: Column, null: object) -> Iterator[Any]: ...
