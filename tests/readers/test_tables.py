import csv
import io
import json
import random
import re
from collections import Counter

import pytest
from fuzzing import rounds

import countmin
from countmin import InputError
from countmin.keys.compound import join_key
from countmin.readers import formats
from countmin.readers.formats import small_tables
from countmin.readers.options import Options
from countmin.readers.source import Source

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
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces and quotes": "".join('"' + line.replace(",", '",  "') + '"\n' for line in CLEAN.splitlines()),
    "all quoted, semicolons": "".join('"' + line.replace(",", '";"') + '"\r\n' for line in CLEAN.splitlines()),
    "header ends in a comma": CLEAN.replace("qty", "qty,"),
    "python on windows": CLEAN.replace("\n", "\r\r\n"),
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "excel's hint at a rare delimiter": "sep=~\n" + CLEAN.replace(",", "~"),
    "excel's hint in quotes": '\ufeff"sep=^"\r\n' + CLEAN.replace(",", "^"),
    "a name with wrong quotes": CLEAN.replace("id", '"id" (new)'),
    "comments": "# ------\n# name\n#\n\n" + CLEAN,
    "bare title that is a column's name": "Name\n\n" + CLEAN,
    "title with a stray quote": '"Sales\n' + CLEAN,
    "many empty rows first": ",,\n\n" * 200 + CLEAN,
    "inch marks": CLEAN.replace("\n2,", '\n2" disk,'),
}


@pytest.mark.parametrize("text", AS_THEY_COME.values(), ids=AS_THEY_COME)
def test_files_as_they_come_give_one_result(read, text):
    assert read({"t.csv": text}, "name", weight="qty", strict=True).counts == {"007": 6, "NA": 3, "1.10": 1}
    assert read({"t.csv": text}, "name", strict=True).counts == {"007": 2, "NA": 1, "1.10": 1}
    if "Exported" not in text:
        assert read({"t.csv": text}, "2", strict=True).counts == {"007": 2, "NA": 1, "1.10": 1}


def test_each_file_has_its_own_header_and_format(read):
    files = {"a.csv": "k,w\nx,1\n", "b.csv": "W;K\n2;x\n", "c.tsv": "w\tk\n4\tx\n", "d.jsonl": '{"k":"x","w":8}'}
    assert read({**files, "empty.csv": "", "header.csv": "k,w"}, "k", weight="w").counts == {"x": 15}


def test_no_header_and_a_single_column(read):
    assert read({"t.csv": "a;1\nb;2\na;3\n"}, "1", header=False).counts == {"a": 2, "b": 1}
    assert read({"t.csv": "query\na\nb\na\n"}).counts == {"a": 2, "b": 1}


@pytest.mark.parametrize("keys", [(), ("1",), ("agent",)])
def test_a_header_of_one_name_gives_no_other_delimiter(read, keys):
    text = "agent\n" + "Mozilla (X11; Linux)\n" * 900 + "Mozilla (Win; x64)\n" * 100
    assert read({"t.csv": text}, *keys, strict=True).counts == {"Mozilla (X11; Linux)": 900, "Mozilla (Win; x64)": 100}


@pytest.mark.parametrize("value", ["7", "-2.5", "$1 200", "2025-03-04 17:00:56.628 UTC", "4 Mar 10:00", "04/Mar/2025"])
def test_a_first_row_with_a_number_or_a_time_must_be_called_a_header_or_not(read, value):
    files = {"t.csv": f"tea,{value}\ntea,2\nmilk,2\n"}
    with pytest.raises(InputError, match=r"line 1 holds .* header=True or header=False"):
        read(files, "1")
    assert read(files, "1", header=False).counts == {"tea": 2, "milk": 1}
    assert read(files, "1", header=True).counts == {"tea": 1, "milk": 1}


def test_a_header_that_nothing_vouches_for_is_named(read):
    assert read({"t.csv": "Report\ntea;hot\nmilk;cold\n"}, "2").notes == [
        "took the header to be tea, hot, between semicolons; if that is a row, give header=False"
    ]
    assert read({"t.csv": "a|1\n"}, "1", header=False).notes == [
        "took bars to separate fields; if not, give delimiter="
    ]
    assert read({"t.csv": "drink,heat\ntea,hot\nmilk,cold\n"}, "tea").notes == [
        "took t.csv, line 2 for the header, since it holds the chosen names, and left out the rows above it"
    ]
    assert read({"t.csv": "Report,,\n" + CLEAN}, "name").notes == []


def test_a_title_taken_for_the_header_names_the_way_out(read):
    assert "if line 1 is a title, choose the columns by name" in read({"t.csv": "Report\n" + CLEAN}, "1").notes[-1]


def test_names_may_be_numbers_and_columns_may_have_none(read):
    files = {"t.csv": "Report,,\nland,2020,2021\nCôte d'Ivoire,3,4\n中国,5,4\n"}
    assert read(files, "land", weight="2020").counts == {"Côte d'Ivoire": 3, "中国": 5}
    assert read(files, "2021", header=True).counts == {"4": 2}
    with pytest.raises(InputError, match="header=True or header=False"):
        read({"t.csv": "tea,3\nmilk,1\n"}, "3")
    with pytest.raises(InputError, match='no column "3"; its columns are drink, n'):
        read({"t.csv": "drink,n\ntea,3\nmilk,1\n"}, "3", header=True)
    assert read({"t.csv": ",a,b\nx,y,z\n"}, "1").counts == {"x": 1}
    assert read({"t.csv": "query,\ntea,\ntea,\n"}).counts == {"tea": 2}


def test_the_row_with_the_names_is_the_header_whatever_else_it_holds(read):
    files = {"t.csv": "Report,March,draft\nregion,2024,2025\nnorth,3,4\nsouth,1,2\n"}
    assert read(files, "region", strict=True).counts == {"north": 1, "south": 1}
    assert read(files, "region", weight="2025", strict=True).counts == {"north": 4, "south": 2}


def test_a_sep_line_names_the_delimiter_and_is_no_row(read):
    files = {"t.csv": "sep=~\nitem~units\ntea~3\nmilk, cold~1\ntea~2\n"}
    assert read(files, "item", weight="units", strict=True).counts == {"tea": 5, "milk, cold": 1}
    result = read(files, "1", header=False, strict=True)
    assert (result.counts, result.account.ignored) == ({"item": 1, "tea": 2, "milk, cold": 1}, 1)
    assert read({"t.csv": "sep=~\na~b;c\n1~2;3\n"}, "a~b", delimiter=";").counts == {"1~2": 1}


def test_the_header_is_among_the_first_100_rows(read):
    assert read({"t.csv": "title\n" * 99 + CLEAN}, "name").counts.total() == 4
    with pytest.raises(InputError, match='no column "name"'):
        read({"t.csv": "title\n" * 100 + CLEAN}, "name")


@pytest.mark.parametrize(
    ("encoding", "key"), [("utf-16", "城市"), ("utf-16-le", "1"), ("gb18030", "城市"), ("gb18030", "1")]
)
def test_a_header_in_another_encoding_names_the_option(read, encoding, key):
    files = {"t.csv": "城市,数量\n北京,1\n".encode(encoding)}
    with pytest.raises(InputError, match=r"the header is not UTF-8.*encoding="):
        read(files, key)
    assert read(files, key, encoding=encoding).counts == {"北京": 1}


def test_one_name_in_another_encoding_is_a_remark(read):
    files = {"t.csv": "id,name,année\n1,tea,2\n".encode("cp1252")}
    result = read(files, "name")
    assert result.counts == {"tea": 1}
    assert "encoding=" in result.notes[0]
    assert read(files, "name", encoding="utf-8").notes == []
    with pytest.raises(InputError, match="encoding="):
        read(files, "année")


def test_a_missing_column_lists_those_that_exist(read):
    with pytest.raises(InputError, match='no column "nme"; its columns are id, name, qty'):
        read({"t.csv": "Report\n" + CLEAN}, "nme")
    with pytest.raises(InputError, match='no column "nme"; its columns are id, name, qty'):
        read({"t.csv": "Sales, March\n" + CLEAN + "5,a,b,c\n"}, "nme")
    with pytest.raises(InputError, match="key=: id, name, qty"):
        read({"t.csv": CLEAN})
    with pytest.raises(InputError, match="by number: 1 or 2"):
        read({"t.csv": "a,a\n1,2\n"}, "a")
    with pytest.raises(InputError, match="format="):
        read({"t.txt": CLEAN}, "name")


def test_quotes_in_tsv_are_ordinary_unless_asked(read):
    text = 'k\tn\n"free shipping" code\t1\n"unclosed\t2\nc\rr\t3\n'
    assert read({"t.tsv": text}, "k").counts == {'"free shipping" code': 1, '"unclosed': 1, "c\rr": 1}
    assert read({"t.tsv": 'k\tn\n"a\tb"\t1\n'}, "k", quoted=True).counts == {"a\tb": 1}


def test_a_tsv_with_every_name_quoted_is_quoted(read):
    text = '"k"\t"n"\n"a\tb"\t"1"\n"c"\t2\n'
    for key in ("k", "1"):
        assert read({"t.tsv": text}, key, strict=True).counts == {"a\tb": 1, "c": 1}
    assert read({"t.tsv": text}, "1", header=False).counts == {"k": 1, "a\tb": 1, "c": 1}
    assert "give quoted=True" in read({"t.tsv": 'k\tn\n"a\tb"\t1\n'}, "k").notes[0]


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r'"TV 55\" black"', 'TV 55" black'), (r'"say \"hi\""', 'say "hi"'), (r'"55\""', '55"'), (r'"a\",\\"', 'a",\\')],
)
def test_backslashes_before_quotes_need_escape(read, written, meant):
    files = {"t.csv": f'id,item,n\n1,{written},1\n2,{written},1\n3,C:\\tv\\,1\n4,"a\\b",1\n'}
    result = read(files, "item")
    assert result.counts == {"C:\\tv\\": 1, "a\\b": 1}
    assert "2 malformed rows, the first at t.csv, line 2" in result.notes[0]
    assert "give escape=" in result.notes[0]
    assert read(files, "item", escape="\\", strict=True).counts == {meant: 2, "C:\\tv\\": 1, "a\\b": 1}


def test_a_table_with_no_readable_row_is_refused(read):
    with pytest.raises(InputError, match="line 2: no row up to here has its quotes right"):
        read({"t.tsv": '"a"b\n"c"d\n'}, "1", quoted=True)


def test_text_after_a_closing_quote_is_a_bad_row(read):
    result = read({"t.csv": 'k,n\n"TV 55" black",1\nradio,2\n'}, "k")
    assert result.counts == {"radio": 1}
    assert result.notes == ["skipped 1 malformed row, at t.csv, line 2: text follows the quote that closes a field"]


@pytest.mark.parametrize("stray", [b"", b"\xff"])
def test_bad_rows_are_reported_with_their_line(read, stray):
    text = b'Title\n\nk,w\n"two\nlines",1\nshort%s\n\na%s,2\n,3\nb,many\nx,y,z\n' % (stray, stray)
    result = read({"t.csv": text}, "k", weight="w")
    assert result.counts == {"two\nlines": 1, "a" + stray.decode(errors="surrogateescape"): 2}
    assert result.notes == [
        "skipped 3 malformed rows, the first at t.csv, line 6: it has 1 field, and the table has 2",
        'skipped 1 row without a key, at t.csv, line 9: the key "k" is empty or absent',
    ]
    with pytest.raises(InputError, match=r"line 6: .*strict=True"):
        read({"t.csv": text}, "k", strict=True)


@pytest.mark.parametrize("rest", ["3,c\n4,c\n", '3,"c"\n4,c\n'])
def test_an_unclosed_quote_costs_one_row(read, rest):
    result = read({"t.csv": 'n,k\n1,a\n2,"b\n' + rest}, "k")
    assert result.counts == {"a": 1, "c": 2}
    assert result.notes == ["skipped 1 malformed row, at t.csv, line 3: a quote opens and never closes"]


def test_an_unclosed_quote_costs_one_row_of_a_large_file_too(read):
    result = read({"t.csv": 'n,k\n2,"b\n' + "3,c\n" * 600_000 + '4,"d"\n'}, "k")
    assert result.counts == {"c": 600_000, "d": 1}
    assert "1 malformed row, at t.csv, line 2: a quote opens and does not close within 1 MiB" in result.notes[0]


def test_long_fields_leave_the_limit_of_csv_alone(read):
    limit, long = csv.field_size_limit(), "x\n" * 400_000
    assert read({"t.csv": f'k,"{long}"\n"{long}",1\n"{long}",1,2\n'}, "k").counts == {long: 1}
    assert csv.field_size_limit() == limit < len(long)


@pytest.mark.parametrize("kind", [kind for kind, text in AS_THEY_COME.items() if "\n" in text])
def test_a_pipe_that_gives_a_byte_at_a_time_has_each_row_read_as_it_ends(tmp_path, monkeypatch, kind):
    data, given = AS_THEY_COME[kind].encode(), []
    (tmp_path / "t.csv").write_bytes(data)
    monkeypatch.setattr(Source, "chunks", lambda _: (given.append(byte) or bytes([byte]) for byte in data))
    source, options = Source(str(tmp_path / "t.csv")), Options(format="csv", key=("name",))
    rows = [(key, len(given)) for part in formats.parts(source, options) for key in part.read().texts("name")]
    assert [key for key, _ in rows] == [b"007", b"NA", b"007", b"1.10"]
    if kind != "title with a stray quote":  # only what comes later can show that this quote never closes
        assert rows[0][1] <= re.search(rb"007.*\n", data).end()


@pytest.mark.parametrize("name", ["t.csv", "t.tsv"])
def test_every_line_of_a_damaged_table_is_accounted_for(read, name):
    delimiter = b"," if name == "t.csv" else b"\t"
    lines = [b"Title", b"", b"k,w,t", b"a,2,1741097100", b",,", b"k,w,t", b",1,1741097100", b"a,2", b"\xff,x,y"]
    for rng in rounds(60):
        rows = rng.choices(lines, k=20)
        at = rng.randrange(20)
        rows[at] = rng.choice([b'"', b'"a"b', b"\r", b"\0"]) + rows[at]
        data = b"\n".join(lines[:4] + rows).replace(b",", delimiter) + b"\n"
        account = read({name: data}, "k", weight="w", time="t").account
        assert account.rows + account.ignored == 24, data


def test_the_header_does_not_depend_on_how_the_bytes_arrive(tmp_path, monkeypatch):
    def outcome(data, size, options):
        monkeypatch.setattr(Source, "chunks", lambda _: (data[at : at + size] for at in range(0, len(data), size)))
        try:
            batches = [part.read() for part in formats.parts(Source(str(tmp_path / "t")), options)]
        except InputError as error:
            return str(error)
        rows = [
            (b.place(row), *(column[row] for column in b.columns.values())) for b in batches for row in range(b.size)
        ]
        return rows, sum(b.ignored for b in batches), [remark for b in batches for remark in b.remarks]

    (tmp_path / "t").touch()
    with_rows = 0
    for rng in rounds(500):
        data = bytes(rng.choices(b'ka3,;\t" \n\n#\\', k=rng.randrange(30)))
        options = Options(
            format=rng.choice(["csv", "tsv"]),
            key=rng.choice([(), ("k",), ("1",), ("3",), ("k", "2")]),
            header=rng.choice([None, True, False]),
            escape=rng.choice([None, None, "\\"]),
        )
        whole = outcome(data, 100, options)
        assert outcome(data, 1, options) == whole, (data, options)
        with_rows += not isinstance(whole, str) and bool(whole[0])
    assert with_rows > 50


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


def test_small_files_give_the_same_joined_as_one_by_one(tmp_path, monkeypatch):
    heads = ["k,v\n"] * 8 + ["k,v\r\n", "\ufeffk,v\n", "v,k\n", "Title,\nk,v\n", "k;v\n", "k,v,\n", ""]
    lines = ["a,1\n", "b,2\n"] * 6 + ['"c\nd",3\n', "e,4,\n", "f\n", "\n", ",5\n", '"open,6\n', "g,7", "k,v\n"]
    joined, join = [], small_tables.JoinedOrigin
    monkeypatch.setattr(small_tables, "JoinedOrigin", lambda *place: joined.append(place) or join(*place))

    def outcome(paths, small):
        monkeypatch.setattr(small_tables, "SMALL", small)
        rows = countmin.read(paths, key="k", threads=1)
        try:
            return [key for batch in rows for key in batch["key"].to_pylist()], rows.remarks, rows.skipped
        except InputError as error:
            return str(error)

    with_rows = 0
    for seed in range(150):
        rng, paths = random.Random(seed), [tmp_path / f"{number}.csv" for number in range(5)]
        for path in paths:
            path.write_bytes((rng.choice(heads) + "".join(rng.choices(lines, k=rng.randrange(5)))).encode())
        one_by_one = outcome(paths, -1)
        assert outcome(paths, 1 << 19) == one_by_one, seed
        with_rows += not isinstance(one_by_one, str) and bool(one_by_one[0])
    assert with_rows > 50
    assert len(joined) > 50
