from typing import final

from countmin._kernel.keeper import Keeper

@final
class Recounter(Keeper):
    def __new__(cls, slots: int, space: int, seed: int) -> Recounter: ...
    def enlist(self, source: Keeper) -> None: ...
