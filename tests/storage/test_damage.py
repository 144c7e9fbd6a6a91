import struct
import tracemalloc

import pytest
from fuzzing import rounds
from saved_kinds import KINDS, fill, parts, resealed
from streams import SMALL, stream_for

import countmin
from countmin import FormatError

EXTREMES = [0, 1, -1, 2, 7, 64, 65, 2**31, 2**32, 2**40, 2**62 - 1, 2**62, 2**63 - 1, -(2**63)]


def saved(name, integers=False):
    sketch = KINDS[name]()
    keys = stream_for(sketch)
    fill(sketch, [int(key[3:].partition("-")[0]) - 30 for key in keys] if integers and not sketch.key_type else keys)
    return sketch.to_bytes()


@pytest.mark.parametrize("name", KINDS)
def test_every_prefix_and_flipped_bit_is_refused(name):
    data = saved(name)
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1 << place % 8]) + data[place + 1 :]):
            with pytest.raises(FormatError):
                countmin.from_bytes(damaged)
    with pytest.raises(FormatError):
        countmin.from_bytes(data + b"\0")


@pytest.mark.parametrize("size", [2**28, 2**40])
@pytest.mark.parametrize("name", SMALL)
def test_a_tiny_file_cannot_claim_a_large_sketch(name, size):
    start, parameters, payload = parts(saved(name))
    for field in parameters["shape"].keys() - {"seed", "length"}:
        with pytest.raises(FormatError):
            countmin.from_bytes(resealed(start, parameters | {"shape": parameters["shape"] | {field: size}}, payload))


@pytest.mark.parametrize("text", [b"[" * 100_000, b"[]", b"null", b"\xff", b'{"shape":1}', b"1" * 5000], ids=range(6))
def test_odd_parameters(text):
    start, _, payload = parts(saved("plain"))
    with pytest.raises(FormatError, match="parameters"):
        countmin.from_bytes(resealed(start, text, payload))


def test_a_later_version_asks_for_an_upgrade():
    start, parameters, payload = parts(saved("plain"))
    with pytest.raises(FormatError, match="upgrade"):
        countmin.from_bytes(resealed(start[:8] + b"\xff\0" + start[10:], parameters, payload))


@pytest.mark.parametrize("change", [-8, 8, 2**40, -(2**40)])
def test_a_payload_has_the_size_that_is_stated(change):
    start, parameters, payload = parts(saved("topk"))
    with pytest.raises(FormatError, match="data than it"):
        countmin.from_bytes(resealed(start, parameters, payload, len(payload) + change))


def test_no_more_is_decompressed_than_is_stated():
    start, parameters, payload = parts(saved("topk"))
    data = resealed(start, parameters, payload + bytes(200 << 20), len(payload))
    tracemalloc.start()
    with pytest.raises(FormatError, match="holds more data"):
        countmin.from_bytes(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


@pytest.mark.parametrize(
    "rules", [{"ngram": 99}, {"decimals": -1}, {"subnet": [33, 64]}, {"extract": [[2, "(a)"]]}, {"dates": [[2, 1]]}]
)
def test_impossible_rules_are_refused(rules):
    start, parameters, payload = parts(saved("topk"))
    with pytest.raises(FormatError, match="no rules have"):
        countmin.from_bytes(resealed(start, parameters | {"rules": parameters["rules"] | rules}, payload))


def mutate(source, start, parameters, payload):
    place, choice = source.randrange(min(len(payload), source.choice([80, 600, 10**6])) or 1), source.randrange(7)
    if choice == 0:
        odd = source.choice([*EXTREMES, None, True, 1.5, "4", [], 10**30])
        parameters["shape"][source.choice(list(parameters["shape"]))] = odd
    elif choice == 1:
        parameters[source.choice(["keys", "metadata", "rules"])] = source.choice(
            [None, "text", "integer", {"a": 1}, {}, []]
        )
    elif choice == 2:
        start = start[:10] + bytes([source.randrange(10), 0])
    elif choice == 3:
        place -= place % source.choice([1, 8])
        payload[place : place + 8] = struct.pack("<q", source.choice(EXTREMES))
    elif choice == 4:
        other = source.randrange(len(payload) or 1)
        payload[place : place + source.randrange(40)] = payload[other : other + source.randrange(40)]
    else:
        payload[place : place + 1] = source.randbytes(1)
    return start


def test_a_file_with_a_fresh_checksum_is_refused_or_works():
    originals = [saved(name, integers) for name in KINDS for integers in (False, True)]
    accepted = 0
    for source in rounds(4000):
        start, parameters, payload = parts(source.choice(originals))
        for _ in range(source.randint(1, 3)):
            start = mutate(source, start, parameters, payload)
        try:
            sketch = countmin.from_bytes(resealed(start, parameters, payload))
        except FormatError:
            continue
        accepted += 1
        key = "key1" if sketch.key_type is str else 1
        assert sketch[key] <= sketch.bounds(key)[1]
        assert sketch.stats()["total"] == sketch.total
        assert (
            all(entry.lower <= entry.count for entry in sketch.top(3, allow_fewer=True))
            if hasattr(sketch, "top")
            else True
        )
        if sketch._sink.gross_total < 2**60:
            sketch.merge(sketch)
            more = [key * times for times in range(40)] if sketch.key_type is str else [0, 1] * 20
            fill(sketch, more, **{"at": sketch.start or 0} if getattr(sketch, "clock", None) == "event" else {})
            assert countmin.from_bytes(sketch.to_bytes()).total == sketch.total
    assert accepted > 100


def test_keys_cannot_count_more_than_the_total():
    leaders = countmin.TopK("1KiB")
    leaders.update({"a": 7, "b": 9})
    start, parameters, payload = parts(leaders.to_bytes())
    with pytest.raises(FormatError, match="more than its total"):
        countmin.from_bytes(resealed(start, parameters, payload.replace(struct.pack("<q", 7), struct.pack("<q", 16))))


def pair(pair_hash, number, key=None):
    return struct.pack("<QI", pair_hash, number) + (b"" if key is None else struct.pack("<I", len(key)) + key)


def pairs_file(records, steps=0, count=None, memory=1024):
    start, parameters, _ = parts(saved("distinct"))
    block, parameters["shape"]["memory"] = b"".join(records), memory
    head = struct.pack("<3q", steps, len(records) if count is None else count, len(block))
    return resealed(start, parameters, head + block + bytes(8))


def test_pairs_must_be_such_as_counting_gives():
    sound = [pair(5, 0, b"a"), pair(6, 1, b"b"), pair(2**64 - 2, 0)]
    assert countmin.from_bytes(pairs_file(sound)).most_common() == [("a", 2), ("b", 1)]
    for damaged in [
        pairs_file(sound, steps=1),  # a hash is above the threshold
        pairs_file(sound[:2], steps=181),
        pairs_file(sound, count=2),
        pairs_file(sound, count=4),
        pairs_file(sound, count=2**40, memory=2**30),
        pairs_file(sound, memory=2**40),
        pairs_file([pair(5, 0, b"a"), pair(5, 0)]),
        pairs_file([pair(5, 0, b"a"), pair(6, 2, b"b")]),
        pairs_file([pair(5, 0, b"a"), pair(6, 1, b"a")]),
        pairs_file([pair(i, i, b"%d" % i) for i in range(18)]),  # each costs 50 of 896 bytes
    ]:
        with pytest.raises(FormatError):
            countmin.from_bytes(damaged)


@pytest.mark.parametrize("first", [0, 2**64 - 100])
def test_pairs_crowded_at_one_end_of_the_table_still_work(first):
    sketch = countmin.from_bytes(pairs_file([pair(first, 0, b"a"), *(pair(first + i, 0) for i in range(1, 40))]))
    sketch.update(["b"] * 12, range(12))
    assert (sketch + sketch).most_common() == [("a", 40), ("b", 12)]
