"""A key is on a public list only if enough different users have counted for it."""

import json
import random
import shutil
from pathlib import Path

import pytest
from server.ledgers import START
from server.running import DAY, HOUR, YEAR, Running

from countmin import Client, ServiceError, Trending
from countmin.server.boards import answering, sketches
from countmin.server.boards.errors import UserRequiredError
from countmin.server.boards.settings import PublicListAsked, SettingsAsked
from countmin.timeline.query import Query


def searches(key, users, **more):
    return [{"key": key, "user": user, **more} for user in users]


def open_list(service, **asked):
    service.boards.put("default", SettingsAsked(public=PublicListAsked(**asked)))


def listed(service, last=None):
    answer = answering.public(service.board, Query(last), service.board.settings.public)
    return {entry.key: entry.count for entry in answer.entries}


def post_sketch(service, key, count):
    settings = service.board.settings
    window = Trending.from_bytes(sketches.empty_sketch(settings))
    window.add(key, count, at=service.now)
    return service.board.post(lambda: sketches.checked_sketch(window.to_bytes(), settings, None)).result()


@pytest.mark.parametrize("bad", [{}, {"user": "-"}, {"user": ""}, {"user": None}, {"count": 9}])
def test_a_new_list_refuses_an_event_without_a_user(folder, bad):
    with Running(folder, public=PublicListAsked()) as service:
        for events in ([{"key": "secret"} | bad], [*searches("tea", range(5)), {"key": "secret"} | bad]):
            with pytest.raises(UserRequiredError, match='"require_user": false'):
                service.post(events)
        service.post(searches("tea", range(5)) + searches("rare", range(4)))
        assert (listed(service), service.counts()) == ({"tea": 5}, {"tea": 5, "rare": 4})


def test_a_sketch_is_taken_only_where_no_user_is_required(folder):
    with Running(folder, public=PublicListAsked()) as service:
        with pytest.raises(UserRequiredError, match="sketch"):
            post_sketch(service, "tea", 9)
        open_list(service, require_user=False)
        post_sketch(service, "tea", 9)
        service.post([{"key": "milk", "count": 5}])
        assert listed(service) == {"tea": 9, "milk": 5}


@pytest.mark.parametrize("crash", [False, True])
@pytest.mark.parametrize("earlier", ["events", "a sketch", "users"])
def test_a_new_list_leaves_out_the_time_in_which_events_had_no_user(folder, earlier, crash):
    with Running(folder) as service:
        if earlier == "a sketch":
            post_sketch(service, "earlier", 5)
        else:
            service.post(searches("earlier", range(5) if earlier == "users" else [None] * 5))
        service.restart_at(START + 60, crash)
        open_list(service)
        service.post(searches("tea", range(5)))
        assert listed(service) == {"tea": 5} | ({"earlier": 5} if earlier == "users" else {})
        service.restart_at(START - YEAR, crash)
        assert (
            listed(service, last=600) == listed(service) == {"tea": 5} | ({"earlier": 5} if earlier == "users" else {})
        )


@pytest.mark.parametrize("require_user", [True, False])
@pytest.mark.parametrize("once_per", [None, 0.5, 7, 60, 90, 600, 2 * HOUR])
def test_the_repeats_of_too_few_users_never_reach_the_list(folder, once_per, require_user):
    chance, public = random.Random(0), PublicListAsked(min_count=3, require_user=require_user)
    with Running(folder, windows=[HOUR, DAY], once_per=once_per, public=public) as service:
        for _ in range(30):
            times = sorted(service.now + chance.uniform(0, 240) for _ in range(100))
            service.set_clock(service.now + 240)
            service.post([event for at in times for event in searches("secret", ["ann", "bo"], time=at)])
            assert listed(service) == listed(service, last=DAY) == listed(service, last=300) == {}
        service.post(searches("tea", range(3)) + searches("news", range(4000)))
        assert listed(service) == {"news": 4000} | ({"tea": 3} if (once_per or HOUR) >= 60 else {})


def test_a_user_whom_a_full_filter_forgets_does_not_reach_the_list(folder):
    with Running(folder, windows=[DAY], bucket=HOUR, memory=64 << 10, public=PublicListAsked()) as service:
        for turn in range(6):
            service.set_clock(service.now + 240)
            crowd = [{"key": "news", "user": f"{turn} {n}", "time": service.now - 240 + n / 40} for n in range(9000)]
            service.post(searches("secret", ["ann"], time=service.now - 240) + crowd)
        assert (service.counts()["secret"], listed(service)) == (6, {"news": 54_000})


def test_a_user_whom_a_new_once_per_forgets_does_not_reach_the_list(folder):
    with Running(folder, public=PublicListAsked(min_count=2)) as service:
        service.post(searches("secret", ["ann"]))
        service.boards.put("default", SettingsAsked(once_per=DAY))
        service.post(searches("secret", ["ann"]))
        assert (service.counts(), listed(service)) == ({"secret": 2}, {})


def test_a_list_of_an_earlier_release_goes_on_as_it_did_until_it_is_told_otherwise(folder):
    settings = shutil.copytree(Path(__file__).parent / "folders" / "format-4", folder) / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"public": {"top": 9, "min_count": 1}}))
    with Running(folder, memory=None, seed=None) as service:
        service.post([{"key": "new", "count": 7}])
        open_list(service, top=9, min_count=1)  # as an application does at each of its starts
        service.post([{"key": "new"}])
        assert listed(service) == service.counts()
        assert listed(service)["new"] == 8
        open_list(service, require_user=True)
        assert listed(service) == {}


def test_a_client_gives_up_only_the_events_without_a_user(server):
    with Client(server.url, "", delay="1m") as client:
        assert client.configure(public=True)["public"] == {"top": 50, "min_count": 5, "require_user": True}
        client.update(["tea"] * 8, users=["ann", None, "bo", "-", "cy", "di", None, "ed"])
        with pytest.raises(ServiceError, match=r"gave up 3 events.*without a user") as raised:
            client.flush()
        assert (raised.value.lost, client.tally.accepted, client.pending) == (3, 5, 0)
    assert server.get("/public") == {"entries": [{"key": "tea", "count": 5}]}
