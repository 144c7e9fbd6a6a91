"""`make demo`: an hour of simulated searches with planted surges, through `countmin trending` and `countmin spikes`."""

import json
import os
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from countmin.server.simulation import SURGES, Simulator

RATE = 4000  # searches a second
HOUR = 3600


def write_log(path: Path, start: int) -> int:
    quoted = json.JSONEncoder(ensure_ascii=False).encode
    simulator, rows = Simulator(rate=RATE), 0
    with path.open("w", encoding="utf-8") as log:
        for second in range(HOUR):
            searches = simulator.searches(second, second + 1)
            when = datetime.fromtimestamp(start + second, UTC).isoformat()
            log.writelines(f'{{"time":"{when}","query":{quoted(search)}}}\n' for search in searches)
            rows += len(searches)
    return rows


def show(*arguments: str) -> tuple[float, int]:
    """Run a command in view. Return its seconds and its peak resident bytes."""
    print(f"\n$ countmin {' '.join(arguments)}", flush=True)
    command = [sys.executable, "-m", "countmin", *arguments, "--output", "table"]
    began = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status:
        sys.exit("the command failed")
    return time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    start = int(time.time()) // 60 * 60 - HOUR
    print(f"Simulating the last hour of a search engine, at {RATE:,} searches a second. The planted surges begin at:")
    for surge in SURGES:
        print(f"  {time.strftime('%H:%M', time.localtime(start + surge.start))}  {surge.term}", flush=True)

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = write_log(Path("searches.jsonl"), start)
        size = os.path.getsize("searches.jsonl")
        seconds, peak = show("trending", "-n", "15", "--key", "query", "--time", "time", "searches.jsonl")
        show("spikes", "--key", "query", "--time", "time", "searches.jsonl")
    print(
        f"\nThe hot list took {seconds:.1f} s for {rows:,} searches ({size / 1e6:,.0f} MB of JSON): "
        f"{rows / seconds / 1e6:.1f} million a second, in {peak / 1e6:.0f} MB of memory, Python included."
    )


if __name__ == "__main__":
    main()
