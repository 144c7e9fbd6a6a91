from collections.abc import Callable
from typing import final

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

@final
class Speller:
    def __new__(
        cls, spell_alone: Callable[[str], str | None], is_mark: Callable[[str], object], single_spaces: bool
    ) -> Speller: ...
    def spell(self, texts: Texts) -> tuple[Texts, Numbers]: ...
