"""Events as columns: as they are posted, and as the journal keeps them."""

import hashlib
from array import array
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

import msgspec

from countmin._kernel.columns.column import Column, Listed
from countmin._kernel.columns.lines import Lines
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.fields import whole_lines
from countmin.server.boards.advances import Advance


class Events(NamedTuple):
    """A piece of a post: some thousands of checked events, as columns.

    A column of text is a list, or lines as `Lines` reads them. Empty lines among `keys` are no events, and come only
    where there is no other column. An empty user is none. Without `counts` each event counts 1, and without `times` it
    is of now.
    """

    size: int
    keys: bytes | list[bytes]
    counts: "array[int] | None" = None
    times: "array[float] | None" = None
    users: bytes | list[bytes] | None = None
    groups: bytes | list[bytes] | None = None
    span: tuple[float, float] | None = None  # if it is known, no time lies outside these two


class Post(NamedTuple):
    """One request's events. `read` takes the present time and yields them. It may raise a RefusalError midway."""

    size: int  # of the body, in bytes
    digest: bytes  # of the body, by which a retry is known
    read: Callable[[float], Iterable[Events]]
    advance: Advance | None = None


def digest_of(data: bytes | bytearray) -> bytes:
    return hashlib.sha256(data).digest()[:16]


class PostCounts(NamedTuple):
    """How many events were counted, too old, or repeats. `repeats` is None without users.

    Only a receipt from release 0.2 or earlier has `future` events, which were not counted.
    """

    accepted: int
    late: int
    future: int
    repeats: int | None = None


class JournalRow(msgspec.Struct, array_like=True, gc=False):
    """A row of the journal: the events that were accepted at `arrival`, and how many were not.

    Counting it needs no clock, and gives the same after any downtime. In place of events, it may have a `sketch`.

    It holds no user, only a *fingerprint*, a seeded hash of a pair of key and user. A fingerprint with its time
    is a *sighting*. An event that is too late to count still decides whether its user's next one is a repeat. So if
    some were left out, `all_sightings` has the fingerprints and the times of all that came.
    """

    arrival: float  # epoch seconds, as are the times
    keys: bytes | list[bytes] = b""
    counts: bytes | None = None  # little-endian, as are the times
    count_type: Literal["B", "q"] = "q"
    times: bytes | None = None
    late: int = 0
    future: int = 0
    fingerprints: bytes | None = None  # eight bytes for each event, which are zeros if it has no user
    groups: bytes | list[bytes] | None = None
    counted: dict[int, bytes] = {}  # for each window with repeats, by its span: a byte for each event, 0 for a repeat
    sketch: bytes | None = None  # as it was posted
    all_sightings: tuple[bytes, bytes] | None = None

    @property
    def sightings(self) -> "tuple[bytes, memoryview[float] | None]":
        """The fingerprints and the times that a repeat filter takes."""
        if self.all_sightings:
            return self.all_sightings[0], memoryview(self.all_sightings[1]).cast("d")
        return self.fingerprints or b"", self.time_column

    @property
    def lacks_users(self) -> bool:
        """Whether the row counts anything that has no user."""
        if self.fingerprints:
            return bytes(8) in self.fingerprints
        return bool(self.keys) or self.sketch is not None

    @property
    def count_column(self) -> memoryview | None:
        return None if self.counts is None else memoryview(self.counts).cast(self.count_type)

    @property
    def time_column(self) -> "memoryview[float] | None":
        return None if self.times is None else memoryview(self.times).cast("d")

    @staticmethod
    def decode(data: bytes) -> "JournalRow":
        return _ROW_DECODER.decode(data)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


def column_of(texts: bytes | list[bytes]) -> Column:
    """Wrap a column of text for the kernel's counting loops."""
    return Listed([texts], False) if isinstance(texts, list) else Lines(texts)


def texts_of(texts: bytes | list[bytes]) -> Texts:
    """Wrap a column of text for normalizing, or for the search for hidden terms."""
    return Texts.of(texts) if isinstance(texts, list) else whole_lines(texts, texts.count(b"\n"))


_ROW_DECODER = msgspec.msgpack.Decoder(JournalRow)
