"""`countmin send` and the Client, to a server on loopback with durability on."""

import contextlib
import http.client
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pyarrow import csv

from bench import server as service
from bench import workloads
from bench.files.inputs import UNQUOTED
from bench.harness import SCRATCH, Table, against, interleave, run_process
from countmin import Client

KILLS = int(os.environ.get("COUNTMIN_BENCH_KILLS", 200))
FEWER = service.EVENTS  # for Redis, which slows down as its set grows, and for the Client
SEND = [sys.executable, "-m", "countmin", "send"]


@contextlib.contextmanager
def _new_server(folder: Path) -> Iterator[str]:
    with (
        tempfile.TemporaryDirectory(dir=folder) as data,
        contextlib.closing(service.Server(data, *service.THREE_WINDOWS)) as server,
    ):
        yield f"http://127.0.0.1:{server.port}"


def events_taken(url: str) -> float:
    with contextlib.closing(http.client.HTTPConnection(url.removeprefix("http://"))) as connection:
        connection.request("GET", "/metrics")
        metrics = connection.getresponse().read().decode()
    return sum(map(float, re.findall(r'countmin_events_total\S*"(?:accepted|repeats)"\S* (\S+)', metrics)))


def write_searches(file: Path) -> None:
    table = service.recent_searches(workloads.EVENTS)
    with file.open("wb") as output:
        output.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, output, UNQUOTED)


def send_rate(file: Path, peaks: list[int]) -> float:
    """Of the whole process, which ends when the last event is on the server's disk."""
    with _new_server(file.parent) as url:
        process = run_process([*SEND, url, file, "--key", "query", "--time", "time", "--user", "user"])
        if (taken := events_taken(url)) != workloads.EVENTS:
            raise RuntimeError(f"the server has taken {taken} of {workloads.EVENTS} events")
    peaks.append(process.peak_bytes)
    return workloads.EVENTS / process.seconds


def client_rate(folder: Path, keys: list[str], users: list[str]) -> float:
    with _new_server(folder) as url, Client(url) as client:
        start = time.perf_counter()
        for key, user in zip(keys, users, strict=True):
            client.add(key, user=user)
        client.flush()
        return (client.tally.accepted + client.tally.repeats) / (time.perf_counter() - start)


def pipe_delays(folder: Path, lines: int = 100) -> list[float]:
    """The seconds from writing a line until the board has it."""
    delays = []
    with (
        _new_server(folder) as url,
        Client(url) as client,
        subprocess.Popen([*SEND, url], bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as sender,
    ):
        assert sender.stdin
        for number in range(lines + 1):
            start = time.perf_counter()
            sender.stdin.write(b"tea\n")
            while client["tea"] <= number:
                time.sleep(0.002)
            delays.append(time.perf_counter() - start)
    return delays[1:]  # the first waited for the command to start


def _rates(folder: Path) -> Table:
    write_searches(file := folder / "searches.csv")
    searches, peaks = workloads.searches().slice(0, FEWER), list[int]()
    keys, users = searches["query"].to_pylist(), searches["user"].to_pylist()
    name = "`countmin send` of the searches CSV, with user and time"
    trials = {
        name: partial(send_rate, file, peaks),
        "`Client.add` with a user": partial(client_rate, folder, keys, users),
    }
    if shutil.which("redis-server"):
        trials["redis"] = partial(service.redis_rate, service.as_pipelines(keys))
    else:
        print("redis-server is not on PATH: leaving out its row", file=sys.stderr)
    rates = interleave(trials, repeats=3)

    table = Table("Sending to windows of 1h, 1d and 7d", ["", "Events a second", "Ratio", "Peak memory", "Target"])
    redis = rates.pop("redis", None)
    for label, rate in rates.items():
        ratio, verdict = (f"{rate / redis:.2f}x Redis", against(rate / redis, 3, "x")) if redis else ("", "")
        table.add(
            label, f"{rate:,.0f}", ratio, *((f"{max(peaks) / 1e6:.0f} MB", verdict) if label == name else ("", ""))
        )
    if redis:
        table.add(f"Redis: `ZINCRBY` in pipelines of {service.BATCH:,}, not durable", f"{redis:,.0f}", "", "", "")
    return table


def _delays(folder: Path) -> Table:
    delays = [1000 * delay for delay in pipe_delays(folder)]
    table = Table("A line's way from a pipe to the board", ["Median", "Slowest of 100", "Target"])
    verdict = against(max(delays), 200, " ms", at_most=True)
    table.add(f"{statistics.median(delays):.0f} ms", f"{max(delays):.0f} ms", verdict)
    return table


def _kills(folder: Path) -> Table:
    command, tests = [sys.executable, "-m", "server.kills", str(KILLS), "0"], Path(__file__).parent.parent / "tests"
    outcome = json.loads(
        subprocess.check_output(command, cwd=tests, env=os.environ | {"TMPDIR": str(folder.resolve())})
    )
    header = ["Kills", "Sum of the counts", "Posts that came again after being counted", "Lost", "Doubled", "Target"]
    table = Table("`kill -9` of a server while four boards are under load", header)
    figures = (f"{outcome[name]:,}" for name in ("counted", "replays", "lost", "doubled"))
    table.add(KILLS, *figures, against(outcome["lost"] + outcome["doubled"], 0, at_most=True))
    return table


def run() -> Iterator[Table]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:  # not the system's, which may be in memory
        for section in (_rates, _delays, _kills):
            yield section(Path(folder))
