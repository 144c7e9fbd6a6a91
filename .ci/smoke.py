"""Uses the countmin that is installed beside this Python: `top`, and `serve` with its page."""

import importlib.resources
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

command = Path(sys.executable).with_name("countmin")
assert importlib.resources.files("countmin").joinpath("py.typed").is_file()
assert subprocess.check_output([command, "top"], input=b"tea\nmilk\ntea\n") == b"tea\t2\nmilk\t1\n"
assert subprocess.check_output([command, "top", "-f", "csv", "-k", "a"], input=b"a,b\n007,x\n") == b"007\t1\n"

with (
    tempfile.TemporaryDirectory() as folder,
    subprocess.Popen([command, "serve", "--data", folder, "--port", "0"], stderr=subprocess.PIPE, text=True) as server,
):
    try:
        address = next(found[0] for line in server.stderr if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
        fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        fetch(urllib.request.Request(f"{address}/events", b"tea\ntea\n", {"Content-Type": "text/plain"}), timeout=30)
        assert json.load(fetch(f"{address}/count?key=tea", timeout=30))["count"] == 2
        assets = re.findall(r'(?:src|href)="/?([^":#]+\.(?:js|css|svg))"', fetch(address, timeout=30).read().decode())
        assert assets
        assert all(fetch(f"{address}/{asset}", timeout=30).read() for asset in assets)
    finally:
        server.terminate()
