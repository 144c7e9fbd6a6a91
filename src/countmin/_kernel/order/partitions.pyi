from enum import IntFlag

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

class Sequel(IntFlag):
    NEXT_RUN = 0
    UNREAD_ROWS = 1
    NOTHING = 2

def earlier_of(times: Numbers, others: Numbers) -> Numbers: ...
def interleave(runs: list[tuple[Numbers, Numbers, int, Sequel]], most: int) -> tuple[Numbers, list[int]]: ...
def gather(columns: list[Texts | Numbers], starts: list[int], order: Numbers) -> Texts | Numbers: ...
