"""A corner of a Count-Min table as an SVG picture. Each word is a box, and each of its counters a cell within it."""

import html
import math
from collections.abc import Iterator

from countmin._kernel.tables.statistics import counters_of_word
from countmin._kernel.tables.table import Table

MOST_ROWS, MOST_WORDS = 8, 8
WIDTH, ROW_HEIGHT, GAP, CAPTION_HEIGHT = 880, 26, 6, 20  # pixels
DIGIT_WIDTH = 6.5  # pixels


def picture_of(table: Table, title: str) -> str:
    """Draw the first words of the first rows. A cell is darker for a higher count, which it shows if there is room."""
    rows = [
        [counters_of_word(table, row, column) for column in range(min(table.width, MOST_WORDS))]
        for row in range(min(table.depth, MOST_ROWS))
    ]
    largest = max(counter for row in rows for word in row for counter in word)
    word_width = WIDTH / len(rows[0]) - GAP
    shapes = [_caption(title, 14)]
    for number, row in enumerate(rows):
        top = CAPTION_HEIGHT + GAP + number * (ROW_HEIGHT + GAP)
        for column, word in enumerate(row):
            shapes += _word(word, GAP / 2 + column * (word_width + GAP), top, word_width, largest)
    height = CAPTION_HEIGHT + GAP + len(rows) * (ROW_HEIGHT + GAP)
    if (len(rows), len(rows[0])) != (table.depth, table.width):
        shapes.append(_caption(f"These are the first {len(rows[0])} words of the first {len(rows)} rows.", height + 12))
        height += CAPTION_HEIGHT
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif">'
    return "\n".join([opening, f'<rect width="{WIDTH}" height="{height}" fill="white"/>', *shapes, "</svg>\n"])


def _caption(text: str, baseline: float) -> str:
    return f'<text x="{GAP / 2:g}" y="{baseline}" font-size="13">{html.escape(text)}</text>'


def _word(counters: list[int], left: float, top: float, width: float, largest: int) -> Iterator[str]:
    cell_width = width / len(counters)
    for place, counter in enumerate(counters):
        start = left + place * cell_width
        shade = 0.6 * math.log1p(counter) / math.log1p(largest) if counter else 0
        paint = f'fill="#2a5bd0" fill-opacity="{shade:.2f}" stroke="#d5dae3"'
        yield f"<rect {_box(start, top, cell_width)} {paint}><title>{counter:,}</title></rect>"
        if counter and len(str(counter)) * DIGIT_WIDTH < cell_width:
            middle = f'x="{start + cell_width / 2:.1f}" y="{top + 17}"'
            yield f'<text {middle} font-size="11" text-anchor="middle">{counter}</text>'
    yield f'<rect {_box(left, top, width)} fill="none" stroke="#535d70"/>'


def _box(left: float, top: float, width: float) -> str:
    return f'x="{left:.1f}" y="{top}" width="{width:.1f}" height="{ROW_HEIGHT}"'
