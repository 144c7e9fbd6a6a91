"""The kernel's readers of numbers and addresses against the Python that reads the odd ones."""

from fuzzing import rounds

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.networks import networks
from countmin._kernel.scan.numerals import may_be_numbers, read_units, ungrouped
from countmin.keys.networks import network
from countmin.readers.numerals import read_number


def column(texts):
    return Texts.of([text.encode() for text in texts])


def test_numbers_with_thousands():
    taken = 0
    for rng in rounds(300):
        mark = rng.choice(",._' ")
        pieces = ["1", "20", "304", "005", mark + "567", mark + "890", mark, ".", ",", "-", "e", "北"]
        texts = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(100)]
        units, _ = read_units((ungrouped(column(texts), ord(mark)),), 4, False)
        candidates = set(may_be_numbers(column(texts), Numbers.range(0, len(texts))))
        for row, text in enumerate(texts):
            if units[row] is not None:
                assert units[row] == read_number(text, mark, "weight") * 10**4, (text, mark)
                taken += mark in text
            elif row not in candidates:
                assert read_number(text, mark, "weight") is None, text
    assert taken > 300


def some_address(rng):
    ipv4 = ".".join(rng.choices(["0", "7", "19", "255", "256", "01"], [4, 4, 4, 4, 1, 1], k=rng.choice([4, 4, 4, 3])))
    groups = rng.choices(["0", "1", "dB8", "ffff", "00a0", "12345", "g"], [27, 9, 9, 9, 9, 1, 1], k=rng.randint(0, 9))
    gap = rng.randint(0, len(groups))
    ipv6 = rng.choice([":".join(groups), f"{':'.join(groups[:gap])}::{':'.join(groups[gap:])}"])
    address = rng.choice([ipv4, ipv6, ipv6, f"::ffff:{ipv4}", "0:0:0:0:0:ffff:1:2", "example.org"])
    forms = ["{}", "{}", "{}", "{}:443", "[{}]", "[{}]:80", " {}", "{}%eth0", "{}:", "[{}", "{}.443", "{}.80:"]
    return rng.choice(forms).format(address)


def test_networks():
    taken = 0
    for rng in rounds(100):
        texts = [some_address(rng) for _ in range(100)]
        bits = rng.randint(0, 32), rng.choice([128, rng.randint(0, 128)])
        found, odd = networks(column(texts), *bits)
        for row in set(range(len(texts))) - set(odd):
            assert (found[row].decode() or None) == network(texts[row], bits), (texts[row], bits)
            taken += b":" in found[row]
    assert taken > 500
