"""Runs the benchmark's sections and prints their tables as Markdown."""

import argparse
import importlib
import re
import subprocess
import sys
from pathlib import Path

from bench.harness import machine

SECTIONS = (
    *("library", "calls", "sweep", "accuracy", "shapes", "family"),
    *("window", "users", "long_windows", "alarms"),
    *("files", "exact", "distinct", "limiter", "early"),
    *("history", "server", "boards", "sending", "kafka", "clusters"),
)
PAGES = [Path(__file__).parent.parent / "docs" / name for name in ("benchmarks.md", "limiter.md")]


def write(section: str, text: str) -> None:
    marked = re.compile(rf"(<!-- {section} -->\n).*?(<!-- /{section} -->)", re.DOTALL)
    for page in PAGES:
        page.write_text(marked.sub(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--write", action="store_true", help="also put the tables into the manual")
    parser.add_argument("--row", action="append", help="measure only this row of `files`, such as top-csv; repeatable")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"no section is called {unknown.pop()}")

    if options.row:
        files = importlib.import_module("bench.files")
        if options.write or options.sections not in ([], ["files"]):
            parser.error("--row is for the section `files` alone, and without --write")
        if unknown := set(options.row) - set(files.ROWS):
            parser.error(f"no row is called {unknown.pop()}; there are {', '.join(files.ROWS)}")
        print(*(table.markdown() for table in files.run(options.row)), sep="\n\n")
        return

    if len(options.sections) == 1:
        (section,) = options.sections
        tables = list(importlib.import_module(f"bench.{section}").run())
        print(*(table.markdown() for table in tables), sep="\n\n", end="\n\n", flush=True)
        if options.write and tables:
            write(section, "\n\n".join([*(table.without_targets().markdown() for table in tables), f"*{machine()}*"]))
        return

    print(machine(), end="\n\n", flush=True)
    command = [sys.executable, "-m", "bench", *(["--write"] if options.write else [])]
    # A process for each section: none inherits another's heap.
    failed = [name for name in options.sections or SECTIONS if subprocess.run([*command, name]).returncode]
    if failed:
        sys.exit(f"these sections failed: {', '.join(failed)}")


main()
