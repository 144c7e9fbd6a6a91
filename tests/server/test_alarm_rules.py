"""The manual's rules for Prometheus fire when a topic is not read, and only then."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from prerequisites import leave_out
from server.servers import Server

MANUAL = Path(__file__).parents[2] / "docs" / "sending.md"
TOPIC = {"board": "default", "source": "kafka/cluster/searches"}


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """The names and labels that a server gives a topic's lag and its age."""
    with Server("--data", tmp_path_factory.mktemp("data")) as server:
        offsets = {"source": TOPIC["source"], "id": "id", "next": {"0": 1}}
        server.request("POST", "/offsets", json={"before": None, "after": offsets, "lag": 7, "lag_age": 3600})
        lag, age = re.findall(r"^(countmin_lag\S+) (\S+)", server.request("GET", "/metrics").text, re.MULTILINE)
    assert float(lag[1]) == 7
    assert float(age[1]) >= 3600
    return lag[0], age[0]


@pytest.mark.parametrize(
    ("lags", "ages", "firing"),
    [
        pytest.param("5x20", "2x20", {}, id="all is well"),
        pytest.param("5x17 stale 5 5", "2x17 stale 1 2", {}, id="a short restart"),
        pytest.param("0x20", "2x15 62+60x4", {"TopicIsNotRead": TOPIC}, id="the brokers are down"),
        pytest.param("0x14 stale", "2x14 stale 30+60x4", {"TopicIsNotRead": TOPIC}, id="no sender after a restart"),
        pytest.param("0x14 stale", "2x14 stale", {"TopicIsNotRead": {"board": "default"}}, id="the server is down"),
        pytest.param("0+50000x20", "2x20", {"TopicIsBehind": TOPIC}, id="the sender is too slow"),
    ],
)
def test_the_rules_in_the_manual(series, tmp_path, lags, ages, firing):
    if not shutil.which("promtool"):
        leave_out("this test needs promtool, which Debian has in the package prometheus")
    (rules,) = re.findall(r"```yaml\n(groups:.*?)```", MANUAL.read_text(), re.DOTALL)
    (tmp_path / "rules.yml").write_text(rules)
    expected = [
        {"eval_time": "20m", "alertname": name, "exp_alerts": [{"exp_labels": firing[name]}] if name in firing else []}
        for name in ("TopicIsNotRead", "TopicIsBehind")
    ]
    values = [{"series": name, "values": each} for name, each in zip(series, (lags, ages), strict=True)]
    case = {"interval": "1m", "input_series": values, "alert_rule_test": expected}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [case]}))
    done = subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
