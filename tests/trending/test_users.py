import copy
import pickle
import random
from array import array
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import NOON

from countmin import Trending
from countmin._kernel.columns.lines import Lines
from countmin._kernel.window.repeats import Repeats


def small(**options):
    return Trending(**{"window": "10m", "memory": "256KiB"} | options)


def counts(window):
    return dict(window.most_common())


class Exact:
    """Every time at which each pair was counted."""

    def __init__(self, once_per):
        self.once_per, self.times = once_per, defaultdict(list)

    def counts(self, key, user, at):
        if user is None:
            return True
        if any(abs(at - then) < self.once_per for then in self.times[key, str(user)]):
            return False
        self.times[key, str(user)].append(at)
        return True


users = st.sampled_from([None, "ann", "bob", 7, "7", "a user with a long name"])
events = st.lists(st.tuples(st.sampled_from("abc"), users, st.integers(-40, 60)), max_size=80)


@given(events, st.sampled_from([None, 45, 600, 2 * 86400]))
def test_any_stream_agrees_with_an_exact_dictionary(stream, once_per):
    single, batched, exact = small(once_per=once_per), small(once_per=once_per), Exact(once_per or 600)
    at, newest, rows, counted, repeats = NOON, 0, [], [], 0
    for key, user, step in stream:
        at += step
        rows.append((key, user, at))
        single.add(key, at=at, user=user)
        newest = max(newest, at // 60)
        if at // 60 > newest - 10:  # a late event is not remembered
            is_counted = exact.counts(key, user, at)
            counted += [(key, at // 60)] * is_counted
            repeats += not is_counted
    keys, names, times = ([row[field] for row in rows] for field in range(3))
    batched.update(keys, at=times, users=names)
    assert counts(single) == Counter(key for key, bucket in counted if bucket > newest - 10)
    assert (single.repeats, single.to_bytes()) == (repeats, batched.to_bytes())


def test_a_busy_hour_is_exact():
    source, n = np.random.default_rng(0), 360_000
    keys, names = np.exp(source.random(n) * 7).astype("i8"), np.exp(source.random(n) * 11).astype("i8")
    window = Trending(memory="4MiB")
    window.update(keys, at=NOON + np.arange(n) / 100, users=names)
    pairs = len(set(zip(keys.tolist(), names.tolist(), strict=True)))
    assert (window.total, window.top(1).once_per) == (pairs, None)
    assert window.total + window.repeats == n


def test_a_full_filter_forgets_and_remembers_a_bot_best():
    window, crowd = Trending(memory="4MiB"), 100_000
    for second in range(30):
        names = np.arange(second * crowd, (second + 1) * crowd)
        window.update(np.zeros(crowd, "i8"), at=NOON + second, users=names)
        window.update([1] * 10, at=NOON + second, users=["bot"] * 10)
    assert (window[0], window[1]) == (30 * crowd, 1)
    assert 3 <= window.stats()["remembers"] == window.top(1).once_per <= 4  # 393,216 pairs, at 100,000 a second
    window.update([2] * 2, at=NOON + 2 * 3600 + 100, users=["ann"] * 2)
    assert (window[2], window.top(1).once_per) == (1, None)


@pytest.mark.parametrize("seed", range(3))
def test_no_repeat_counts_within_the_span_that_is_stated(seed):
    source, window = np.random.default_rng(seed), Trending("1d", "1h", memory="64KiB")
    last_seen = {}
    for second in range(400):
        names = source.integers(0, 30_000, source.choice([10, 300])).tolist()
        expected = window.total + len(set(names) - last_seen.keys())
        window.update([0] * len(names), at=NOON + second, users=names)
        ages = sorted(second - last_seen[name] for name in set(names) & last_seen.keys())
        if extra := window.total - expected:
            assert ages[-extra] >= window.stats()["remembers"]
        last_seen |= dict.fromkeys(names, second)
    assert window.total > len(last_seen)


def test_a_long_window_remembers_as_much_as_its_memory_holds():
    """100 new pairs a second, and 100 users who return every four hours."""
    window, crowd = Trending("1d"), 100 * 3600
    for hour in range(17):
        window.update(np.zeros(crowd, "i8"), at=NOON + 3600 * hour, users=np.arange(crowd) + hour * crowd)
        if hour % 4 == 0:
            window.update([1] * 100, at=NOON + 3600 * hour, users=range(100))
    assert window[1] == 100


def test_a_pair_at_many_times_does_not_push_itself_out():
    window = Trending("1d", once_per="1h")
    for _ in range(20):
        window.update(["tea"] * 20, at=[NOON + 3600 * hour for hour in range(20)], users=["ann"] * 20)
    assert window["tea"] == 20


def test_a_dash_is_no_user():
    window = small()
    window.update(["tea"] * 300, at=NOON, users=["-"] * 300)
    window.add("tea", 2, at=NOON, user="-")
    assert window["tea"] == 302


def test_every_kind_of_column_names_the_same_users():
    numbers = [0, 42, -7, 2**53 - 1, None, 42]
    texts = [None if number is None else str(number) for number in numbers]
    columns = [numbers, texts, iter(numbers), tuple(texts), [text and text.encode() for text in texts]]
    columns += [
        pa.array(numbers),
        pa.array(texts),
        pa.array(texts).dictionary_encode(),
        pa.array(texts, "large_binary"),
    ]
    columns += [pa.chunked_array([texts[:2], texts[2:]]), pl.Series(numbers), pl.Series(texts), np.array(texts, object)]
    columns += [pd.Series(numbers), pd.Series(numbers).tolist(), pd.Series(numbers, dtype="Int64"), pd.Series(texts)]
    columns += [[text or "" for text in texts], Lines(b"0\n42\n-7\n9007199254740991\n\n42\n")]
    for column in columns:
        window = small()
        window.update(["tea"] * 5, at=NOON, users=["0", "42", "-7", 2**53 - 1, None])
        window.update(pa.array(["tea"] * 6), at=NOON, users=column)
        assert (window.total, window.repeats) == (6, 5), column


@pytest.mark.parametrize("kind", ["string", "large_string", "string_view"])
@pytest.mark.parametrize("shortest", [1, 4])
def test_users_of_every_length_are_the_same_in_arrow_and_in_a_list(kind, shortest):
    source, window = random.Random(0), small(seed=7)
    names = [source.randbytes(150).hex()[:length] for length in range(shortest, 300)]
    window.update(["tea"] * len(names), at=NOON, users=names)
    window.update(["tea"] * len(names), at=NOON, users=pa.array(["sliced off", *names], kind)[1:])
    assert window.total == window.repeats == len(names)


def test_the_widest_integers_are_their_digits():
    window = small()
    for column in (np.array([2**64 - 1], "u8"), np.array([-(2**63)]), [2**80]):
        window.add("tea", at=NOON, user=str(column[0]))
        window.update(["tea"], at=NOON, users=column)
    assert (window.total, window.repeats) == (3, 3)


@pytest.mark.parametrize("count", [0, 2])
def test_a_count_beside_a_user_is_refused(count):
    window = small()
    with pytest.raises(ValueError, match=f"counts 1, not {count}"):
        window.add("tea", count, at=NOON, user="ann")
    with pytest.raises(ValueError, match="position 3: an event with a user counts 1"):
        window.update(["tea"] * 5, pa.array([1, 9, None, count, 1]), NOON, users=["ann", None, "bob", "cy", "dan"])
    assert window.total == 10


def test_bad_users_are_refused():
    window = small()
    for user in (1.5, True, ["ann"]):
        with pytest.raises(TypeError, match="a user must be"):
            window.add("tea", at=NOON, user=user)
    with pytest.raises(TypeError, match="users must be a collection"):
        window.update(["tea"], at=NOON, users="ann")
    with pytest.raises(ValueError, match="2 keys and 1 users"):
        window.update(["tea", "tea"], at=NOON, users=["ann"])
    with pytest.raises(ValueError, match="once_per must be"):
        small(once_per=1e-6)
    assert window.total == 0


def test_the_filter_is_taken_at_the_first_user():
    window = small()
    window.add("tea", at=NOON)
    before = window.nbytes
    assert window.stats()["remembers"] is None
    window.add("tea", at=NOON, user="ann")
    assert (0 < window.nbytes - before < 16 << 10, window.stats()["remembers"]) == (True, 600)
    window.clear()
    window.add("tea", at=NOON, user="ann")
    assert window.total == 1


def test_a_copy_keeps_once_per_and_the_tally_but_no_users():
    window = small(once_per="2m")
    window.update(["tea"] * 3, at=NOON, users=["ann"] * 3)
    assert window.empty_like().once_per == small(once_per="2m").copy().once_per == 120
    for twin in (Trending.from_bytes(window.to_bytes()), copy.copy(window), pickle.loads(pickle.dumps(window))):
        twin.add("tea", at=NOON, user="ann")
        assert (twin.once_per, twin.total, twin.repeats) == (120, 2, 2)
    assert (window + window).repeats == 4


def test_an_admission_can_be_undone():
    repeats, source = Repeats(3600 * 10**6, 3600 * 10**6, 256 << 10), random.Random(0)
    kept, failed = source.randbytes(8 * 5000), source.randbytes(8 * 9000)  # the table grows, and a generation ends
    repeats.admit(kept, None, NOON)
    counted = repeats.admit(kept + failed, None, NOON + 1)
    assert counted == bytes(5000) + b"\1" * 9000
    repeats.forget(kept + failed, None, NOON + 1, counted)
    assert repeats.admit(kept + failed, None, NOON + 2) == counted


@pytest.mark.parametrize("steps", [1, 3, 9])
def test_a_user_counts_again_when_the_stored_times_have_come_round(steps):
    window, turn = small(), 2**36 / 1000
    for step in range(steps + 1):
        at, users = turn * step / steps, ["ann" if step in (0, steps) else "bob"] * 2
        window.update(["tea", "tea"], users=users, at=at)
        assert window["tea"] == 1


def test_a_recent_user_is_kept_when_old_ones_are_dropped():
    window, quarter = small(), 2**34 / 1000
    for at in (0, quarter - 1, quarter + 1):
        window.add("tea", user="ann", at=at)
    assert (window["tea"], window.repeats) == (1, 1)


def test_integer_keys_under_a_named_index_are_keys_beside_users():
    frame, window = pd.DataFrame({"row": [7, 8, 9], "item": [1, 1, 2], "user": list("abc")}).set_index("row"), small()
    window.update(frame["item"], users=frame["user"], at=NOON)
    assert counts(window) == {1: 2, 2: 1}


def crowded_pairs(source, count, share):
    """Fingerprints whose homes all lie in the last `share` of a table's lines, so that they run over its end."""
    return [(2**32 - 1 - source.randrange(int(share * 2**32))) << 32 | source.getrandbits(32) for _ in range(count)]


@pytest.mark.parametrize("share", [1, 0.3, 1e-6])
@pytest.mark.parametrize("seed", range(3))
def test_the_filter_remembers_exactly_two_generations_however_crowded_a_line_is(share, seed):
    source, memory = random.Random(seed), 16 << 10
    repeats, generation = Repeats(3600 * 10**6, 3600 * 10**6, memory), 3 * memory // 64
    people, newer, older = crowded_pairs(source, 4 * generation, share), set(), set()
    stream, expected = source.choices(people, k=30 * generation), []
    for pair in stream:
        if len(newer) == generation:
            newer, older = set(), newer
        expected.append(pair not in newer and pair not in older)
        newer.add(pair)
    assert repeats.admit(array("Q", stream).tobytes(), None, NOON) == bytes(expected)
    assert repeats.nbytes == memory


def test_once_per_stays_whole_for_as_many_pairs_as_the_manual_states():
    window, crowd = Trending(memory="4MiB"), 393_000 // 60
    for minute in range(240):
        window.update(np.zeros(crowd, "i8"), at=NOON + 60 * minute, users=np.arange(crowd) + minute * crowd)
    assert (window.stats()["remembers"], window.top(1).once_per) == (3600, None)


def test_few_new_users_are_taken_for_repeats():
    # A pair meets about 6 others, each with the same 27 bits once in 134 million. So 20 million pairs give about one
    # false repeat, and more than 6 once in 10,000 seeds.
    source, repeats = np.random.default_rng(0), Repeats(3600 * 10**6, 3600 * 10**6, 1 << 20)
    assert sum(repeats.admit(source.bytes(8 * 10**6), None, NOON).count(0) for _ in range(20)) <= 6


def test_a_saved_filter_that_is_impossible_is_refused():
    def restores(numbers, table):
        def fill(view):
            view[:] = table

        return Repeats(10**6, 10**6, 4096).restore(numbers, len(table), fill)

    saved = Repeats(10**6, 10**6, 4096)
    numbers, table = saved.saved()
    assert restores(numbers, table)
    assert not restores(numbers, table[:-8])
    assert not restores([0, *numbers[1:]], b"")
    assert not restores(numbers, b"\xff" * len(table))
