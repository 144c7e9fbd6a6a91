"""The manual's configurations for other programs do what it says."""

import re
from pathlib import Path

from server.senders import closed_port
from server.servers import client
from server.test_public import nginx  # noqa: F401

DOCS = Path(__file__).parents[2] / "docs"


def test_a_board_takes_every_event_that_the_transform_for_vector_lets_through(server):
    manual = (DOCS / "sending.md").read_text()
    longest = int(re.search(r"if length\(query\) > (\d+) \{ abort \}", manual)[1])
    latest = float(re.search(r"if time > (\d+) \{ time = \1\.0 \}", manual)[1])
    earliest = -262_143 * 366 * 86_400.0  # before any year that Vector can parse
    keys = ["tea", "x" * longest, "\0" * longest, "a\nb", ""]
    events = [{"key": key, "time": time} for key in keys for time in (latest, earliest)]
    reply = server.request("POST", "/events?dedupe=body", json=events).json()
    assert (reply["accepted"], reply["late"]) == (len(keys), len(keys))
    assert server.counts()["tea"] == 1


def test_nginx_logs_no_search_while_the_service_is_down(nginx, capfd):  # noqa: F811
    (block,) = re.findall(r"```nginx\n(.*?)```", (DOCS / "service.md").read_text(), re.DOTALL)
    block = re.sub(r"ssl_.*", "", block).replace("listen 443 ssl", "listen PORT")
    with closed_port() as url, client() as browser:
        port = nginx(block.replace("http://127.0.0.1:8080", url))
        assert browser.get(f"http://127.0.0.1:{port}/public?prefix=embarrassing").status_code == 502
    assert "embarrassing" not in capfd.readouterr().err
