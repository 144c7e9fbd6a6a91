"""Hidden terms: what they match, and that their keys take no room from the others."""

import contextlib
import random
import re
import sys
from collections import Counter

import pytest
from server.ledgers import Books
from streams import check_bounds, check_ranking

from countmin import Client, Trending
from countmin._kernel.columns.texts import Texts
from countmin.keys import spellings
from countmin.keys.normalize import normalize, plain
from countmin.server.boards.hidden import Hidden, Term


@pytest.mark.parametrize(
    ("term", "hidden", "shown"),
    [
        ("spam", ["sp\ufe0fam", "SPÄM", "spa\u0301m", "ｓｐａｍ!", "s\u200bpam", "antispammer"], ["sp am", "spa"]),
        ("spam", ["sp\x01am", "sp\x7fam", "a long sp\x7fam", "sp\x9bam", "sp\u2800am", "sp\ufff9am"], ["sp\tam"]),
        ("\x07", ["a\x07"], ["a"]),
        ("杨丞琳", ["杨+丞|琳", "杨 丞琳", "杨·丞，琳的歌", "杨\u3000丞琳"], ["杨x丞琳", "杨丞"]),
        (".杨", ["丞.杨"], ["丞杨"]),
        (Term("tea", "word"), ["tea", "iced TEA!", "绿tea茶", "tea-time"], ["steam", "teas", "tea2"]),
        (Term("green tea", "key"), [" Green  Tea"], ["green tea cake", "a green tea"]),
        (" ", ["", " ", "\u200b"], ["a b"]),
        ("\ufe0f", ["❤\ufe0f"], ["❤"]),
        ("\udce5", ["a\udce5b"], ["北京", "\udcff"]),
        ("か", ["かめ"], ["がめ"]),
    ],
    ids=ascii,
)
def test_what_a_term_hides(term, hidden, shown):
    terms = Hidden([term])
    assert [key for key in hidden + shown if terms.hides(key)] == hidden


def test_terms_match_as_regular_expressions_do():
    chance = random.Random(0)

    def text(most):
        return "".join(chance.choices("aAｂbé -\u200b", k=chance.randint(1, most)))

    def matches(term, key):
        forms = {"anywhere": "{}", "key": "^{}$", "word": r"(?:(?<!\w)|(?!\w)){}(?:(?<!\w)|(?!\w))"}
        return re.search(
            forms[term.match if plain(term.term) else "key"].format(re.escape(plain(term.term))), plain(key)
        )

    for _ in range(3000):
        terms, key = [Term(text(5), chance.choice(["anywhere", "word", "key"])) for _ in range(3)], text(10)
        assert Hidden(terms).hides(key) == any(matches(term, key) for term in terms), (terms, key)


def test_a_term_hides_at_least_what_it_hid_in_release_0_2():
    chance = random.Random(0)
    characters = "ae\u0301é İi杨丞.，\ufe0f\u200d❤がか\u3099각가\x01+"
    for _ in range(5000):
        term, key = ("".join(chance.choices(characters, k=chance.randint(1, most))) for most in (3, 7))
        if normalize(term, 1) in normalize(key, 1) if normalize(term, 1) else not normalize(key, 1):
            assert Hidden([term]).hides(key), ascii((term, key))


def test_the_kernel_spells_as_the_definition_does():
    texts = [f"a{chr(code)}b" for code in range(sys.maxunicode) if code < 0xD800 or 0xE000 <= code < 0x20000]
    assert list(spellings.plainly_spelled(Texts.of(map(str.encode, texts)))) == [plain(text).encode() for text in texts]


def test_many_terms_that_begin_alike():
    key = "https://example.com/posts/"
    hidden = Hidden(f"{key}{number}/" for number in range(10_000))
    assert [hidden.hides(key + rest) for rest in ("4711/", "4711/edit", "4711", "10000/")] == [True, True, False, False]


def test_a_flood_of_hidden_keys_leaves_the_others_exact(serve):
    server, honest = serve("--memory", "4MiB"), {f"honest {number}": 1 + number % 3 for number in range(20)}
    server.put("/hidden", ["spam"])
    flood = [{"key": f"spam {number}", "count": 9} for number in range(3000)]
    server.post([*flood, *({"key": key, "count": count} for key, count in honest.items()), *flood])
    for _ in range(2):
        top = server.get("/top", n=100)
        assert (
            {entry["key"]: entry["lower"] for entry in top["entries"] if entry["certain"]} == server.counts() == honest
        )
        assert top["total"] == 2 * 3000 * 9 + sum(honest.values())
        found = server.get("/count", key="spam 7")
        assert found["lower"] <= 18 <= found["count"]
        server.crash_and_restart()


@pytest.mark.parametrize("seed", range(4))
def test_bounds_hold_as_terms_come_and_go(folder, seed):
    chance, events = random.Random(seed), []
    with contextlib.closing(Books(folder)) as books:
        for _ in range(60):
            keys = [
                f"{chance.choice('abc')}{int(300 ** chance.random())}" + "-long" * chance.choice([0, 0, 5])
                for _ in range(150)
            ]
            books.post([{"key": key, "count": 2} for key in keys] if chance.random() < 0.5 else "\n\n".join(keys * 2))
            events += [(books.now // 60, key) for key in keys * 2]
            if chance.random() < 0.3:
                books.ledger.hide(Hidden(chance.sample("abc", chance.randrange(3))))
            chance.choice([books.restart, books.wait])(chance.choice([0, 0, 60]))
            truth = Counter(key for minute, key in events if minute > books.now // 60 - 10)
            shown = Counter({key: count for key, count in truth.items() if not books.ledger.hidden.hides(key)})
            ranking = books.window.top(10, allow_fewer=True)
            assert ranking.total == truth.total()
            assert {entry.key for entry in ranking} <= shown.keys()
            check_ranking(ranking, shown)
            check_bounds(books.window, truth)
        check_bounds(Trending.from_bytes(books.window.to_bytes()), truth)


def test_a_client_hides_by_word_after_a_preview(server):
    server.post(b"tea\nsteam\nsteam\ngreen tea\n")
    previews = [
        server.get("/hidden/preview", term="TEA", match=match)["entries"] for match in ("anywhere", "word", "key")
    ]
    assert [[entry["key"] for entry in each] for each in previews] == [
        ["steam", "green tea", "tea"],
        ["green tea", "tea"],
        ["tea"],
    ]
    with Client(server.url, "") as client:
        client.hide("tea", match="word")
        assert (client.hidden(), client.most_common()) == ([{"term": "tea", "match": "word"}], [("steam", 2)])
        assert client.snapshot().most_common(2) == [("steam", 2), ("green tea", 1)]
        client.unhide("TEA")
        assert client.top(5).proven
        assert len(client.top(5)) == 3


def test_an_exact_term_hides_one_key(serve):
    keys = ["tea", "Tea", "téa", "tea ", "tea\u200b", "北京", "北 京", "", " ", "\udcff", "\udcfe"]
    for key in keys:
        hidden = Hidden([Term(key, "exact"), "milk"])
        assert [each for each in [*keys, "a MILK"] if hidden.hides(each)] == [key, "a MILK"]
        assert hidden.without([key]) == ["milk"]
    server = serve("--normalize", token="s3cret", COUNTMIN_READ_TOKEN="r3ad")
    server.put("/hidden", [{"term": "tea", "match": "exact"}])
    assert server.request("GET", "/count?key=TEA", headers={"Authorization": "Bearer r3ad"}).status_code == 403
