import ipaddress
import operator
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from fuzzing import rounds

import countmin
from countmin import InputError, OptionError
from countmin.keys.compound import join_key
from countmin.keys.normalize import normalize

OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def column(*values):
    return {"t.tsv": "k\tv\n" + "".join(f"{value}\t{value}\n" for value in values)}


def test_conditions_on_numbers_are_exact(read):
    for rng in rounds(40):
        forms = ["{}", "-{}", "{}.5", "-{}.25", "{}.0", "00{}", "+{}", "{}e1", "900719925474099{}", "{}" + "0" * 25]
        values = [rng.choice(forms).format(rng.randrange(4)) for _ in range(60)]
        name, bound = rng.choice(list(OPERATORS)), rng.choice(values)
        truth = Counter(value for value in values if OPERATORS[name](Decimal(value), Decimal(bound)))
        truth.update(["n/a"] * (name == "!="))
        assert read(column(*values, "n/a"), "k", where=f"v{name}{bound}").counts == truth


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("v=GET", ["GET"]),
        ("v == GET", ["GET"]),
        ("v<a", ["007", "7", "GET"]),
        ("v=7", ["007", "7"]),
        ("v='007'", ["007"]),
        ("v~^..$", ["北京"]),
        ("v~(?i)get", ["GET", "get a=1"]),
        ("v=get a=1", ["get a=1"]),
        (["v!~[a-z]", "v!=7"], ["GET", "北京"]),
    ],
)
def test_conditions_on_text(read, where, kept):
    assert sorted(read(column("007", "7", "GET", "get a=1", "北京"), "k", where=where).counts) == kept


def test_a_grouped_number_is_not_taken_for_text(read):
    with pytest.raises(InputError, match=r"line 3: .*thousands="):
        read(column("12", "3,505"), "k", where="v>1000")
    assert read(column("12", "3,505"), "k", where="v>1,000", thousands=",").counts == {"3,505": 1}
    assert read(column("900", "1.200", "1,5"), "k", where="v>1.000", thousands=".").counts == {"1.200": 1}


def test_filters_that_leave_nothing_say_so(read):
    assert "left out 2 of 2 rows" in read(column("a", "b"), "k", where="v=c").notes[0]
    assert '"v" of where= is empty or absent in every row' in read({"t.csv": "k,v\na,\n"}, "k", where="v!=c").notes[0]


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"where": "status"}, "has no operator"),
        ({"where": ">=5"}, "names no column"),
        ({"where": "status=>5"}, "write >="),
        ({"where": "status>"}, "has no value"),
        ({"where": "a=1 and b=2"}, "repeat where= for AND"),
        ({"where": "bytes>1M"}, "no plain number"),
        ({"where": "bytes>1,000"}, "no plain number"),
        ({"where": "status!=200,304"}, "one of several"),
        ({"since": "2026"}, "no time with a date"),
        ({"where": "a~("}, "missing \\)"),
        ({"where": "a~(?<=x)y"}, "no regular expression of RE2"),
        ({"extract": "^/(a)"}, "names no column"),
        ({"extract": "path=abc"}, "has no group"),
        ({"subnet": 33}, "no size of a network"),
        ({"since": "14:00"}, "no time with a date"),
        ({"since": "2025-03-05", "until": "2025-03-04"}, "since= must be before until="),
        ({"decimals": 2}, "decimals= applies to weights"),
        ({"user": "u", "weight": "w"}, "do not go together"),
        ({"time_format": "%H:%M %p"}, "%I"),
        ({"ignore_case": "no"}, "neither True nor False"),
    ],
)
def test_a_bad_option_is_refused_before_any_reading(keywords, cause):
    with pytest.raises(InputError, match=cause):
        countmin.read("no such file", **keywords)


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("t.txt", {"header": False}),
        ("t.parquet", {"encoding": "cp1252"}),
        ("t.jsonl", {"delimiter": ";"}),
        ("t.csv", {"since": "2025-03-04"}),
        ("t.csv", {"time_format": "epoch"}),
        ("t.csv", {"timezone": "UTC"}),
        ("t.csv", {"extract": "other=(a)"}),
    ],
)
def test_an_option_that_cannot_take_effect_is_an_error(read, name, keywords):
    with pytest.raises(InputError, match=f"^{next(iter(keywords))}="):
        read({name: ""}, "1", **keywords)


@pytest.mark.parametrize("since", ["2025-03-04 10:01", datetime(2025, 3, 4, 10, 1, tzinfo=UTC), 1741082460])
def test_since_is_included_and_until_is_not(read, since):
    files = column(*(f"2025-03-04T10:0{minute}:00Z" for minute in range(5)))
    result = read(files, "k", time="v", since=since, until="2025-03-04T11:03+01:00", timezone="UTC")
    assert ([key[14:16] for key in result.counts], result.account.filtered) == (["01", "02"], 3)


def test_extraction_follows_the_conditions(read):
    files = column("/s?q=茶&p=1", "/s?q=tea", "/other?q=tea", "/s", "/s?q=")
    result = read(files, "k", where="k~^/s", extract=r"k=\?(?:x|q)=([^&]*)(&)?")
    assert (result.counts, result.account.filtered, result.rows.skipped.count) == ({"茶": 1, "tea": 1}, 2, 1)
    assert read(column("at 1741097100 ok", "none"), "k", time="v", extract=r"v=(\d+)", where="v~^at").times == [
        1741097100
    ]


def test_networks_are_those_of_the_standard_library(read):
    for rng in rounds(30):
        bits = rng.randint(0, 32), rng.randint(0, 128)
        addresses = [ipaddress.ip_address(rng.getrandbits(rng.choice([8, 32, 128]))) for _ in range(50)]
        truth = Counter(str(ipaddress.ip_network((each, bits[each.version == 6]), False)) for each in addresses)
        others = ["example.com", "1.2.3", "1.2.3.256", "1.2.3.4.5.6", "01.2.3.4"]
        assert read(column(*addresses, *others), "k", subnet=bits).counts == truth + Counter(others)
    assert read(column("2001:db8::1"), "k", subnet=24).counts == {"2001:db8::/64": 1}
    with pytest.raises(InputError, match="no IP address"):
        read(column("/a"), "k", subnet=24).account.check()


@pytest.mark.parametrize(("keyword", "shape"), [("normalize", normalize), ("ignore_case", str.casefold)])
def test_keys_are_folded_as_python_folds_them(read, keyword, shape):
    for rng in rounds(20):
        rows = [
            ["x" + "".join(rng.choices("aAZ[@`\\  \téßｉ\u200b\x1f", k=rng.randrange(5))) for _ in "ab"]
            for _ in range(99)
        ]
        text = "a,b\n" + "".join(f'"{a}","{b}"\n' for a, b in rows)
        truth = Counter(join_key(map(shape, row)) for row in rows)
        assert read({"t.csv": text}, "a", "b", **{keyword: True}).counts == truth


def test_a_network_leaves_its_users_their_addresses(tmp_path):
    (tmp_path / "ips").write_text("192.0.2.1\n192.0.2.2\n")
    (batch,) = countmin.read(tmp_path / "ips", key=1, subnet=24, distinct=1)
    assert batch.to_pydict() == {"key": ["192.0.2.0/24"] * 2, "user": ["192.0.2.1", "192.0.2.2"]}


def test_a_mostly_empty_column_is_counted_with_a_remark(read):
    result = read({"t.csv": "k,v\na,1\n,2\n,3\n"}, "k")
    result.account.check()
    assert (result.counts, result.notes) == (
        {"a": 1},
        ['skipped 2 rows without a key, the first at t.csv, line 3: the key "k" is empty or absent'],
    )


def test_a_condition_on_a_network_goes_by_its_addresses(read):
    inside = ["192.0.2.1", "192.0.2.255:443", "::ffff:192.0.2.9", "192.0.2.10.55130", "192.0.2.0/24"]
    others = ["192.0.3.1", "c000:200::1", "host", "2001:db9::1", "2001:DB8::1", "[2001:db8:ffff::1]:80"]
    files = column(*inside, *others)
    for network in ("192.0.2.0/24", "192.0.2.7/24", "::ffff:192.0.2.0/120"):
        assert list(read(files, "k", where=f"k={network}").counts) == inside
        assert list(read(files, "k", where=f"k!={network}").counts) == others
    assert list(read(files, "k", where="k=2001:db8::/32").counts) == others[-2:]
    assert list(read(files, "k", where="k='192.0.2.0/24'").counts) == inside[-1:]
    with pytest.raises(OptionError, match="use = or !="):
        read(files, "k", where="k>192.0.2.0/24")


def test_a_subnet_may_be_for_one_part_of_the_key(read):
    files = {"t.csv": "src,dst\n192.0.2.10.55130,198.51.100.1\n2001:db8::1.443:,198.51.100.1\n"}
    result = read(files, "src", "dst", subnet="src=24,32")
    assert list(result.counts) == ["192.0.2.0/24\t198.51.100.1", "2001:db8::/32\t198.51.100.1"]
    assert result.rows.rules.keys_for("192.0.2.7\t198.51.100.1") == ["192.0.2.0/24\t198.51.100.1"]
    with pytest.raises(OptionError, match="is not counted"):
        read(files, "src", subnet="dst=24")
