"""`top(prefix=)` against exact counts."""

from collections import Counter

import pytest
from streams import NOON, check_ranking, zipf

from countmin import History, Rules, TopGroups, TopK, Trending


@pytest.fixture(params=["top", "signed", "groups", "window", "history"])
def counter(request, tmp_path):
    """A function that counts keys in some memory."""

    def count(keys, memory, rules=None):
        counter, options = {
            "top": lambda: (TopK(memory=memory), {}),
            "signed": lambda: (TopK(memory=memory, signed=True), {}),
            "groups": lambda: (TopGroups(memory=memory), {"groups": [row % 2 for row in range(len(keys))]}),
            "window": lambda: (
                Trending("2d", "1d", memory),
                {"at": [NOON + row % 2 * 86400 for row in range(len(keys))]},
            ),
            "history": lambda: (
                History(tmp_path, memory=memory),
                {"at": [row % 2 * 86400 for row in range(len(keys))]},
            ),
        }[request.param]()
        counter.rules = rules or Rules()
        counter.update(keys, **options)
        return counter

    return count


@pytest.mark.parametrize("memory", ["32KiB", "16MiB"])
def test_the_leaders_that_begin_so(counter, memory):
    keys = [key[3:] + "-with-a-long-tail" * key.endswith("7") for key in zipf(30_000, 5000)]
    sketch, truth = counter(keys, memory), Counter(keys)
    for prefix in ("1", "27", "17-with-a-long-", "none", "4999"):
        ranking, matching = (
            sketch.top(5, prefix=prefix),
            Counter({key: truth[key] for key in truth if key.startswith(prefix)}),
        )
        check_ranking(ranking, matching, may_be_empty=memory != "16MiB" and prefix != "1")
        assert all(entry.key.startswith(prefix) for entry in ranking)
        if memory == "16MiB":
            assert [entry.count for entry in ranking] == [count for _, count in matching.most_common(5)]
            assert ranking.proven


def test_a_prefix_is_spelled_as_the_keys_are(counter):
    sketch = counter(["Green Tea", "greenhouse", "greenhouse", "北京"], "1MiB", Rules(normalize=True))
    found = [[entry.key for entry in sketch.top(prefix=prefix)] for prefix in ("ＧＲ", "Green ", "北")]
    assert found == [["greenhouse", "green tea"], ["green tea"], ["北京"]]
