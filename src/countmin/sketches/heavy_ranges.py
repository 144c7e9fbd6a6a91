"""The search for the aligned ranges that hold a share of a RangeSketch's total."""

import ipaddress
from collections.abc import Callable
from typing import NamedTuple

EVEN_SPLIT = 1 / 3  # the least part of a range that each half holds if the range is evenly filled
DENSER = 4  # how many times denser than the whole domain a range must be for its remainder to stand out


class Range(NamedTuple):
    """The keys from `low` to `high`, both included. Their true count is from `lower` to `count`."""

    low: int
    high: int
    count: int  # type: ignore[assignment]  # hides tuple.count
    lower: int

    @property
    def network(self) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
        """The range as a subnet: of IPv6 if its sketch has 64 bits, and otherwise of IPv4."""
        return ipaddress.IPv4Network((self.low, 32 - (self.high - self.low).bit_length()))


class WideRange(Range):
    """A range of a sketch of 64 bits, whose keys are the first halves of IPv6 addresses."""

    __slots__ = ()

    @property
    def network(self) -> ipaddress.IPv6Network:
        return ipaddress.IPv6Network((self.low << 64, 64 - (self.high - self.low).bit_length()))


class Subnet(NamedTuple):
    low: int
    bits: int
    size: int  # its estimated count


def search(estimate: Callable[[int, int], int], bits: int, total: int, share: float) -> list[Subnet]:
    """The narrowest heavy blocks, given the estimate of the 2**bits keys from `low` on.

    A flood that evenly fills a subnet would come out as that subnet's pieces, so even halves are joined again. A block
    is also reported around the heavy ones inside it if it is still heavy without them.
    """
    threshold = max(1.0, share * total)
    visits_left = 4 * bits / share + 64  # no more than 1 / share blocks of each size are truly heavy

    def visit(block: Subnet) -> list[Subnet]:
        nonlocal visits_left
        visits_left -= 1
        if visits_left < 0:
            raise ValueError(f"a share of {share} is within this sketch's error; raise it, or give more memory")
        if block.bits == 0:
            return [block]
        starts = (block.low, block.low + (1 << block.bits - 1))
        halves = [Subnet(low, block.bits - 1, min(estimate(low, block.bits - 1), block.size)) for low in starts]
        heavy = [half for half in halves if half.size >= threshold]
        found = [inner for half in heavy for inner in visit(half)]
        even = min(half.size for half in halves) >= EVEN_SPLIT * block.size
        if not found or (even and found == heavy):
            return [block]
        remainder = block.size - sum(inner.size for inner in found)
        stands_out = remainder >= threshold and remainder << bits - block.bits > DENSER * total
        return [*found, block] if stands_out else found

    return visit(Subnet(0, bits, total)) if total else []
