"""The words of plain text, whose lines may be of any length.

The text is cut at every multiple of PIECE bytes, however it arrived. Each piece is split on any thread, by a splitter
that has seen the end of the text before it.
"""

import codecs
from collections.abc import Iterator
from functools import partial

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.ngrams import Ngrams
from countmin.keys.words import split, splitter
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import read_blocks
from countmin.readers.faults import Place
from countmin.readers.options import Options
from countmin.readers.source import Source

PIECE = 256 * 1024  # its n-grams take about a megabyte
END = 1024  # bytes that nearly always hold a piece's last n-grams


def parts(source: Source, options: Options) -> Iterator[Part]:
    ngrams, origin, turn, room = splitter(options.ngram), source.origin, 0, PIECE
    for block in read_blocks(source, options.encoding, _character_end):
        rest, origin = memoryview(block.data), block.origin
        while rest:
            piece = bytes(rest if len(rest) <= room else rest[: _character_end(rest[:room])])
            yield Part(turn, partial(_read, ngrams, piece, origin, final=False))
            ngrams, rest, room = _after(ngrams, piece, origin, options.ngram), rest[len(piece) :], room - len(piece)
            if rest:
                turn, room = turn + 1, room + PIECE
    yield Part(turn, partial(_read, ngrams, b"", origin, final=True))


def _read(ngrams: Ngrams, piece: bytes, origin: Place, final: bool) -> Batch:
    found, rows, _ = split(ngrams, Texts.of([piece]), origin, final)
    return Batch({Role.KEY: found}, len(found), origin, rows)


def _after(ngrams: Ngrams, piece: bytes, origin: Place, n: int) -> Ngrams:
    """The end of a piece may begin within a word, and only the first of its n-grams can hold that word."""
    found, _, rest = split(splitter(n), Texts.of([piece[_character_end(piece[:-END]) :]]), origin, final=False)
    return rest if len(found) > 1 else split(ngrams, Texts.of([piece]), origin, final=False)[2]


def _character_end(data: bytes | bytearray | memoryview) -> int:
    """The length of `data` less an unfinished last character."""
    tail = data[-3:]
    return len(data) - len(tail) + codecs.utf_8_decode(tail, "ignore", False)[1]
