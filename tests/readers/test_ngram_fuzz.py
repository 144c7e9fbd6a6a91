"""The native splitter of words against a short specification in Python."""

import re
from collections import Counter
from itertools import pairwise

from fuzzing import rounds

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.ngrams import Kind
from countmin.keys.words import classify, splitter
from countmin.readers.formats import running_text

PIECES = [*(c.encode() for c in "aZ1 \n北京。é\u0301\U00020000'’“@{"), b"\xff", b"\xe5", b"\x80", b"\xf4\x90\x80\x80"]
PIECES += [b"word", b"AVeryLongWordIndeed", b" "]
CODES = {Kind.LETTER: "L", Kind.MARK: "M", Kind.HAN: "H", Kind.SPACE: " ", Kind.STOP: ".", Kind.PAUSE: ","}


def specified(data, n):
    text, runs, end = data.decode(errors="surrogateescape"), [[]], 0
    kinds = "".join(CODES.get(classify(character), character) for character in text)
    for word in re.finditer("H|L(?:[LM]|['’]L)*", kinds):
        between, is_han = kinds[end : word.start()], word[0] == "H"
        beside_han = is_han or (runs[-1] and runs[-1][-1][1])
        if "." in between or (beside_han and re.search("[,’]", between)):
            runs.append([])
        runs[-1].append((text[word.start() : (end := word.end())].replace("’", "'"), is_han))
    grams = (run[start : start + n] for run in runs for start in range(len(run) - n + 1))
    return [gram[0][0] + "".join(b[0] if a[1] and b[1] else f" {b[0]}" for a, b in pairwise(gram)) for gram in grams]


def test_words():
    for rng in rounds(3000):
        texts = [b"".join(rng.choices(PIECES, k=rng.randrange(40))) for _ in range(2)]
        n = rng.choice([1, 2, 3, 16])
        grams, rows, _ = splitter(n).split(Texts.of(texts), True)
        expected = [(row, gram.encode(errors="surrogateescape")) for row in (0, 1) for gram in specified(texts[row], n)]
        assert list(zip(rows, grams, strict=True)) == expected, texts


def test_a_text_gives_the_same_ngrams_however_it_is_cut(read, monkeypatch):
    for rng in rounds(150):
        monkeypatch.setattr(running_text, "PIECE", rng.choice([8, 50, 300]))
        monkeypatch.setattr(running_text, "END", rng.choice([5, 40]))
        data, n = b"a " + b"".join(rng.choices(rng.sample(PIECES, 8), k=400)), rng.choice([1, 2, 3])
        expected = (
            gram.encode(errors="surrogateescape").decode(errors="surrogateescape") for gram in specified(data, n)
        )
        assert read({"t": data}, ngram=n).counts == Counter(expected), data
