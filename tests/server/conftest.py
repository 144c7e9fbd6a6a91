import contextlib
import threading

import pytest
from server.receivers import Receiver
from server.servers import Server


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def serve(folder):
    """Start a server, by default on `folder`."""
    with contextlib.ExitStack() as stack:
        yield lambda *options, data=folder, **more: stack.enter_context(Server("--data", data, *options, **more))


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One server for the tests of a module that do not mind each other's events."""
    with Server("--data", tmp_path_factory.mktemp("shared")) as server:
        yield server


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,)).start()
        yield receiver
        receiver.ready.set()
        receiver.shutdown()
