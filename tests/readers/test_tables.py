import csv
import io
import json
import random
from collections import Counter

import pytest

from countmin.readers import InputError
from countmin.readers.compound import join_key

CLEAN = "id,name,qty\n1,007,2\n2,NA,3\n3,007,4\n4,1.10,1\n"
AS_THEY_COME = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN[:-1],
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": "Sales report\nExported by name, qty and day, in 2025, at noon\n\n" + CLEAN,
    "title that is a column's name": "name,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2,", "\n\n,,\n  \n2,") + ",,\n\n",
    "loose header": CLEAN.replace("name,qty", " Name , QTY"),
    "quoted newline": CLEAN.replace("\n2,", '\n"2\nand ""more"",\n",'),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "rows end in a comma": CLEAN.replace("\n", ",\n").replace("qty,", "qty"),
    "header again": CLEAN.replace("\n3,", "\n\ufeffid,name,qty\r\n3,"),
    "title as wide as the table": "Exported,2025-03-04,by me\n" + CLEAN,
    "inch marks": CLEAN.replace("\n2,", '\n2" disk,'),
}


@pytest.mark.parametrize("text", AS_THEY_COME.values(), ids=AS_THEY_COME)
def test_files_as_they_come_give_one_result(read, text):
    assert read({"t.csv": text}, "name", weight="qty", strict=True).counts == {"007": 6, "NA": 3, "1.10": 1}
    if "Exported" not in text:
        assert read({"t.csv": text}, "2", strict=True).counts == {"007": 2, "NA": 1, "1.10": 1}


def test_each_file_has_its_own_header_and_format(read):
    files = {"a.csv": "k,w\nx,1\n", "b.csv": "W;K\n2;x\n", "c.tsv": "w\tk\n4\tx\n", "d.jsonl": '{"k":"x","w":8}'}
    assert read({**files, "empty.csv": "", "header.csv": "k,w"}, "k", weight="w").counts == {"x": 15}


def test_no_header_and_a_single_column(read):
    assert read({"t.csv": "a;1\nb;2\na;3\n"}, "1", header=False).counts == {"a": 2, "b": 1}
    assert read({"t.csv": "query\na\nb\na\n"}).counts == {"a": 2, "b": 1}


def test_a_missing_column_lists_those_that_exist(read):
    with pytest.raises(InputError, match='no column "nme"; its columns are id, name, qty'):
        read({"t.csv": "Report\n" + CLEAN}, "nme")
    with pytest.raises(InputError, match='no column "NA"'):
        read({"t.csv": CLEAN}, "NA")
    with pytest.raises(InputError, match="--key: id, name, qty"):
        read({"t.csv": CLEAN})
    with pytest.raises(InputError, match="by number: 1 or 2"):
        read({"t.csv": "a,a\n1,2\n"}, "a")
    with pytest.raises(InputError, match="--format"):
        read({"t.txt": CLEAN}, "name")


def test_quotes_in_tsv_are_ordinary_unless_asked(read):
    text = 'k\tn\n"free shipping" code\t1\n"unclosed\t2\nc\rr\t3\n'
    assert read({"t.tsv": text}, "k").counts == {'"free shipping" code': 1, '"unclosed': 1, "c\rr": 1}
    assert read({"t.tsv": 'k\tn\n"a\tb"\t1\n'}, "k", quoted=True).counts == {"a\tb": 1}


@pytest.mark.parametrize("stray", [b"", b"\xff"])
def test_bad_rows_are_reported_with_their_line(read, stray):
    text = b'Title\n\nk,w\n"two\nlines",1\nshort%s\n\na%s,2\n,3\nb,many\nx,y,z\n' % (stray, stray)
    result = read({"t.csv": text}, "k", weight="w")
    assert result.counts == {"two\nlines": 1, "a" + stray.decode(errors="surrogateescape"): 2}
    assert result.notes == [
        "skipped 3 malformed rows, the first at t.csv, line 6: it has 1 field, and the table has 2",
        'skipped 1 row without a key, at t.csv, line 9: the key "k" is empty or absent',
    ]
    with pytest.raises(InputError, match=r"line 6: .*--strict"):
        read({"t.csv": text}, "k", strict=True)
    with pytest.raises(InputError, match="most rows are bad"):
        result.reader.tally.check()


@pytest.mark.parametrize("rest", ["3,c\n4,c\n", '3,"c"\n4,c\n'])
def test_an_unclosed_quote_costs_one_row(read, rest):
    result = read({"t.csv": 'n,k\n1,a\n2,"b\n' + rest}, "k")
    assert result.counts == {"a": 1, "c": 2}
    assert result.notes == ["skipped 1 malformed row, at t.csv, line 3: a quote opens and never closes"]


def test_compound_keys_never_fuse(read):
    counts = read({"t.csv": "a,b\nx\ty,z\nx,y\tz\nx\\ty,z\n,z\n"}, "a", "b").counts
    assert counts == {join_key(parts): 1 for parts in (["x\ty", "z"], ["x", "y\tz"], ["x\\ty", "z"], ["", "z"])}


@pytest.mark.parametrize("seed", range(3))
def test_random_csv_across_blocks_reads_as_it_was_written(read, seed):
    rng = random.Random(seed)
    cells = ["k" + "".join(rng.choices('ab,;"\n\t 北', k=rng.randrange(30))) for _ in range(500)]
    rows = [rng.choices(cells, k=3) for _ in range(25_000)]
    text = io.StringIO()
    csv.writer(text, delimiter=",;\t"[seed]).writerows([["a", "b", "c"], *rows])
    assert read({"t.csv": text.getvalue()}, "b", strict=True).counts == Counter(row[1] for row in rows)


def test_csv_spectrum(read, data_dir):
    cases = sorted((data_dir / "csv-spectrum/csvs").iterdir())
    assert cases
    for path in cases:
        rows = json.loads((data_dir / f"csv-spectrum/json/{path.stem}.json").read_text())
        counts = read({path: None}, *rows[0], strict=True).counts
        assert counts == Counter(join_key(row.values()) for row in rows), path.name
