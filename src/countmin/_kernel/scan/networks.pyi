from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

def networks(texts: Texts, ipv4_bits: int, ipv6_bits: int) -> tuple[Texts, Numbers]: ...
