"""`record`, and the commands that read a history."""

import csv
import gzip
import json
import signal
import time
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import countmin

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = "time,q,user,region\n"
RECORD = ("record", "past", "-k", "q", "-t", "time", "--timezone", "Asia/Shanghai")


def rows(first, stop, day=4):
    return "".join(
        f"2025-03-{day:02} {row // 3600:02}:{row // 60 % 60:02}:{row % 60:02},q{row % 3},u{row % 5},{'ns'[row % 2]}\n"
        for row in range(first, stop)
    )


def total():
    return countmin.History("past").total


@pytest.mark.parametrize("size", [10, 60_000])
def test_a_nightly_job_counts_each_row_once(run, size):
    log = Path("logs/q.csv")
    log.parent.mkdir()
    log.write_text(HEADER + rows(0, size))
    assert run(*RECORD, "logs").stderr == ""
    assert "skipped logs/q.csv, which was recorded before" in run(*RECORD, "logs").stderr
    log.write_text(HEADER + rows(0, size + 5) + "2025-03-0")  # its writer is in the middle of a line
    assert "only the rest counts" in run(*RECORD, "logs").stderr
    assert total() == size + 5
    Path("logs/q.csv.1.gz").write_bytes(gzip.compress((HEADER + rows(0, size + 9)).encode()))
    log.write_text(HEADER + rows(0, 7, day=5))
    for _ in range(2):
        run(*RECORD, "logs")
        assert total() == size + 9 + 7


def test_copies_in_one_run_count_once(run):
    for name, size in (("a.csv", 30), ("b.csv", 20), ("c.csv", 30)):
        Path(name).write_text(HEADER + rows(0, size))
    remarks = run(*RECORD, "a.csv", "b.csv", "c.csv").stderr
    assert (total(), remarks.count("whose rows are all in"), remarks.count("has 20 rows that counted")) == (30, 1, 1)
    Path("a.csv").unlink()
    run(*RECORD, "b.csv", "c.csv")
    assert total() == 30


def test_a_file_that_began_as_a_copy_counts_what_it_gains(run):
    for name, size in (("a.csv", 30), ("b.csv", 2), ("c.csv", 0)):
        Path(name).write_text(HEADER + rows(0, size))
    run(*RECORD, ".")
    Path("b.csv").write_text(HEADER + rows(0, 2) + rows(0, 4, day=5))
    Path("c.csv").write_text(HEADER + rows(0, 7, day=6))
    run(*RECORD, ".")
    assert total() == 30 + 4 + 7


def test_a_file_that_was_written_anew_for_the_same_times_is_refused(run):
    Path("q.csv").write_text(HEADER + rows(0, 30))
    run(*RECORD, "q.csv")
    Path("q.csv").write_text(HEADER + "".join(reversed(rows(0, 35).splitlines(True))))
    assert "no telling which rows are new" in run(*RECORD, "q.csv", code=1).stderr
    Path("q.csv").write_text(HEADER + rows(29, 35))
    run(*RECORD, "q.csv")
    assert total() == 36


def test_rows_from_the_future_count_once_their_time_has_come(tmp_path, monkeypatch):
    now, file = time.time(), tmp_path / "q.csv"
    file.write_text("t,q\n" + "".join(f"{now + ahead:.0f},tea\n" for ahead in (-9000, 200, -8000, -100, -7000)))
    for moment, expected in [(now - 3600, 3), (now - 3600, 3), (now - 200, 4), (now, 5), (now, 5)]:
        monkeypatch.setattr(time, "time", lambda moment=moment: moment)
        with countmin.History(tmp_path / "past") as history:
            history.record(countmin.read(file, key="q", time="t"))
        assert history.total == expected


def test_files_that_only_begin_alike_both_count(run):
    title = "#Software: a server\n#Version: 1.0\n#Fields: date time cs-uri-stem\n"
    for day in (4, 5):
        Path(f"{day}.log").write_text(f"{title}2025-03-0{day} 10:00:00 /\n")
        run("record", "past", "-f", "w3c", "-k", "cs-uri-stem", f"{day}.log")
    assert total() == 2


def test_the_same_bytes_in_two_partitions_both_count(run):
    for region in "ab":
        Path(f"t/area={region}").mkdir(parents=True)
        pq.write_table(pa.table({"q": ["tea"], "time": [1_741_000_000]}), f"t/area={region}/part.parquet")
    for _ in range(2):
        run(*RECORD, "--by", "area", "t")
    assert countmin.History("past").groups() == {"a": 1, "b": 1}


def test_a_file_that_was_edited_is_refused(run):
    Path("q.csv").write_text(HEADER + rows(0, 9000))
    run(*RECORD, "q.csv")
    Path("q.csv").write_text(HEADER + rows(0, 5000) + rows(5001, 9500))
    assert "no telling which rows are new" in run(*RECORD, "q.csv", code=1).stderr
    assert total() == 9000


def test_a_file_may_be_recorded_a_period_at_a_time(run):
    Path("q.csv").write_text(HEADER + rows(0, 3, day=6) + rows(0, 5, day=4) + rows(0, 7, day=5))
    for period, expected in [(["--until", "2025-03-05"], 5), (["--until", "2025-03-06"], 12), ([], 15), ([], 15)]:
        run("record", "past", "-k", "q", "-t", "time", "q.csv", *period, *([] if expected > 5 else RECORD[-2:]))
        assert total() == expected


def test_a_longer_keep_lets_expired_rows_in(run):
    Path("q.csv").write_text(HEADER + "".join(rows(0, 1, day) for day in range(1, 11)))
    assert "the days before 2025-03-08 have expired" in run(*RECORD, "--keep", "2d", "q.csv").stderr
    assert total() == 3
    for _ in range(2):
        run(*RECORD, "--keep", "30d", "q.csv")
        assert total() == 10
    assert "had expired once" in run("top", "past", "--since", "2025-03-01").stderr
    assert run("top", "past", "--since", "2025-03-08").stderr == ""


def test_a_shorter_keep_removes_days_only_in_a_run_that_works(run):
    Path("q.csv").write_text(HEADER + "".join(rows(0, 1, day) for day in range(1, 11)))
    run(*RECORD, "q.csv")
    run("record", "past", "-k", "typo", "-t", "time", "--keep", "2d", "q.csv", "missing.csv", code=1)
    Path("bad.csv").write_text(HEADER + "no time,tea,ann,n\n")
    run(*RECORD, "--keep", "2d", "--strict", "bad.csv", code=1)
    assert total() == 10
    assert "the days before 2025-03-08 have expired" in run(*RECORD, "--keep", "2d", "q.csv").stderr
    assert total() == 3


def test_a_run_that_fails_adds_nothing(run):
    Path("a.csv").write_text(HEADER + rows(0, 9000))
    Path("b.csv").write_text(HEADER + "no time,tea,ann,n\n")
    run(*RECORD, "--strict", "a.csv", "b.csv", code=1)
    assert {path.stem for path in Path("past").iterdir()} == {"countmin-history"}
    run(*RECORD, "a.csv")
    assert total() == 9000
    assert "differ in --normalize" in run(*RECORD, "--normalize", "b.csv", code=1).stderr


@pytest.mark.parametrize(("age", "kept"), [(0, 1), (86400, 0)])
def test_an_interrupted_pipe_is_kept_only_if_it_is_live(start, age, kept):
    process = start("record", "past", "-k", "2", "-t", "1")
    process.send(f"{time.time() - age:.0f} tea\n".encode() + b"\n" * (2 << 20))  # more than a pipe holds
    process.send_signal(signal.SIGTERM)
    process.wait(20)
    assert (process.returncode, total()) == (130, kept)


def test_a_history_within_the_folder_is_no_input(run):
    Path("q.csv").write_text(HEADER + rows(0, 9))
    for _ in range(2):
        run(*RECORD, ".")
    assert total() == 9


@pytest.fixture
def past(run):
    Path("q.csv").write_text(HEADER + rows(0, 4, day=3) + rows(3590, 3608) + "2025-03-04 01:30:00,=q,u1,n\n")
    run(*RECORD, "--by", "region", "q.csv")


@pytest.mark.usefixtures("past")
def test_the_commands_answer(run):
    assert run("top", "past", "-n", "1").stdout == "q0\t8\n"
    answer = json.loads(run("top", "past", "--since", "2025-03-04 01:10", "--group", "n", "-o", "json").stdout)
    assert (answer["total"], answer["start"], answer["end"]) == (
        5,
        "2025-03-04T01:00:00+08:00",
        "2025-03-04T02:00:00+08:00",
    )
    lists = list(csv.reader(run("top", "past", "--last", "2h", "--every", "1h", "-o", "csv").stdout.splitlines()))
    assert lists[1] == ["q2", "4", "4", "true", "2025-03-04T00:00:00+08:00", "2025-03-04T01:00:00+08:00"]
    assert lists[-1][0] == "'=q"
    assert run("query", "past", "q0", "none", "--until", "2025-03-04").stdout == "q0\t2\t2\t2\nnone\t0\t0\t0\n"
    assert run("query", "past", "q1", "--every", "1d", "--timezone", "UTC").stdout.splitlines() == [
        "q1\t1\t1\t2\t2025-03-02T16:00:00+00:00",
        "q1\t6\t6\t2\t2025-03-03T16:00:00+00:00",
    ]
    assert run("diff", "past", "--last", "1h", "-n", "2").stdout == "q2\t4\t2\t-2\n=q\t0\t1\t1\n"
    facts = json.loads(run("info", "past", "--until", "2025-03-04", "-o", "json").stdout)
    assert (facts["total"], facts["groups"], facts["timezone"]) == (4, {"n": 2, "s": 2}, "Asia/Shanghai")


@pytest.mark.usefixtures("past")
@pytest.mark.parametrize(
    ("arguments", "said", "code"),
    [
        ("top past --group west", "has no group 'west'", 0),
        ("top past --since 2025-01-01", "counts from 2025-03-03", 0),
        ("top past --exact", "--exact applies to rows", 2),
        ("top past q.csv", "give it alone", 2),
        ("top past --last 1h --since 2025-03-01", "give only one of them", 2),
        ("top past --every 5m", "1h, 1d or 1w", 1),
        ("top q.csv --last 1h", "--last applies to a history", 2),
        ("diff q.csv", "nothing to compare with", 2),
        ("trending past", "is a history", 1),
        ("record past -k q q.csv", "needs the times of q.csv", 2),
        ("record past -k q -t time --memory 1MiB q.csv", "was made with --memory", 1),
    ],
)
def test_what_the_commands_say(run, arguments, said, code):
    assert said in run(*arguments.split(), code=code).stderr


def test_keys_are_looked_up_as_they_were_counted(run):
    Path("q.csv").write_text(HEADER + "2025-03-04,Green TEA,u,n\n")
    run(*RECORD, "--normalize", "--words", "q.csv")
    assert run("query", "past", "Ｔea green").stdout == "tea\t1\t1\t1\ngreen\t1\t1\t1\n"
    with countmin.History("past") as history:
        history.add("TEA time", at="2025-03-04")
    assert history.series("Tea")[0].count == 2


def test_real_sales(run, data_dir):
    files = sorted((data_dir / "online-retail").glob("*.csv"))
    run("record", "past", "-k", "StockCode", "-t", "InvoiceDate", "--by", "Country", *files)
    sales = [row for file in files for row in csv.DictReader(file.read_text().splitlines())]
    truth = Counter(
        row["StockCode"] for row in sales if row["Country"] == "France" and row["InvoiceDate"] > "2010-12-02"
    )
    assert dict(countmin.History("past").most_common(since="2010-12-02", group="France")) == truth
    assert sum(path.stat().st_size for path in Path("past").iterdir()) < sum(file.stat().st_size for file in files)


def test_forget(run):
    Path("q.csv").write_text(HEADER + rows(0, 3, day=3) + rows(0, 6))
    run(*RECORD, "--where", "region=n", "q.csv")
    assert "removed 1 day from past" in run("forget", "past", "--since", "2025-03-04", "--until", "2025-03-05").stderr
    run(*RECORD, "q.csv")
    assert total() == 2 + 6


@pytest.mark.usefixtures("past")
@pytest.mark.parametrize(
    ("arguments", "said", "code"),
    [
        ("forget past --since 2025-03-04", "Missing option '--until'", 2),
        ("forget past --since 2025-03-04 --until 2025-03-04", "--until is the first day that stays", 1),
        ("forget past --since 2025-03-04T10:00 --until today", "--since 2025-03-04T10:00 is no date", 1),
        ("forget . --since 2025-03-04 --until today", "it is no history", 2),
        ("record past -k q -t time q.csv", "was recorded with --by region, and this run is without --by", 1),
        ("record past -k user -t time --by region q.csv", "give --renamed", 1),
    ],
)
def test_what_is_refused_changes_nothing(run, arguments, said, code):
    assert said in run(*arguments.split(), code=code).stderr
    assert total() == 23
