"""Who may start a server, and who may use it."""

import pytest
from server.servers import refusal

import countmin

DATA = ["/top", "/count?key=a", "/series?key=a", "/spikes", "/snapshot", "/metrics", "/overview"]
PUBLIC = ["/", "/static/main.js", "/healthz", "/openapi.json"]


def statuses(server, headers):
    return {server.request("GET", path, headers=headers).status_code for path in DATA} | {
        server.post(b"guarded", headers).status_code
    }


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_another_address_needs_a_token(folder, host):
    assert "COUNTMIN_TOKEN" in refusal("--data", folder, "--host", host)
    assert not folder.exists()


def test_it_listens_on_loopback(shared):
    assert f" at http://127.0.0.1:{shared.port} " in shared.log


def test_a_token_guards_all_data(serve):
    server = serve(token="s3cret")
    for wrong in (None, "Bearer", "Bearer s3cre", "Bearer s3crét", "Basic s3cret", "s3cret"):
        assert statuses(server, {"Authorization": wrong}) == {401}
    assert {server.request("GET", path, headers={"Authorization": None}).status_code for path in PUBLIC} == {200}
    assert statuses(server, {"Host": "hot.example"}) == {200}
    assert server.counts() == {"guarded": 1}
    assert "s3cret" not in server.log


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80"},
    ],
    ids=str,
)
def test_another_origin_can_neither_post_nor_read(shared, headers):
    before = shared.counts()
    assert statuses(shared, headers) == {403}
    assert shared.counts() == before


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1:9", "[::1]:9"])
def test_its_own_origin_can(shared, host):
    assert statuses(shared, {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}) == {200}


def test_the_seed_is_random_kept_and_private(server, shared, folder):
    def seed_of(each):
        return countmin.from_bytes(each.request("GET", "/snapshot").content).seed

    seed = seed_of(server)
    server.crash_and_restart()
    assert seed_of(server) == seed != seed_of(shared)
    assert not any(path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir()))
