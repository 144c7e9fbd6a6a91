"""The start of a limiter's file: its settings, its secret seed and its layout. See docs/file-format.md."""

import os
import struct
import zlib
from typing import NamedTuple, Self

from countmin._kernel.leaders.tracker import TABLE_DEPTH
from countmin._kernel.limiter.askers import Askers
from countmin._kernel.limiter.periods import CREDIT_BYTES, CREDITS_TOGETHER, HEADER_BYTES
from countmin.errors import FormatError
from countmin.sketches import checks, layout
from countmin.storage.limiters import LIMITER_MAGIC
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND, format_duration, format_size, parse_duration
from countmin.timeline.query import Duration

VERSION = 1
LEAST_MEMORY = 64 << 10
SHORTEST_PERIOD = 1000  # microseconds
LONGEST_PERIOD = 10 * 366 * MICROS_PER_DAY
ANY_LIMIT = 0  # in place of the limit, in a file whose users give one with each request

_FIELDS = struct.Struct("<8s10Q")  # the magic, the version, the settings, and the other fields of a Header
_CHECKSUM = struct.Struct("<I")
_SIDE_SHARE = 128  # a period's tracker and its credits each take this fraction of the memory,
_LARGEST_TRACKER = 256 << 10  # but a larger tracker would hold the lock for too long when it makes room
_LEAST_TRACKER = 8 << 10

SIZE = _FIELDS.size + _CHECKSUM.size


class LimiterSettings(NamedTuple):
    """What all the users of one file must agree on. `period` is in microseconds, and `memory` is the file's size."""

    limit: int
    period: int
    memory: int

    @classmethod
    def of(cls, limit: int, per: Duration, memory: int | str) -> Self:
        period = round(min(parse_duration(per) * MICROS_PER_SECOND, 2 * LONGEST_PERIOD))
        if not SHORTEST_PERIOD <= period <= LONGEST_PERIOD:
            raise ValueError(f"a limiter's period must be from 1ms to 10 years, not {per!r}")
        return cls(limit, period, checks.memory(memory, LEAST_MEMORY))

    def __str__(self) -> str:
        limit = "any limit" if self.limit == ANY_LIMIT else f"a limit of {self.limit:,}"
        return f"{limit} per {format_duration(self.period / MICROS_PER_SECOND)} in {format_size(self.memory)}"


class Header(NamedTuple):
    """`width` and `credits` are those of each period's usage, and the last three fields are those of its tracker."""

    settings: LimiterSettings
    seed: int
    width: int
    credits: int
    slots: int
    space: int
    tracker_width: int

    @classmethod
    def new(cls, settings: LimiterSettings) -> Self:
        """Return the header of a new file. Its seed is random, because strangers choose the keys."""
        seed = int.from_bytes(os.urandom(8))
        share = settings.memory // _SIDE_SHARE
        tracker = layout.for_top_k(min(max(share, _LEAST_TRACKER), _LARGEST_TRACKER))
        slots, space = tracker["slots"] // 2 * 2, tracker["space"] // 8 * 8
        credits = share // (CREDIT_BYTES * CREDITS_TOGETHER) * CREDITS_TOGETHER
        beside_table = credits * CREDIT_BYTES + Askers(slots, space, seed, tracker["width"]).nbytes
        width = ((settings.memory - HEADER_BYTES) // 2 - beside_table) // (TABLE_DEPTH * checks.WORD_BYTES)
        return cls(settings, seed, width, credits, slots, space, tracker["width"])

    @classmethod
    def read(cls, data: bytes) -> Self:
        """Return the header that a file begins with. Raises FormatError if it has none."""
        if not data.startswith(LIMITER_MAGIC):
            raise FormatError("it is not a limiter's file; give a path of its own")
        if len(data) < SIZE or data[_FIELDS.size : SIZE] != _CHECKSUM.pack(zlib.crc32(data[: _FIELDS.size])):
            raise damage("its header's checksum is wrong")
        _, version, limit, period, memory, *others = _FIELDS.unpack_from(data)
        if version != VERSION:
            raise FormatError(f"it is of format version {version}, and this release reads {VERSION}; upgrade countmin")
        return cls(LimiterSettings(limit, period, memory), *others)

    def to_bytes(self) -> bytes:
        fields = _FIELDS.pack(LIMITER_MAGIC, VERSION, *self.settings, *self[1:])
        return fields + _CHECKSUM.pack(zlib.crc32(fields))

    def new_askers(self) -> Askers:
        return Askers(self.slots, self.space, self.seed, self.tracker_width)


def damage(cause: str) -> FormatError:
    return FormatError(f"it is damaged ({cause}); stop the programs that use it, and remove it")
