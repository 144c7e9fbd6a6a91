"""The kernel's pickers for lines and tables, against Python's `csv` and short specifications of the rest."""

import codecs
import re
from itertools import pairwise

import pytest
from fuzzing import rounds

from countmin._kernel.scan.delimited import pick
from countmin._kernel.scan.fields import filled_lines, split_fields, whole_lines
from countmin.readers.blocks import Block
from countmin.readers.faults import Place
from countmin.readers.formats.delimited import between_records, read_block
from countmin.readers.formats.dialect import Dialect
from countmin.readers.formats.header import Layout

ORIGIN = Place(0, "t", 0)
WORDS = [b"a", b"tea", b"\xff", b"\0", "北京".encode(), "é".encode(), b"x" * 61, b"\xef"]
QUOTED_WORD = re.compile(rb'"((?:[^\\]|\\.)*?)"(?![^ \t])|([^ \t]+)', re.DOTALL)


def noise(rng, pieces, most):
    weights = [rng.random() ** 3 for _ in pieces]  # each round has its own mix
    return b"".join(rng.choices(pieces, weights, k=rng.randrange(most)))


def lines_of(data):
    return [line.removesuffix(b"\r") for line in data.removesuffix(b"\n").split(b"\n")] if data else []


def test_lines_and_their_numbered_fields():
    for rng in rounds(1500):
        data = noise(rng, [*WORDS, b" ", b"\t", b",", b"\n", b"\r\n", b"\r", b'"', b"\\"], rng.choice([9, 99, 3000]))
        delimiter, quoted = rng.choice([(None, False), (None, True), (b",", False), (b" ", False)])
        lines, positions = lines_of(data), rng.sample(range(6), rng.randrange(4))
        if delimiter:
            rows = [line.split(delimiter) for line in lines]
        elif quoted:
            rows = [[inside or word for inside, word in QUOTED_WORD.findall(line)] for line in lines]
        else:
            rows = [re.findall(rb"[^ \t]+", line) for line in lines]

        whole = whole_lines(data, data.count(b"\n"))
        columns, widths = split_fields(data, data.count(b"\n"), positions, delimiter, quoted)
        assert list(whole) == lines, data
        assert list(widths) == [len(row) for row in rows], data
        assert [list(column) for column in columns] == [[b"".join(row[p : p + 1]) for row in rows] for p in positions]
        blanks = b" \t" + (delimiter or b"")
        assert list(filled_lines(whole, delimiter)) == [i for i, line in enumerate(lines) if line.strip(blanks)]


def records(data, dialect):
    """Each record's line and bytes, and whether its quotes close."""
    delimiter, escape = re.escape(dialect.delimiter.encode()), re.escape((dialect.escape or "").encode())
    opening = re.compile(rb'(?m)(?:^|%s)%s"' % (delimiter, b" *" * dialect.spaced))
    inside = re.compile(rb'(?s)(?:[^"%s]|""%s)*+"' % (escape, b"|%s." % escape if escape else b""))
    data, start = data.removesuffix(b"\n") + b"\n" * bool(data), 0
    while start < len(data):
        at, end, closes = start, data.index(b"\n", start), True
        while closes and dialect.quoted and (opened := opening.search(data, at, end)):
            closed = inside.match(data, opened.end())
            at = closed.end() if closed else len(data)
            if at > end:
                ends_field = closed and data[at] in b"\r\n" + dialect.delimiter.encode()
                closes = ends_field and at - 1 - start <= dialect.longest
                end = data.index(b"\n", at) if closes else end
        yield data.count(b"\n", 0, start), data[start:end], closes
        start = end + 1


def by_the_library(data, layout):
    rows, bad, ignored = [], [], 0
    for line, record, closes in records(data, layout.dialect):
        cells = layout.dialect.cells(record) if closes else None
        is_header = layout.header and record.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") == layout.header
        if is_header or (cells and not b"".join(cells).strip(b" \t\r")):
            ignored += 1
        elif cells and layout.fewest <= len(cells) <= layout.most:
            rows.append((line, *(b"".join(cells[p : p + 1]) for p in layout.positions.values())))
        else:
            bad.append(line)
    return rows, len(bad), bad[:1], ignored


def by_the_kernel(blocks, layout):
    rows, skips, ignored = [], [], 0
    for block, has_quotes in between_records(blocks, layout.dialect):
        batch = read_block(block, layout, has_quotes)
        rows += zip((batch.place(row).number for row in range(batch.size)), *batch.columns.values(), strict=True)
        skips += batch.skips
        ignored += batch.ignored
    return rows, sum(skip.count for skip in skips), [skip.place.number for skip in skips[:1]], ignored


def cut(rng, data):
    """Blocks of whole lines, as from a file or from a slow pipe."""
    chance = rng.choice([0, 0.02, 1])
    ends = [found.end() for found in re.finditer(b"\n", data[:-1]) if rng.random() < chance]
    for start, end in pairwise([0, *ends, len(data)]):
        block = bytearray(data[start:end])
        yield Block(block, 0, ORIGIN.after(data.count(b"\n", 0, start)), block.count(b"\n"))


def random_layout(rng):
    quoted, width = rng.random() < 0.8, rng.choice([1, 2, 3, 5, 40])
    escape = rng.choice([None, None, "\\"]) if quoted else None
    dialect = Dialect(rng.choice(",,;\t"), quoted, rng.random() < 0.25, escape, rng.choice([100, 10**6]))
    most = width + rng.choice([0, 0, 1])
    positions = {str(i): rng.randrange(most) for i in range(rng.choice([0, 1, 1, 3]))}
    header = dialect.delimiter.encode().join([rng.choice([b"a", b'"a"', b""]), *[b"tea"] * (width - 1)])
    return Layout(dialect, positions, width, most, header if width > 1 else b"", ORIGIN, ())


def plain_table(rng, layout):
    dialect, share = layout.dialect, rng.choice([0, 0.1, 1]) * layout.dialect.quoted
    escaped = [b'\\"', b"\\\\", b"\\a"] if dialect.escape else [b"\\"]
    inside = [*WORDS, *escaped, b'""', b" ", b"\n", b"\r", dialect.delimiter.encode()]
    bare = [b"a" + noise(rng, [*WORDS, b'"', b" ", b"\\"], 4) for _ in range(9)]
    wrapped = [b'"a%s"' % noise(rng, inside, 5) for _ in range(9)]
    between = dialect.delimiter.encode() + b" " * dialect.spaced * rng.choice([1, 3, 70])
    line_end = rng.choice([b"\n", b"\r\n", b"\r\r\n"])
    rows = range(rng.choice([1, 5, 30] * 6 + [3000 // layout.most]))
    cells = range(layout.fewest)
    return b"".join(
        between.join(rng.choice(wrapped if rng.random() < share else bare) for _ in cells) + line_end for _ in rows
    )


def test_tables_read_as_the_library_reads_each_record():
    rows = 0
    for rng in rounds(1500):
        layout = random_layout(rng)
        header = b"\n%s\n" % layout.header
        pieces = [*WORDS, layout.dialect.delimiter.encode(), b'"', b'""', b" ", b"\\", b"\n", b"\r", b"\r\n", header]
        pieces += [header.replace(b"\n", b"\n" + codecs.BOM_UTF8, 1)]
        data = plain_table(rng, layout) if rng.random() < 0.6 else noise(rng, pieces, 200)
        for _ in range(rng.choice([0, 1, 9])):
            at = rng.randrange(len(data) + 1)
            data = data[:at] + noise(rng, pieces, 3) + data[at + rng.randrange(3) :]
        expected = by_the_library(data, layout)
        assert by_the_kernel(cut(rng, data), layout) == expected, (data, layout)
        rows += len(expected[0])
    assert rows > 1000


def test_no_plain_record_goes_to_the_library():
    picked = 0
    for rng in rounds(300):
        layout = random_layout(rng)
        data, dialect = plain_table(rng, layout), layout.dialect._replace(longest=10**6)
        _, rows, _, _, odd = pick(data, data.count(b"\n"), dialect, [0], layout.fewest, layout.most, b"")
        assert (rows, list(odd)) == (len(list(records(data, dialect))), []), (data, layout)
        picked += rows
    assert picked > 300


@pytest.mark.parametrize(
    "picker",
    [
        lambda data: whole_lines(data, 5),
        lambda data: split_fields(data, 5, [0]),
        lambda data: pick(data, 5, Dialect(",", True), [0], 1, 1, b""),
    ],
)
@pytest.mark.parametrize("line", [b"a\n", b'"a"b\n'])
def test_a_wrong_number_of_lines_is_refused(picker, line):
    with pytest.raises(ValueError, match="more line feeds"):
        picker(line * 1000)
