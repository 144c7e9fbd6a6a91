"""Boards, periods and keys, and the address that holds them."""

from server.dashboard.sites import at, refresh

PERIOD = "#periods :checked + span"


def test_reloading_and_back_keep_the_board_period_and_key(site, visit, expect):
    site.put("/boards/shop", {})
    site.post({"tea": 2})
    site.post(b"hats\nhats\na&b=c+#\xff", board="shop")
    page = visit(site.url)
    page.select_option("#boards", "shop")
    expect(page.locator("#found .key")).to_have_text("hats")
    page.get_by_label("5m", exact=True).click()
    page.locator("#rows .pick").last.click()
    expect(page.locator("#found .key")).to_have_text(r"a&b=c+#\xff")
    page.reload()
    steps = [("shop", "5m", r"a&b=c+#\xff"), ("shop", "5m", "hats"), ("shop", "1h", "hats"), ("default", "1h", "tea")]
    for back, (board, period, key) in enumerate(steps):
        if back:
            page.evaluate("history.back()")
        expect(page.locator("#found .key")).to_have_text(key)
        expect(page.locator(PERIOD)).to_have_text(period)
        expect(page.locator("#boards")).to_have_value(board)
        expect(page.locator("#key")).to_have_value("" if back else key)


def test_one_bad_parameter_is_named_and_drops_no_other(site, visit, expect):
    site.put("/boards/shop", {})
    for board in ("default", "shop"):
        site.post({"a": 3, "b": 2, "c": 1}, board=board)
    good, page = {"board": "shop", "last": "5m", "n": "2", "key": "c"}, visit(site.url)
    cases = [("board", "gone"), ("last", "99d"), ("last", "soon"), ("n", "0"), ("key", "k" * 9000), ("utm", "%")]
    for name, value in cases:
        page.goto(site.url + "/?" + "&".join(map("=".join, (good | {name: value}).items())))
        expect(page.locator("#rows tr")).to_have_count(3 if name == "n" else 2)
        expect(page.locator("#boards")).to_have_value("default" if name == "board" else "shop")
        expect(page.locator(PERIOD)).to_have_text("1h" if name == "last" else "5m")
        expect(page.locator("#lookup")).to_contain_text("over 8 KiB" if name == "key" else "exactly 1 since")
        expect(page.locator("#ignored")).to_be_visible(visible=name in ("board", "last", "n"))


def test_a_screen_finds_its_board_once_that_is_made(site, visit, expect):
    page = visit(site.url + "/?board=shop")
    expect(page.locator("#ignored")).to_contain_text("does not exist")
    site.put("/boards/shop", {})
    refresh(page)
    expect(page.locator("#boards")).to_have_value("shop")
    expect(page.locator("#ignored")).to_be_hidden()


def test_periods_reach_the_longest_window_and_claim_no_more_than_it_has(start, visit, expect):
    site = start(windows=[3600, 86400])
    site.post([{"key": "night", "count": 7, "time": at("03:00")}, {"key": "noon"}])
    site.put("/boards/default", {"windows": ["1h", "1d", "7d"]})
    page = visit(site.url)
    expect(page.locator("#periods span")).to_have_text(["2m", "5m", "15m", "1h", "6h", "1d", "7d"])
    expect(page.locator("#rows .key")).to_have_text(["noon"])
    page.get_by_label("1d").click()
    expect(page.locator("#rows .key")).to_have_text(["night", "noon"])
    expect(page.locator("#interval")).to_have_text("Mar 9, 12:15 to now")
    page.get_by_label("7d").click()
    expect(page.locator("#empty-title")).to_have_text("Nothing counted since 12:00:31")
