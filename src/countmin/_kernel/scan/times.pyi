from datetime import datetime

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

def read_common_times(
    texts: Texts, latest: datetime, per_second: int = 0
) -> tuple[Numbers, Numbers, Numbers, Numbers]: ...
