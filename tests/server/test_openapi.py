"""The server does what its OpenAPI document says."""

import subprocess
import sys

from server.servers import PATIENCE

# A schema cannot say which text is a duration that fits the window, or is JSON Lines.
CHECKS = ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]


def test_schemathesis_finds_no_fault(serve, tmp_path):
    server = serve("--memory", "1MiB", token="secret")
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *CHECKS]
    options = ["--header", "Authorization: Bearer secret", "--max-examples", "40", "--seed", "1", "--no-color"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=12 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert server.get("/top")["total"] > 0
