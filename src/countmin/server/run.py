"""Listening, until a signal says to stop."""

import ctypes
import gc
import socket

import uvicorn

from countmin.server.app import build_app
from countmin.server.connections import Connection
from countmin.server.service import Service

KEEP_ALIVE = 75  # seconds: longer than most senders keep an idle connection, so that they are the ones to close it
GRACE = 5  # seconds for open requests at a stop
_M_MMAP_THRESHOLD = -3


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ValueError(
            f"cannot listen on {host} port {port}: {error.strerror}; give another --host or --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(service: Service, listener: socket.socket, token: str | None) -> None:
    config = uvicorn.Config(
        build_app(service, token),
        http=Connection,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,  # addresses hold what people searched for
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=GRACE,
    )
    gc.freeze()
    _give_back_large_blocks()
    uvicorn.Server(config).run([listener])


def _give_back_large_blocks() -> None:
    """Unless its threshold is set, glibc keeps the memory of the largest bodies and answers so far, in each thread."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 256 << 10)
