"""How `record` knows the rows that it has counted, what a history counts, and `forget`."""

import json
import shutil
from collections import Counter
from pathlib import Path
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from history.pasts import DAY, recorded_logs

import countmin
from countmin import History, InputError
from countmin.history.folder import HistoryFolder
from countmin.pipeline.record.file_to_read import digest_of_path

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

START = 1_741_046_400  # of 2025-03-04
FORMAT_1 = Path(__file__).parent / "format-1-recorded"


def events(first, stop, day=0):
    return [(START + day * DAY + number, f"q{number % 3}") for number in range(first, stop)]


def text_of(rows):
    return "".join(f"{time},{key}\n" for time, key in rows)


def write(name, rows, end=""):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"t": [row[0] for row in rows], "q": [row[1] for row in rows]}), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps([{"t": time, "q": key} for time, key in rows]))
    else:
        path.write_text("t,q\n" + text_of(rows) + end)
    return name


def record(*paths, renamed=False, **options):
    with History("past", timezone="UTC") as history:
        history.record(rows := countmin.read(paths, **{"key": "q", "time": "t"} | options), renamed=renamed)
    return " ".join(rows.remarks)


def counts():
    return dict(History("past").most_common())


def exact(*lists):
    return Counter(key for rows in lists for _, key in rows)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", [".csv", ".json", ".parquet"])
@pytest.mark.parametrize("size", [3, 40, 5000])
@pytest.mark.parametrize("newest_first", [False, True])
def test_a_rolling_export(suffix, size, newest_first):
    days = [events(0, size, day) for day in range(6)]
    for night in range(4):
        rows = [row for day in days[night : night + 3] for row in day]
        record(write(f"export{suffix}", rows[::-1] if newest_first else rows))
    assert counts() == exact(*days)


def test_a_rolling_export_with_a_footer_and_only_dates():
    days = [[(START + day * DAY, f"q{number * number % 11}") for number in range(50)] for day in range(3)]
    for night in range(2):
        record(write("export.csv", days[night] + days[night + 1], "\nTotal: 100 rows\n"))
    assert counts() == exact(*days)


@pytest.mark.parametrize("size", [1, 3, 2000])
@pytest.mark.parametrize("together", [False, True])
def test_joined_files(size, together):
    days = [events(0, size, day) for day in range(3)]
    names = [write(f"{day}.csv", rows) for day, rows in enumerate(days)]
    Path("all.csv").write_text("".join(Path(name).read_text() for name in names))
    for paths in [["all.csv", *names[::2]]] if together else [names[::2], ["all.csv"]]:
        record(*paths)
    assert counts() == exact(*days)


def test_the_parts_of_a_recorded_file():
    days = [events(0, 300, day) for day in range(9)]
    record(write("all.csv", [row for day in days for row in day]))
    record(*(write(f"{day}.csv", rows) for day, rows in enumerate(days)))
    assert counts() == exact(*days)


def test_a_log_that_is_trimmed_within_a_line():
    record(write("q.txt", events(0, 500)), delimiter=",", key=2, time=1)
    Path("q.txt").write_text(text_of(events(400, 600))[3:])
    record("q.txt", delimiter=",", key=2, time=1)
    assert counts() == exact(events(0, 600))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("shared", [slice(0, 1), slice(0, 30), slice(99, 100), slice(70, 100), slice(0, 100, 2)])
def test_two_servers_that_log_the_same_requests_both_count(suffix, shared):
    first, second = events(0, 100), [(time, "other") for time, _ in events(0, 100)]
    second[shared] = first[shared]
    record(write(f"a{suffix}", first))
    record(write(f"b{suffix}", second))
    assert counts() == exact(first, second)


@pytest.mark.parametrize("repeats", [1, 3, 50])
def test_one_request_that_is_repeated_across_a_rotation(repeats):
    flood = [(START + 100, "flood")] * repeats
    record(write("q.csv", events(0, 100) + flood))
    record(write("q.csv", flood + events(101, 200)))
    assert counts() == exact(events(0, 100), flood, flood, events(101, 200))


def test_a_file_of_one_line_over_and_over_grows():
    for size in (1, 2, 20, 3000, 3001):
        record(write("q.csv", [(START, "tea")] * size))
        assert counts() == {"tea": size}


def test_small_parquet_files_that_differ_only_in_other_columns_both_count():
    for number in range(2):
        pq.write_table(pa.table({"t": [START], "q": ["tea"], "id": [number]}), f"{number}.parquet")
    for _ in range(2):
        record("0.parquet", "1.parquet")
        shutil.copy("0.parquet", "copy.parquet")
        record("copy.parquet")
    assert counts() == {"tea": 2}


@pytest.mark.parametrize("above", [0, 1, 40])
@pytest.mark.parametrize("user", [None, "t"])
def test_an_unfinished_last_line_gives_way_to_the_whole_one(above, user):
    for written, counted in [("c", "c"), ("cof", "cof"), ("coffee", "coffee"), ("coffee\n", "coffee")] + [
        (f"coffee\n{START + 99},tea", "coffee tea")
    ] * 2:
        record(write("q.csv", events(0, above), f"{START + 50},{written}"), user=user)
        assert counts() == exact(events(0, above)) + Counter(counted.split())


def test_a_last_line_is_final_after_a_week():
    record(write("q.csv", events(0, 5), f"{START + 50},cof"))
    record(write("later.csv", events(0, 3, day=8)))
    assert not list(Path("past").glob("waiting.*"))
    record(write("q.csv", events(0, 5), f"{START + 50},coffee\n"))
    assert counts() == exact(events(0, 5), events(0, 3), [(0, "cof")])


@pytest.mark.parametrize("name", ["q.csv", "edited.csv"])
@pytest.mark.parametrize("size", [60, 5000])
def test_an_edited_file_stops_the_run_until_its_day_is_forgotten(name, size):
    rows = events(0, size)
    record(write("other.csv", events(0, 9, day=1)), write("q.csv", rows))
    rows.insert(size // 2, (START + 7, "late"))
    with pytest.raises(InputError, match=f"{name} is a changed version of a file that was recorded"):
        record(write(name, rows), write("new.csv", events(0, 9, day=2)))
    assert History("past").total == size + 9
    assert History("past").forget("2025-03-04", "2025-03-05") == 1
    record(name, "other.csv")
    assert counts() == exact(rows, events(0, 9))


@pytest.mark.parametrize("digits", [1, 5, 9])
def test_a_last_line_that_is_cut_within_its_time_counts_once_it_is_whole(digits):
    whole = f"q,t\ntea,{START}\nmilk,{START + 1}\ncoffee,{START + 2}\n"
    for text in (whole[: digits - 11], whole, whole + f"tea,{START + 3}\n"):
        Path("q.csv").write_text(text)
        record("q.csv")
    assert counts() == {"tea": 2, "milk": 1, "coffee": 1}


def test_an_unfinished_line_gives_way_only_in_a_run_whose_period_has_it():
    record(write("q.csv", events(0, 5), f"{START + 50},cof"))
    whole = [*events(0, 5), (START + 50, "coffee"), *events(0, 5, day=1)]
    record(write("q.csv", whole), since="2025-03-05")
    assert History("past").total == len(whole)
    record("q.csv")
    assert counts() == exact(whole)


@pytest.mark.parametrize("shared", [2, 3, 15])
@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_few_shared_rows_are_known_however_they_fall_into_batches(suffix, shared):
    """A last line without a line feed is a batch of its own, and so is a row group."""
    rows = events(0, 100)[::-1]
    for part in (rows[50:], rows[: 50 + shared]):
        path = Path(write(f"{len(part)}{suffix}", part))
        if suffix == ".csv":
            path.write_text(path.read_text().rstrip())
        else:
            pq.write_table(pq.read_table(path), path, row_group_size=len(part) - 1)
        record(path)
    assert counts() == exact(rows)


def test_a_few_shared_rows_of_one_time_count_however_they_fall_into_batches():
    shared = [(START, "tea"), (START, "milk")]
    record(write("a.csv", shared + events(1, 30)))
    record(write("b.csv", events(-30, 0) + shared[:1], f"{START},milk"))
    assert counts() == exact(events(-30, 0), shared, shared, events(1, 30))


def test_an_export_of_two_dates_that_is_written_in_another_order_stops_the_run():
    days = [[(START + day * DAY, f"q{number}") for number in range(30)] for day in range(2)]
    record(write("q.csv", days[0] + days[1]))
    with pytest.raises(InputError, match="is a changed version of a file that was recorded"):
        record(write("q.csv", days[0][::-1] + days[1][::-1]))
    History("past").forget("2025-03-04", "2025-03-06")
    record("q.csv")
    assert counts() == exact(*days)


@pytest.mark.parametrize("newest_first", [False, True])
def test_a_file_that_two_recorded_files_cover_between_them_has_no_new_rows(newest_first):
    """It ends between two cuts of the second, a little after the first has ended."""
    for first, stop in [(0, 200), (160, 1060), (0, 203)]:
        record(write(f"{stop}.csv", events(first, stop)[:: -1 if newest_first else 1]))
    assert counts() == exact(events(0, 1060))


def test_tonights_log_may_have_an_old_row():
    nights = [events(0, 30, day=5), events(0, 30, day=6) + events(0, 1, day=1), events(0, 1, 2) + events(0, 30, 7)]
    assert [record(write("q.csv", rows)) for rows in nights] == [""] * 3
    assert counts() == exact(*nights)


def test_files_that_have_expired_get_no_warning():
    History("past", timezone="UTC", keep="2d").close()
    for day in range(8):
        write(f"logs/{day}.csv", events(0, 5, day))
        write("logs/grows.csv", [(START + earlier * DAY, "grows") for earlier in range(day + 1)])
        remarks = record("logs")
        assert "left out" not in remarks
        assert "twice" not in remarks
    assert counts() == exact(events(0, 5) * 3, [(0, "grows")] * 3)


def test_a_night_without_a_key_is_no_error_and_passes_over_no_row():
    record(write("1.json", events(0, 3)))
    Path("2.json").write_text(json.dumps([{"t": START + DAY, "query": "tea"}]))
    assert "skipped 1 row without a key" in record("2.json")
    record("2.json", key="query", renamed=True)
    assert counts() == exact(events(0, 3), [(0, "tea")])


COLUMNS = {"key": "q", "user": "u", "by": "r"}


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"user": None}, "with user='u', and this run is without user="),
        ({"by": None}, "with by='r', and this run is without by="),
        ({"key": "r"}, "with key='q', and this run is with key='r'"),
        ({"user": None, "weight": "w"}, "without weight=, and this run is without user= and with weight='w'"),
    ],
)
def test_a_run_that_would_count_something_else_is_refused(changes, said):
    for day in range(2):
        Path(f"{day}.csv").write_text(f"t,q,u,r,w\n{START + day * DAY},tea,ann,north,5\n")
    record("0.csv", **COLUMNS)
    with pytest.raises(InputError, match=said):
        record("1.csv", **COLUMNS | changes)
    with pytest.raises(InputError, match=said), History("past") as history:
        history.update(countmin.read("1.csv", time="t", **COLUMNS | changes))
    if None in changes.values():
        with pytest.raises(InputError, match=said):
            record("1.csv", renamed=True, **COLUMNS | changes)
    assert counts() == {"tea": 1}


def test_a_renamed_column_is_named_once():
    record(write("0.csv", events(0, 3)))
    for day, name, renamed in ((1, "query", True), (2, "Query", False), (3, "q", False)):
        Path("q.csv").write_text(f"t,{name}\n" + text_of(events(0, 3, day)))
        assert record("q.csv", key=name, renamed=renamed) == ""
    assert counts() == exact(events(0, 3) * 4)


def test_forgotten_days_are_recorded_again_and_no_others():
    rows = [row for day in range(4) for row in events(0, 30, day)]
    record(write("q.csv", rows, f"{START + DAY},q0"), where="q!=q0")
    assert History("past").forget("2025-03-05", "2025-03-07") == 2
    assert [point.count for point in History("past").series("q1")] == [10, 0, 0, 10]
    for _ in range(2):
        record("q.csv")
        assert [point.count for point in History("past").series("q0")] == [0, 11, 10, 0]
        assert counts()["q1"] == 40


def test_forgetting_takes_the_users_the_groups_and_the_late_events_too():
    with History("past", timezone="UTC") as history:
        history.update(["tea"] * 3, at=[DAY, 2 * DAY, DAY], users=["ann"] * 3, groups=["a", "b", "c"])
        history.add("tea", at=0, group="d")
        assert history.forget("1970-01-02", "1970-01-04") == 2
        assert (history.groups(), history.interval()) == ({"d": 1}, (0, 3600))
        history.add("tea", at=DAY, user="ann", group="a")
        assert history._writer.groups._last_days.keys() == {b"a", b"d"}
    assert history.groups() == {"a": 1, "d": 1}


def test_a_history_that_has_forgotten_everything_may_count_something_else():
    record(write("q.csv", events(0, 3)), key="t", normalize=True)
    History("past").forget("2025-03-04", "2025-03-05")
    record("q.csv")
    assert counts() == exact(events(0, 3))


def test_forgetting_that_fails_removes_nothing():
    record(write("q.csv", events(0, 3) + events(0, 3, day=1)))
    history = History("past")
    with (
        mock.patch.object(HistoryFolder, "commit", side_effect=OSError(28, "No space")),
        pytest.raises(OSError, match="No"),
    ):
        history.forget("2025-03-04", "2025-03-06")
    history.close()
    record("q.csv")
    assert (history.total, history.estimate("q0", day="2025-03-05")) == (6, 1)


def commit(version, add=(), remove=(), changes=True):
    actions = [{"protocol": {"minReaderVersion": 1}}, {"metaData": {"id": "a table"}}] * (version == 0)
    actions += [{"add": {"path": path, "partitionValues": {}, "dataChange": changes}} for path in add]
    actions += [{"remove": {"path": path, "dataChange": changes}} for path in remove]
    Path("t/_delta_log").mkdir(parents=True, exist_ok=True)
    Path(f"t/_delta_log/{version:020}.json").write_text("".join(json.dumps(action) + "\n" for action in actions))


def append(version, rows, folder=""):
    write(f"t/{folder}{version}.parquet", rows)
    commit(version, add=[f"{folder}{version}.parquet"])


def compact(version, rows, earlier, changes=False):
    write(f"t/{version}.parquet", sorted(rows, key=lambda row: row[1]))
    commit(version, [f"{version}.parquet"], [f"{each}.parquet" for each in earlier], changes)


DAYS = [events(0, 24, day) for day in range(4)]


def test_only_the_appends_of_a_delta_table_are_new():
    append(0, DAYS[0])
    append(1, DAYS[0])
    record("t")
    append(2, DAYS[1])
    compact(3, DAYS[0] * 2 + DAYS[1], [0, 1, 2])
    append(4, DAYS[0])
    record("t")
    assert counts() == exact(DAYS[0] * 3, DAYS[1])
    assert "has no new rows" in record("t")
    History("past").forget("2025-03-04", "2025-03-05")
    append(5, DAYS[1])
    record("t")
    assert counts() == exact(DAYS[0] * 3, DAYS[1] * 2)


def test_a_partition_and_then_its_table():
    append(0, DAYS[0], "day=0/")
    append(1, DAYS[1], "day=1/")
    record("t/day=0")
    append(2, DAYS[2], "day=0/")
    for path in ("t", "t/day=0", "t/day=1"):
        record(path)
        assert counts() == exact(*DAYS[:3])


@pytest.mark.parametrize("cause", ["updated or deleted", "no longer has the files", "no longer has version 1"])
def test_a_delta_table_whose_new_rows_cannot_be_told_stops_the_run(cause):
    append(0, DAYS[0])
    record("t")
    append(1, DAYS[1])
    compact(2, left := DAYS[0][1:] + DAYS[1], [0, 1], changes="deleted" in cause)
    if "files" in cause:
        Path("t/1.parquet").unlink()
    if "version" in cause:
        live = {"path": "2.parquet", "partitionValues": [("a", "b")], "deletionVector": None}
        shape = pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string())})
        table = {"add": pa.array([live], shape), "metaData": [{"id": "a table"}], "protocol": [{"minReaderVersion": 1}]}
        pq.write_table(pa.table(table), f"t/_delta_log/{2:020}.checkpoint.parquet")
        Path(f"t/_delta_log/{1:020}.json").unlink()
    with pytest.raises(InputError, match=f"{cause}.*no telling which of its rows from 2025-03-04"):
        record("t")
    record("t", since="2025-03-05")
    assert counts() == exact(*DAYS[:2])
    History("past").forget("2025-03-04", "2025-03-05")
    append(3, DAYS[2])
    record("t")
    assert counts() == exact(left, DAYS[2])


@pytest.fixture
def logs():
    """The history that release 0.3 made of them, with users, and their texts."""
    shutil.copytree(FORMAT_1, "past")
    return recorded_logs()


@pytest.mark.parametrize("change", ["none", "grown", "joined"])
def test_the_files_that_release_0_3_recorded_are_known(logs, change):
    before, more = counts(), f"{START + 3 * DAY},tea,ann\n"
    texts = {
        "none": logs,
        "grown": [text + more * (text == logs[1]) for text in logs],
        "joined": ["".join(logs) + more],
    }
    for number, text in enumerate(texts[change]):
        Path(f"{number}.csv").write_text(text)
    record(*Path().glob("*.csv"), user="u")
    assert counts() == before | ({} if change == "none" else {"tea": 1})
    Path("trimmed.csv").write_text("t,q,u\n" + "".join(logs[1].splitlines(True)[100:]))
    record("trimmed.csv", user="u")
    assert History("past").total == 3040 + (change != "none")


def test_a_history_of_release_0_3_knows_what_it_counts(logs):
    Path("q.csv").write_text(f"t,q,u\n{START},tea,ann\n")
    for columns in ({}, {"user": "u", "key": "u"}, {"user": "u", "by": "u"}):
        with pytest.raises(InputError, match="would not add up"):
            record("q.csv", **columns)
    record("q.csv", user="u")
    with pytest.raises(InputError, match="with user='u', and this run is with user='q'"):
        record("q.csv", user="q")


def test_a_delta_table_that_release_0_3_recorded_is_known_after_its_compaction():
    append(0, DAYS[0])
    with History("past", timezone="UTC") as history:
        history.update(countmin.read("t", key="q", time="t"))
        file = [b"", 0, 0, [0, 0], 24, 0, 2**60, START * 10**6, (START + 23) * 10**6, digest_of_path("t/0.parquet")]
        history._commit(recorded=history._folder.write("recorded", lambda to: to.put_value([file])))
    append(1, DAYS[1])
    compact(2, DAYS[0] + DAYS[1], [0, 1])
    record("t")
    assert counts() == exact(*DAYS[:2])


def test_the_files_that_format_2_recorded_are_known():
    """The sample has both logs, each without its last two bytes, and a version of the table."""
    shutil.copytree(FORMAT_1.with_name("format-2-recorded"), "past")
    Path("all.csv").write_text("".join(recorded_logs()))
    append(0, DAYS[3])
    append(1, DAYS[3][:1])
    record("all.csv", "t")
    assert History("past").total == 3040 + 24 + 1
