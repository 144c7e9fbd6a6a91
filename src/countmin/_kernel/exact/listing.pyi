from typing import TypeVar

from countmin._kernel.leaders.shortlist import Shortlist

_Entry = TypeVar("_Entry")

def sorted_entries(best: Shortlist, entry_type: type[_Entry]) -> list[_Entry]: ...
