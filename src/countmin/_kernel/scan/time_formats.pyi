from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

CODES: str

def read_formatted_times(texts: Texts, spelling: bytes) -> Numbers: ...
