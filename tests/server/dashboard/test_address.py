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
    cases = [("last", "99d"), ("days", "0"), ("last", "soon"), ("n", "0"), ("key", "k" * 9000), ("utm", "%")]
    for name, value in cases:
        page.goto(site.url + "/?" + "&".join(map("=".join, (good | {name: value}).items())))
        expect(page.locator("#rows tr")).to_have_count(3 if name == "n" else 2)
        expect(page.locator("#boards")).to_have_value("shop")
        expect(page.locator(PERIOD)).to_have_text("1h" if name == "last" else "5m")
        expect(page.locator("#lookup")).to_contain_text("over 8 KiB" if name == "key" else "exactly 1 since")
        expect(page.locator("#ignored")).to_be_visible(visible=name in ("last", "days", "n"))


def test_a_screen_waits_for_its_board_and_ends_with_it(site, visit, expect):
    site.post({"of the default board": 1})
    page = visit(site.url + "/?board=shop")
    expect(page.locator("#missing-title")).to_have_text("There is no board “shop”")
    site.put("/boards/shop", {})
    site.post({"hats": 1}, board="shop")
    refresh(page)
    expect(page.locator("#boards")).to_have_value("shop")
    expect(page.locator("#missing")).to_be_hidden()
    page.locator("#rows .pick").focus()
    page.locator("#rows .pick").hover()
    site.request("DELETE", "/boards/shop")
    refresh(page)
    expect(page.locator("#missing")).to_be_focused()
    expect(page.locator("main")).to_be_hidden()
    page.click("#to-default")
    expect(page.locator("#rows .key")).to_have_text(["of the default board"])
    expect(page.locator("#hot")).to_be_focused()


def test_the_length_of_the_list_can_be_chosen(site, visit, expect):
    site.post({f"k{number}": 1 + number for number in range(60)})
    page = visit(site.url)
    page.select_option("#length", label="Top 50")
    expect(page.locator("#rows tr")).to_have_count(50)
    page.goto(site.url + "/?n=3")
    expect(page.locator("#length")).to_have_value("Top 3")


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
