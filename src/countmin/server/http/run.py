"""Listening, until a signal says to stop."""

import contextlib
import ctypes
import functools
import gc
import logging
import resource
import signal
import socket
from collections.abc import Callable

import uvicorn

from countmin.server.boards.registry import Boards
from countmin.server.http.access import Tokens
from countmin.server.http.app import build_app
from countmin.server.http.connections import Connection

KEEP_ALIVE = 75  # seconds: longer than most senders keep an idle connection, so that they are the ones to close it
GRACE = 5  # seconds for open requests at a stop
LONGEST_HEAD = 64 << 10  # the longest key takes 24 KiB in an address
MOST_CONNECTIONS = 2048
_ACCEPTED_AT_ONCE = 32
_SPARE_FILES = 4 * _ACCEPTED_AT_ONCE + 64  # for connections that are coming or going, snapshots and the page
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


class _Listener(socket.socket):
    def listen(self, _: int = 0, /) -> None:
        """asyncio uses one number for the system's queue, which should be long, and for how many it accepts at once."""
        super().listen(socket.SOMAXCONN)


def listen(host: str, port: int) -> socket.socket:
    try:
        bound = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ValueError(
            f"cannot listen on {host} port {port}: {error.strerror}; give another --host or --port"
        ) from None
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # its connections inherit this
    return _Listener(fileno=bound.detach())


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def prepare_process() -> None:
    """Before any board is opened."""
    _allow_more_files()
    _give_back_large_blocks()


def _allow_more_files() -> None:
    """Many systems start a process with a low limit on open files, which it may raise."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 2 * MOST_CONNECTIONS)), hard))


def run(boards: Boards, listener: socket.socket, tokens: Tokens, announce: Callable[[], None]) -> None:
    """Serve until a signal comes. `announce` is called once SIGTERM can no longer interrupt the start."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def room() -> int:
        return min(max(files - _SPARE_FILES - 4 * len(boards), _ACCEPTED_AT_ONCE), MOST_CONNECTIONS)

    config = uvicorn.Config(
        build_app(boards, tokens),
        http=functools.partial(Connection, room=room),  # type: ignore[arg-type]
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level=logging.ERROR,  # its warnings are about what clients send, and any client could fill the log
        access_log=False,  # addresses hold what people searched for
        proxy_headers=False,
        server_header=False,
        backlog=_ACCEPTED_AT_ONCE,
        h11_max_incomplete_event_size=LONGEST_HEAD,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=GRACE,
    )
    gc.freeze()
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, server.handle_exit)
    announce()
    server.run([listener])


def _give_back_large_blocks() -> None:
    """Unless its threshold is set, glibc keeps the memory of the largest bodies and answers so far, in each thread."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 256 << 10)
        mallopt(_M_TRIM_THRESHOLD, 2 << 20)  # or it would give back and fetch again the pages of every request
        mallopt(_M_TOP_PAD, 0)  # or it would clear, and so take, a third of the memory of an empty window
