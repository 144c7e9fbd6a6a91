"""Screens of every size, contrast, and the keyboard."""

import pytest
from server.dashboard.sites import USUAL, refresh

SIZES = [(320, 640), (667, 375), (768, 1024), (1024, 768), (1200, 640), (1366, 768), (1080, 1920), (2560, 1440)]
SPIKING = "power outage map"

# What is wrong with the layout: a page or a list that scrolls sideways, cards that overlap, a key or a list with
# little room.
FAULTS = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const box = (element) => element.getBoundingClientRect();
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const cards = all("main .card");
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    return [
        ...all("html, .card, .scrolls").filter((each) => each.scrollWidth > each.clientWidth + 1),
        ...cards.filter((card) => card.scrollHeight > card.clientHeight + 1),
        ...cards.filter((card) => cards.some((other) => other !== card && overlap(box(card), box(other)))),
        ...all("main .pick").filter((each) => box(each).width < Math.min(innerWidth / 3, 12 * rem)),
        ...all(".scrolls").filter((each) => each.clientHeight < Math.min(each.scrollHeight - 1, 10 * rem)),
    ].map((each) => each.id || each.className || each.tagName);
}"""

# The texts whose contrast, by WCAG 2, is under 4.5 against the colour behind them, or against a bar that may be.
FAINT = """() => {
    const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
        .map((value) => (value /= 255) <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
        .reduce((total, value, index) => total + value * [0.2126, 0.7152, 0.0722][index], 0.05);
    const behind = (element) => {
        const colour = getComputedStyle(element).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(element.parentElement) : colour;
    };
    const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
    return [...document.querySelectorAll("body *")].filter((each) => hasText(each) && each.checkVisibility())
        .filter((element) => {
            const bar = element.closest(".key")?.parentElement.querySelector(".lower");
            const text = luminance(getComputedStyle(element).color);
            const ratios = [element, bar ?? element].map((each) => text / luminance(behind(each)));
            return ratios.some((ratio) => Math.max(ratio, 1 / ratio) < 4.5);
        }).map((element) => element.textContent);
}"""


@pytest.fixture
def busy_site(start):
    site = start(windows=[3600, 86400, 7 * 86400], keep=30 * 86400, timezone="UTC")
    site.put("/boards/" + "long-name" * 7, {})
    site.backfill(USUAL | {f"key {number}": 50 + number for number in range(20)}, "11:30", "12:00")
    site.post([{"key": f"old {days}", "count": 10**4, "time": site.now - days * 86400} for days in range(1, 16)])
    site.backfill({"eclipse\u200b": 900}, "11:40", "11:41")
    site.post({SPIKING: 123_456, "wide" * 500: 20_000})
    return site


@pytest.mark.parametrize("query", ["", "vs=tea&vs2=milk", "day=today&vs=tea&vs2=milk", "days=7"])
def test_keys_have_room_on_every_screen(busy_site, visit, expect, query):
    page = visit(f"{busy_site.url}/?{query}")
    expect(page.locator("#rows .key").first).to_have_text(SPIKING)
    for width, height in SIZES:
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(FAULTS) == [], (width, height)
        lines = page.locator("#rows .key").first.evaluate("key => key.getClientRects().length")
        assert lines <= (1 if width > 600 else 2), (width, height)
    assert page.evaluate("document.documentElement.scrollHeight") == height  # nobody scrolls a wall


def test_on_a_phone_a_linked_key_is_in_view_and_a_tap_reads_a_bar(browser, busy_site, visit, expect):
    page = visit(busy_site.url + "/?key=tea", viewport={"width": 360, "height": 740}, has_touch=True)
    expect(page.locator("#chart")).to_be_in_viewport(ratio=1)
    if browser.browser_type.name == "firefox":
        pytest.skip("Firefox's driver cannot tap")
    box = page.locator("#chart").bounding_box()
    page.touchscreen.tap(box["x"] + box["width"] * 45.5 / 60, box["y"] + 10)
    refresh(page)
    expect(page.locator("#found-peak")).to_have_text("This bar: exactly 600 from 11:46 to 11:47")
    expect(page.locator("#count-scale span")).to_have_text(["600", "300", "0"])
    page.tap("#today")
    expect(page.locator("#interval")).to_have_text("Tue, Mar 10, so far")
    page.locator("#rows .hide").first.tap()
    expect(page.locator("#rows .key").first).not_to_have_text(SPIKING)
    expect(page.locator("#done")).to_be_in_viewport(ratio=1)


def test_a_long_total_stays_whole(site, visit, expect):
    page = visit(site.url)
    for count in (888_888_888, 2**61):
        site.post({"tea": count})
        refresh(page)
        expect(page.locator("#total")).to_contain_text(str(count)[:1])
        for width in (320, 600, 1200):
            page.set_viewport_size({"width": width, "height": 900})
            assert page.locator("#total").evaluate("total => total.scrollWidth <= total.clientWidth + 1"), width
            assert page.locator("#total").bounding_box()["height"] < 35


def test_the_focus_stays_in_a_card_whose_list_empties(site, visit, expect):
    site.backfill(USUAL, "11:30", "12:00")
    site.post({"storm": 400})
    page = visit(site.url)
    for card, items in (("#alarms", "#running"), ("#gaining", "#rising"), ("#hot", "#rows")):
        site.put("/hidden", [])
        refresh(page)
        page.locator(f"{items} .pick").first.focus()
        site.put("/hidden", ["storm", *USUAL])
        refresh(page)
        expect(page.locator(card)).to_be_focused()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_has_contrast_live_and_stale(browser, busy_site, visit, expect, scheme):
    if (browser.browser_type.name, scheme) == ("firefox", "dark"):
        pytest.skip("Firefox's driver cannot ask for dark mode")
    page = visit(busy_site.url + "/?day=today&vs=tea&vs2=milk", color_scheme=scheme)
    expect(page.locator(".standing")).to_have_count(3)
    assert page.evaluate(FAINT) == []
    page.goto(busy_site.url + "/?last=15m&n=0")
    page.locator("#rows .hide").nth(1).click()
    expect(page.locator("#undo")).to_be_visible()
    is_dark = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(each => each < 50)")
    assert is_dark == (scheme == "dark")
    assert page.evaluate(FAINT) == []
    page.click("#open-hidden")
    expect(page.locator("#terms li")).to_have_count(1)
    busy_site.stop()
    refresh(page)
    expect(page.locator("#status")).to_have_text("Disconnected")
    assert page.evaluate(FAINT) == []


def test_the_focus_outlasts_a_refresh(site, visit, expect):
    site.post({"milk": 30, "tea": 20, "oats": 10})
    page = visit(site.url + "/?n=3")
    keys, picks = page.locator("#rows .key"), page.locator("#rows .pick")
    expect(keys).to_have_count(3)
    for key in ("Tab", "Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#interval")).to_have_text("11:46 to now")
    expect(page.get_by_label("15m")).to_be_focused()

    picks.nth(1).press("Enter")
    expect(page.locator("#found .key")).to_have_text("tea")
    site.post({"tea": 20})
    refresh(page)
    expect(keys).to_have_text(["tea", "milk", "oats"])
    expect(picks.first).to_be_focused()

    page.keyboard.press("Tab")  # to its Hide button, which must not pass the focus to that of another key
    site.post({"a": 300, "b": 200, "c": 100})
    refresh(page)
    expect(keys).to_have_text(["a", "b", "c"])
    expect(picks.first).to_be_focused()

    page.keyboard.type("/oa")
    site.post({"c": 900})
    refresh(page)
    expect(keys.first).to_have_text("c")
    page.keyboard.type("ts\n")
    expect(page.locator("#found .bounds")).to_have_text("exactly 10 since 11:46")


def test_a_key_that_is_one_endless_character_pushes_no_count_away(start, visit, expect):
    site = start(normalize=True)
    site.post({"ㅋ" * 25: 5, "ㅋ" * 59: 4, "👍" + "🏽" * 20: 3, "👍" + "🏽" * 60: 2, "ㅋ" * 600: 1})
    page = visit(site.url + "/?vs=" + "👍" + "🏽" * 50)
    expect(page.locator("#rows tr")).to_have_count(5)
    for width, height in ((320, 640), (2560, 1440)):
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(FAULTS) == [], width
        assert page.locator("#rows .pick").evaluate_all(
            "all => all.every(each => each.scrollWidth <= each.clientWidth)"
        )


def test_the_focus_stays_in_view_after_unlocking_and_when_the_alarm_goes(start, visit, expect):
    site = start(token="s3cret")
    site.backfill(USUAL, "11:30", "12:00")
    site.post({"storm": 400})
    page = visit(site.url)
    page.locator("#token").press_sequentially("s3cret\n")
    expect(page.locator("#hot")).to_be_focused()
    page.focus("#alarm")
    site.put("/hidden", ["storm"])
    refresh(page)
    expect(page.locator("#hot")).to_be_focused()


def test_hide_shows_on_the_row_in_use_and_always_on_a_touch_screen(browser, site, visit, expect):
    site.post(USUAL)
    page = visit(site.url)
    buttons = page.locator("#rows .hide")
    page.locator("#rows .pick").first.hover()
    page.locator("#rows .pick").last.focus()
    for place, opacity in enumerate("101"):
        expect(buttons.nth(place)).to_have_css("opacity", opacity)
    if browser.browser_type.name != "firefox":  # whose driver cannot be a touch screen
        expect(visit(site.url, has_touch=True).locator("#rows .hide").nth(1)).to_have_css("opacity", "1")
