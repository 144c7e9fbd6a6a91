"""Made-up books with stock phrases, and a corpus of pages with planted boilerplate."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.files.everyday_inputs import KNOWN_WORDS, drawn, known_words
from bench.files.inputs import kept, write_rows
from bench.workloads import zipf_numbers

BOOK_WORDS = 128_000  # 100 books are 75 MB
PHRASES, PHRASE_WORDS, PHRASES_A_BOOK = 2_000_000, 6, 5000
PAGES, PAGES_AT_ONCE, LINES_A_PAGE = 500_000, 20_000, 20
BOILERPLATE_LINES, BOILERPLATE_SHARE = 50_000, 0.3


def write_books(path: Path, books: int) -> None:
    """Words are drawn by zipf, and so are the stock phrases that are put among them."""
    path.mkdir(exist_ok=True)
    phrases = zipf_numbers(PHRASES * PHRASE_WORDS, 20, KNOWN_WORDS).reshape(PHRASES, PHRASE_WORDS)
    marks = {" ": 0.86, ", ": 0.07, ". ": 0.04, ".\n": 0.03}
    for book in range(books):
        words = zipf_numbers(BOOK_WORDS, 1000 + book, KNOWN_WORDS)
        starts = np.random.default_rng(book).integers(0, BOOK_WORDS - PHRASE_WORDS, PHRASES_A_BOOK)
        words[starts[:, None] + np.arange(PHRASE_WORDS)] = phrases[zipf_numbers(PHRASES_A_BOOK, 3000 + book, PHRASES)]
        after = pa.array(marks).take(drawn(marks, 5000 + book, BOOK_WORDS))
        write_rows(
            path / f"{book:04}.txt", "@word@@mark@", pa.table({"word": known_words().take(words), "mark": after})
        )


@kept("books-100")
def books(path: Path) -> None:
    write_books(path, 100)


@kept("books-1000")
def many_books(path: Path) -> None:
    write_books(path, 1000)


def joined(values: pa.Array, lengths: np.ndarray, separator: str) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(np.concatenate([[0], lengths.cumsum()]), values), separator)


def lines_of_words(count: int, seed: int) -> pa.Array:
    lengths = np.random.default_rng([seed, 1]).integers(4, 30, count)
    return joined(known_words().take(zipf_numbers(int(lengths.sum()), seed, KNOWN_WORDS)), lengths, " ")


@kept("pages.jsonl")
def pages(path: Path) -> None:
    boilerplate, count = lines_of_words(BOILERPLATE_LINES, 30), PAGES_AT_ONCE * LINES_A_PAGE
    with path.open("w") as file:
        for first in range(0, PAGES, PAGES_AT_ONCE):
            is_planted = np.random.default_rng([first, 2]).random(count) < BOILERPLATE_SHARE
            planted = boilerplate.take(zipf_numbers(count, first + 31, BOILERPLATE_LINES))
            lines = pc.if_else(is_planted, planted, lines_of_words(count, first + 32))
            texts = joined(lines, np.full(PAGES_AT_ONCE, LINES_A_PAGE), "\\n").to_pylist()
            for number, text in enumerate(texts, first):
                file.write(f'{{"id": {number}, "url": "https://example.com/{number}", "text": "{text}"}}\n')
