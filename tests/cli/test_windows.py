import json
import os
import random
import resource
import signal
import time
import tracemalloc
from collections import Counter
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

T0 = 1_740_002_400  # 2025-02-19 22:00 UTC
COLUMNS = ["-k", "2", "-t", "1", "--timezone", "UTC"]
TIMED = [*COLUMNS, "-o", "json"]


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def write(rows, name="log"):
    Path(name).write_text(lines(rows))
    return name


def answers(text):
    return [json.loads(line) for line in text.splitlines()]


def counts(answer):
    return {entry["key"]: entry["count"] for entry in answer["entries"]}


def exact(rows, answer):
    start, end = (datetime.fromisoformat(answer[name]).timestamp() for name in ("start", "end"))
    truth = Counter(key for at, key in rows if start <= at < end)
    assert truth
    return truth


def listed(result):
    """What a run printed, for comparing with another run. Two that list nothing would agree too."""
    assert answers(result.stdout)[-1]["entries"]
    return result.stdout


def traffic(minutes, seed=1, per_minute=120, disorder=0):
    rng = random.Random(seed)
    times = (T0 + 60 * n // per_minute + rng.randint(0, disorder) for n in range(minutes * per_minute))
    return [(at, rng.choice("abcdef")) for at in times]


def surge(minute, rows=300):
    return [(T0 + 60 * minute + 60 * n // rows, "new") for n in range(rows)]


def test_the_last_window_of_a_file(run):
    rows = sorted(traffic(90) + surge(89))
    (answer,) = answers(run("trending", write(rows), *TIMED).stdout)
    assert (answer["start"], answer["end"]) == ("2025-02-19T22:30:00+00:00", "2025-02-19T23:30:00+00:00")
    assert counts(answer) == exact(rows, answer)
    assert [entry["key"] for entry in answer["entries"] if entry["rising"]] == ["new"]
    assert all(sum(entry["series"]) == entry["count"] for entry in answer["entries"])
    table = run("trending", "log", *COLUMNS, "-o", "table").stdout
    assert [line.split()[1] for line in table.splitlines() if "█ ▲" in line] == ["new"]


@pytest.mark.parametrize("seed", range(3))
def test_every_list_is_exact_through_disorder_gaps_and_rotation(run, seed):
    rows = traffic(40, seed, per_minute=1500, disorder=45)
    rows = [(at + 7200 * (n > 30_000), key) for n, (at, key) in enumerate(rows)]
    options = [*TIMED, "--window", "10m", "--every", "5m"]
    result = run("trending", write(rows), *options)
    assert result.stderr == ""
    assert 9 <= len(answers(result.stdout)) <= 12
    assert all(counts(answer) == exact(rows, answer) for answer in answers(result.stdout))
    rotated = [write(rows[40_000:], "0"), write(rows[:40_000:2], "1"), write(rows[1:40_000:2], "2")]
    random.Random(seed).shuffle(rotated)
    assert run("trending", *rotated, *options).stdout == result.stdout


@pytest.mark.parametrize("position", [0, 1000, 2400])
def test_rows_left_alone_by_a_gap_are_counted_and_pointed_out(run, position):
    rows = traffic(20)
    clean = listed(run("trending", write(rows), *TIMED))
    rows[position:position] = [(T0 + 30 * 86400, "odd")] * 2
    result = run("trending", write(rows), *TIMED, "--strict")
    assert counts(json.loads(result.stdout)) == {"odd": 2}
    assert f"log, line {position + 1} on" in result.stderr
    assert "--until" in result.stderr
    assert run("trending", "log", *TIMED, "--until", T0 + 20 * 60).stdout == clean


def test_a_window_ends_at_until(run):
    rows = traffic(20)
    assert "is empty" in run("trending", write(rows), *TIMED, "--until", "2025-02-21", "--save", "w.cms").stderr
    assert "moved past" in run("trending", "w.cms", "log", *TIMED, "--until", "2025-02-20", code=2).stderr
    found = answers(run("trending", write(rows), *TIMED, "--until", "2025-02-19 23:10", "--every", "30m").stdout)
    assert [answer["end"][11:16] for answer in found] == ["22:30", "23:00", "23:10"]
    assert all(counts(answer) == exact(rows, answer) for answer in found)


@pytest.mark.parametrize("command", [["trending"], ["trending", "--every", "1d"], ["spikes"]])
@pytest.mark.parametrize(
    "rows", [[(T0 + 86400 * day, "a") for day in range(5)], traffic(2880, per_minute=9) + surge(50)]
)
def test_the_order_of_a_files_rows_changes_nothing(run, monkeypatch, command, rows):
    monkeypatch.setattr("countmin.pipeline.sorting.IN_MEMORY", 50_000)
    monkeypatch.setattr("countmin.readers.blocks.CHUNK", 20_000)
    whole = run(*command, write(sorted(rows)), *TIMED).stdout
    assert whole or len(rows) == 5
    for other in (sorted(rows, reverse=True), random.Random(1).sample(rows, len(rows))):
        result = run(*command, write(other), *TIMED)
        assert (result.stdout, result.stderr) == (whole, "")


def test_a_pipe_that_is_newest_first_needs_its_grace(start):
    text = lines(sorted(traffic(30) + surge(20, 60), reverse=True)).encode()
    alarms, remarks = start("spikes", *TIMED, "--grace", "1h").finish(text)
    assert ([(alarm["key"], alarm["count"]) for alarm in answers(alarms)], remarks) == ([("new", 60)], "")


def test_rows_of_a_pipe_that_miss_their_interval_are_reported(start):
    process = start("trending", *TIMED, "--every", "10m")
    process.send(lines(traffic(15)).encode())
    process.read_until(b"\n")
    answer, remarks = process.finish(lines([(T0, "tardy")] * 3 + [(T0 - 7200, "late")] * 2).encode())
    assert "left out 2 late events" in remarks
    assert "3 rows came too far out of order" in remarks
    assert counts(json.loads(answer))["tardy"] == 3


def test_more_files_than_may_be_open(start):
    rows = traffic(10, per_minute=30)
    process = start("trending", *(write([row], f"log.{n}") for n, row in enumerate(rows)), *TIMED)
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (64, 64))
    assert counts(json.loads(process.finish()[0])) == Counter(key for _, key in rows)


def test_real_gaps_move_the_window(run):
    result = run("trending", write([(T0, "old")] * 1000 + [(T0 + 86400, "new")] * 5), *TIMED)
    assert counts(json.loads(result.stdout)) == {"new": 5}
    result = run("trending", write((T0 + 86400 * day, day) for day in range(30)), *TIMED)
    assert (counts(json.loads(result.stdout)), result.stderr) == ({"29": 1}, "")


def test_future_rows_are_reported_and_negative_ones_count(run):
    rows = [(T0, "a", 1)] * 30 + [(T0 - 7200, "late", 1)] * 2 + [(2**33, "future", 1), (T0, "a", -1)]
    result = run("trending", write(rows), *TIMED, "-w", 3)
    assert counts(json.loads(result.stdout)) == {"a": 29}
    assert "1 future event, at log, line 33" in result.stderr


@pytest.mark.parametrize("command", ["top", "trending"])
def test_the_year_one_is_a_malformed_row(run, command):
    result = run(command, write([("2025-03-04T10:00:00Z", "a")] * 2 + [("0001-01-01T00:00:00Z", "unset")]), *TIMED)
    assert counts(json.loads(result.stdout)) == {"a": 2}
    assert "1 malformed row, at log, line 3" in result.stderr


def test_a_window_of_too_many_buckets_names_the_option(run):
    assert "--bucket" in run("trending", write([(T0, "a")]), *TIMED, "--window", "30d", "--bucket", "1m", code=1).stderr


def test_a_file_needs_its_times(run):
    assert "--time" in run("trending", write([("a",)]), code=1).stderr


def test_times_without_a_date_print_without_one(run):
    write([("23:59:30", "a"), ("00:00:10", "a")])
    for arguments in (["log", "-k", 2, "-t", 1, "--save", "w.cms"], ["w.cms"]):
        answer = json.loads(run("trending", *arguments, "-o", "json").stdout)
        assert (answer["start"], answer["end"], counts(answer)) == ("23:01:00", "00:01:00", {"a": 2})


def of_day(rows):
    return [(time.strftime("%H:%M:%S", time.gmtime(at)), key) for at, key in rows]


@pytest.mark.parametrize("cuts", [[110], [120], [130], [60, 125], [900, 1000]])
def test_rotated_files_without_dates_give_the_answer_of_one_file(run, cuts):
    rows = of_day(traffic(cuts[-1] + 30, per_minute=2))  # midnight is at minute 120
    edges = [0, *(2 * minute for minute in cuts), len(rows)]
    names = [write(rows[start:stop], f"log.{start}") for start, stop in pairwise(edges)]
    for command in (["trending", "--every", "1h"], ["top"]):
        whole = listed(run(*command, write(rows), *TIMED))
        result = run(*command, *names, *TIMED)
        assert (result.stdout, result.stderr) == (whole, "")


def test_files_without_dates_follow_each_other_as_they_are_named(run, start):
    rows = of_day(traffic(30 * 60, per_minute=1))
    whole = listed(run("trending", write(rows), *TIMED, "--every", "6h"))
    assert run("trending", write(rows[:700], "b"), write(rows[700:], "a"), *TIMED, "--every", "6h").stdout == whole
    piped = start("trending", "b", "-", *TIMED, "--window", "2d").finish(lines(rows[700:]).encode())[0]
    assert piped == listed(run("trending", "log", *TIMED, "--window", "2d"))
    assert "have dates" in run("trending", "b", write([(T0, "a")]), *TIMED, code=1).stderr


def test_a_saved_window_without_dates_goes_on_past_midnight(run):
    rows = of_day(traffic(150, per_minute=2))
    run("trending", write(rows[:250], "1"), *TIMED, "--save", "1.cms")
    run("trending", write(rows[250:], "2"), *TIMED, "--save", "2.cms")
    assert run("trending", "1.cms", "2", *TIMED).stdout == listed(run("trending", write(rows), *TIMED))
    assert "midnight" in run("merge", "1.cms", "2.cms", "-o", "both.cms", code=1).stderr


def test_a_busy_log_is_exact_at_every_step(run):
    rows = traffic(3, per_minute=150_000, disorder=55)  # more than is held in memory
    result = run("trending", write(rows), *TIMED, "--every", "20s", "--window", "40s", "--bucket", "20s")
    assert (len(answers(result.stdout)), result.stderr) == (12, "")
    assert all(counts(answer) == exact(rows, answer) for answer in answers(result.stdout))


def test_an_open_pipe_that_shows_nothing_says_why(start):
    process = start("trending")
    process.send(b"abc\n")
    assert "--every" in process.read_until(b"\n", process.stderr.fileno())
    assert process.finish()[0] == "abc\t1\n"


def test_saved_windows_merge_and_go_on(run):
    rows = traffic(90)
    whole = listed(run("trending", write(rows), *TIMED))
    run("trending", write(rows[:7000], "1"), *TIMED, "--save", "1.cms")
    run("trending", write(rows[7000:], "2"), *TIMED, "--save", "2.cms")
    run("merge", "1.cms", "2.cms", "-o", "both.cms")
    assert run("trending", "both.cms", *TIMED[4:]).stdout == run("trending", "1.cms", "2", *TIMED).stdout == whole
    assert counts(json.loads(run("top", "both.cms", "-o", "json").stdout)) == counts(json.loads(whole))
    assert "--window" in run("trending", "both.cms", "--window", "2h", code=1).stderr


def test_a_replay_raises_each_alarm_once_with_its_whole_count(run):
    rng = random.Random(1)
    rows = sorted(
        traffic(30) + surge(10) + [(at, "last") for at, _ in surge(29)], key=lambda r: r[0] + 50 * rng.random()
    )
    rows.insert(500, (T0 + 25 * 60, "a"))  # ahead, but not far: it must not close the buckets between
    found = answers(run("spikes", write(rows), *TIMED).stdout)
    assert [(alarm["key"], alarm["start"], alarm["count"]) for alarm in found] == [
        ("new", "2025-02-19T22:10:00+00:00", 300),
        ("last", "2025-02-19T22:29:00+00:00", 300),
    ]
    assert list(found[0]) == ["key", "start", "count", "expected", "score", "end", "peak", "total"]
    assert run("spikes", "log", *TIMED, "--threshold", 1e6).stdout == ""
    for form, header in (("tsv", 0), ("csv", 1), ("table", 1)):
        assert len(run("spikes", "log", *COLUMNS, "-o", form).stdout.splitlines()) == header + 2


def test_a_flood_that_lasts_raises_one_alarm_and_does_not_hide_the_next(run):
    floods = [row for minute in (*range(10, 18), 25) for row in surge(minute)]
    found = answers(run("spikes", write(sorted(traffic(30) + floods)), *TIMED).stdout)
    assert [(alarm["key"], alarm["start"][11:16]) for alarm in found] == [("new", "22:10"), ("new", "22:25")]


def test_a_surge_has_its_peak_and_total_also_when_it_has_left_the_window(run):
    write(sorted(traffic(90) + surge(10, 100) + surge(11, 500) + surge(12, 300) + surge(89)))
    over, running = answers(run("spikes", "log", *TIMED, "--save", "all.cms").stdout)
    assert (over["count"], over["end"][11:16], over["peak"], over["total"]) == (100, "22:13", 500, 900)
    assert (running["end"], running["peak"], running["total"]) == (None, 300, 300)
    assert answers(run("spikes", "all.cms", "-o", "json").stdout) == [running]
    heading, row, _ = run("spikes", "log", *COLUMNS, "-o", "table").stdout.splitlines()
    assert (heading.split()[-3:-1], row.split()[-3:]) == (["peak", "total"], ["500", "900", "new"])


def test_a_surge_of_all_traffic_has_no_key(run):
    rows = traffic(30) + [(at + 1200, key) for at, key in traffic(3, per_minute=600)]
    assert run("spikes", write(sorted(rows)), *TIMED).stdout == ""
    (alarm,) = answers(run("spikes", "log", *TIMED, "--total").stdout)
    assert (alarm["key"], alarm["start"][11:16], alarm["count"], alarm["expected"]) == (None, "22:20", 720, 120)
    assert run("spikes", "log", *COLUMNS, "--total", "-o", "tsv").stdout.startswith("\t2025-02-19T22:20")
    assert "(all traffic)" in run("spikes", "log", *COLUMNS, "--total", "-o", "table").stdout


def test_a_saved_window_repeats_no_alarm_that_is_over(run):
    rows = sorted(traffic(30) + surge(10) + [(at, "later") for at, _ in surge(25)])
    first = run("spikes", write([row for row in rows if row[0] < T0 + 1200], "1"), *TIMED, "--save", "1.cms")
    second = run("spikes", "1.cms", write([row for row in rows if row[0] >= T0 + 1200], "2"), *TIMED)
    assert first.stdout + second.stdout == run("spikes", write(rows), *TIMED).stdout != first.stdout


def test_amounts_keep_their_decimals(run):
    write([(at, key, "1.25") for at, key in sorted(traffic(30) + surge(29))])
    for command in (["spikes"], ["trending", "--rising"]):
        options = [*command, "log", *COLUMNS, "-w", 3, "--decimals", 2]
        answer = json.loads(run(*options, "-o", "json").stdout)
        assert answer.get("entries", [answer])[0]["count"] == 375
        assert all("375.00" in run(*options, "-o", form).stdout for form in ("tsv", "table"))


def searches(minutes):
    """Rows of time, key and user. One user sends "spam" 400 times, and 60 users send "news" once."""
    rows = [(at, key, f"user{n}") for n, (at, key) in enumerate(traffic(minutes, per_minute=12))]
    rows += [(at, "spam", "bot") for at, _ in surge(minutes - 1, 400)]
    return sorted(rows + [(at, "news", f"user{n}") for n, (at, _) in enumerate(surge(minutes - 1, 60))])


def test_one_user_counts_once(run):
    write(searches(20))
    assert next(iter(counts(json.loads(run("trending", "log", *TIMED).stdout)))) == "spam"
    result = run("trending", "log", *TIMED, "--user", 3)
    assert counts(json.loads(result.stdout)).items() >= {"news": 60, "spam": 1}.items()
    assert result.stderr == "countmin: left out 399 repeats: a user counts once for a key in 1h\n"
    assert counts(json.loads(run("trending", "log", *TIMED, "--user", 3, "--once-per", "20s").stdout))["spam"] == 3
    assert [alarm["key"] for alarm in answers(run("spikes", "log", *TIMED, "--user", 3).stdout)] == ["news"]


def test_a_row_without_a_user_counts(run):
    Path("log.csv").write_text("time,query,user\n" + f"{T0},tea,ann\n{T0},tea,\n" * 3)
    assert run("trending", "log.csv", "-k", "query", "-t", "time", "--user", "user", "--strict").stdout == "tea\t4\n"


def test_an_open_pipe_counts_a_user_once(start):
    assert start("trending", "-k", 1, "--user", 2).finish(b"tea ann\ntea ann\ntea bob\n")[0] == "tea\t2\n"


def test_options_that_could_have_no_effect_are_refused(run):
    write(searches(2))
    assert "--user" in run("trending", "log", *TIMED, "--once-per", "5m", code=2).stderr
    assert "--rising" in run("trending", "log", *TIMED, "--last", "5m", code=2).stderr
    assert "shorter than 1h" in run("trending", "log", *TIMED, "--rising", "--last", "1h", code=1).stderr
    assert "--weight" in run("spikes", "log", *TIMED, "--user", 3, "-w", 1, code=2).stderr


def test_rising_lists_what_gains(run):
    write(sorted(traffic(60, per_minute=600) + surge(57, 20)))
    answer = json.loads(run("trending", "log", *TIMED, "--rising").stdout)
    first = answer["entries"][0]
    assert (answer["start"][11:16], answer["end"][11:16]) == ("22:55", "23:00")
    assert (list(first), first["key"], first["count"]) == (["key", "count", "expected", "score"], "new", 20)
    assert run("trending", "log", *COLUMNS, "--rising", "-o", "tsv").stdout.startswith("new\t20\t0.0\t")
    assert run("trending", "log", *COLUMNS, "--rising", "-o", "csv").stdout.startswith(
        "key,count,expected,score,start,end"
    )
    assert run("trending", "log", *COLUMNS, "--rising", "-o", "table").stdout.splitlines()[2].split()[:2] == [
        "1",
        "new",
    ]
    assert "new" not in counts(json.loads(run("trending", "log", *TIMED, "--rising", "--last", "2m").stdout))
    assert "--last" in run("trending", write(traffic(3)), *TIMED, "--rising").stderr


@pytest.mark.parametrize(("window", "hours"), [("7d", 2), ("30d", 6)])
def test_a_long_window_lists_and_flags_long_keys(run, window, hours):
    url, last = "/" + "x" * 2047, T0 + 9 * 3600 * hours
    write([(T0 + 3600 * hour, "a") for hour in range(9 * hours)] + [(last, url)] * 1000)
    result = run("trending", "log", *TIMED, "--window", window)
    assert (counts(json.loads(result.stdout))[url], result.stderr) == (1000, "")
    assert [alarm["key"] for alarm in answers(run("spikes", "log", *TIMED, "--window", window).stdout)] == [url]


@pytest.mark.parametrize("command", [["trending"], ["trending", "--rising", "--last", "1m"], ["spikes"]])
def test_missing_long_keys_are_remarked_on(run, command):
    write(traffic(10) + [(T0 + 600, "x" * 66)] * 1000)
    result = run(*command, "log", *TIMED, "--window", "7d", "--bucket", "1m")
    (remark,) = result.stderr.splitlines()
    assert all(words in remark for words in ("over 49 bytes", "buckets of 1m", "a bucket of 2h"))
    assert [answer["note"] in remark for answer in answers(result.stdout)] == ([] if "spikes" in command else [True])


def test_an_open_pipe_remarks_on_long_keys_at_once(start):
    process = start("spikes", "--window", "7d", "--bucket", "1m")
    process.send(b"x" * 66 + b"\n")
    assert "over 49 bytes" in process.read_until(b"\n", process.stderr.fileno())


def test_a_long_list_of_many_buckets_holds_one_series_at_a_time(run):
    write((T0 + n, f"key{n % 100}") for n in range(0, 86_400, 43))
    peaks = []
    for limit in (1, 1, 100):  # the first run loads the modules
        tracemalloc.start()
        run("trending", "log", *COLUMNS, "--window", "1d", "--bucket", "1m", "-n", limit, "-o", "csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 500_000  # all series at once, as bare lists, take 2.3 MB


def test_a_window_that_could_never_alarm_is_refused(run):
    assert "--bucket" in run("spikes", write(traffic(1)), *TIMED, "--window", "5m", "--bucket", "1m", code=2).stderr


def test_a_log_through_a_pipe_gives_the_last_window_of_the_file(start):
    rows = traffic(90, disorder=45)
    piped = start("trending", *TIMED, "--window", "2h").finish(lines(rows).encode())[0]
    assert counts(json.loads(piped)) == Counter(key for _, key in rows)


def test_an_open_pipe_of_bad_rows_does_not_look_quiet(start):
    process = start("spikes", "-f", "access-log")
    process.send(b"not a log\n")
    assert "log format" in process.read_until(b"\n", process.stderr.fileno())


def test_an_open_pipe_alarms_at_once_and_only_once(start):
    process = start("spikes", *TIMED)
    process.send(lines(traffic(10) + surge(10)[:100]).encode())
    assert json.loads(process.read_until(b"\n"))["key"] == "new"
    assert process.finish(lines(surge(10)[100:]).encode())[0] == ""


@pytest.mark.parametrize(
    ("options", "record"),
    [
        ([], b"abc\n"),
        (["-f", "csv", "-k", "k"], b'k,n\n"abc",1\n'),
        (["-f", "tsv", "-k", "k"], b"k\tn\nabc\t1\n"),
        (["-f", "jsonl", "-k", "k"], b'{"k": "abc"}\n'),
        (["-f", "access-log"], b'::1 - - [17/May/2015:10:05:03 +0000] "GET abc HTTP/1.1" 200 5\n'),
        (["--words"], b"abc\n"),
    ],
)
def test_an_open_pipe_is_counted_before_it_ends(start, options, record):
    process = start("trending", "--every", "0.2s", *options)
    for byte in record:
        process.send(bytes([byte]))
    assert process.read_until(b"\n").startswith("abc\t1\t")


def test_a_quiet_pipe_empties_the_window_and_ctrl_c_prints_it(start):
    screen, terminal = os.openpty()
    process = start("trending", "-k", 2, "-t", 1, "--window", "2s", "--save", "w.cms", stdout=terminal)
    process.send(lines([(T0, "abc")]).encode())
    process.read_until(b"abc", screen)
    process.read_until(b"0 in all", screen)
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.stderr.read()) == (130, b"")
    assert Path("w.cms").exists()
    os.close(screen), os.close(terminal)


def test_real_requests_raise_few_alarms(run, data_dir):
    result = run("spikes", data_dir / "web-requests/requests.tsv.gz", "-k", "host", "-t", "time")
    assert len(result.stdout.splitlines()) <= 5
    assert result.stderr == ""


@pytest.mark.parametrize("flood", [200, 5000, 100_000])
def test_a_flood_among_real_requests_is_flagged(run, data_dir, flood):
    minute = 807_280_020
    Path("flood.tsv").write_text("time\thost\n" + "".join(f"{minute + 60 * n // flood}\tnew\n" for n in range(flood)))
    result = run(
        "spikes", "flood.tsv", data_dir / "web-requests/requests.tsv.gz", "-k", "host", "-t", "time", "-o", "json"
    )
    assert [alarm["count"] for alarm in answers(result.stdout) if alarm["key"] == "new"] == [flood]


def test_a_flood_from_many_hosts_among_real_requests_blames_no_others(run, data_dir):
    source, begins = random.Random(0), 807_256_800 + 8 * 3600
    flood = sorted((begins + source.randrange(300), f"bot{source.randrange(254)}") for _ in range(6000))
    Path("flood.tsv").write_text("time\thost\n" + "".join(f"{at}\t{host}\n" for at, host in flood))
    options = ["-k", "host", "-t", "time", "-o", "json", "--total"]
    found = answers(run("spikes", "flood.tsv", data_dir / "web-requests/requests.tsv.gz", *options).stdout)
    keys = [alarm["key"] for alarm in found]
    assert (keys.count(None), len(keys) - 1 <= 5) == (1, True)


def test_a_saved_window_says_that_its_users_count_again(run):
    Path("log.csv").write_text(f"time,query,user\n{T0},tea,ann\n")
    rows = "log.csv", "-k", "query", "-t", "time", "--user", "user"
    assert run("trending", *rows, "--save", "hot.cms").stderr == ""
    again = run("trending", "hot.cms", *rows)
    assert (again.stdout, "does not remember its users" in again.stderr) == ("tea\t2\n", True)


def test_a_part_past_the_window_is_refused_by_its_flag(run):
    write(searches(2))
    assert "--last is longer" in run("trending", "log", *TIMED, "--rising", "--last", "2h", code=1).stderr


@pytest.mark.parametrize("command", ["trending", "spikes"])
def test_a_user_column_that_no_row_has_is_reported(run, command):
    Path("log.jsonl").write_text(json.dumps({"time": T0, "query": "tea", "user": "ann"}))
    rows = command, "log.jsonl", "-k", "query", "-t", "time", "--user"
    assert run(*rows, "user").stderr == ""
    assert "--user usr: no row has a user" in run(*rows, "usr").stderr
