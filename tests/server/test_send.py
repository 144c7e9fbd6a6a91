import contextlib
import gzip
import os
import pty
import random
import re
import select
import signal
import threading
import time
import uuid
from collections import Counter

import pytest
from server import kills
from server.senders import Sender, closed_port, passed_on, send, stand_in
from server.servers import PATIENCE, eventually

import countmin

TIMED = ("--key", "query", "--time", "time")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def board(shared):
    return new_board(shared)


def new_board(server, **options):
    name = uuid.uuid4().hex
    server.put(f"/boards/{name}", {"memory": "4MiB", **options})
    return name


def write(name, rows, header="time,query,user"):
    with open(name, "w", errors="surrogateescape") as file:
        file.writelines(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)])
    return name


def searches(size, seed=0):
    """Over the last half hour, in order, many to a second."""
    draw, start = random.Random(seed), int(time.time()) - 1800
    return [(start + row * 1800 // size, f"key {draw.randrange(40)}", draw.randrange(30)) for row in range(size)]


def test_a_backfill_gives_the_board_of_the_library_in_any_order(shared):
    rows, window = searches(60_000), countmin.Trending(once_per="5m")
    window.update(countmin.read(write("sorted.csv", rows), key="query", time="time", user="user"))
    random.Random(1).shuffle(rows)
    for files in (["sorted.csv"], [write("a.csv", rows[:25_000]), write("b.csv", rows[25_000:])]):
        board = new_board(shared, once_per="5m")
        said = send(shared.url, *files, "--board", board, *TIMED, "--user", "user")
        assert f"60,000 events to the board {board}: {window.total:,} counted, {window.repeats:,} repeats" in said
        with countmin.Client(shared.url, board=board) as client:
            assert window.top(40)
            for entry in window.top(40):
                found = [point for point in client.series(entry.key) if point.count]
                assert found == [point for point in window.series(entry.key) if point.count]


def test_input_options_apply(shared, board, tmp_path):
    text = 'item;shop;price;state\nＴea;a;1.50;paid\ntea;a;2;paid\n"m""k";b;0.25;paid\ntea;a;9;void\n'
    (tmp_path / "orders.csv.gz").write_bytes(gzip.compress(text.encode("gb18030")))
    options = "-k item -k shop -w price --decimals 2 --where state=paid --normalize --encoding gb18030"
    said = send(shared.url, "orders.csv.gz", "--board", board, *options.split())
    assert said == f"countmin: sent 3 events to the board {board}\n"
    assert shared.counts(board) == {"tea\ta": 350, 'm"k\tb': 25}


def test_a_log_brings_its_own_times(shared, board, tmp_path):
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(time.time() - 1200))
    (tmp_path / "access.log").write_text(f'192.0.2.1 - - [{stamp}] "GET /a?x HTTP/1.1" 200 5\n' * 3)
    send(shared.url, "access.log", "-", "--board", board, "-f", "access-log", "-k", "page", "--user", "ip", data=b"")
    assert (shared.counts(board), shared.counts(board, last="10m")) == ({"/a": 1}, {})


def test_rows_that_cannot_count_cost_only_themselves_and_are_reported(shared, board):
    now = int(time.time())
    odd = [(now, "x" * 8193, ""), (now, "caf\udce9", ""), (now, "a", "\udcff"), (now - 9000, "old", "")]
    write("a.csv", [*[(now, "tea", "")] * 9, *odd, (now, "y" * 8192, "")])
    said = send(shared.url, "a.csv", "--board", board, *TIMED, "--user", "user")
    assert re.search(
        r'skipped 3 malformed rows, the first at a.csv, line 11: the key "x+\.\.\." is over .* 8 KiB', said
    )
    assert "left out 1 late event" in said
    assert f"sent 11 events to the board {board}: 10 counted, 1 late" in said
    assert shared.get(f"/boards/{board}/top")["total"] == 10


@pytest.mark.parametrize("name", ["a.csv", "-"])
def test_rows_that_are_ahead_of_the_senders_clock_count_as_of_now(shared, board, tmp_path, name):
    now = int(time.time())
    write("a.csv", [(now + 600, "ahead", ""), (now + 9000, "ahead", ""), ("9999-01-01T00:00:00Z", "far", "")])
    data = (tmp_path / "a.csv").read_bytes() if name == "-" else None
    said = send(shared.url, name, "--board", board, "-f", "csv", *TIMED, data=data)
    assert "ahead of this machine's clock" in said
    assert shared.counts(board, last="5m") == {"ahead": 2, "far": 1}


@pytest.mark.parametrize(
    ("last_rows", "options", "words"),
    [
        ([(0, "caf\udce9", "")] * 30_000, ["-k", "query"], "--encoding"),
        ([(0, "x" * 9000, "")], ["-k", "query", "--strict"], "line 20002"),
        ([(0, "tea", "2.5")], ["-k", "query", "-w", "user"], "--decimals"),
    ],
    ids=["encoding", "strict", "weight"],
)
def test_files_with_a_fault_send_nothing(shared, board, last_rows, options, words):
    write("a.csv", [*searches(20_000), *last_rows])
    assert words in send(shared.url, "a.csv", "--board", board, *options, code=1)
    assert shared.counts(board) == {}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_utf16_is_sent_only_under_its_name(shared, board, tmp_path, encoding):
    (tmp_path / "keys.txt").write_text("tea\nmilk\ntea\n", encoding)
    assert "--encoding" in send(shared.url, "keys.txt", "--board", board, code=1)
    send(shared.url, "keys.txt", "--board", board, "--encoding", encoding)
    assert shared.counts(board) == {"tea": 2, "milk": 1}


def test_what_cannot_be_sent_is_an_error(shared, board):
    assert "have no date" in send(shared.url, write("a.csv", [("14:05:00", "tea", "")]), *TIMED, code=1)
    assert "nothing was counted" in send(shared.url, write("a.csv", [(10**9, "tea", "")]), *TIMED, code=1)
    assert "--timezone needs" in send(shared.url, "a.csv", "--timezone", "UTC", code=2)
    assert "'a.csv' is no URL" in send("a.csv", code=2)
    assert "404" in send(shared.url, "a.csv", "--board", "absent", code=1)
    with closed_port() as url:
        assert "Connection refused" in send(url, "a.csv", "--retry-for", "0.2", code=1)


def test_the_token_is_checked_before_a_pipe_is_read(serve):
    server = serve(token="write", COUNTMIN_READ_TOKEN="read")
    for token, words in ((None, "COUNTMIN_TOKEN"), ("read", "403")):
        with Sender(server.url, token=token) as sender:
            assert words in sender.ended(1)
    send(server.url, data=b"tea\ntea", token="write")
    assert server.counts() == {"tea": 2}


def test_an_open_pipe_goes_out_and_its_faults_are_told_as_they_come(shared, board):
    with Sender(shared.url, "--board", board) as sender:
        sender.stdin.write(b"tea\n\xff\ntea\nmil")
        assert eventually(lambda: shared.counts(board)) == {"tea": 2}
        eventually(lambda: "so far: skipped 1 malformed row" in sender.log)
        sender.finish(data=b"k\n")
    assert shared.counts(board) == {"tea": 2, "milk": 1}


def test_a_fault_in_a_pipe_loses_no_earlier_row(server):
    with Sender(server.url, "--strict") as sender:
        sender.stdin.write(b"tea\n")
        eventually(server.counts)
        server.kill()
        sender.stdin.write(b"milk\n")
        eventually(lambda: "trying again" in sender.log)
        sender.stdin.write(b"\xff\n")
        server.start()
        assert "line 3" in sender.ended(1)
    assert server.counts() == {"tea": 1, "milk": 1}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_loses_nothing_that_was_written_even_while_the_service_is_down(server, number):
    with Sender(server.url) as sender:
        sender.stdin.write(b"first\n")
        eventually(server.counts)
        server.kill()
        os.set_blocking(sender.stdin.fileno(), False)
        written = 0
        while select.select([], [sender.stdin], [], 0.5)[1]:  # until its buffer and the pipe are full
            written += (sender.stdin.write(b"a long enough key, of 32 bytes.\n" * 128) or 0) // 32
        for _ in range(2):  # as `timeout` does
            sender.send_signal(number)
        server.start()
        assert "takes events again" in sender.ended(130)
    assert server.counts() == {"first": 1, "a long enough key, of 32 bytes.": written}


def test_a_signal_ends_a_pipe_that_never_pauses(shared, board):
    def flood():
        with contextlib.suppress(OSError, ValueError):
            while True:
                sender.stdin.write(b"green tea\n" * 333)

    with Sender(shared.url, "--board", board) as sender:
        threading.Thread(target=flood, daemon=True).start()
        eventually(lambda: shared.counts(board))
        sender.terminate()
        sent = re.search(r"sent ([\d,]+)", sender.ended(130))[1]
    assert shared.counts(board) == {"green tea": int(sent.replace(",", ""))}


@pytest.mark.parametrize("impatient", [False, True])
def test_rows_are_given_up_only_when_asked_and_with_their_number(server, impatient):
    with Sender(server.url, *[] if impatient else ["--retry-for", "2s"]) as sender:
        sender.stdin.write(b"tea\n")
        eventually(server.counts)
        server.stop()
        sender.stdin.write(b"milk\nmilk\n")
        if impatient:
            sender.terminate()
            eventually(lambda: "a second Ctrl-C" in sender.log)
            sender.terminate()
        assert sender.ended(130 if impatient else 1).count("gave up 2 events: cannot reach") == 1


def test_an_interrupted_backfill_says_how_to_go_on(shared, board):
    rows, posted, go_on = searches(400_000), threading.Event(), threading.Event()

    def answer(request):
        if request.body not in (b"", b"[]"):
            posted.set()
            assert go_on.wait(PATIENCE)
        return passed_on(shared, request)

    with stand_in(answer) as url, Sender(url, write("a.csv", rows), "--board", board, *TIMED) as sender:
        assert posted.wait(PATIENCE)
        sender.send_signal(signal.SIGINT)
        go_on.set()
        since = re.search(r"add --since (\S+)", sender.ended(130))[1]
    assert 0 < sum(shared.counts(board).values()) < len(rows)
    send(shared.url, "a.csv", "--board", board, *TIMED, "--since", since)
    assert shared.counts(board) == Counter(key for _, key, _ in rows)


def test_a_refused_backfill_says_how_far_it_came(shared, board):
    statuses = iter([200, 200, 200])

    def answer(request):
        return passed_on(shared, request) if next(statuses, None) else (404, {}, b'{"error": "gone\\u001b[2J"}')

    with stand_in(answer) as url:
        said = send(url, write("a.csv", searches(200_000)), "--board", board, *TIMED, code=1)
    assert re.search(r"the rows before \S+ were sent", said)
    assert f"sent {sum(shared.counts(board).values()):,} events" in said
    assert "\x1b" not in said


def test_a_terminal_shows_progress(shared, board):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs), Sender(shared.url, "--board", board, stderr=theirs) as sender:
        sender.stdin.write(b"tea\n" * 1234)
        seen = b""
        while b"1,234 events" not in seen:
            assert select.select([screen], [], [], PATIENCE)[0], seen
            seen += screen.read(65536)
        sender.finish()
    assert b"Sending" in seen


def test_kills_under_load_lose_and_double_nothing(tmp_path):
    outcome = kills.run(4, 0, tmp_path)
    assert outcome["counted"] > 0
    assert (outcome["lost"], outcome["doubled"]) == (0, 0)


def test_a_negative_weight_stops_it_before_anything_is_sent(shared, board):
    write("returns.csv", [(time.time(), "tea", count) for count in (5, -5)], "time,query,units")
    said = send(shared.url, "--board", board, *TIMED, "-w", "units", "returns.csv", code=1)
    assert "line 3: the weight is negative" in said
    assert "--where 'units>=0'" in said
    with countmin.Client(shared.url, board) as client:
        assert client.total_of() == 0
        window = client.empty_like()
        window.signed = True
        window.add("tea", -1)
        with pytest.raises(countmin.ServiceError, match="a board holds only gains"):
            client.merge(window)
