"""`countmin send` as a process, and stand-ins on loopback for what may be between a sender and the service."""

import contextlib
import http.server
import os
import socket
import subprocess
import sys
import tempfile
import threading

from server.servers import PATIENCE, environment


class Sender(subprocess.Popen):
    def __init__(self, url, *arguments, token=None, stderr=None):
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        command = [sys.executable, "-m", "countmin", "send", url, *map(str, arguments)]
        variables = environment(token) | {"TERM": "xterm"}
        super().__init__(command, bufsize=0, stdin=subprocess.PIPE, stderr=stderr or self._log, env=variables)

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)
        self._log.close()

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")  # the process shares its position

    def finish(self, code=0, data=None):
        """End its input, and return what it has said."""
        self.communicate(data, PATIENCE)
        return self.ended(code)

    def ended(self, code):
        assert self.wait(PATIENCE) == code, self.log
        assert "Traceback" not in self.log
        return self.log


def send(url, *arguments, code=0, data=None, token=None):
    with Sender(url, *arguments, token=token) as sender:
        return sender.finish(code, data)


@contextlib.contextmanager
def closed_port():
    """The URL of a port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@contextlib.contextmanager
def stand_in(answer, tls=None):
    """The URL of a server whose `answer(request)` gives (status, headers, body), or None to hang up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if (reply := answer(self)) is None:
                self.close_connection = True
                return
            status, headers, body = reply
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def passed_on(server, request, prefix=""):
    """A real server's answer to a stand-in's request."""
    headers = {name: value for name, value in request.headers.items() if name != "Host"}
    reply = server.request(request.command, request.path.removeprefix(prefix), data=request.body, headers=headers)
    return reply.status_code, {}, reply.content
