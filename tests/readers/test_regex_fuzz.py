"""The kernel's matcher against the libraries that define the patterns."""

import re

import pytest
from fuzzing import rounds

from countmin import InputError
from countmin._kernel.columns.texts import Texts
from countmin.keys import re2, regex
from countmin.keys.plain_patterns import matcher_for

ITEMS = [
    *"aabbk s=.北é",
    "ab",
    " k",
    r"\d",
    r"\w",
    r"\s",
    r"\S",
    r"\W",
    r"\D",
    r"\.",
    r"\t",
    "[ab]",
    "[^a]",
    "[^ =]",
    "[]a]",
]
ITEMS += [r"\pL", r"[^\p{Han}a]", "[é-北]", "[a-k]", r"[\d.]", r"[^\S]", r"[^\W1]", "[a-]", "^", "$", r"\b"]
REPEATS = ["", "", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}", "{0,2}?", "{2,}"]
ODD_ITEMS = [
    r"\p{Nothing}",
    "[[:alpha:]]",
    "(?s)",
    "{",
    "a{,2}",
    r"\B",
    r"\z",
    r"\Z",
    "a**",
    "a*+",
    ")",
    "(?=a)",
    "x{1001}",
]
PLAIN_TEXT = [*"aaabbk  ==.1A]-_K北é", "ab", "\t", "\U0001f600"]
ODD_TEXT = ["\n", "\v", "\x1c", "\udcff", "\u212a", "ſ", "İ", "É", "٣", "\u3000", "\x7f"]


def some_pattern(rng, depth=0):
    def item():
        if depth < 2 and rng.random() < 0.25:
            return f"({rng.choice(['', '', '?:'])}{some_pattern(rng, depth + 1)})"
        return rng.choice(ODD_ITEMS if rng.random() < 0.01 else ITEMS)

    sequences = ([item() + rng.choice(REPEATS) for _ in range(rng.randint(0, 4))] for _ in range(rng.choice([1, 1, 2])))
    return ("(?i)" if not depth and rng.random() < 0.2 else "") + "|".join(map("".join, sequences))


def some_texts(rng, longest):
    texts = []
    for _ in range(40):
        characters = PLAIN_TEXT + ODD_TEXT if rng.random() < 0.2 else rng.sample(PLAIN_TEXT, rng.randint(2, 22))
        texts.append("".join(rng.choices(characters, k=rng.randint(0, rng.choice([4, 12, longest])))))
    return texts


def column(texts):
    return Texts.of([text.encode(errors="surrogateescape") for text in texts])


def test_matches_and_groups_are_those_of_re2():
    rows = taken = grouped = 0
    for rng in rounds(3000):
        pattern, texts = some_pattern(rng), column(some_texts(rng, 150))
        if (matcher := matcher_for(pattern)) is None:
            continue
        rows, taken = rows + len(texts), taken + len(texts) - len(matcher.match(texts)[2])
        expected = re2.found(texts, pattern)  # which also shows that RE2 takes the pattern
        assert list(regex.found(texts, pattern)) == list(expected), pattern
        if matcher_for(pattern, (1,)):
            matched = expected.other_than(0)
            (groups,) = regex.first_groups(texts, pattern)[1]
            assert list(groups.take(matched)) == list(re2.first_groups(texts.take(matched), pattern)), pattern
            grouped += len(matched)
    assert taken > 0.8 * rows > 30_000
    assert grouped > 1000


def test_named_groups_are_those_of_re2():
    matched = 0
    for rng in rounds(1000):
        parts = [re.sub(r"\((?!\?)", "(?:", some_pattern(rng, 1)) for _ in range(3)]
        pattern, lines = (
            "(?P<a>{})(?:{})(?P<b>{})?".format(*parts),
            column(t.replace("\n", "") for t in some_texts(rng, 150)),
        )
        if matcher_for(pattern, ("b", "a")):
            ours, theirs = (module.named_groups(lines, pattern, ("b", "a")) for module in (regex, re2))
            rows = theirs[0].other_than(0)
            assert list(ours[0]) == list(theirs[0]), pattern
            assert [list(each.take(rows)) for each in ours[1]] == [list(each.take(rows)) for each in theirs[1]], pattern
            matched += len(rows)
    assert matched > 1000


def test_matches_are_those_of_python():
    compared = 0
    for rng in rounds(2000):
        text, flags, texts = some_pattern(rng, 1), rng.choice([0, re.IGNORECASE]), some_texts(rng, 12)
        if matcher_for(text, (), flags):
            pattern = re.compile(text, flags)
            assert list(regex.found_by_python(column(texts), pattern)) == [bool(pattern.search(t)) for t in texts], text
            compared += len(texts)
    assert compared > 1000


@pytest.mark.parametrize("pattern", ["(a+)+b", "(a|aa)+b", "a*a*a*a*b", r"\S+b", "(?:a|b)*c", ".*?.*?.*?b"])
def test_a_row_that_takes_too_many_steps_is_left_to_re2(pattern):
    texts = column(["a" * 50_000, "a" * 50_000 + " abc"])
    assert 0 in matcher_for(pattern).match(texts)[2]
    assert list(regex.found(texts, pattern)) == [0, 1]


@pytest.mark.parametrize("pattern", ["((a{100}){5}){5}", "(?P<a>x)(?P<a>y)[", "a{2,1}", "[z-a]", "(a", "a**"])
def test_what_re2_refuses_is_refused(pattern):
    with pytest.raises(InputError, match="no regular expression"):
        regex.check("where", pattern)
