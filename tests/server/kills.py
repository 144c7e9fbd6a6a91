"""Kills a server again and again while `countmin send` and a Client load four of its boards, and compares exact counts.

The tests make a short run. For a long one, give the kills and a seed: `python -m server.kills 200 0` prints JSON.
"""

import contextlib
import itertools
import json
import logging
import random
import re
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from server.senders import Sender
from server.servers import Server, eventually

from countmin import Client

KEYS = [f"key {number}" for number in range(200)]  # so few that every count is exact
WINDOWS = ["10s", "1d"]  # the first makes a checkpoint due each second, and the second forgets nothing
REMEMBERED = 100_000  # of the latest users, some come again; a filter of 8 MiB never forgets so few
PATIENT = ("--retry-for", "1m")


def pipe_of_lines(url, board, folder, draw, truth, done):
    with Sender(url, "--board", board, *PATIENT) as sender:
        while not done.wait(0.005):
            keys = draw.choices(KEYS, k=draw.randrange(1, 1000))
            sender.stdin.write("".join(f"{key}\n" for key in keys).encode())
            truth.update(keys)
        sender.finish()


def pipe_with_users(url, board, folder, draw, truth, done):
    """Half of the rows are of users who have come before, in this run of the server or an earlier one."""
    users, seen = itertools.count(), deque(maxlen=REMEMBERED)
    with Sender(url, "--board", board, "-f", "csv", "-k", "q", "-t", "t", "--user", "u", *PATIENT) as sender:
        sender.stdin.write(b"q,t,u\n")
        while not done.wait(0.005):
            new, now = [(key, next(users)) for key in draw.choices(KEYS, k=draw.randrange(1, 250))], time.time()
            seen.extend(new)
            pairs = new + draw.choices(seen, k=len(new))
            sender.stdin.write("".join(f"{key},{now:.3f},{user}\n" for key, user in pairs).encode())
            truth.update(key for key, _ in new)
        sender.finish()


def backfills(url, board, folder, draw, truth, done):
    now, file, weights = int(time.time()), folder / "backfill.csv", Counter()
    rows = [(draw.choice(KEYS), now - draw.randrange(40_000), draw.randrange(1, 9)) for _ in range(200_000)]
    file.write_text("q,t,w\n" + "".join(f"{key},{at},{weight}\n" for key, at, weight in rows))
    for key, _, weight in rows:
        weights[key] += weight
    while not done.is_set():
        with Sender(url, file, "--board", board, "-k", "q", "-t", "t", "-w", "w", *PATIENT) as sender:
            sender.wait()
            sender.ended(0)
        truth.update(weights)


def python_client(url, board, folder, draw, truth, done):
    with Client(url, "", board, delay="10ms", timeout="1m") as client:
        while not done.wait(0.005):
            for key in draw.choices(KEYS, k=50):
                client.add(key)
                truth[key] += 1


LOADS = {"lines": pipe_of_lines, "users": pipe_with_users, "files": backfills, "python": python_client}


def run(kills, seed, folder):
    draw, done, truths, replays = random.Random(seed), threading.Event(), {board: Counter() for board in LOADS}, 0

    def totals():
        for load in loads:
            assert not load.done(), load.result()
        return [server.get(f"/boards/{board}/top", n=1, last="1d")["total"] for board in LOADS]

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server("--data", folder / "data", "--memory", "4MiB"))
        for board in LOADS:
            server.put(f"/boards/{board}", {"windows": WINDOWS, "memory": "8MiB", "keep": "9d"})
        pool = stack.enter_context(ThreadPoolExecutor(len(LOADS)))
        stack.callback(done.set)
        loads = [
            pool.submit(load, server.url, board, folder, random.Random(draw.random()), truths[board], done)
            for board, load in LOADS.items()
        ]
        for _ in range(kills):
            before = totals()  # each kill waits until every board takes events again
            eventually(lambda before=before: all(now > then for now, then in zip(totals(), before, strict=True)))
            time.sleep(draw.uniform(0, 0.2))
            replays += replayed(server)
            server.crash_and_restart()
        done.set()
        for load in loads:
            load.result()
        replays += replayed(server)
        server.crash_and_restart()
        counts = [(truths[board], Counter(server.counts(board, last="1d"))) for board in LOADS]
        # A history counts a user again on the next day, and remembers fewer of them.
        counts += [(truths[board], Counter(server.counts(board, last="3d"))) for board in LOADS if board != "users"]
    return {
        "counted": sum(truth.total() for truth in truths.values()),
        "replays": replays,
        "lost": sum((truth - found).total() for truth, found in counts),
        "doubled": sum((found - truth).total() for truth, found in counts),
    }


def replayed(server):
    """How many posts came again after the server had counted them."""
    metrics = server.request("GET", "/metrics").text
    return round(sum(map(float, re.findall(r"^countmin_replays_total\S* (\S+)", metrics, re.MULTILINE))))


if __name__ == "__main__":
    logging.getLogger("countmin").setLevel(logging.ERROR)  # the client tells of every restart
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(run(*map(int, sys.argv[1:]), Path(scratch))))
