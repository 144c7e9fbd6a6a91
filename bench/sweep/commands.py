"""Each command as a whole process, beside a plain `top` on the same CSV file."""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.files import compile_packages
from bench.files.everyday_inputs import write_csv
from bench.harness import run_process
from bench.server import KEEP, Server
from bench.sweep.gaps import Gap
from bench.sweep.visits import SIZES, visits

PLAIN = "top -k page visits.csv"
# In this order, since some read what others have written.
COMMANDS = (
    "top -k page -n 100000 visits.csv",
    "top -k page --exact visits.csv",
    "top -k page --min-count 5 visits.csv",
    "top -k page --by country visits.csv",
    "top -k page --distinct user visits.csv",
    "top -k page --distinct user --by country visits.csv",
    "top -k page -k country visits.csv",
    "top -k page --words visits.csv",
    "top -k page --url-decode --normalize visits.csv",
    "top -k ip --subnet 24 visits.csv",
    "top -k ip --subnet auto visits.csv",
    "top -k page --save top.cms visits.csv",
    "merge top.cms top.cms -o both.cms",
    "query both.cms /shop/0.html",
    "info both.cms",
    "diff -k page visits.csv visits.csv",
    "filter -k page --min-count 5 visits.csv",
    "trending -k page --time time --window 1d visits.csv",
    "trending -k page --time time --user user --every 1h visits.csv",
    "trending -k page --time time --rising visits.csv",
    "spikes -k page --time time visits.csv",
    "record past -k page --time time --timezone UTC visits.csv",
    "record full -k page --time time --timezone UTC --user user --by country visits.csv",
    "top past",
    "top past --every 1h",
    "query past /shop/0.html --every 1h",
    "diff past --last 12h",
    "forget past --since 2025-03-04 --until 2025-03-05",
    "send URL -k page visits.csv",
    "top URL",
    "backup URL copy",
)


def _seconds(command: str, folder: str, url: str) -> float:
    return run_process([sys.executable, "-m", "countmin", *command.replace("URL", url).split()], cwd=folder).seconds


def gaps() -> Iterator[Gap]:
    compile_packages()
    for rows in SIZES:
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(Server(f"{folder}/hot", *KEEP)) as server:
            url = f"http://localhost:{server.port}"
            write_csv(visits(rows), Path(folder, "visits.csv"))
            plain = min(_seconds(PLAIN, folder, url) for _ in range(3))
            for command in COMMANDS:
                yield Gap(command.replace(" visits.csv", ""), rows, _seconds(command, folder, url), "top", plain)
