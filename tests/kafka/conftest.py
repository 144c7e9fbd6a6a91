import contextlib

import pytest
from server.servers import Server


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:
        yield lambda *options, data="data": stack.enter_context(Server("--data", tmp_path / data, *options))
