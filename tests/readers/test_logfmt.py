import pytest

from countmin.errors import InputError


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('a=1 b="x y"', "x y"),
        ("2025-03-04T14:00:00Z app[web.1]: debug b=北京\tc=", "北京"),
        (r'b="say \"caf\u00e9\"\n"', 'say "café"\n'),
        (r'b="C:\dir\\x \ud83d"', r"C:\dir\x \ud83d"),
        ('msg="b=no" ab=no b=/a?q=1&b=2', "/a?q=1&b=2"),
        ('b=first b=last "GET b=no"', "last"),
    ],
)
def test_values(read, line, value):
    assert read({"app.logfmt": line + "\r\n"}, "b", strict=True).counts == {value: 1}


def test_faults_and_their_places(read):
    result = read({"t": 'b=x\n\nb="cut off\npanic: oops\nb=\n' + "b=x\n" * 3}, "b", format="logfmt")
    assert result.counts == {"x": 4}
    assert "2 malformed rows, the first at t, line 3" in result.notes[0]
    assert "quoted value that does not end" in result.notes[0]
    assert "1 row without a key, at t, line 5" in result.notes[1]


def test_without_a_key_the_names_are_listed(read):
    with pytest.raises(InputError, match="key=: level, msg"):
        read({"app.logfmt": 'level=info msg="a b"\n'})
