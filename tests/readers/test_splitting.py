"""Lines as keys, and each key once in its row."""

import csv
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import countmin

PIECES = [
    "tea",
    "Tea",
    "green tea",
    " ",
    "",
    "\n",
    "\n",
    "\r\n",
    "\r",
    '"',
    "\\n",
    "茶",
    "a line of more than 16 bytes",
]
TEXTS = ["x" + "".join(random.Random(seed).choices(PIECES, k=seed % 40)) for seed in range(600)]


@pytest.fixture(params=["jsonl", "csv", "parquet"])
def corpus(request, tmp_path):
    path = tmp_path / f"corpus.{request.param}"
    if request.param == "jsonl":
        path.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    elif request.param == "parquet":
        pq.write_table(pa.table({"text": TEXTS}), path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(TEXTS)])
    return path


def counted(rows):
    return Counter(key for batch in rows for key in batch["key"].to_pylist())


def lines_of(text):
    return list(filter(None, (line.removesuffix("\r") for line in text.split("\n"))))


def test_lines(corpus):
    assert counted(countmin.read(corpus, key="text", lines=True)) == Counter(
        line for text in TEXTS for line in lines_of(text)
    )


def test_a_line_counts_once_in_a_row_after_its_case_is_folded(corpus):
    rows = countmin.read(corpus, key="text", lines=True, ignore_case=True, once_per_row=True)
    assert counted(rows) == Counter(line for text in TEXTS for line in set(lines_of(text.casefold())))


@pytest.mark.parametrize("split", [{"lines": True}, {"words": True}, {"ngram": 2}])
@pytest.mark.parametrize("once_per_row", [False, True])
def test_a_saved_sketch_splits_added_texts_as_it_did_its_rows(corpus, split, once_per_row):
    read = countmin.TopK()
    read.update(countmin.read(corpus, key="text", normalize=True, once_per_row=once_per_row, **split))
    added = countmin.from_bytes(read.to_bytes()).empty_like()
    added.update(TEXTS)
    assert added.most_common() == read.most_common() != []


def test_each_line_of_plain_text_is_a_row(tmp_path):
    (tmp_path / "text").write_text("to be or not to be\nto be\n")
    rows = countmin.read(tmp_path / "text", ngram=2, once_per_row=True)
    assert counted(rows) == {"to be": 2, "be or": 1, "or not": 1, "not to": 1}


def test_the_items_of_a_list_count_once_in_each_group(tmp_path):
    items = [{"tag": "tea", "shop": shop} for shop in "aab"]
    (tmp_path / "rows.jsonl").write_text(2 * (json.dumps({"items": items}) + "\n"))
    assert counted(countmin.read(tmp_path / "rows.jsonl", key="items.*.tag", once_per_row=True)) == {"tea": 2}
    groups = countmin.TopGroups()
    groups.update(countmin.read(tmp_path / "rows.jsonl", key="items.*.tag", by="items.*.shop", once_per_row=True))
    assert groups.groups() == {"a": 2, "b": 2}


def test_document_frequencies_do_not_merge_with_word_counts(corpus):
    words, documents = countmin.TopK(), countmin.TopK()
    words.update(countmin.read(corpus, key="text", words=True))
    documents.update(countmin.read(corpus, key="text", words=True, once_per_row=True))
    with pytest.raises(countmin.IncompatibleSketchError, match="once_per_row="):
        words.merge(documents)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lines": True, "words": True}, "goes with neither"),
        ({"lines": True, "key": ["a", "b"]}, "lines=True splits one column"),
        ({"once_per_row": True}, "is for rows with several keys"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(countmin.OptionError, match=message):
        countmin.read("-", **options)
