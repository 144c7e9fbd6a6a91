"""Clients that are odd, silent or many."""

import contextlib
import json
import resource
import socket
import time
from urllib.parse import quote

import pytest
from server.servers import PATIENCE

HEAD = b"POST /events HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n"


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), PATIENCE)


@pytest.fixture
def crowd():
    """Open many connections to a server, each of which sends something and no more."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
    with contextlib.ExitStack() as stack:

        def crowd(server, size, beginning):
            connections = [stack.enter_context(connect(server)) for _ in range(size)]
            for connection in connections:
                with contextlib.suppress(ConnectionError):
                    connection.sendall(beginning)
            return connections

        yield crowd
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def cramped(serve):
    return serve(before_start=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))


@pytest.mark.parametrize("spell", [str, quote], ids=["as curl sends it", "escaped"])
def test_a_long_key_may_be_asked_for_in_several_segments(shared, spell):
    key = spell.__name__ + "北京站" * 900
    shared.post(key.encode())
    request = f"GET /count?key={spell(key)} HTTP/1.0\r\n\r\n".encode()
    with connect(shared) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for start in range(0, len(request), 1448):
            connection.sendall(request[start : start + 1448])
            time.sleep(0.005)
        reply = connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert json.loads(reply).items() >= {"key": key, "count": 1, "lower": 1}.items()


def test_an_offer_of_http_2_is_passed_over_quietly(server):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAAAAIAAAAB"}
    assert [server.post(b"tea", offer).json()["accepted"] for _ in range(2)] == [1, 1]
    assert len(server.log.splitlines()) == 1


def test_silent_connections_are_closed_and_keep_nobody_out(cramped, crowd):
    silent = crowd(cramped, 1000, b"") + crowd(cramped, 100, b"GET /top HTTP/1.1\r\n")
    assert cramped.post(b"served").status_code == 200
    assert cramped.put("/boards/new", {})["name"] == "new"
    for connection in silent:
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b""
    assert len(cramped.log.splitlines()) == 1


@pytest.mark.parametrize(("length", "sent"), [(100, 4), (100_000, 4), (1 << 20, 20_000)])
def test_stalled_posts_keep_nobody_out(cramped, crowd, length, sent):
    crowd(cramped, 800, HEAD % length + b"\n" * sent)
    assert cramped.post(b"served").status_code == 200
    assert cramped.counts() == {"served": 1}
    assert len(cramped.log.splitlines()) == 1
