"""The networks behind a flood, whose sizes nobody has to know."""

from countmin._kernel.scan.addresses import NetworksOfVersion
from countmin.errors import OptionError
from countmin.pipeline.passes import unchanged
from countmin.pipeline.rows import Rows
from countmin.readers.batch import Batch, Role
from countmin.sketches import checks
from countmin.sketches.columns import feed
from countmin.sketches.range import RangeSketch
from countmin.sketches.ranking import Floors, Ranking, Row, rank
from countmin.text.messages import option

SHARE = 0.01  # of all the counts, that a network must have
MEMORY = 16 << 20
_BITS = {4: 32, 6: 64}  # that are counted of an address, by its version
_WIDEST = {4: 8, 6: 16}  # the shortest prefix of a network that is listed; a wider one is only the background


def heavy_networks(rows: Rows, n: int = 10, *, memory: int | str | None = None) -> Ranking:
    """The `n` largest of the narrowest networks that have a hundredth of the count of all IPv4 and IPv6 addresses.

    A network that is evenly used is one entry. A network is also listed around others if it has that share without
    them, and its count then includes theirs. Keys that are no addresses are left out, also of the list's `total`.
    """
    _check_options(rows)
    n = checks.list_length(n)
    half = checks.memory(MEMORY if memory is None else memory, 8 << 10) // 2
    sketches = {version: RangeSketch(bits, memory=half) for version, bits in _BITS.items()}
    current = rows.start(subnet=tuple(_BITS.values()))
    for batch in filter(None, current.as_read(unchanged)):
        _count(batch, sketches)
    current.finish()

    total = sum(sketch.total for sketch in sketches.values())
    found = [row for version, sketch in sketches.items() for row in _heavy_in(sketch, version, total)]
    found.sort(key=lambda row: (-row[1], row[0]))
    rival = found[n][1] if len(found) > n else 0
    ranking = rank(found[:n], rival, n, Floors(0, crowded_out=False), strict=False)
    ranking.total = total
    return ranking


def _check_options(rows: Rows) -> None:
    options = rows.options
    for name in ("subnet", "by", "distinct", "user", "ngram", "lines"):
        if getattr(options, name):
            raise OptionError(f"{option(name)} does not go with a search for networks; leave it out")
    if len(options.key) > 1:
        raise OptionError(f"a search for networks takes one {option('key')}, which is the column of the addresses")


def _count(batch: Batch, sketches: dict[int, RangeSketch]) -> None:
    for version, sketch in sketches.items():
        counts = batch.numbers(Role.COUNT).as_counts() if Role.COUNT in batch.columns else None
        feed(sketch, NetworksOfVersion(batch.texts(Role.KEY).as_keys(), version), counts)


def _heavy_in(sketch: RangeSketch, version: int, total: int) -> list[Row]:
    """Return a row for each of one version's networks that has its share of the total of both."""
    if not sketch.total or sketch.total < SHARE * total:
        return []
    ranges = sketch.heavy_ranges(SHARE * total / sketch.total)
    narrow = (each for each in ranges if each.network.prefixlen >= _WIDEST[version])
    return [(str(each.network).encode(), each.count, each.lower) for each in narrow]
