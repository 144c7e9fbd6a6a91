"""`countmin filter --lines` takes lines out of a field, and leaves every other byte."""

import csv
import io
import json
import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fuzzing import rounds

import countmin

BOILERPLATE = ["Accept cookies", 'Say "hi", C:\\new', "© 茶 😀", "\\n", '"', " "]


def corpus(random, size=300):
    def line():
        return random.choice([random.choice(BOILERPLATE), "", f"{random.choice(BOILERPLATE)} {random.random()}"])

    def text():
        return "".join(line() + random.choice(["\n", "\r\n"]) for _ in range(random.randrange(6))) + line()

    return [text() for _ in range(size)]


def cleaned(texts, most=2):
    """The texts without their frequent lines. A line goes with the break after it, and the last with the one before."""
    counts = Counter(line for text in texts for line in re.split("\r?\n", text) if line)

    def clean(text):
        lines = re.findall("(.*?)(\r?\n|$)", text + "\0")[:-1]
        kept = [line + end for line, end in lines if counts[line.removesuffix("\0")] <= most]
        return "".join(kept)[:-1] if kept and kept[-1].endswith("\0") else re.sub("\r?\n\\Z", "", "".join(kept))

    return list(map(clean, texts))


def as_csv(texts, **dialect):
    file = io.StringIO()
    rows = [('a "b"', text, '"') for text in texts]
    csv.writer(file, quoting=csv.QUOTE_ALL, **dialect).writerows([("first", "text", "last"), *rows])
    return file.getvalue()


def as_json(texts, row='{{"n": 1.0, "other": {0}, "text":{0} }}\r\n', **options):
    return "".join(row.replace("{0}", '"Accept cookies"', 1).format(json.dumps(text, **options)) for text in texts)


WRITERS = {
    "a.csv": as_csv,
    "semicolons.csv": lambda texts: as_csv(texts, delimiter=";"),
    "a.jsonl": as_json,
    "utf-8.jsonl": lambda texts: as_json(texts, ensure_ascii=False),
    "odd.jsonl": lambda texts: as_json(texts, '{{"text": {0}, "n": -Infinity, "text": {0}}}\n'),
    "long-escapes.jsonl": lambda texts: re.sub(
        r"\\(.)", lambda found: {"n": "\\u000A", "r": "\\u000d"}.get(found[1], found[0]), as_json(texts)
    ),
    "a.logfmt": lambda texts: as_json(texts, "other={0} text={0} n=1\n"),
}


def filtered(name, **options):
    output = io.BytesIO()
    figures = countmin.filter_rows(countmin.read(name, lines=True, **options), output, max_count=2)
    return output.getvalue(), figures


@pytest.mark.parametrize("name", WRITERS)
def test_only_the_lines_go(name):
    for random in rounds(3):
        texts = corpus(random)
        Path(name).write_bytes(WRITERS[name](texts).encode())
        written, figures = filtered(name, key="text")
        assert written.decode() == WRITERS[name](cleaned(texts))
        assert (figures.kept, figures.dropped, figures.unread, figures.uncut) == (len(texts), 0, 0, texts.count(""))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary("int32", "string")])
@pytest.mark.parametrize("key", ["text", "page.text"])
def test_parquet(kind, key):
    def table_of(texts, inner):
        pages = [{"n": 1, "text": text} for text in inner]
        return pa.table({"text": pa.array([None, *texts]).cast(kind), "page": [None, *pages]})

    texts = corpus(next(iter(rounds(1))), 3000)
    pq.write_table(table_of(texts, texts), "a.parquet", row_group_size=2000)
    expected = table_of(cleaned(texts), texts) if key == "text" else table_of(texts, cleaned(texts))
    written = pq.read_table(io.BytesIO(filtered("a.parquet", key=key)[0]))
    assert (written.to_pylist(), written.schema) == (expected.to_pylist(), expected.schema)


def test_rows_without_a_text_stay_and_malformed_ones_go(run):
    rows = ['{"text": "a\\nb"}', '{"text": 7}', '{"text": "a\\n7\\n\\n7"}', '{"text": "a', "{}", '{"text": "a"}']
    Path("a.jsonl").write_text("\n".join(rows))
    result = run("filter", "a.jsonl", "-k", "text", "--lines", "--max-count", 2)
    assert result.stdout == '{"text": "b"}\n{"text": 7}\n{"text": ""}\n{}\n{"text": ""}'
    said = "kept 5 rows and dropped 0; took 5 lines out of them; kept 2 rows unchanged, for lack of a text or a weight;"
    assert f"{said} left out 1 row that could not be read" in result.stderr


def test_a_line_is_counted_as_the_options_shape_it():
    Path("a.csv").write_text('text,n\n"x\nx\nx\nAD\nad",1\n"Ad\ny",2\nad,3\n"y\ny\nx",9\n')
    assert filtered("a.csv", key="text", normalize=True, once_per_row=True)[0] == (
        b'text,n\n"x\nx\nx",1\n"y",2\n,3\n"y\ny\nx",9\n'
    )
    assert filtered("a.csv", key="text", match="x", where="n<9")[0] == b'text,n\n"AD\nad",1\n"Ad\ny",2\nad,3\n'


def test_a_record_of_nothing_but_quotes():
    Path("a.csv").write_text('n,text\n"","""\n"""\n1,""""\n')
    assert filtered("a.csv", key="text")[0] == b'n,text\n"",""\n1,""\n'


def test_plain_text_keeps_its_empty_lines():
    Path("text").write_text("ad\none\n\nad\n\ntwo\nad")
    assert filtered("text") == (b"one\n\n\ntwo\n", (4, 3, 0, 0, 0))
