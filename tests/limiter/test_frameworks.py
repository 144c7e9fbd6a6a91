"""Four real workers let through just what one limit allows."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

FLASK = """
import os

import countmin.limits
from flask import Flask
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address

app = Flask(__name__)
limiter = Limiter(get_remote_address, app=app, storage_uri=URI, strategy=STRATEGY, headers_enabled=True)

@app.get("/worker")
def worker():
    return str(os.getpid())

@app.get("/search")
@limiter.limit("100 per 9 years; 500 per 10 years")
def search():
    return str(os.getpid())
"""
STARLETTE = """
import os

import countmin.limits
from slowapi import Limiter, _rate_limit_exceeded_handler
from slowapi.errors import RateLimitExceeded
from slowapi.util import get_remote_address
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

limiter = Limiter(get_remote_address, storage_uri=URI, strategy=STRATEGY, headers_enabled=True)

async def worker(request):
    return PlainTextResponse(str(os.getpid()))

@limiter.limit("100 per 9 years; 500 per 10 years")
async def search(request):
    return PlainTextResponse(str(os.getpid()))

routes = [Route("/worker", worker), Route("/search", search)]
app = Starlette(routes=routes, exception_handlers={RateLimitExceeded: _rate_limit_exceeded_handler})
app.state.limiter = limiter
"""
SERVERS = {
    "gunicorn": (FLASK, "gunicorn --workers 4 --bind fd://{} shop:app"),
    "gunicorn, which forks the loaded application": (FLASK, "gunicorn --workers 4 --preload --bind fd://{} shop:app"),
    "uvicorn": (STARLETTE, "uvicorn --workers 4 --no-access-log --fd {} shop:app"),
}


@contextlib.contextmanager
def serving(command, folder):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [sys.executable, "-m", *command.format(listener.fileno()).split()]
        environment = os.environ | {"HOME": str(folder)}  # where gunicorn keeps a socket of its own
        with subprocess.Popen(arguments, cwd=folder, env=environment, pass_fds=[listener.fileno()]) as server:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.terminate()


def get_all(url, times):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda _: requests.get(url, timeout=120), range(times)))


@pytest.mark.parametrize("strategy", ["fixed-window", "sliding-window-counter"])
@pytest.mark.parametrize("server", SERVERS)
def test_four_workers_share_a_limit_which_outlives_them(tmp_path, server, strategy):
    program, command = SERVERS[server]
    (tmp_path / "shop.py").write_text(f"URI = 'countmin://{tmp_path}/limits'\nSTRATEGY = {strategy!r}\n{program}")
    with serving(command, tmp_path) as url:
        workers, deadline = set(), time.monotonic() + 60
        while len(workers) < 4 and time.monotonic() < deadline:
            workers |= {reply.text for reply in get_all(f"{url}/worker", 40)}
        replies = get_all(f"{url}/search", 300)
    assert Counter(reply.status_code for reply in replies) == {200: 100, 429: 200}
    assert len({reply.text for reply in replies if reply.ok}) > 1
    with serving(command, tmp_path) as url:
        (refused,) = get_all(f"{url}/search", 1)
    assert (refused.status_code, refused.headers["X-RateLimit-Remaining"]) == (429, "0")
    assert int(refused.headers["Retry-After"]) > 0
