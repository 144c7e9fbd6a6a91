"""The kernel's spelling of keys against the one definition in Python."""

import sys
import unicodedata

import pytest
from fuzzing import rounds

from countmin._kernel.columns.texts import Texts
from countmin.keys import spellings
from countmin.keys.normalize import normalize

CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) not in ("Cs", "Co")]
ASSIGNED = [character for character in CHARACTERS if unicodedata.category(character) != "Cn"]
TRICKY = "aAZ@[`{~iIİıßǰΐΣςﬁ™¨  \t\x1c\u3000\xa0\u200b\u200d\ufe0f\u0301\u0307\u0345\u0316ｅＥｶﾞ가\u1100\u1161\u11a8ㅏ北"
TRICKY += "น\u0e48\u0e38\u0e33क\u093c\u094d\u09c7\u09be❤👩🏽🏴\U000e0067\U000e007f\udcff\udce5\0"


def check(texts):
    column = Texts.of([text.encode(errors="surrogateescape") for text in texts])
    texts = [text.decode(errors="surrogateescape") for text in column]
    assert texts
    for spelled, definition in (
        (spellings.normalized(column), normalize),
        (spellings.normalized(column, 1), lambda text: normalize(text, 1)),
        (spellings.case_folded(column), str.casefold),
    ):
        found = (text.decode(errors="surrogateescape") for text in spelled)
        expected = (
            definition(text).encode(errors="surrogateescape").decode(errors="surrogateescape") for text in texts
        )
        assert [text for text, ours, theirs in zip(texts, found, expected, strict=True) if ours != theirs] == []


def test_every_code_point():
    check([f"E{character}北" for character in ASSIGNED])
    unassigned = sorted(set(CHARACTERS) - set(ASSIGNED))
    check(["".join(unassigned[start : start + 64]) for start in range(0, len(unassigned), 64)])


def test_every_pair_that_composes():
    check([apart for character in ASSIGNED if len(apart := unicodedata.normalize("NFD", character)) > 1])
    codes = (unicodedata.decomposition(character).split() for character in ASSIGNED)
    check(["".join(chr(int(code, 16)) for code in pair) for pair in codes if len(pair) == 2 and "<" not in pair[0]])


def test_seeded_strings():
    marks = [character for character in ASSIGNED if unicodedata.category(character)[0] == "M"]
    for rng in rounds(300):
        characters = rng.sample(TRICKY, 6) + rng.sample(ASSIGNED, 1) + rng.sample(marks, rng.randrange(3))
        characters = rng.choice([characters, characters, TRICKY[:7] + " \x1c"])
        texts = ["".join(rng.choices(characters, k=rng.randrange(rng.choice([5, 30])))) for _ in range(100)]
        check(texts)


@pytest.mark.parametrize(
    "keys",
    [
        ["❤", "❤\ufe0f", "❤\ufe0e"],
        ["izmir", "İzmir", "İZMİR", "I\u0307zmir"],
        ["spam", "sp\ufe0fam", "s\u034fp\u3164a\U000e0041m", "sp\u200dam"],
        ["👩\u200d❤\u200d👩", "👩\u200d❤\ufe0f\u200d👩"],
        ["🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"],
    ],
)
def test_what_looks_the_same_is_one_key_and_joined_emoji_stay_whole(keys):
    assert set(map(normalize, keys)) == {keys[0]}
