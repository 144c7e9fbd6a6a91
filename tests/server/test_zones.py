"""An event's time without a zone is in the zone of the board, however the event gets there."""

import gzip
import json
import time
import uuid
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from server.senders import send
from server.servers import JSON, Server

from countmin import Client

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


POSTS = {
    "array": lambda events: ("/events", json.dumps(events).encode(), JSON),
    "lines": lambda events: ("/events", as_lines(events), JSON),
    "after a plain event": lambda events: (
        "/events",
        as_lines([{"key": "milk", "time": events[0]["time"] + "Z"}, *events]),
        JSON,
    ),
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
