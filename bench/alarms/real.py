"""Alarms on real traffic, through the command line."""

import gzip
import json
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from bench.harness import Table, against

BUCKET = 300  # seconds, of the tweet volumes
PROBATION = 750  # buckets in which Numenta counts no false alarm
DAY, LEAD_IN = 86400, 5 * 3600


def spikes(text: str, *options: str) -> list[dict[str, str]]:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(text)
        file.flush()
        command = [sys.executable, "-m", "countmin", "spikes", file.name, "--output", "json", *options]
        return [
            json.loads(line) for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        ]


def web_requests(table: Table, folder: Path) -> None:
    header, *lines = gzip.decompress((folder / "requests.tsv.gz").read_bytes()).decode().splitlines()
    columns = header.split("\t")
    rows = [
        (int(fields[columns.index("time")]), fields[columns.index("host")]) for fields in (x.split("\t") for x in lines)
    ]

    def alarms(start: int, seconds: int, requests: int, hosts: int) -> list[str]:
        """The hosts that raise an alarm when these requests are added."""
        source = random.Random(0)
        flood = [(start + source.randrange(seconds), f"flood{source.randrange(hosts)}") for _ in range(requests)]
        text = "time\thost\n" + "".join(f"{time}\t{host}\n" for time, host in sorted(rows + flood))
        return [alarm["key"] for alarm in spikes(text, "--format", "tsv", "--key", "host", "--time", "time")]

    middle = rows[len(rows) // 2][0] // 60 * 60
    quiet = len(alarms(middle, 60, 0, 1))
    table.add("NASA web requests by host: alarms in 13 hours", quiet, against(quiet, 5, at_most=True))
    flagged = sum("flood0" in alarms(middle, 60, requests, 1) for requests in (200, 5000, 100_000))
    table.add("Planted floods of 200, 5,000 and 100,000 in a minute: flagged", flagged, against(flagged, 3))
    repeated = alarms(middle, 8 * 60, 8000, 1).count("flood0")
    table.add("A planted flood of 8 minutes: alarms", repeated, against(repeated, 1, at_most=True))
    innocent = sum(not host.startswith("flood") for host in alarms(rows[0][0] + 8 * 3600, 300, 6000, 254))
    verdict = against(innocent, 5, at_most=True)
    table.add("With 6,000 requests from 254 new hosts in 5 minutes: alarms on other hosts", innocent, verdict)


def moment(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def tweets(table: Table, folder: Path) -> None:
    header, *lines = gzip.decompress((folder / "mentions.csv.gz").read_bytes()).decode().splitlines()
    times = [moment(line.partition(",")[0]) for line in lines]
    inside = [
        {(ticker, bucket) for bucket in range(int(moment(start) // BUCKET), int(moment(end) // BUCKET) + 1)}
        for ticker, spans in json.loads((folder / "anomalies.json").read_text()).items()
        for start, end in spans
    ]
    options = "--format csv --key ticker --weight count --time timestamp --timezone UTC --window 5h --bucket 5m"

    def alarms(since: float, until: float) -> set[tuple[str, float]]:
        """Those of a new window that is given this time, and the five hours before it."""
        rows = (line for line, time in zip(lines, times, strict=True) if since - LEAD_IN <= time < until)
        found = spikes("\n".join([header, *rows]), *options.split())
        return {(alarm["key"], start // BUCKET) for alarm in found if (start := moment(alarm["start"])) >= since}

    def tally(found: set[tuple[str, float]]) -> tuple[int, int]:
        outside = sum(bucket >= times[0] // BUCKET + PROBATION for _, bucket in found.difference(*inside))
        return sum(bool(found & each) for each in inside), outside

    caught, outside = tally(alarms(0, times[-1] + 1))
    table.add(f"Tweet volumes: Numenta's {len(inside)} anomaly windows with an alarm", caught, against(caught, 25))
    table.add("Alarms outside them, in 8 weeks of 10 tickers", outside, against(outside, 70, at_most=True))
    days = range(int(times[0] // DAY) * DAY, int(times[-1]) + 1, DAY)
    caught, outside = tally(set().union(*(alarms(day, day + DAY) for day in days)))
    table.add("Each day in a new window, without daily peaks: windows with an alarm", caught, "")
    table.add("Alarms outside them", outside, against(outside, 186, at_most=True))
