import os
import select
import subprocess
import sys

import pytest
from click.testing import CliRunner

from countmin.cli import cli

COMMAND = [sys.executable, "-m", "countmin"]
PATIENCE = 20  # seconds after which a test has hung


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Run the command in this process, on files, and check its exit code."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.stderr
        return result

    return run


class Process(subprocess.Popen):
    def send(self, data):
        self.stdin.write(data)

    def finish(self, data=None):
        return tuple(stream.decode() for stream in self.communicate(data, PATIENCE))

    def read_until(self, wanted, stream=None):
        """What it prints, up to `wanted`, while its input stays open."""
        seen, stream = b"", stream or self.stdout.fileno()
        while wanted not in seen:
            assert select.select([stream], [], [], PATIENCE)[0], seen
            more = os.read(stream, 65536)
            assert more, seen
            seen += more
        return seen.decode(errors="replace")


@pytest.fixture
def start():
    """Start the command as a process with pipes."""
    started = []

    def start(*arguments, stdout=subprocess.PIPE, python=()):
        command = [COMMAND[0], *python, *COMMAND[1:], *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
        started.append(Process(command, bufsize=0, env={**os.environ, "TERM": "xterm"}, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
