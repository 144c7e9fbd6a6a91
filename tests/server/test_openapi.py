"""The server does what its OpenAPI document says."""

import subprocess
import sys

from server.servers import PATIENCE

SETTINGS = """
[checks]
enabled = true
# A schema cannot say which text is a duration that fits the window, or is JSON Lines.
positive_data_acceptance.enabled = false

# In a query, any one value is also an array of one string, so no `key` of /counts is of the wrong type.
[[operations]]
include-path-regex = "/counts$"
include-method = "GET"
checks.negative_data_rejection.enabled = false
"""


def test_schemathesis_finds_no_fault(serve, tmp_path):
    server = serve("--memory", "1MiB", token="secret")
    (tmp_path / "schemathesis.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    options = ["--header", "Authorization: Bearer secret", "--max-examples", "40", "--seed", "1", "--no-color"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True, timeout=12 * PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr
    assert server.get("/top")["total"] > 0
