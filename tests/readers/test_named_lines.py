"""Plain lines whose columns are chosen by name."""

import pytest
from click.testing import CliRunner

import countmin
from countmin import InputError
from countmin.cli import cli

ZEEK = (
    "#separator \\x09\n#path\tconn\n#fields\tts\tuid\tid.orig_h\torig_bytes\n#types\ttime\tstring\taddr\tcount\n"
    "1764583200.5\tC 0\t192.0.2.1\t100\n1764583201.5\tC1\t192.0.2.1\t-\n1764583202.5\tC2\t192.0.2.2\t40\n"
    "#close\t2025-12-01-11-00-00\n"
)
FLOWS = """version srcaddr bytes start log-status
2 192.0.2.1 100 1764583200 OK
2 192.0.2.1 50 1764583201 OK
2 192.0.2.2 70 1764583202 OK
2 - - 1764583203 NODATA
"""


def test_zeek_names_the_columns_of_each_log(read):
    assert read({"conn.log": ZEEK}, "id.orig_h", weight="orig_bytes").counts == {"192.0.2.1": 100, "192.0.2.2": 40}
    other = "#fields\torig_bytes\tid.orig_h\n5\t192.0.2.2\n"
    assert read({"conn.log": ZEEK + other}, "id.orig_h", weight="orig_bytes").counts["192.0.2.2"] == 45


@pytest.mark.parametrize(
    "text",
    [FLOWS, "\ufeff\n\n" + FLOWS.replace("\n", "\r\n"), FLOWS.replace(" ", "\t"), FLOWS.replace(" ", "   ")[:-1]],
)
def test_the_first_line_is_the_header_and_a_dash_is_no_value(read, text):
    result = read({"flows.log": text}, "srcaddr", weight="bytes")
    assert (result.counts, result.rows.skipped.count) == ({"192.0.2.1": 150, "192.0.2.2": 70}, 1)


def test_a_header_may_come_again_and_a_row_must_fit_it(read):
    result = read({"flows.log": FLOWS + FLOWS + "2 192.0.2.9\n"}, "srcaddr")
    assert result.counts == {"192.0.2.1": 4, "192.0.2.2": 2}
    assert "line 11: it has 2 fields, and the table has 5" in result.notes[0]
    assert read({"t": "tag n\n#tea 1\n"}, "tag").counts == {"#tea": 1}


@pytest.mark.parametrize("start", [b"PK\x03\x04\x14\x00", b"\xd0\xcf\x11\xe0\xa1\xb1"])
def test_a_spreadsheet_is_named(read, start):
    with pytest.raises(InputError, match="save the sheet as CSV"):
        read({"export.xlsx": start + bytes(99)}, "name")


@pytest.mark.parametrize(("text", "key", "time"), [(ZEEK, "id.orig_h", "ts"), (FLOWS, "srcaddr", "start")])
def test_they_are_filtered_under_their_header_and_recorded_once(tmp_path, text, key, time):
    path = tmp_path / "flows.log"
    history = countmin.History(tmp_path / "past")
    for lines in (text[: text.index("192.0.2.2")], text, text):
        path.write_text(lines)
        history.record(countmin.read(path, key=key, time=time))
    assert history.most_common() == [("192.0.2.1", 2), ("192.0.2.2", 1)]
    kept = CliRunner().invoke(cli, ["filter", str(path), "-k", key, "--min-count", "2"], catch_exceptions=False).stdout
    assert kept.splitlines() == [line for line in text.splitlines() if "192.0.2.2" not in line and "NODATA" not in line]
