"""The habits of a notebook: familiar names, completion, and lists that show as tables."""

from collections import Counter
from xml.etree import ElementTree

import pytest
from streams import NOON, SMALL, zipf

from countmin import CountMinSketch, CountSketch, MisraGries, RangeSketch, TopK, Trending


def shown(result):
    """The rows of the table that Jupyter would show, and the sentences under it."""
    page = ElementTree.fromstring(f"<div>{result._repr_html_()}</div>".encode())
    assert {element.tag for element in page.iter()} <= {"div", "table", "thead", "tbody", "tr", "th", "td", "p"}
    return [[cell.text for cell in row] for row in page.iter("tr")], [note.text for note in page.iter("p")]


@pytest.mark.parametrize("kind", [TopK, MisraGries])
def test_most_common_gives_the_pairs_of_a_counter(kind):
    keys, sketch = [*"abbccc", "dddd"] + ["e"] * 9 + ["dddd"] * 3, kind()
    sketch.update(keys)
    for n in (None, 0, 2, 100):
        assert repr(sketch.most_common(n)) == repr(Counter(keys).most_common(n))


def test_most_common_past_what_is_kept():
    sketch = TopK("2KiB")
    sketch.update(zipf(5000, 500))
    assert len(sketch.most_common()) == len(sketch.most_common(100, allow_fewer=True)) == sketch.stats()["tracked_keys"]
    with pytest.raises(ValueError, match="more exist"):
        sketch.most_common(100)
    with pytest.raises(AttributeError, match="use TopK"):
        CountMinSketch().most_common()


@pytest.mark.parametrize("k", [100, 2000])
def test_k_is_enough_for_the_true_list(k):
    keys, sketch = zipf(500_000, 500_000), TopK(k=k)
    sketch.update(keys)
    truth = Counter(keys)
    assert len(truth) > sketch.stats()["tracked_keys"]
    assert sorted((truth[entry.key] for entry in sketch.top(k)), reverse=True) == [n for _, n in truth.most_common(k)]


@pytest.mark.parametrize("signed", [False, True])
def test_k_has_room_for_long_keys(signed):
    sketch = TopK(k=500, signed=signed)
    sketch.update(f"{number:02048}" for number in range(500))
    assert len(sketch.top(500)) == 500


def test_a_bare_number_is_not_taken_for_a_size():
    for number in 10000, "10000":
        with pytest.raises(TypeError, match=r"TopK\(k=10000\).*TopK\(memory=10000\)"):
            TopK(number)
    with pytest.raises(ValueError, match="k and memory"):
        TopK(k=10, memory="1MiB")
    with pytest.raises(ValueError, match="k must be from 1"):
        TopK(k=0)
    for kind in CountMinSketch, CountSketch:
        with pytest.raises(ValueError, match="width=, depth= or memory="):
            kind(2000, 5)
    assert TopK("64KiB").to_bytes() == TopK(memory=65536).to_bytes()


@pytest.mark.parametrize("name", SMALL)
def test_dir_shows_only_what_is_there(name):
    sketch = SMALL[name]()
    assert all(hasattr(sketch, member) for member in dir(sketch) if not member.startswith("_"))
    assert {"add", "update", "merge"} <= set(dir(sketch))
    assert ("top" in dir(sketch)) == isinstance(sketch, TopK | MisraGries | Trending)


def test_a_ranking_is_a_table_whose_keys_stay_text():
    sketch = TopK()
    sketch.update({"<script>alert(1)</script>": 12345, "a & b\n\x00\u202e": 3, b"\xff": 2, "x" * 999: 1})
    assert shown(sketch.top()) == (
        [
            ["key", "count", "lower", "certain"],
            ["<script>alert(1)</script>", "12,345", "12,345", "True"],
            [r"a & b\n\x00\u202e", "3", "3", "True"],
            [r"\udcff", "2", "2", "True"],
            ["x" * 200 + "…", "1", "1", "True"],
        ],
        [],
    )


def test_a_table_says_what_it_covers_and_what_it_leaves_out():
    window = Trending("2m", "1m", memory="128KiB")
    window.update(range(10_000, 20_000), at=NOON)
    rows, notes = shown(window.top(1000, allow_fewer=True))
    assert (len(rows), len(rows[1][0])) == (101, 5)  # an integer key is a name, and gets no comma
    assert "first 100 of" in notes[0]
    assert notes[1:] == [
        "The counts are from 2023-11-15 11:59:00 UTC to 2023-11-15 12:01:00 UTC.",
        "More keys exist than this sketch can list.",
    ]


def test_other_lists_are_tables_too():
    table, ports = CountMinSketch(), RangeSketch(bits=16)
    table.add("tea", 2)
    ports.add(8080, 1000)
    assert shown(table.top_of(["tea"]))[0] == [["key", "count"], ["tea", "2"]]
    assert shown(ports.heavy_ranges(0.5))[0][1] == ["8080", "8080", "1,000", "1,000"]
    assert TopK().top()._repr_html_() is None


def test_a_table_of_spikes_shows_when_each_surge_began():
    window = Trending(memory="1MiB")
    for minute in range(12):
        window.update({"tea": 100, "flood": 900 * (minute >= 10)}, at=60 * minute)
    table = window.spikes()._repr_html_()
    assert "<th>since</th></tr>" in table
    assert "<td>1970-01-01 00:10:00 UTC</td></tr>" in table


def test_a_count_min_sketch_is_a_picture_of_its_counters():
    sketch = CountMinSketch(width=3, depth=2)
    sketch.update({"tea": 5000, "milk": 40, "rum": 1})
    cells = [title.text for title in ElementTree.fromstring(sketch._repr_svg_()).findall(".//{*}title")]
    assert len(cells) == sketch.stats()["counters"]
    assert sum(int(cell.replace(",", "")) for cell in cells) == 2 * 5041
    assert all(f"{counter:,}" in cells for counter in sketch.counters("tea"))
    large = CountMinSketch(depth=20)._repr_svg_()
    assert len(large) < 150_000
    assert "the first 8 words of the first 8 rows" in large
