import pytest

from countmin.errors import OptionError
from countmin.readers.formats.log_format import check

FORMAT = (
    '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_user_agent" $upstream_addr'
)
LOG = (
    '192.0.2.1 - Zoë Li [04/Mar/2025:14:00:00 +0000] "GET /北京?q=1 HTTP/1.1" 200 7 "A \\"B\\"" 10.0.0.1:80\r\n'
    '::1 - - [04/Mar/2025:14:00:01 +0000] "POST /b HTTP/2.0" 502 0 "curl/8" 10.0.0.1:80, 10.0.0.2:80 : unix:/s\n'
)
STRINGS = """'$remote_addr - $remote_user [$time_local] '  # who's there
    "\\"${request}\\" $status $body_bytes_sent "
    '"$http_user_agent" $upstream_addr'"""


@pytest.mark.parametrize(
    "pasted",
    [
        FORMAT,
        f"'{FORMAT}'",
        f"log_format main {FORMAT};",
        FORMAT.replace(" $status", "\n    $status"),
        STRINGS,
        f"main {STRINGS};",
        f"  log_format  timed-2  escape=default\r\n {STRINGS};  # done\n",
    ],
)
def test_any_way_of_pasting_gives_the_same_columns(read, pasted):
    result = read({"t": LOG}, log_format=pasted, since="2025-03-04T00:00Z", strict=True)
    assert (result.counts, result.times) == ({"/北京?q=1": 1, "/b": 1}, [1741096800, 1741096801])


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("remote_user", ["Zoë Li", "-"]),
        ("$upstream_addr", ["10.0.0.1:80", "10.0.0.1:80, 10.0.0.2:80 : unix:/s"]),
        ("IP", ["192.0.2.1", "::1"]),
        ("method", ["GET", "POST"]),
        ("page", ["/北京", "/b"]),
        ("bytes", ["7", "0"]),
        ("agent", ['A \\"B\\"', "curl/8"]),
        ("5", ["200", "502"]),
    ],
)
def test_columns(read, key, values):
    assert list(read({"t": LOG}, key, log_format=FORMAT, strict=True).counts) == values


@pytest.mark.parametrize(
    ("pasted", "line"),
    [
        ('"$request_uri" "$status"', '"/a?b" "200"'),
        ("$time_local $request $status", "04/Mar/2025:14:00:00 +0000 GET /a?b HTTP/1.1 200"),
        ("$scheme://$host$request_uri $status", "https://example.com/a?b 200"),
        ("$uri$is_args$args $status", "/a?b 200"),
        ("$remote_addr:$remote_port $time_iso8601:$uri $status", "::1:80 2025-03-04T14:00:00+00:00:/a 200"),
        (r"'$msec\t$request_uri\t$status'", "1741096800.123\t/a?b\t200"),
        (r"$request_uri\t$status\t$ssl_client_s_dn", "/a?b\t200\tCN=Zoë Li"),
        ("""escape=json '{"uri":"$request_uri","status":$status}'""", '{"uri":"/a?b","status":200}'),
    ],
)
def test_layouts(read, pasted, line):
    assert read({"t": line}, "page", "status", log_format=pasted, strict=True).counts == {"/a\t200": 1}


def test_a_line_of_another_format_is_reported(read):
    result = read({"t": LOG + LOG.replace("80\r", "80 0.25\r")}, "status", log_format=FORMAT)
    assert result.counts == {"200": 1, "502": 2}
    assert "1 malformed row, at t, line 3" in result.notes[0]


def test_the_last_variable_takes_no_further_field(read):
    result = read({"t": "200|a\n200|a\n200|a|0.25\n"}, "host", log_format="$status|$host")
    assert result.counts == {"a": 2}
    assert "1 malformed row, at t, line 3" in result.notes[0]


def test_an_unknown_column_lists_the_others(read):
    with pytest.raises(OptionError, match=r'no column "path"; its columns are remote_addr, status, ip$'):
        read({"t": "::1 200"}, log_format="$remote_addr $status")


@pytest.mark.parametrize(
    ("pasted", "problem"),
    [
        (' -  [] ""', "single quotes"),
        ("%h %l %u %t", "pattern="),
        ("log_format main '$status", "not closed"),
        ("$status$pipe", r"nothing between \$status and \$pipe"),
        (r"'$status\n$pipe'", "line break"),
    ],
)
def test_a_bad_format_is_refused_with_what_is_wrong(pasted, problem):
    with pytest.raises(OptionError, match=problem):
        check(pasted)


@pytest.mark.parametrize("name", ["sent_http_content_type", "upstream_http_server", "cookie_name", "http_user_agent"])
@pytest.mark.parametrize("value", ["text/html; charset=utf-8", "Windows 98 SE", "-"])
def test_a_header_without_quotes_may_hold_blanks(read, name, value):
    for pasted, line in [(f"${name} $status $http_x", f"{value} 200 -"), (f"$status ${name}", f"200 {value}")]:
        assert read({"t": line}, name, "status", log_format=pasted, strict=True).counts == {f"{value}\t200": 1}


@pytest.mark.parametrize(
    ("pasted", "plain", "twofold"),
    [
        ("$http_user_agent $status $http_referer", "curl 200 -", "Nokia 100 phone 404 -"),
        ("$http_user_agent $http_referer", "curl -", "Windows 98 SE -"),
        ("$http_user_agent $host:$server_port", "curl a:80", "Windows 98 a:80"),
    ],
)
def test_a_line_with_two_readings_is_reported(read, pasted, plain, twofold):
    result = read({"t": f"{plain}\n{twofold}\n"}, "agent", log_format=pasted)
    assert result.counts == {"curl": 1}
    assert f'line 2: "{twofold}" fits log_format= in two ways' in result.notes[0]


def test_two_readings_that_agree_on_the_chosen_columns_are_one(read):
    files = {"t": "200 Windows 98 SE -\n"}
    assert read(files, "status", log_format="$status $http_user_agent $http_referer", strict=True).counts == {"200": 1}
