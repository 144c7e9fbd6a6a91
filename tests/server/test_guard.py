"""Who may start a server, and who may use it."""

import pytest
from server.servers import refusal

import countmin

LISTS = ["/top", "/rising", "/count?key=a", "/series?key=a", "/spikes", "/overview"]
READABLE = ["/boards", "/boards/default", *LISTS, *(f"/boards/default{path}" for path in LISTS)]
PRIVATE = ["/snapshot", "/hidden", "/boards/default/snapshot", "/boards/default/hidden", "/metrics"]
DATA = READABLE + PRIVATE
READER = {"Authorization": "Bearer r3ad"}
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


def test_the_read_token_only_reads(serve):
    server = serve(token="s3cret", COUNTMIN_READ_TOKEN="r3ad")
    server.put("/boards/shop", {})
    server.put("/hidden", ["rude"])
    server.post(b"tea\nRUDE word\nRUDE word")
    replies = [server.request("GET", path, headers=READER) for path in READABLE]
    assert {reply.status_code for reply in replies} == {200}
    replies += [server.request("GET", f"{path}?key=RUDE word", headers=READER) for path in ("/count", "/series")]
    replies += [server.request("GET", path, headers=READER) for path in PRIVATE]
    changes = {
        "POST /events": [],
        "PUT /hidden": [],
        "PATCH /hidden": {},
        "PUT /boards/x": {},
        "DELETE /boards/shop": None,
    }
    replies += [server.request(*line.split(), json=body, headers=READER) for line, body in changes.items()]
    assert {reply.status_code for reply in replies[len(READABLE) :]} == {403}
    replies.append(server.request("GET", "/overview?key=RUDE word", headers=READER))
    assert not any("rude" in reply.text.lower() for reply in replies)
    assert (server.get("/count", key="RUDE word")["count"], len(server.get("/boards")["boards"])) == (2, 2)


def test_a_page_of_another_origin_may_use_the_read_token_only(serve):
    server, page = serve(token="s3cret", COUNTMIN_READ_TOKEN="r3ad"), {"Origin": "https://shop.example"}
    asking = {"Authorization": None, "Access-Control-Request-Method": "GET"}
    preflight, reply = (
        server.request("OPTIONS", "/top", headers=page | asking),
        server.request("GET", "/top", headers=page | READER),
    )
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Headers"]) == (204, "Authorization")
    assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (200, "*")
    assert preflight.headers["Access-Control-Allow-Methods"] == "GET"
    assert server.post(b"tea", page).status_code == 403
    page |= {"Sec-Fetch-Site": "cross-site"}
    assert statuses(server, page) == statuses(server, page | {"Authorization": None}) == {403}


@pytest.mark.parametrize("token", [None, "same"])
def test_a_read_token_that_would_limit_nobody_is_refused(folder, token):
    assert "limits nobody" in refusal("--data", folder, token=token, COUNTMIN_READ_TOKEN="same")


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
