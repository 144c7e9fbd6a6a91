"""The heavy networks, and addresses as text in a RangeSketch, against `ipaddress` and exact counts."""

import random
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from fuzzing import rounds

import countmin
from countmin import OptionError, RangeSketch
from countmin.cli import cli


def drawn_from(network, times, chance):
    network = ip_network(network)
    return [str(network[chance.randrange(network.num_addresses)]) for _ in range(times)]


def written(tmp_path, lines):
    (tmp_path / "ips").write_text("".join(f"{line}\n" for line in lines))
    return tmp_path / "ips"


def top(*arguments):
    return CliRunner().invoke(cli, ["top", "--subnet", "auto", *map(str, arguments)])


def test_each_evenly_used_network_is_one_row_whatever_its_size(tmp_path):
    for chance in rounds(4):
        planted = {
            ip_network((IPv4Address("198.51.100.0"), 22)): 9000,
            ip_network((IPv4Address(chance.getrandbits(31)), chance.randint(10, 32)), strict=False): 4000,
            ip_network((IPv6Address(1 << 125 | chance.getrandbits(124)), chance.randint(24, 64)), strict=False): 2000,
        }
        lines = drawn_from("0.0.0.0/0", 20_000, chance) + drawn_from("2000::/3", 5000, chance)
        lines += [line for network, times in planted.items() for line in drawn_from(network, times, chance)]
        chance.shuffle(lines)
        found = countmin.heavy_networks(countmin.read(written(tmp_path, lines)))
        assert ([entry.key for entry in found], found.total) == (list(map(str, planted)), len(lines))
        addresses = list(map(ip_address, lines))
        for entry, network in zip(found, planted, strict=True):
            assert entry.lower <= sum(address in network for address in addresses) <= entry.count


def test_the_command_takes_any_spelling_and_weights_and_leaves_other_keys_out(tmp_path):
    rows = [
        "192.0.2.1:443,1.5",
        "::ffff:192.0.2.1,2",
        "::ffff:c000:201,1",
        "[2001:DB8::1]:80,3",
        "::1,1",
        "localhost,9",
    ]
    done = top(written(tmp_path, ["ip,kB", *rows]), "--format", "csv", "-k", "ip", "-w", "kB", "--decimals", "1")
    assert (done.stdout, done.stderr) == ("192.0.2.1/32\t4.5\n2001:db8::/64\t3.0\n::/64\t1.0\n", "")


def test_the_command_says_why_a_list_is_empty(tmp_path):
    assert (
        "no network has a hundredth" in top(written(tmp_path, drawn_from("0.0.0.0/0", 9000, random.Random(0)))).stderr
    )
    assert "found no IP address" in top(written(tmp_path, ["tea"])).stderr


@pytest.mark.parametrize("option", [["--exact"], ["--save", "a.cms"], ["--words"], ["--min-count", "2"]])
def test_an_option_that_does_not_go_with_it_is_refused(tmp_path, option):
    done = top(written(tmp_path, ["192.0.2.1"]), *option)
    assert (done.exit_code, "leave it out" in done.stderr) == (2, True)


def test_read_names_the_function_that_finds_the_sizes(tmp_path):
    with pytest.raises(OptionError, match="heavy_networks"):
        countmin.read(written(tmp_path, []), subnet="auto")


@pytest.mark.parametrize(("bits", "network"), [(32, "198.51.100.0/22"), (64, "2001:db8:40::/44")])
def test_a_range_sketch_takes_text_in_any_column_and_from_a_file(tmp_path, bits, network):
    texts = drawn_from(network, 3000, random.Random(1))
    expected = RangeSketch(bits, memory="256KiB")
    expected.update([int(ip_address(text)) >> (64 if bits == 64 else 0) for text in texts])
    odd = [f" {text}" if row % 500 == 7 else text for row, text in enumerate(texts)]
    with_nulls = [None, *odd, None]
    columns = [odd, iter(texts), map(ip_address, texts), pa.array(with_nulls), pl.Series(with_nulls), pd.Series(texts)]
    for column in [*columns, pd.Series(with_nulls, dtype="category"), countmin.read(written(tmp_path, texts))]:
        (sketch := expected.empty_like()).update(column)
        assert sketch.estimate_many(texts) == expected.estimate_many(map(ip_address, texts))
        assert sketch.bounds(network) == (sketch.total, sketch[network]) == (3000, 3000)
        assert [str(heavy.network) for heavy in sketch.heavy_ranges(0.05)] == [network]


@pytest.mark.parametrize(
    ("bits", "key", "message"),
    [(32, "2001:db8::1", "bits=64"), (64, "192.0.2.1", "bits=32"), (32, "tea", "PrefixSketch")],
)
def test_a_range_sketch_names_a_key_that_it_cannot_hold(bits, key, message):
    with pytest.raises((TypeError, ValueError), match=f"{message}.*position 1|position 1.*{message}"):
        RangeSketch(bits).update([1, key])
