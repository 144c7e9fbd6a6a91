"""A slow link to the test's broker, whose connections can be cut."""

import contextlib
import socket
import threading
import time

DELAY = 0.04  # seconds, each way


class Relay:
    """It cuts the next `handshakes_to_cut` connections once the client has begun its handshake."""

    def __init__(self, broker, folder):
        self.handshakes_to_cut, self._far_port, self._sockets = 0, broker.far_port, []
        self.address, self.properties = f"127.0.0.1:{broker.relay_port}", folder / "relay.properties"
        self.properties.write_text(f"security.protocol=ssl\nssl.ca.location={broker.certificate}\n")
        self._listener = socket.create_server(("127.0.0.1", broker.relay_port))
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut_connections()

    def cut_connections(self):
        sockets, self._sockets = self._sockets, []
        for each in reversed(sockets):
            with contextlib.suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.append(client)
                if self.handshakes_to_cut:
                    self.handshakes_to_cut -= 1
                    _cut_handshake(client)
                    continue
                self._sockets.append(broker := socket.create_connection(("127.0.0.1", self._far_port)))
                for ends in ((client, broker), (broker, client)):
                    threading.Thread(target=_pass_on, args=ends, daemon=True).start()


def _cut_handshake(client):
    with contextlib.suppress(OSError), client:
        client.recv(1 << 16)
        client.sendall(b"\x15\x03\x03\x00\x02\x02\x50")  # TLS's fatal alert for an internal error


def _pass_on(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 20):
            time.sleep(DELAY)
            target.sendall(data)
        target.shutdown(socket.SHUT_RDWR)
