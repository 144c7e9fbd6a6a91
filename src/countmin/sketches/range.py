"""Counts of unsigned integers by range."""

import math
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network
from reprlib import repr as brief
from typing import Any

from countmin._kernel.columns.column import Column
from countmin._kernel.scan.addresses import Addresses
from countmin._kernel.tables.ranges import LEVEL_BITS, RangeTables
from countmin._kernel.tables.table import Table
from countmin.keys.networks import address_in
from countmin.sketches import checks, heavy_ranges, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.heavy_ranges import Range, WideRange
from countmin.sketches.ruled import as_text
from countmin.sketches.tabular import Tabular
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes

__all__ = ["Range", "RangeSketch"]

LEAST_SHARE = 0.0001

IPV6_BITS = 64  # of an IPv6 address that are counted: those of its network

Value = int | str | IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


def _exact_sizes(bits: int, sketched: int) -> list[int]:
    """The number of blocks at each level that is counted exactly."""
    return [1 << remaining for remaining in range(bits - LEVEL_BITS * sketched, 0, -LEVEL_BITS)]


def _to_int(value: Any, bits: int) -> int:
    """Return the number that a sketch of these bits counts for an integer or an address."""
    if isinstance(value, str | bytes):
        if (address := address_in(as_text(value))) is None:
            raise TypeError(
                f"a RangeSketch holds integers or IP addresses, not {brief(value)}; for other text use PrefixSketch"
            )
        if address.version == 4 and bits == IPV6_BITS:
            raise ValueError(f"{address} is IPv4, and RangeSketch(bits=64) holds IPv6; count it with bits=32")
        value = address
    if isinstance(value, IPv4Address):
        return int(value)
    if isinstance(value, IPv6Address):
        if bits != IPV6_BITS:
            raise ValueError(f"{value} is IPv6; count it in RangeSketch(bits=64), or both kinds with heavy_networks()")
        return int(value) >> IPV6_BITS
    if (number := checks.as_integer(value)) is None:
        raise TypeError(f"a RangeSketch holds integers or IP addresses, not {brief(value)}")
    return number


def _as_network(value: Any) -> Any:
    """Return a network that is written as text as an object, and any other value as it is."""
    return ip_network(value, strict=False) if isinstance(value, str) and "/" in value else value


class RangeSketch(Sketch, kind=6):
    """Counts of ranges of the integers below 2**bits, such as ports, prices and IP addresses, never under.

    An address or a network may be text. With `bits=64`, it takes IPv6 addresses, and counts their first 64 bits.

    Keys are counted in aligned blocks of 1, 16, 256, ... values. Block sizes with few enough blocks get exact arrays,
    and the others share the rest of `memory` as plain Count-Min tables. With the default, up to 18 bits are exact.

    >>> from ipaddress import ip_network
    >>> packets = RangeSketch(bits=32)
    >>> packets.update(ip_network("203.0.113.0/24"))
    >>> packets.add("198.51.100.7", 100)
    >>> packets.estimate_range("203.0.113.128/25")
    128
    >>> [str(heavy.network) for heavy in packets.heavy_ranges(0.25)]
    ['198.51.100.7/32', '203.0.113.0/24']
    """

    _ONLY_KEY_TYPE = int
    _sink: RangeTables

    def __init__(self, bits: int = 32, *, memory: int | str = "4MiB", depth: int = 4, seed: int = 0) -> None:
        bits, depth = checks.whole("bits", bits, 1, 64), checks.depth(depth)
        words = checks.memory(memory, 1024 + 16 * checks.WORD_BYTES * depth) // checks.WORD_BYTES
        sketched = 0
        while (exact := _exact_sizes(bits, sketched)) and exact[0] * (sketched + 1) + sum(exact[1:]) > words:
            sketched += 1
        width = (words - sum(exact)) // (sketched * depth) if sketched else 1
        self._start({"bits": bits, "sketched": sketched, "width": width, "depth": depth, "seed": checks.seed(seed)})

    @staticmethod
    def _check_shape(bits: Any, sketched: Any, width: Any, depth: Any, seed: Any) -> int:
        checks.seed(seed)
        checks.whole("sketched", sketched, 0, math.ceil(checks.whole("bits", bits, 1, 64) / LEVEL_BITS))
        return int(sketched * checks.table_bytes(width, depth) + checks.WORD_BYTES * sum(_exact_sizes(bits, sketched)))

    def _build(self, bits: int, sketched: int, width: int, depth: int, seed: int) -> None:
        tables = [Table(width, depth, False) for _ in range(sketched)]
        tables += [Table(blocks, 1, False) for blocks in _exact_sizes(bits, sketched)]
        self._sink, self._largest = RangeTables(tuple(tables), sketched, seed), (1 << bits) - 1
        self._attach(self._sink, seed, largest_key=self._largest)

    @property
    def bits(self) -> int:
        """Its keys are below 2**bits."""
        return self._largest.bit_length()

    def _plain_key(self, key: object) -> int:
        number = _to_int(key, self.bits)
        if not 0 <= number <= self._largest:
            raise ValueError(f"a key of RangeSketch(bits={self.bits}) must be from 0 to {self._largest}, not {key}")
        return number

    def _as_numbers(self, keys: Column) -> Column:
        return Addresses(keys, 6 if self.bits == IPV6_BITS else 4)

    def _feed(self, keys: Column, *others: Any) -> tuple[int, bool]:
        return super()._feed(self._as_numbers(keys), *others)

    def _estimates(self, keys: Column, first_position: int = 0) -> memoryview:
        return super()._estimates(self._as_numbers(keys), first_position)

    def __getitem__(self, key: Any) -> int:
        return self.estimate_range(key) if isinstance(_as_network(key), Network) else super().__getitem__(key)

    def estimate_range(self, low: Value | Network, high: Value | None = None) -> int:
        """The count of the keys from `low` to `high`, both included, or of the addresses in a network."""
        with self._lock:
            return self._sum(*self._ends(low, high))

    def range_bounds(self, low: Value | Network, high: Value | None = None) -> tuple[int, int]:
        """(lower, upper), which always hold: what the keys outside the range cannot account for is inside it."""
        first, last = self._ends(low, high)
        if first > last:  # wholly outside the sketch's values
            return 0, 0
        with self._lock:
            outside = self._sum(0, first - 1) + self._sum(last + 1, self._largest)
            return max(0, self.total - outside), self._sum(first, last)

    def bounds(self, key: Value | Network) -> tuple[int, int]:
        """(lower, upper) for one key or network, as from `range_bounds`."""
        if isinstance(_as_network(key), Network):
            return self.range_bounds(key)
        number = self._plain_key(key)
        return self.range_bounds(number, number)

    def quantile(self, q: float) -> int:
        """The least value that a share `q` of the counts is at or below. Its rank is off by one range's error."""
        q = checks.fraction("q", q, ends=True)
        with self._lock:
            if not self.total:
                raise ValueError("an empty sketch has no quantiles")
            wanted = min(max(1, math.ceil(round(q * self.total, 6))), self.total)
            low, high = 0, self._largest
            while low < high:
                middle = (low + high) // 2
                # Both sides are overcounted, so the mean of "this much is below" and "the rest is" cancels most of it.
                twice_rank = self._sum(0, middle) + self.total - self._sum(middle + 1, self._largest)
                low, high = (low, middle) if twice_rank >= 2 * wanted else (middle + 1, high)
            return low

    def heavy_ranges(self, share: float) -> Tabular[Range]:
        """The narrowest aligned ranges (subnets) that hold `share` of the total, narrowest first.

        Every aligned range that holds that share contains one of these or lies within one. A subnet that is evenly
        filled comes whole rather than in pieces. Evenly spread background traffic shows as wide ranges at the end.
        """
        share = checks.fraction("share", share, ends=True)
        if share < LEAST_SHARE:
            raise ValueError(f"share must be at least {LEAST_SHARE}, not {share}; TopK lists single keys")
        with self._lock:
            blocks = heavy_ranges.search(self._aligned, self.bits, self.total, share)
            blocks.sort(key=lambda block: (block.bits, -block.size, block.low))
            spans = [(block.low, block.low + (1 << block.bits) - 1) for block in blocks]
            kind = WideRange if self.bits == IPV6_BITS else Range
            return Tabular(kind(low, high, *reversed(self.range_bounds(low, high))) for low, high in spans)

    def _ends(self, low: Any, high: Any) -> tuple[int, int]:
        if high is None and isinstance(network := _as_network(low), Network):
            low, high = network.network_address, network.broadcast_address
        first = _to_int(low, self.bits)
        if high is None:
            raise TypeError("a range needs both its ends, or a network")
        last = _to_int(high, self.bits)
        if first > last:
            raise ValueError(f"a range cannot end before it starts: {low} to {high}")
        return max(first, 0), min(last, self._largest)

    def _aligned(self, low: int, bits: int) -> int:
        level, rest = divmod(bits, LEVEL_BITS)
        return sum(self._sink.blocks(level, low >> LEVEL_BITS * level, 1 << rest))

    def _sum(self, low: int, high: int, level: int | None = None) -> int:
        """Whole blocks of a level, and the ends from the finer levels, each capped by the block that it lies in."""
        if low > high:
            return 0
        level = len(self._sink.tables) - 1 if level is None else level
        shift = LEVEL_BITS * level
        first, last = low >> shift, high >> shift
        blocks = self._sink.blocks(level, first, last - first + 1)
        for index in {first, last}:
            start, end = index << shift, (index + 1 << shift) - 1
            if blocks[index - first] and (low > start or high < end):
                part = self._sum(max(low, start), min(high, end), level - 1)
                blocks[index - first] = min(blocks[index - first], part)
        return min(sum(blocks), self._sink.total)

    def _payload(self) -> Iterator[Bytes]:
        yield pack_numbers(self._sink.total)
        for table in self._sink.tables:
            yield memoryview(table)

    def _restore(self, file: SavedFile) -> None:
        self._sink.total = total = payloads.read_total(file)
        for level, table in enumerate(self._sink.tables):
            if level < self._shape["sketched"]:
                payloads.read_table(file, table, total)
            else:
                file.fill(memoryview(table))
                file.require(sum(memoryview(table).cast("Q")) == total, "its counters do not agree with its total")
