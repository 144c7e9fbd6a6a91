"""The parameters and the escapes of URLs, against `urllib.parse`."""

from urllib.parse import parse_qs, quote, unquote_plus, urlsplit

import pytest
from fuzzing import rounds

import countmin
from countmin import IncompatibleSketchError, OptionError, TopK
from countmin.keys.strings import decoded, encoded
from countmin.keys.urls import parameter_of, url_decoded

SEARCHES = ["green+tea", "green%20tea", "Green+Tea", "milk", "%E8%8C%B6", "%e8%8c%b6", "c%2B%2B"]
TARGETS = [f"/search?page=1&q={search}" for search in SEARCHES] + ["/about", "/search?q=", "/search?faq=1"]
LOG = {
    "access.log": "".join(
        f'192.0.2.1 - - [01/Dec/2025:10:00:00 +0000] "GET {target} HTTP/1.1" 200 5 "-" "curl/8"\n' for target in TARGETS
    )
}


@pytest.mark.parametrize("encoding", [None, "gbk", "latin-1"])
def test_both_equal_the_standard_library(encoding):
    pieces = [
        "q",
        "q=",
        "&q=",
        "?q=",
        "%71=",
        "&",
        "=",
        "?",
        "#",
        "+",
        "%",
        "%2",
        "%2b",
        "%26",
        "%3D",
        "%zz",
        "茶",
        ";",
    ]
    pieces += ["%E8%8C%B6", "%B2%E8", "%ff", "\udce8", "&茶=", "&%B2%E8=", "&a+b=", "&a%20b=", "tea", "%00"]
    options = {"encoding": encoding or "utf-8", "errors": "surrogateescape"}

    def as_bytes(texts):
        return list(encoded(*texts))

    found = 0
    for rng in rounds(100):
        urls = [
            rng.choice(["/s", "/s?", "https://example.org/?"]) + "".join(rng.choices(pieces, k=8)) for _ in range(50)
        ]
        assert list(url_decoded(encoded(*urls), encoding)) == as_bytes(unquote_plus(url, **options) for url in urls)
        for name in ("q", "a b", "茶"):
            values = [parse_qs(urlsplit(url).query, **options).get(name, [""])[0] for url in urls]
            assert as_bytes(decoded(parameter_of(encoded(*urls), name, encoding))) == as_bytes(values)
            found += sum(map(bool, values))
    assert found > 1000


def test_the_searches_of_an_access_log(read):
    result = read(LOG, param="q", normalize=True, strict=True)
    assert (result.counts, result.account.filtered) == ({"green tea": 3, "茶": 2, "c++": 1, "milk": 1}, 3)
    assert read(LOG, extract="path=[?&]q=([^&]+)", url_decode=True, normalize=True).counts == result.counts
    assert read(LOG, param="q", url_decode=True, normalize=True).counts == result.counts
    assert read(LOG, param="q", words=True, ignore_case=True).counts["tea"] == 3


def test_plain_lines_are_urls_too(read):
    assert read({"t": "/?q=green+tea\n/\n"}, param="q", words=True).counts == {"green": 1, "tea": 1}
    assert read({"t": "green%20tea\n"}, url_decode=True).counts == {"green tea": 1}


def test_a_compound_key_says_which_part_is_the_url(read):
    result = read(LOG, "status", "path", param="path=q")
    assert result.counts["200\tc++"] == 1
    assert result.rows.rules.keys_for("?q=1\t/?q=c%2B%2B") == ["?q=1\tc++"]
    with pytest.raises(OptionError, match="param='path=NAME'"):
        read(LOG, "status", "path", param="q")


@pytest.mark.parametrize(
    ("encoding", "of_escapes"), [("gb18030", "gb18030"), ("utf-16", "utf-8"), ("utf-8-sig", "utf-8")]
)
def test_escapes_follow_the_encoding_in_rows_and_in_a_saved_sketch(read, encoding, of_escapes):
    url = f"/s?q={quote('绿茶', encoding=of_escapes)}"
    sketch = TopK()
    sketch.update(read({"t": f"{url}\n/s?q=绿茶\n".encode(encoding)}, param="q", encoding=encoding).rows)
    sketch = countmin.from_bytes(sketch.to_bytes())
    sketch.add(url)
    sketch.update([url, "c++"])
    assert sketch.most_common() == [("绿茶", 4), ("c++", 1)]
    assert sketch.estimate_many([url, "绿茶"]) == [4, 4]


def test_a_decoded_key_is_not_decoded_again_and_rules_must_agree(read):
    decoding, plain = TopK(), TopK()
    decoding.update(read({"t": "c%2B%2B\n100%2525\n"}, url_decode=True).rows)
    assert [decoding[key] for key in ("c++", "c%2B%2B", "100%25")] == [1, 1, 1]
    plain.update(read({"t": "tea\n"}).rows)
    with pytest.raises(IncompatibleSketchError, match="url_decode"):
        decoding.merge(plain)
