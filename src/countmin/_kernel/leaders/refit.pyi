from collections.abc import Sequence

from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.tables.table import Table

def refitted(
    sources: list[Tracker], like: Tracker, coarse: Table | None = None, their_coarse: Sequence[Table] = ...
) -> Tracker: ...
