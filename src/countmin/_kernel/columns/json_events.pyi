from countmin._kernel.columns.column import Column
from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

BEFORE_GROUP: int

def unfit_texts(texts: Texts, longest: int) -> Numbers: ...
def encode_events(
    times: Numbers, keys: Texts, counts: Numbers | None, users: Texts | None, start: int, size: int
) -> tuple[bytes, int]: ...
def encode_plain_rows(
    keys: Column,
    counts: Column | None,
    times: Column,
    users: Column | None,
    groups: Column | None,
    limits: dict[str, int],
) -> tuple[bytes, int]: ...
