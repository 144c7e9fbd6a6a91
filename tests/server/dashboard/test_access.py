"""Tokens, and losing the server."""

import subprocess

import pytest
from server.dashboard.sites import USUAL, refresh
from server.servers import environment

KEYS = "#rows .key"


def test_the_empty_pages_command_feeds_it_live(serve, visit, expect):
    server = serve(token="s3cret")
    server.put("/boards/shop", {})
    page = visit(server.url + "/?board=shop#token=s3cret")
    expect(page.locator("#empty")).to_contain_text("No events yet")
    variables = environment("s3cret") | {"no_proxy": "*"}
    subprocess.run(page.locator("#curl").inner_text(), shell=True, check=True, capture_output=True, env=variables)
    expect(page.locator(KEYS)).to_have_text(["tea", "coffee"])
    expect(page.locator("#empty")).to_be_hidden()
    expect(page.locator("#simulated")).to_be_hidden()
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded
    assert all(url.startswith(server.url + "/") for url in loaded)


@pytest.mark.parametrize("size", [(1366, 768), (360, 740)], ids=["laptop", "phone"])
def test_a_lost_server_is_noticed_in_view_and_nothing_says_now(site, visit, expect, size):
    site.backfill(USUAL, "11:30", "12:00")
    site.post({"storm": 400} | {f"k{number}": 1 for number in range(30)})
    page = visit(site.url, viewport={"width": size[0], "height": size[1]})
    page.locator("#rows .pick").last.click()
    expect(page.locator("#found .bounds")).to_contain_text("exactly 1 ")
    expect(page.locator("#chart")).to_be_in_viewport()
    expect(page.locator("#spiking")).to_have_text("1 spike running now")
    site.stop()
    refresh(page)
    expect(page.locator("#alert")).to_contain_text("12:00:32")
    expect(page.locator("#alert")).to_be_in_viewport(ratio=1)
    expect(page.locator("#spiking")).to_have_text("1 spike running at 12:00:32")
    assert not {"now", "last", "Live"} & set(page.inner_text("body").replace("the last is", "").split())
    assert "disconnected" in page.title()
    site.start()
    expect(page.locator("#alert")).to_be_hidden()
    expect(page.locator("#status")).to_have_text("Live")


def test_what_is_chosen_while_the_server_is_away_shows_nothing_else(site, visit, expect):
    site.put("/boards/shop", {})
    site.post({"tea": 2, "milk": 1})
    site.post(b"hats", board="shop")
    page = visit(site.url)
    expect(page.locator("#found .key")).to_have_text("tea")
    site.stop()
    page.keyboard.type("/milk\n")
    expect(page.locator("#lookup-note")).to_contain_text("disconnected")
    expect(page.locator("#found")).to_be_hidden()
    page.select_option("#boards", "shop")
    expect(page.locator("main")).to_be_hidden()
    expect(page.locator("#notices")).to_have_text("The server does not answer. Trying again…")
    expect(page.locator("#boards")).to_have_value("shop")
    site.start()
    expect(page.locator(KEYS)).to_have_text(["hats"])


def test_the_form_asks_until_it_has_the_token(start, visit, expect):
    site = start(token="s3cret")
    site.post(b"private")
    page = visit(site.url)
    expect(page.locator("#token")).to_be_focused()
    for token, fault in (("wrong", "not this server's token"), ("“s3cret”", "curly quote")):
        page.fill("#token", token)
        page.keyboard.press("Enter")
        expect(page.locator("#token-error")).to_contain_text(fault)
    assert "private" not in page.content()
    page.keyboard.type(" s3cret\n")
    expect(page.locator(KEYS)).to_have_text(["private"])
    page.reload()
    expect(page.locator(KEYS)).to_have_text(["private"])
    page.click("#forget")
    expect(page.locator("#unlock")).to_be_visible()


def test_it_unlocks_alone_when_its_token_is_right_again(start, visit, expect):
    site = start(token="s3cret")
    site.post(b"private")
    page = visit(site.url + "/#token=s3cret")
    expect(page.locator(KEYS)).to_be_visible()
    site.set_tokens("another")
    refresh(page)
    expect(page.locator("#unlock")).to_be_visible()
    expect(page.locator(KEYS)).to_be_hidden()
    site.set_tokens("s3cret")
    expect(page.locator(KEYS)).to_be_visible()


def test_a_token_in_the_address_of_an_open_page(site, visit, expect):
    site.set_tokens("first")
    page = visit(site.url + "/?last=5m#token=%E2%80%9Cfirst%E2%80%9D")
    expect(page.locator("#token")).to_be_focused()
    for token, given in (("100%", "100%"), ("a%41", "a%41"), ("b%41", "b%2541"), ('c "%41', 'c "%41')):
        site.set_tokens(token)
        refresh(page)
        expect(page.locator("#status")).to_have_text("Locked")
        page.evaluate("given => { location.hash = `token=${given}` }", given)
        expect(page.locator("#status")).to_have_text("Live")
        assert page.evaluate("location.href") == site.url + "/?last=5m"


def test_the_read_token_neither_hides_nor_sees_what_is_hidden(start, visit, expect):
    site = start(token="s3cret", read_token="r3ad")
    site.backfill(USUAL, "11:30", "12:00")
    site.post({"rude word": 5000})
    site.put("/hidden", ["rude"])
    page = visit(site.url + "/#token=r3ad")
    expect(page.locator(KEYS)).to_have_text(list(USUAL))
    expect(page.locator(".hide:visible, #open-hidden:visible")).to_have_count(0)
    assert "rude" not in page.content()
    page.keyboard.type("/rude word\n")
    expect(page.locator("#lookup-note")).to_contain_text("this key is hidden")
    expect(page.locator("#found")).to_be_hidden()
    page.evaluate("location.hash = 'token=s3cret'")
    expect(page.locator("#found-keys")).to_contain_text("exactly 5,000")
    expect(page.locator("#found .pill")).to_be_visible()


def test_another_origins_page_can_neither_post_nor_read(server, visit):
    page = visit(f"http://rebound.test:{server.port}/top")
    assert "localhost only" in page.content()

    page = page.context.new_page()  # Firefox reports a blocked request as an error of its page
    other = f"http://localhost:{server.port}/form"  # another name, and so another origin
    form = f'<form method=post enctype=text/plain action="{server.url}/events"><input name=forged><button>go</button>'
    page.route(other, lambda route: route.fulfill(body=form, content_type="text/html"))
    page.goto(other)
    assert page.evaluate("url => fetch(url).then(() => 'read', () => 'blocked')", server.url + "/top") == "blocked"
    with page.expect_response(server.url + "/events") as posted:
        page.click("button")
    assert (posted.value.status, server.counts()) == (403, {})
