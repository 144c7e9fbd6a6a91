"""A receiver for the webhook, on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from server.servers import PATIENCE


class Receiver(ThreadingHTTPServer):
    """Answers with `status` and `reason`, once `ready` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.ready = f"http://127.0.0.1:{self.server_port}/secret", threading.Event()
        self.status, self.reason, self.attempts, self.taken = 200, b"", [], []
        self.ready.set()

    def named(self, event="began"):
        return [alarm["key"] for alarm in self.taken if alarm["event"] == event]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, alarm = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (self.headers["Content-Type"], self.headers["Idempotency-Key"]) == ("application/json", alarm["id"])
        status = receiver.status
        receiver.attempts.append((time.monotonic(), alarm))
        receiver.ready.wait(PATIENCE)
        if status == 200:
            receiver.taken.append(alarm)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", "2" if status == 429 else "")
        self.end_headers()
        self.wfile.write(receiver.reason)

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
