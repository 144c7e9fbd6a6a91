"""The dashboard, in Chromium."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import time

import pytest
from server.servers import PATIENCE, environment

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium or not importlib.util.find_spec("playwright"):
        stop = pytest.fail if os.environ.get("COUNTMIN_REQUIRE_ALL") == "1" else pytest.skip
        stop("the dashboard's tests need Chromium on PATH, and Playwright from the extra `browser`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        rules = "--host-resolver-rules=MAP rebound.test 127.0.0.1"
        yield playwright.chromium.launch(executable_path=chromium, args=[rules])


@pytest.fixture
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE * 1000)
    return expect


@pytest.fixture
def visit(browser):
    """Open a page. No script of it may fail."""
    errors = []
    with contextlib.ExitStack() as stack:

        def visit(url, **options):
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(url)
            return page

        yield visit
    assert not errors


def test_the_empty_pages_command_feeds_it_live(server, visit, expect):
    page = visit(server.url)
    expect(page.locator("#empty")).to_contain_text("No events yet")
    command = page.locator("#curl").inner_text()
    subprocess.run(command, shell=True, check=True, capture_output=True, env=environment() | {"no_proxy": "*"})
    expect(page.locator("#rows .key")).to_have_text(["tea", "coffee"])
    expect(page.locator("#rows .count")).to_have_text(["2", "1"])
    expect(page.locator("#empty")).to_be_hidden()
    expect(page.locator("#memory")).to_contain_text("MB")
    loaded = page.evaluate("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded
    assert all(url.startswith(server.url + "/") for url in loaded)


def test_it_says_when_the_connection_drops(server, visit, expect):
    server.post(b"tea")
    page = visit(server.url)
    expect(page.locator("#status")).to_have_text("Live")
    server.kill()
    expect(page.locator("#status")).to_have_text("Disconnected")
    expect(page.locator("#alert")).to_contain_text("These figures are from")
    server.start()
    expect(page.locator("#alert")).to_be_hidden()
    expect(page.locator("#rows .key")).to_have_text(["tea"])


def test_keys_are_text(server, visit, expect):
    server.post(f"{MARKUP}\n".encode() * 3 + b"a&n=1#\xff\n" * 2 + "\u202eright".encode())
    page = visit(server.url)
    expect(page.locator("#rows .key")).to_have_text([MARKUP, r"a&n=1#\xff", r"\u202eright"])
    expect(page.locator("#found-key")).to_have_text(MARKUP)
    page.locator("#rows button").nth(1).click()
    expect(page.locator("#found-count")).to_have_text("2")
    expect(page.locator("main img, main script")).to_have_count(0)


def test_a_space_at_either_end_of_a_key_shows(server, visit, expect):
    server.post([{"key": key, "count": 9 - place} for place, key in enumerate(["green tea", "green tea ", " "])])
    expect(visit(server.url).locator("#rows .key")).to_have_text(["green tea", r"green tea\x20", r"\x20"])


def test_moves_spikes_periods_and_look_up_by_keyboard(serve, visit, expect):
    server, now = serve("--window", "3650d", "--bucket", "365d"), time.time()
    rates = {"tea": 100, "milk": 90}
    server.post(
        [{"key": k, "count": n, "time": now - age * 365 * 86400} for k, n in rates.items() for age in range(10)]
    )
    server.post([{"key": "milk", "count": 900}, {"key": "oats"}])
    page = visit(server.url)
    expect(page.locator("#rows .move")).to_have_text(["▲ 1", "▼ 1", "new"])
    expect(page.locator("#spikes .spiking .key")).to_have_text(["milk"])
    expect(page.locator("#rows tr:first-child polyline")).to_have_count(2)

    for key in ("Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#rows .count")).to_have_text(["990", "100", "1"])
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#found-key")).to_have_text("tea")
    server.post(b"tea\n" * 2000)
    expect(page.locator("#rows .key")).to_have_text(["tea", "milk", "oats"])
    expect(page.locator("#rows button").first).to_be_focused()
    page.keyboard.type("/oats\n")
    expect(page.locator("#found-bounds")).to_have_text("exactly 1 in the last 365d")
    expect(page.locator("#chart g")).to_have_count(10)


def test_uncertainty_is_shown(serve, visit, expect):
    server = serve("--memory", "300KiB")
    server.post("".join(f"k{number}\n" for number in range(1000)).encode() * 20)
    page = visit(server.url + "/?last=99d")
    expect(page.locator("#rows .rank").first).to_have_text("1?")
    expect(page.locator("#rows .doubt").first).to_contain_text("≤")


def test_a_phone_in_dark_mode(shared, visit, expect):
    shared.post([{"key": "wide " * 500, "count": 2**50}])
    page = visit(shared.url, color_scheme="dark", **PHONE)
    expect(page.locator("#rows .trend svg")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(value => value < 50)")


def test_a_token_unlocks_it(serve, visit, expect):
    server = serve(token="s3cret")
    server.post(b"private")
    page = visit(server.url)
    expect(page.locator("#token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.locator("#token-error")).to_contain_text("not this server's token")
    assert "private" not in page.content()
    page.keyboard.type("s3cret\n")
    expect(page.locator("#rows .key")).to_have_text(["private"])

    wall = visit(server.url + "/#token=s3cret")
    expect(wall.locator("#rows .key")).to_have_text(["private"])
    assert "s3cret" not in wall.url


def test_another_origins_page_can_neither_post_nor_read(server, visit):
    page = visit(f"http://rebound.test:{server.port}/top")
    assert "localhost only" in page.content()

    other = f"http://localhost:{server.port}/form"  # another name, and so another origin
    form = f'<form method=post enctype=text/plain action="{server.url}/events"><input name=forged><button>go</button>'
    page.route(other, lambda route: route.fulfill(body=form, content_type="text/html"))
    page.goto(other)
    assert page.evaluate("url => fetch(url).then(() => 'read', () => 'blocked')", server.url + "/top") == "blocked"
    with page.expect_response(server.url + "/events") as posted:
        page.click("button")
    assert (posted.value.status, server.counts()) == (403, {})
