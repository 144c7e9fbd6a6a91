"""Real server processes on loopback, for the tests to talk to."""

import os
import re
import subprocess
import sys
import tempfile
import time

import requests

COMMAND = [sys.executable, "-m", "countmin", "serve"]
PATIENCE = 30  # seconds after which a test has hung
TEXT = {"Content-Type": "text/plain"}
JSON = {"Content-Type": "application/json"}
YEAR = 365 * 86400
SLOW = ("--window", 10 * YEAR, "--bucket", YEAR)  # no bucket finishes during a test
_SETTINGS = ("COUNTMIN_TOKEN", "COUNTMIN_READ_TOKEN", "COUNTMIN_SEED", "COUNTMIN_WEBHOOK")


def environment(token=None):
    inherited = {name: value for name, value in os.environ.items() if name not in _SETTINGS}
    return inherited | ({"COUNTMIN_TOKEN": token} if token else {})


def eventually(condition):
    """Wait until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def refusal(*options, token=None, **variables):
    """What a server says when it refuses to start."""
    port = [] if "--port" in options else ["--port", "0"]
    command = [*COMMAND, *port, *map(str, options)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=environment(token) | variables)
    assert done.returncode in (1, 2)
    assert "Traceback" not in done.stderr
    return done.stderr


def client():
    session = requests.Session()
    session.trust_env = False  # no proxy
    return session


class Server:
    def __init__(self, *options, token=None, before_start=None, **variables):
        self._before_start = before_start
        self._options, self._environment, self.port = list(map(str, options)), environment(token) | variables, 0
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.session = client()
        if token:
            self.session.headers["Authorization"] = f"Bearer {token}"
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        with self._log:
            assert "Traceback" not in self.log

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")  # the process shares its position

    def start(self):
        """Start it, on the port that it had before."""
        before = len(self.log)
        command = [*COMMAND, "--port", str(self.port), *self._options]
        self.process = subprocess.Popen(command, stderr=self._log, env=self._environment, preexec_fn=self._before_start)

        def announcement():
            assert self.process.poll() is None, self.log
            return re.search(r" at http://\S+:(\d+) ", self.log[before:])

        self.port = int(eventually(announcement)[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.session.close()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0

    def crash_and_restart(self):
        self.kill()
        self.start()

    def request(self, method, path, **options):
        return self.session.request(method, self.url + path, timeout=PATIENCE, **options)

    def post(self, body, headers=None, board=None):
        """Post bytes as text, unless the headers say otherwise, or a list as JSON."""
        if isinstance(body, list):
            return self.request("POST", under(board, "/events"), json=body, headers=headers)
        return self.request("POST", under(board, "/events"), data=body, headers=TEXT | (headers or {}))

    def get(self, path, **parameters):
        reply = self.request("GET", path, params=parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def put(self, path, content):
        reply = self.request("PUT", path, json=content)
        assert reply.status_code in (200, 201), reply.text
        return reply.json()

    def counts(self, board=None, **parameters):
        entries = self.get(under(board, "/top"), n=10_000, **parameters)["entries"]
        return {entry["key"]: entry["count"] for entry in entries}


def under(board, path):
    return f"/boards/{board}{path}" if board else path
