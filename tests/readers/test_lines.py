import subprocess
import sys

import pytest

from countmin import InputError

BALANCER = (
    'h2 192.0.2.1:50000 200 "GET https://example.com:443/a HTTP/2.0" "curl/8" TLSv1.2\n'
    'h2 192.0.2.2:50001 200 "GET https://example.com:443/b HTTP/2.0" "Mozilla/5.0 (X11; Linux)" TLSv1.2\r\n'
    'h2 192.0.2.1:50002 400 "- - -" "say \\"hi\\" now" -\n'
    'h2 192.0.2.1:50003 200 "GET /a"b HTTP/1.1" "cut off\n'
)


def test_whole_lines_are_keys_and_empty_ones_are_only_mentioned(read):
    result = read({"t": "thé\n\n 北京 \r\n\r\n \nthé"}, strict=True)
    assert result.counts == {"thé": 2, " 北京 ": 1, " ": 1}
    assert result.notes == ["ignored 2 empty lines, the first at t, line 2"]


def test_numbered_fields_as_awk_and_cut_see_them(read):
    result = read({"t": "  a \t x 1\nb\n \nc x 2\r\n"}, "2", weight="3")
    assert (result.counts, result.account.ignored) == ({"x": 3}, 1)
    assert result.notes == ['skipped 1 row without a key, at t, line 2: the key "2" is empty or absent']
    assert read({"t": "a::x y\n::\nb:c:x y\n"}, "3", delimiter=":", strict=True).counts == {"x y": 2}


def test_a_whole_line_may_be_filtered_and_weighed_by_its_fields(read):
    assert read({"t": "a 2\n\nb 3\na 2\n"}, weight="2", where="1=a").counts == {"a 2": 4}


def test_quoted_fields_between_blanks(read):
    result = read({"alb.log": BALANCER}, "5", quoted=True, strict=True)
    assert result.counts == {"curl/8": 1, "Mozilla/5.0 (X11; Linux)": 1, 'say \\"hi\\" now': 1, '"cut': 1}
    assert read({"alb.log": BALANCER}, "4").counts == {'"GET': 3, '"-': 1}


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"quoted": True}, "quoted=True has no effect on whole lines"),
        ({"delimiter": ","}, "delimiter= has no effect on whole lines"),
        ({"weight": "bytes"}, "does not name each of bytes once.* give the file's format="),
        ({"weight": "2", "format": "lines", "delimiter": ",", "quoted": True}, "give format='csv' and header=False"),
    ],
)
def test_options_that_lines_have_no_use_for(read, keywords, message):
    with pytest.raises(InputError, match=message):
        read({"t": "a,1\n"}, **keywords)


@pytest.mark.parametrize(("name", "key"), [("t.txt", "1"), ("t.csv", "k")])
def test_lines_and_tables_do_not_load_pyarrow(tmp_path, name, key):
    (tmp_path / name).write_text('k,n\n"a ""b""",1\nragged\n')
    code = f"import countmin, sys; countmin.TopK().update(countmin.read({name!r}, key={key!r})); print(*sys.modules)"
    assert "pyarrow" not in subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
