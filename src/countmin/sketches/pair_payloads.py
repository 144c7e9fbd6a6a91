"""The saved form of a sample of pairs, and the checks that it could have come of counting."""

from collections.abc import Iterator

from countmin._kernel.leaders.pair_sample import PairSample
from countmin._kernel.leaders.saved_pairs import RECORD_BYTES, PairReader, PairWriter
from countmin.sketches.payloads import read_blocks
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes


def dump_pairs(sample: PairSample) -> Iterator[Bytes]:
    writer = PairWriter(sample)
    yield pack_numbers(writer.steps, sample.pair_count)
    while block := writer.block():
        yield pack_numbers(len(block))
        yield block
    yield pack_numbers(0)


def read_pairs(file: SavedFile, sample: PairSample, kind: int) -> None:
    steps, count = file.numbers(2)
    file.require(count * RECORD_BYTES <= file.remaining, "it claims more data than it holds")
    pairs = PairReader(sample, kind, steps, count)
    file.require(pairs.possible, "the size or the threshold of its sample is impossible")
    for block in read_blocks(file, sample.longest_key):
        file.require(pairs.restore(block), "a pair is impossible")
    file.require(pairs.finish(), "a pair is missing, or a key is there twice")
