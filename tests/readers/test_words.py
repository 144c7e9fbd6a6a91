import pytest

from countmin import InputError


@pytest.mark.parametrize(
    ("text", "n", "grams"),
    [
        ("It's 2 cafés_ok", 1, ["It's", "2", "cafés", "ok"]),
        ("I don't, you don’t", 2, ["I don't", "don't you", "you don't"]),
        ("'the dogs' ‘rock’n’roll’", 1, ["the", "dogs", "rock'n'roll"]),
        ("हिन्दी cafe\u0301", 1, ["हिन्दी", "cafe\u0301"]),
        ("买iPhone手机", 1, ["买", "iPhone", "手", "机"]),
        ("one two,\r\nthree", 2, ["one two", "two three"]),
        ("北京\n天气，很好。iPhone手机", 2, ["北京", "京天", "天气", "很好", "iPhone 手", "手机"]),
        ("他说“你好” a “b”", 2, ["他说", "你好", "a b"]),
        ("too short", 3, []),
    ],
)
def test_words_and_ngrams(read, text, n, grams):
    assert read({"t": text}, ngram=n).counts == dict.fromkeys(grams, 1)


def test_ngrams_cross_neither_files_nor_rows(read):
    assert read({"a": "x y", "b": "z w"}, ngram=2).counts == {"x y": 1, "z w": 1}
    rows = {"t.csv": "q,w\nRed Car,2\nred car sale,3\n"}
    assert read(rows, "q", weight="w", ngram=2, ignore_case=True).counts == {"red car": 5, "car sale": 3}


def test_a_line_of_any_length(read):
    counts = read({"t": "北京 weather " * 200_000}, ngram=2).counts
    assert counts == {"北京": 200_000, "京 weather": 200_000, "weather 北": 199_999}


def test_a_word_over_1_mib_is_refused(read):
    with pytest.raises(InputError, match="1 MiB"):
        read({"t": "x" * 1_100_000}, ngram=1)
