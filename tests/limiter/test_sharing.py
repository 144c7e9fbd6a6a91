"""Threads, forks and unrelated processes share one limit, and a kill harms none of the others."""

import os
import pickle
import struct
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bench.limiter import kills
from countmin import Limiter

PER = "3650d"  # so that no period ends during a test
KEYS = range(200)


def allowed_in(limiter, turns=300):
    return sum(limiter.hit(key).allowed for _ in range(turns) for key in KEYS)


def forked(work):
    """Start a child that does the work and writes what that returns to a pipe. Return its id, and the pipe."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writing, pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writing)
    return child, reading


def result_of(child, reading):
    with open(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(child, 0)
    return pickle.loads(data) if data else None


def test_threads_and_forks_share_a_limiter_without_a_path():
    limiter = Limiter(1000, PER, memory="1MiB")
    children = [forked(lambda: allowed_in(limiter)) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        allowed = sum(pool.map(allowed_in, [limiter] * 3))
    assert allowed + sum(result_of(*child) for child in children) == 1000 * len(KEYS)
    assert limiter.top(1).total == 6 * 300 * len(KEYS)


def test_processes_that_start_together_make_one_file_and_it_outlives_them(path):
    program = f"""
import countmin
limiter = countmin.Limiter(500, {PER!r}, path={str(path)!r})
print(sum(limiter.hit(key).allowed for _ in range(300) for key in {KEYS}))
"""
    workers = [subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) for _ in range(4)]
    assert sum(int(worker.communicate()[0]) for worker in workers) == 500 * len(KEYS)
    restarted = Limiter(500, PER, path=path)
    assert allowed_in(restarted, 1) == allowed_in(pickle.loads(pickle.dumps(restarted)), 1) == 0
    assert (os.listdir(path.parent), path.stat().st_mode & 0o777) == ([path.name], 0o600)


def test_kills_hang_no_worker_and_let_no_key_pass_its_limit(path):
    allowed, hung = kills.play(path)
    assert (hung, max(allowed)) == (0, kills.LIMIT)
    assert sum(allowed) >= kills.LIMIT * kills.KEYS - kills.KILLS  # each kill may lose the tally of one request


def set_lock(path, ticket):
    """Write to the file from another process, since closing it here would drop this one's claims."""

    def write():
        with open(path, "r+b") as file:
            file.seek(128)
            file.write(struct.pack("<Q", ticket))

    result_of(*forked(write))


@pytest.mark.parametrize("ticket", [1, 99, 2**64 - 1])
def test_a_lock_that_was_left_taken_is_taken_over(path, ticket):
    Limiter(1, PER, path=path)
    set_lock(path, ticket)
    assert Limiter(1, PER, path=path).hit("a")


def test_a_living_owner_keeps_the_lock_also_after_it_has_closed_the_file_once(path):
    limiter = Limiter(1, PER, path=path)
    Limiter(1, PER, path=path)  # which is closed at once
    limiter.hit("b")
    ticket = result_of(*forked(lambda: struct.unpack_from("<Q", path.read_bytes(), 136)[0] + 1))
    set_lock(path, ticket)
    child, reading = forked(lambda: limiter.hit("a").allowed)
    time.sleep(0.3)
    assert os.waitpid(child, os.WNOHANG) == (0, 0)
    set_lock(path, 0)
    assert result_of(child, reading)
