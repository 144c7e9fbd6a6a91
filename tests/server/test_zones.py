"""An event's time without a zone is in the zone of the board, however the event gets there."""

import gzip
import json
import time
import uuid
from collections import Counter
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from server.senders import closed_port, passed_on, send, stand_in
from server.servers import JSON, Server, eventually

from countmin import Client, History, ServiceError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # as that the hours of a day have expired

SERVERS_ZONE, CLIENTS_ZONE = "America/Sao_Paulo", "Asia/Tokyo"
# A zone, and a day on which its clocks change, if they ever do.
DAYS = [
    ("Asia/Kathmandu", "2025-03-04"),
    ("America/St_Johns", "2025-03-09"),
    ("America/St_Johns", "2025-11-02"),
    ("Australia/Lord_Howe", "2025-04-06"),
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server("--data", tmp_path_factory.mktemp("zones"), TZ=SERVERS_ZONE) as server:
        yield server


@pytest.fixture(autouse=True)
def _in_the_zone_of_the_client(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("COUNTMIN_TOKEN", raising=False)
        patch.setenv("TZ", CLIENTS_ZONE)
        time.tzset()
        yield
    time.tzset()


def new_board(service, zone):
    name = uuid.uuid4().hex
    history = {"keep": "36500d", "timezone": zone} if zone else {}
    service.put(f"/boards/{name}", {"memory": "4MiB", **history})
    return name


def clock_times(day):
    """Every 20 minutes of a day, so some are in the hour that is skipped or comes twice."""
    return [datetime.fromisoformat(day) + timedelta(minutes=20 * step + 5) for step in range(72)]


def counts_by_hour(store, day):
    """The counts of "tea" in a board or a history, by the start of their hour."""
    return {point.start: point.count for point in store.series("tea", day=day, step="1h") if point.count}


def assert_counted_at(store, day, moments, zone):
    starts = [point.start for point in store.series("tea", day=day, step="1h")]
    seconds = [moment.replace(tzinfo=ZoneInfo(zone)).timestamp() for moment in moments]
    assert counts_by_hour(store, day) == Counter(max(start for start in starts if start <= each) for each in seconds)


def as_lines(events):
    return "\n".join(map(json.dumps, events)).encode()


def plain_event(clock_time):
    """One that the kernel picks, so that the library takes over in the middle of the body."""
    return {"key": "milk", "time": clock_time + "Z"}


POSTS = {
    "array": lambda events: ("/events", json.dumps(events).encode(), JSON),
    "lines": lambda events: ("/events", as_lines(events), JSON),
    "after a plain event": lambda events: ("/events", as_lines([plain_event(events[0]["time"]), *events]), JSON),
    "gzip": lambda events: ("/events", gzip.compress(as_lines(events)), JSON | {"Content-Encoding": "gzip"}),
    "dedupe": lambda events: ("/events?dedupe=body", as_lines(events), JSON),
}


@pytest.mark.parametrize("form", POSTS)
@pytest.mark.parametrize(("zone", "day"), DAYS)
def test_a_posted_time_is_in_the_zone_of_the_board(service, zone, day, form):
    board, moments = new_board(service, zone), clock_times(day)
    path, body, headers = POSTS[form]([{"key": "tea", "time": moment.isoformat()} for moment in moments])
    assert service.request("POST", f"/boards/{board}{path}", data=body, headers=headers).status_code == 200
    with Client(service.url, board=board) as client:
        assert_counted_at(client, day, moments, zone)


def test_a_posted_time_keeps_a_zone_of_its_own(service):
    board = new_board(service, "Asia/Shanghai")
    times = ["2025-03-04T07:30:00Z", "2025-03-04T15:30:00", "2025-03-04T09:30:00+02:00"]
    service.post([{"key": "tea", "time": each} for each in times], board=board)
    assert service.counts(board, since="2025-03-04T15:00", until="2025-03-04T16:00") == {"tea": 3}


def ten_minutes_ago(zone):
    return datetime.now(ZoneInfo(zone)).replace(tzinfo=None) - timedelta(minutes=10)


def assert_ten_minutes_old(service, board, counts):
    assert (service.counts(board, last="15m"), service.counts(board, last="5m")) == (counts, {})


def test_a_time_posted_to_a_board_without_a_zone_is_in_that_of_the_server(service):
    board = new_board(service, None)
    service.post([{"key": "tea", "time": ten_minutes_ago(SERVERS_ZONE).isoformat()}], board=board)
    assert_ten_minutes_old(service, board, {"tea": 1})


@pytest.mark.parametrize("from_pipe", [False, True])
def test_send_reads_times_in_the_zone_of_the_board(service, tmp_path, from_pipe):
    zone, day = DAYS[1]
    board, moments, file = new_board(service, zone), clock_times(day), tmp_path / "a.csv"
    file.write_text("q,t\n" + "".join(f"tea,{moment}\n" for moment in moments))
    options = ["--board", board, "-f", "csv", "--key", "q", "--time", "t"]
    send(service.url, *options, "-" if from_pipe else file, data=file.read_bytes() if from_pipe else None)
    with Client(service.url, board=board) as client:
        assert_counted_at(client, day, moments, zone)


COLUMNS = {
    "datetimes": list,
    "texts": lambda moments: [moment.isoformat() for moment in moments],
    "iterator": iter,
    "numpy": lambda moments: np.array(moments, "datetime64[m]"),
    "numpy scalars": lambda moments: list(np.array(moments, "datetime64[ns]")),
    "arrow": pa.array,
    "arrow chunks": lambda moments: pa.chunked_array([moments[:5], moments[5:]], pa.timestamp("s")),
    "arrow texts": lambda moments: pa.array(map(str, moments)),
    "pandas": pd.Series,
    "pandas scalars": lambda moments: list(pd.Series(moments)),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize(("zone", "day"), DAYS)
def test_a_client_reads_a_column_of_times_as_a_history_does(service, tmp_path, zone, day, column):
    moments = clock_times(day)
    with Client(service.url, board=new_board(service, zone)) as client, History(tmp_path, timezone=zone) as history:
        for store in (client, history):
            store.update(["tea"] * len(moments), at=COLUMNS[column](moments))
            assert_counted_at(store, day, moments, zone)


@pytest.mark.parametrize(
    ("at", "in_utc"),
    [
        ("2025-11-02T10:00", "2025-11-02T13:30"),
        (" 2025-11-02 10:00:00.25 ", "2025-11-02T13:30"),
        ("2025-11-02T10:00+02:00", "2025-11-02T07:30"),
        ("2025-11-02", "2025-11-02T02:30"),
        (date(2025, 11, 2), "2025-11-02T02:30"),
        (np.datetime64("2025-11-02"), "2025-11-02T02:30"),
        (pd.Timestamp("2025-11-02T10:00"), "2025-11-02T13:30"),
        (pd.Timestamp("2025-11-02T10:00Z"), "2025-11-02T09:30"),
        (datetime(2025, 11, 2, 1, 15), "2025-11-02T03:30"),
        (datetime(2025, 11, 2, 1, 15, fold=1), "2025-11-02T04:30"),
    ],
    ids=repr,
)
def test_a_client_reads_one_time_as_a_history_does(service, tmp_path, at, in_utc):
    zone, hour = "America/St_Johns", datetime.fromisoformat(in_utc + "Z").timestamp()
    with Client(service.url, board=new_board(service, zone)) as client, History(tmp_path, timezone=zone) as history:
        for store in (client, history):
            store.add("tea", at=at)
            store.update({"tea": 2}, at=at)
            assert counts_by_hour(store, "2025-11-02") == {hour: 3}


def test_columns_with_nulls_dates_or_a_zone_of_their_own(service):
    with Client(service.url, board=new_board(service, "Asia/Shanghai")) as client:
        client.update(["tea"] * 3, [1, 1, 1], at=np.array(["NaT", "2025-03-04T00:10", "NaT"], "datetime64[s]"))
        client.update(["tea"] * 2, [10, 10], at=pa.array([date(2025, 3, 4), None]))
        client.update(["tea"], [100], at=pd.Series([pd.Timestamp("2025-03-03T11:10", tz="America/New_York")]))
        assert counts_by_hour(client, "2025-03-04") == {datetime.fromisoformat("2025-03-03T16:00Z").timestamp(): 111}


def test_a_client_of_a_board_without_a_zone_uses_that_of_its_own_machine(service):
    board, moment = new_board(service, None), ten_minutes_ago(CLIENTS_ZONE)
    with Client(service.url, board=board) as client:
        client.add("tea", at=moment)
        client.add('"time":[', at=moment.isoformat())
        client.update(["milk"], at=np.array([moment], "datetime64[us]"))
    assert_ten_minutes_old(service, board, {"tea": 1, '"time":[': 1, "milk": 1})


@pytest.mark.parametrize(
    ("at", "error", "words"),
    [
        ("noon", ValueError, "at='noon' is no time"),
        (datetime.min, ValueError, "before the year 1000"),
        (date(6000, 1, 1), ValueError, "thousands of years ahead"),
        (pd.NaT, TypeError, "epoch seconds"),
        (np.datetime64("NaT"), TypeError, "epoch seconds"),
    ],
    ids=repr,
)
def test_a_bad_time_is_refused_before_the_zone_is_known(at, error, words):
    with closed_port() as url, Client(url) as client:
        with pytest.raises(error, match=words):
            client.add("tea", at=at)
        assert client.pending == 0


def test_a_time_waits_for_its_zone_while_the_service_is_away(serve):
    server = serve("--keep", "9d", "--timezone", "Asia/Kathmandu")
    server.kill()
    with Client(server.url, timeout=0.3) as client:
        client.add("tea", at=ten_minutes_ago("Asia/Kathmandu"))
        with pytest.raises(ServiceError, match="1 event still to be sent"):
            client.flush()
        server.start()
        eventually(lambda: not client.pending)
    assert_ten_minutes_old(server, None, {"tea": 1})


def test_the_zone_is_asked_for_once_for_a_post_that_needs_it(service):
    board, methods = new_board(service, "Asia/Kathmandu"), []

    def lose_the_first_answers(request):
        methods.append(request.command)
        reply = passed_on(service, request)
        return reply if methods.count(request.command) > 1 else (503, {}, b"")

    with stand_in(lose_the_first_answers) as url, Client(url, board=board, delay="1h") as client:
        client.update(["tea", "tea"], at=ten_minutes_ago("Asia/Kathmandu"))
        client.flush()
        client.add("milk", at=time.time() - 600)
    assert methods == ["GET", "GET", "POST", "POST", "POST"]
    assert_ten_minutes_old(service, board, {"tea": 2, "milk": 1})
