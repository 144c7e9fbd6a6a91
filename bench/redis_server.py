"""A redis-server of the benchmark's own, on loopback."""

import contextlib
import socket
import subprocess
from collections.abc import Iterator


@contextlib.contextmanager
def running() -> Iterator[int]:
    """Start a server that writes nothing to disk, and give its port."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--appendonly", "no"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as redis:
        try:
            if not any("Ready to accept" in line for line in redis.stdout or ()):
                raise RuntimeError("redis-server did not start")
            yield port
        finally:
            redis.kill()
