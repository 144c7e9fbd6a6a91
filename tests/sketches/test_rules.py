"""A sketch keeps the rules that shaped its keys and counts, and every way in honours them."""

import pickle
from collections import Counter
from decimal import Decimal

import pandas
import pytest
from fuzzing import rounds

import countmin
from countmin import IncompatibleSketchError, Rules, TopK

CLASSES = ["TopK", "CountMinSketch", "CountSketch", "MisraGries", "PrefixSketch", "Trending"]


@pytest.fixture
def counted(tmp_path):
    def counted(text, kind="TopK", **keywords):
        (tmp_path / "rows.csv").write_text(text, "utf-8")
        sketch = getattr(countmin, kind)()
        sketch.update(countmin.read(tmp_path / "rows.csv", **keywords))
        return sketch

    return counted


def test_amounts_with_and_without_decimals_do_not_add_up(counted):
    cents = counted("k,w\ntea,3.00\n", key="k", weight="w", decimals=2)
    whole = counted("k,w\ntea,3\n", key="k", weight="w")
    by_hand = TopK()
    by_hand.add("tea", 3)
    for other in (whole, by_hand):
        for refused in (cents.merge, cents.changes, cents.empty_like().merge):
            with pytest.raises(IncompatibleSketchError, match="decimals="):
                refused(other)
    for empty in (cents.empty_like(), TopK()):
        empty.merge(cents)
        assert str(empty.rules.amount(empty["tea"])) == "3.00"
    cents.add("tea", Decimal("0.25"))
    assert (cents["tea"], whole["tea"]) == (325, 3)
    with pytest.raises((TypeError, ValueError), match="whole"):
        cents.add("tea", Decimal("0.255"))


@pytest.mark.parametrize("kind", CLASSES)
def test_every_way_in_and_out_shapes_a_key(counted, kind):
    sketch = counted("k\niPhone\nｉｐｈｏｎｅ\n", kind, key="k", normalize=True)
    for twin in (sketch.copy(), pickle.loads(pickle.dumps(sketch)), sketch + sketch.empty_like()):
        assert (twin.bounds("iPhone")[1], twin["IPHONE "], twin.estimate_many(["IPhone", "other"])) == (2, 2, [2, 0])
        twin.add("IPHONE")
        twin.update(pandas.Series([" iphone"]))
        assert twin.look_up(b"iPhone")[0][:2] == ("iphone", 4)


@pytest.mark.parametrize(
    "keywords",
    [
        {"normalize": True},
        {"ignore_case": True},
        {"words": True, "normalize": True},
        {"ngram": 2, "ignore_case": True},
        {"subnet": 16},
        {"extract": r"k=(\S+)", "ignore_case": True},
    ],
    ids=str,
)
def test_a_key_that_is_added_counts_as_a_row_with_that_key_did(counted, keywords):
    words = ["Tea", "ＴＥＡ", "Straße", "茶叶", "a\u200bb", "192.0.2.7", "2001:db8::1", "İ", "x-y"]
    for rng in rounds(5):
        keys = ["192.0.2.7", *("  ".join(rng.choices(words, k=rng.randint(1, 3))) for _ in range(200))]
        from_rows = counted("k\n" + "\n".join(keys), key="k", **keywords)
        by_hand = from_rows.empty_like()
        by_hand.update(keys)
        assert Counter(dict(by_hand.most_common())) == Counter(dict(from_rows.most_common())) != Counter()
        assert all(from_rows[key] == count for key, count in from_rows.most_common())


def test_a_text_of_several_words_is_looked_up_word_by_word(counted):
    sketch = counted("k\ngreen tea\ntea\n", key="k", words=True)
    assert [found[:2] for found in sketch.look_up("green tea")] == [("green", 1), ("tea", 2)]
    with pytest.raises(ValueError, match="look_up"):
        sketch["green tea"]


def test_a_program_may_set_the_rules():
    sketch = TopK()
    sketch.rules = Rules(ignore_case=True)
    sketch.update(["Tea", "TEA"])
    assert sketch.most_common() == [("tea", 2)]


def test_merging_unlike_columns_or_the_same_dates_warns(counted):
    monday, tuesday = (f"t,a,b\n2025-03-0{day}T09:00Z,x,y\n2025-03-0{day}T17:00Z,x,y\n" for day in (3, 4))
    with pytest.warns(UserWarning, match="column b were added to keys of the column a"):
        counted(monday, key="a").merge(counted(monday, key="b"))
    week = counted(monday, key="a", time="t") + counted(tuesday, key="a", time="t")
    assert len(week.rules.dates) == 2
    with pytest.warns(UserWarning, match="2025-03-04 09:00:00 UTC to 2025-03-04 17:00:00 UTC"):
        week.merge(counted(tuesday, key="a", time="t"))


def test_an_id_that_a_float_has_rounded_is_refused(tmp_path):
    (tmp_path / "ids.csv").write_text("id,name\n9007199254740993,a\n,b\n")
    with pytest.raises(TypeError, match="may be a rounded id"):
        TopK().update(pandas.read_csv(tmp_path / "ids.csv")["id"])


WORDS = [
    "Tea",
    "ＴＥＡ",
    "Straße",
    "茶叶",
    "\u200b",
    "192.0.2.7",
    "[2001:db8::1]:80",
    "",
    "\n",
    "\t",
    "\udcff",
    "x" * 40,
]
RULES = [
    Rules(normalize=True),
    Rules(ignore_case=True, subnet=(16, 32)),
    Rules(ngram=2, normalize=True, once_per_row=True),
    Rules(lines=True, ignore_case=True),
    Rules(key_parts=2, normalize=True, extract=((2, r"(\w)\w"),)),
]


def ruled(rules):
    sketch = TopK()
    sketch.rules = rules
    return sketch


@pytest.mark.parametrize("rules", RULES, ids=range(len(RULES)))
@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_batch_counts_as_its_keys_do_one_by_one(rules, weighted):
    for rng in rounds(1):
        keys = [" ".join(rng.choices(WORDS, k=rng.randint(0, 3))) for _ in range(10_000)]
        keys.insert(5000, "Long " * 60_000)
        counts = [rng.randint(0, 3) if weighted else 1 for _ in keys]
        at_once, one_by_one = ruled(rules), ruled(rules)
        at_once.update(keys, counts if weighted else None)
        for key, count in zip(keys, counts, strict=True):
            one_by_one.add(key, count)
        assert at_once.most_common() == one_by_one.most_common() != []
        if not rules.splits_keys:
            assert at_once.estimate_many(keys) == [at_once[key] for key in keys]


@pytest.mark.parametrize("rules", [Rules(normalize=True), Rules(ngram=1)], ids=["one key each", "words"])
def test_a_bad_item_is_named_by_its_position_among_shaped_keys(rules):
    sketch = ruled(rules)
    with pytest.raises(TypeError, match="item at position 9000"):
        sketch.update(["green tea"] * 9000 + [None, "milk"])
    assert sketch.total == 9000 * len(rules.keys_for("green tea"))


def test_a_bad_count_is_named_by_its_position_beside_shaped_keys():
    sketch = ruled(Rules(ignore_case=True))
    with pytest.raises(ValueError, match="item at position 9000"):
        sketch.update(["Tea"] * 9002, [1] * 9000 + [0.5, 1])
    assert sketch.most_common() == [("tea", 9000)]
