"""The list that anyone may see, also behind the manual's nginx configuration."""

import contextlib
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from prerequisites import leave_out
from server.servers import client, eventually

from countmin import Client

STRANGER = {
    "Authorization": None,
    "Origin": "https://shop.example",
    "Sec-Fetch-Site": "cross-site",
    "Host": "hot.example",
}
MANUAL = Path(__file__).parents[2] / "docs" / "service.md"


def test_it_gives_keys_and_counts_and_nothing_else(serve):
    server = serve("--normalize", token="s3cret")

    def public(path="/public", **parameters):
        return server.request("GET", path, params=parameters, headers=STRANGER)

    shown = {"top": 3, "require_user": False}
    counts = {"green tea": 9, "greenhouse": 7, "grey": 6, "green spam": 50, "green, my own secret": 4, "milk": 8}
    server.post([{"key": key, "count": count} for key, count in counts.items()])
    assert (public().status_code, public().json()) == (404, public("/boards/none/public").json())
    assert server.put("/boards/default", {"public": shown})["public"] == shown | {"min_count": 5}
    assert len(public().json()["entries"]) == 3
    server.put("/hidden", ["spam"])
    for _ in range(2):
        reply = public("/boards/default/public")
        assert reply.json() == {
            "entries": [{"key": key, "count": counts[key]} for key in ("green tea", "milk", "greenhouse")]
        }
        assert (reply.headers["Access-Control-Allow-Origin"], reply.headers["Cache-Control"]) == ("*", "max-age=1")
        assert [entry["key"] for entry in public(prefix="ＧＲＥＥＮ").json()["entries"]] == ["green tea", "greenhouse"]
        server.crash_and_restart()
    assert [public(**asked).status_code for asked in ({"n": 99}, {"last": "2h"}, {"last": "5m"})] == [400, 400, 200]
    assert server.request("GET", "/top", headers={"Authorization": None}).status_code == 401
    server.put("/boards/default", {"public": False})
    assert public().status_code == 404


def test_a_post_to_the_dashboard_names_the_path_of_events(shared):
    reply = shared.request("POST", "/", data=b"tea")
    assert (reply.status_code, "/events" in reply.json()["error"]) == (405, True)


@pytest.fixture
def nginx(tmp_path):
    """Start nginx with a `server` block, in which PORT stands for a free port on loopback. Give that port."""
    if not (program := shutil.which("nginx", path="/usr/sbin:/usr/bin:/usr/local/bin:/opt/homebrew/bin")):
        leave_out("these tests need nginx")

    def start(block):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folders = "".join(
            f"{kind}_temp_path {tmp_path}/{kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        settings = f"daemon off; master_process off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {folders}"
        (tmp_path / "nginx.conf").write_text(f"{settings} {block.replace('PORT', f'127.0.0.1:{port}')} }}")
        process = stack.enter_context(subprocess.Popen([program, "-e", "stderr", "-c", tmp_path / "nginx.conf"]))
        stack.callback(process.kill)
        eventually(lambda: process.poll() is not None or (tmp_path / "pid").exists())
        return port

    with contextlib.ExitStack() as stack:
        yield start


def test_behind_a_plain_proxy_pass(server, nginx):
    url, key = (
        f"http://127.0.0.1:{nginx(f'server {{ listen PORT; location / {{ proxy_pass {server.url}; }} }}')}",
        "北" * 1000,
    )
    with client() as browser:
        assert browser.patch(f"{url}/hidden", json={"add": ["spam"]}, headers={"Origin": url}).json() == ["spam"]
    with Client(url, "") as proxied:
        proxied.add(key, 3)
        assert (proxied.estimate(key), proxied.series(key)[-1].lower + proxied.series(key)[-2].lower) == (3, 3)


def test_the_configuration_in_the_manual(serve, nginx, tmp_path, monkeypatch):
    server, (block,) = serve(token="s3cret"), re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    subject = ("-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1")
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    for theirs, ours in {
        "listen 443": "listen PORT",
        "127.0.0.1:8080": f"127.0.0.1:{server.port}",
        "/etc/ssl/hot.example.com.pem": certificate,
        "/etc/ssl/hot.example.com.key": key,
    }.items():
        assert theirs in block
        block = block.replace(theirs, str(ours))
    url = f"https://127.0.0.1:{nginx(block)}"
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with Client(url, "s3cret") as proxied, client() as browser:
        browser.verify, token = str(certificate), {"Authorization": "Bearer s3cret"}
        proxied.configure(public={"require_user": False})
        large = browser.post(f"{url}/events", b"tea\n" * (2 << 20), headers=token | {"Content-Type": "text/plain"})
        assert large.json()["accepted"] == proxied["tea"] == proxied.snapshot()["tea"] == 2 << 20
        assert browser.get(f"{url}/count", params={"key": "北" * 2730}, headers=token).json()["count"] == 0
        assert browser.get(f"{url}/public").json() == {"entries": [{"key": "tea", "count": 2 << 20}]}
        assert browser.get(f"{url}/top").status_code == 401
