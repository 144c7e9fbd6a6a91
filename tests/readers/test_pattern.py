import pytest

from countmin.errors import InputError, OptionError
from countmin.readers.formats.pattern import check

LOG = "[14:00] (GET) /北京 [Client 192.0.2.1]\r\n\nnoise\n[14:01] (PUT) /é [Client 192.0.2.1]\n"
PATTERN = r"[(](GET|PUT)\) (?<path>\S+) \[Client (?P<ip>[^]]+)\](?P<more>.+)?$"


def test_named_groups_are_columns(read):
    result = read({"t": LOG}, "ip", "1", pattern=PATTERN)
    assert result.counts == {"192.0.2.1\t/北京": 1, "192.0.2.1\t/é": 1}
    assert result.notes == ['left out 1 line without a match of the pattern, at t, line 3: "noise"']


def test_lines_that_do_not_match_are_left_out_however_many_they_are(read):
    log = "2025-03-04 14:00:00 ERROR it failed\n" + "    at some.Class.method(File.java:12)\n" * 20
    log += "2025-03-04 14:00:01 INFO going on\n"
    result = read({"t": log}, "level", pattern=r"^\S+ \S+ (?P<level>[A-Z]+) ")
    result.account.check()
    assert (result.counts, result.rows.skipped.count) == ({"ERROR": 1, "INFO": 1}, 20)
    with pytest.raises(InputError, match="without a match"):
        read({"t": log}, pattern="(?P<level>DEBUG)").account.check()


def test_the_only_group_is_the_key(read):
    assert read({"t": LOG}, pattern=r"/(?P<page>\p{L}+)").counts == {"北京": 1, "é": 1}
    with pytest.raises(InputError, match="key=: path, ip, more"):
        read({"t": LOG}, pattern=PATTERN)


def test_a_stray_byte_is_a_character(read):
    data = b"k=a\xffb\nk=\xed\xa0\x80\nno\n" + "k=北\n".encode()
    assert read({"t": data}, pattern="k=(?P<k>.*)").counts == {"a\udcffb": 1, "\udced\udca0\udc80": 1, "北": 1}


def test_matching_does_not_backtrack(read):
    assert read({"t": "a" * 5000 + "\naab\n"}, pattern="^(?P<k>(a+)+)b").counts == {"aa": 1}


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        (r"(\d+)", "no named group"),
        (r"\(?P<a>x", "no named group"),
        ("(?P<a>x", r"missing \)"),
        ("(?P<a>x)(?=y)", r"\(\?="),
        ("(?P<a>x)|(?P<a>y)", 'two groups named "a"'),
    ],
)
def test_a_bad_pattern_is_refused_with_what_is_wrong(pattern, problem):
    with pytest.raises(OptionError, match=problem):
        check(pattern)


def test_a_pattern_across_lines_is_told_that_it_sees_one(read):
    assert "one line at a time" in read({"t": "a\nb\n"}, "x", pattern=r"(?P<x>a)\nb").notes[0]
