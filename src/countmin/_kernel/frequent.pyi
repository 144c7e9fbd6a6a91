from typing import final

from countmin._kernel.keeper import Keeper

LONGEST_KEY: int

@final
class Frequent(Keeper):
    def __new__(cls, slots: int, space: int, seed: int, capacity: int) -> Frequent: ...
    def is_sound(self) -> bool: ...
