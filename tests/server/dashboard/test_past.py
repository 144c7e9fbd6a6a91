"""The past of a board with a history: periods, groups, a key's card, and the download."""

import csv
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from server.dashboard.sites import at, refresh

ZONE = "America/New_York"  # whose clocks went forward on 8 March, two days before the site's today
KEYS, COUNTS = "#rows .key", "#rows .count"


def events(counts, first, hours=1, group=None):
    start = datetime.fromisoformat(f"2026-{first}").replace(tzinfo=ZoneInfo(ZONE)).timestamp()
    return [
        {"key": key, "count": count, "time": start + timedelta(hours=hour).total_seconds(), "group": group}
        for hour in range(hours)
        for key, count in counts.items()
    ]


@pytest.fixture
def site(start):
    site = start(keep=400 * 86400, timezone=ZONE, memory=1 << 20)
    site.post(
        [
            *events({"tea": 10, "milk": 5}, "03-07T00:00", 24 + 23 + 24, "north"),
            *events({"eclipse": 7}, "03-08T22:00", 2, "south"),
            *events({"eclipse": 400}, "03-09T00:00", 3, "south"),
            *events({"oats": 3}, "03-10T07:00", 2),
            *events({"eclipse": 1}, "01-05T12:00"),
        ]
    )
    return site


def test_days_are_the_boards_and_the_address_holds_each_step(site, visit, expect):
    page = visit(site.url, timezone_id="Asia/Tokyo")
    expect(page.locator("#zone")).to_have_text("All times are New York time.")
    expect(page.locator("#interval")).to_have_text("07:01 to now")
    steps = [
        ("#today", "day=today", "Tue, Mar 10, so far", ["6"]),
        ("#yesterday", "day=yesterday", "Mon, Mar 9", ["1,200", "240", "120"]),
        ("#step-back", "day=2026-03-08", "Sun, Mar 8", ["230", "115", "14"]),
        ("#step-on", "day=2026-03-09", "Mon, Mar 9", ["1,200", "240", "120"]),
    ]
    for button, query, interval, counts in steps:
        page.click(button)
        expect(page.locator("#interval")).to_have_text(interval)
        expect(page.locator(COUNTS)).to_have_text(counts)
        assert page.evaluate("location.search") == f"?{query}"
    expect(page.locator("#rows .move")).to_have_text(["▲2", "▼1", "▼1"])
    expect(page.locator("#legend")).to_contain_text("Moves are against Sun, Mar 8.")
    expect(page.locator("#yesterday")).to_have_attribute("aria-pressed", "true")
    page.select_option("#groups", "north")
    expect(page.locator(KEYS)).to_have_text(["tea", "milk"])
    page.reload()
    expect(page.locator("#interval")).to_have_text("Mon, Mar 9, group north")
    expect(page.locator("#total")).to_have_text("360")
    page.click("#step-on")
    expect(page.locator("#empty-title")).to_have_text("Nothing counted then")
    expect(page.locator("#step-on")).to_be_disabled()
    page.evaluate("history.go(-2)")
    expect(page.locator(KEYS)).to_have_count(3)
    expect(page.locator("#groups")).to_have_value("All")
    page.get_by_label("5m", exact=True).click()
    expect(page.locator("#interval")).to_have_text("07:56 to now")


def test_any_day_hour_or_range(site, visit, expect):
    page = visit(site.url)
    cases = [
        (("03-07", "All day", "", "All day"), "Sat, Mar 7", "360", "Sun, Mar 8"),
        (("03-08", "23:00", "", "All day"), "Mar 8, 23:00 to Mar 9, 00:00", "22", "Mar 9, 00:00 to 01:00"),
        (("03-08", "01:00", "", "03:00"), "Mar 8, 01:00 to 04:00 (the clocks changed)", "30", "Mar 8, 04:00 to 06:00"),
        (("03-06", "All day", "03-07", "All day"), "Mar 6 to Mar 7", "360", "Mar 8 to Mar 9"),
    ]
    for (first_day, first_hour, last_day, last_hour), interval, total, later in cases:
        page.click("#open-dates")
        page.fill("#first-day", f"2026-{first_day}")
        page.fill("#last-day", last_day and f"2026-{last_day}")
        page.select_option("#first-hour", label=first_hour)
        page.select_option("#last-hour", label=last_hour)
        page.click("#range button")
        expect(page.locator("#interval")).to_have_text(interval)
        expect(page.locator("#total")).to_have_text(total)
        page.click("#step-on")
        expect(page.locator("#interval")).to_have_text(later)
        page.click("#step-back")
        expect(page.locator("#interval")).to_have_text(interval)
    page.click("#open-dates")
    page.fill("#last-day", "2026-03-01")
    page.click("#range button")
    assert "ends before" in page.evaluate("document.getElementById('last-day').validationMessage")


def test_a_period_that_cannot_be_shown_is_named(site, visit, expect):
    site.put("/boards/plain", {})
    page = visit(site.url)
    for query, reason in (
        ("day=Monday", "is no date"),
        ("since=2026-03-09&until=2026-03-08", "since must be before until"),
        ("board=plain&day=today", "this board has none"),
    ):
        page.goto(f"{site.url}/?{query}")
        expect(page.locator("#ignored")).to_contain_text(reason)
    expect(page.locator("#past")).to_be_hidden()
    for group in ("north", "g" * 2000):
        page.goto(f"{site.url}/?day=Monday&group={group}")
        expect(page.locator("#interval")).to_have_text(f"Tue, Mar 10, so far, group {group}")
    page.goto(site.url + "/?since=2026-01-05T12:00&until=2026-01-05T13:00")
    expect(page.locator("#interval")).to_have_text("Mon, Jan 5")
    expect(page.locator("#legend")).to_contain_text("Only whole days are kept from that long ago.")
    for query in ("day=1999-01-01", "day=2999-01-01", "group=nowhere"):
        page.goto(f"{site.url}/?{query}&key=tea")
        expect(page.locator("#found .bounds")).to_have_text("exactly 0")


def test_a_keys_card_and_three_keys_compared(site, visit, expect):
    page = visit(site.url + "/?since=2026-01-01&until=2026-03-10&n=2&key=eclipse")
    standing = "First in the top 2: Jan 5. Best rank in any day's list: 1 (Jan 5). "
    expect(page.locator(".standing")).to_have_text(standing + "On the list for 5 hours and 1 earlier day.")
    page.goto(site.url + "/?since=2026-03-07&until=2026-03-10&n=1&key=eclipse")
    standing = (
        "First in the top 1: Mar 9, 00:00. Best rank in any hour's list: 1 (Mar 9, 00:00). On the list for 3 hours."
    )
    expect(page.locator(".standing")).to_have_text(standing)
    expect(page.locator("#count-scale span")).to_have_text(["1.2K", "600", "0"])
    page.focus("#plots")
    for key, text in (("Home", "exactly 0 on Sat, Mar 7"), ("ArrowRight", "exactly 14, rank 3 on Sun, Mar 8")):
        page.keyboard.press(key)
        expect(page.locator("#found-peak")).to_have_text(f"This bar: {text}")

    page.get_by_label("Compare: eclipse").click()
    expect(page.locator("#compare-hint")).to_be_visible()
    page.keyboard.type("/tea\n")
    expect(page.locator("#found-keys .remove:visible")).to_have_count(2)
    page.get_by_label("Add a third").click()
    page.keyboard.type("/milk\n")
    expect(page.locator("#found .key")).to_have_text(["eclipse", "tea", "milk"])
    page.reload()
    expect(page.locator("#found .bounds")).to_have_text(["exactly 1,214", "exactly 710", "exactly 355"])
    expect(page.locator(".standing").last).to_have_text(
        "Not in any hour's top 1. Best rank in any hour's list: 2 (Mar 7, 00:00)."
    )
    expect(page.locator("#chart .line, #rank-chart .line")).to_have_count(6)
    page.press("#plots", "End")
    expect(page.locator("#found-peak")).to_have_text(
        "On Mon, Mar 9 · eclipse: exactly 1,200, rank 1 · tea: exactly 240, rank 2 · milk: exactly 120, rank 3"
    )
    page.click("#open-step")
    expect(page.locator("#interval")).to_have_text("Mon, Mar 9")
    page.get_by_label("Remove: tea").click()
    expect(page.locator("#found .key")).to_have_text(["eclipse", "milk"])


def test_quick_steps_all_count(site, visit, expect):
    page = visit(site.url + "/?day=today")
    expect(page.locator(KEYS)).to_have_text(["oats"])
    page.locator("#step-back").evaluate("button => [1, 2, 3].forEach(() => button.click())")
    expect(page.locator("#interval")).to_have_text("Sat, Mar 7")


def test_a_preview_looks_beyond_what_is_shown(site, visit, expect):
    page = visit(site.url + "/?day=yesterday&group=south")
    page.click("#open-hidden")
    page.select_option("#match", "anywhere")
    page.fill("#term", "a")
    page.press("#term", "Enter")
    expect(page.locator("#previewed .key")).to_have_text(["tea", "oats"])


def test_ranks_follow_late_events_and_hidden_terms(site, visit, expect):
    page = visit(site.url + "/?day=2026-03-07&key=milk")
    expect(page.locator(".standing")).to_contain_text("Best rank in any hour's list: 2 (Mar 7, 00:00)")
    site.post(events({"milk": 100}, "03-07T05:00"))
    refresh(page)
    expect(page.locator(".standing")).to_contain_text("Best rank in any hour's list: 1 (Mar 7, 05:00)")
    site.put("/hidden", ["tea"])
    refresh(page)
    expect(page.locator(".standing")).to_contain_text("Best rank in any hour's list: 1 (Mar 7, 00:00)")


def test_the_keyboard_alone_reaches_the_past(site, visit, expect):
    page = visit(site.url)
    expect(page.locator("#past")).to_be_visible()
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#interval")).to_have_text("Mon, Mar 9")
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#interval")).to_have_text("Sun, Mar 8")
    for key in ("Tab", "Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    expect(page.locator("#interval")).to_have_text("Sun, Mar 8, group north")


@pytest.mark.parametrize("query", ["day=today", "last=5m"])
def test_the_list_downloads_with_its_keys_as_text(browser, site, visit, query):
    if browser.browser_type.name == "firefox":
        pytest.skip("Firefox's driver does not tell of a download")
    site.post({"=cmd|' /C calc'!A0": 90, 'a "b",\nc': 80, "北京": 70, "007": 60, "off the list": 1})
    page = visit(f"{site.url}/?{query}&n=4")
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename.startswith("default_2026-03-10")
    data = download.value.path().read_bytes()
    assert data.startswith(b"\xef\xbb\xbf")
    rows = csv.DictReader(data.decode("utf-8-sig").splitlines(keepends=True))
    assert [(row["rank"], row["key"], row["count"]) for row in rows] == [
        ("1", "'=cmd|' /C calc'!A0", "90"),
        ("2", 'a "b",\nc', "80"),
        ("3", "北京", "70"),
        ("4", "'007", "60"),
    ]


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_a_download_has_the_group_and_the_zone_of_the_page(browser, site, visit):
    if browser.browser_type.name == "firefox":
        pytest.skip("Firefox's driver does not tell of a download")
    (row,) = downloaded(visit(site.url + "/?day=yesterday&group=south", timezone_id="Asia/Tokyo"))
    assert (row["group"], row["start"], row["count"]) == ("south", "2026-03-09T00:00:00-04:00", "1200")
    site.put("/boards/plain", {})
    site.post({"tea": 1}, board="plain")
    (row,) = downloaded(visit(site.url + "/?board=plain", timezone_id="Asia/Kolkata"))
    assert ("group" in row, row["start"], row["end"]) == (
        False,
        "2026-03-10T16:31:00+05:30",
        "2026-03-10T17:31:00+05:30",
    )


def test_an_empty_present_leads_to_the_days_that_have_events(start, visit, expect):
    site = start(keep=400 * 86400, timezone="Etc/UTC")
    site.post(events({"tea": 1}, "02-10T00:00", 21 * 24))
    page = visit(site.url)
    expect(page.locator("#empty-title")).to_have_text("Nothing counted since 11:01")
    expect(page.locator("#zone")).to_have_text("All times are UTC.")
    page.get_by_text("Show the latest events: Feb 10 to Mar 3").click()
    expect(page.locator(COUNTS)).to_have_text(["504"])


def test_one_day_can_be_chosen_after_a_range(site, visit, expect):
    page = visit(site.url + "/?since=2026-03-06&until=2026-03-08")
    page.click("#open-dates")
    page.fill("#first-day", "2026-03-09")
    page.click("#range button")
    expect(page.locator("#interval")).to_have_text("Mon, Mar 9")


def test_a_period_shows_what_rose_and_fell_against_as_much_time(site, visit, expect):
    page = visit(site.url + "/?day=yesterday")
    expect(page.locator("#status")).to_have_text("Past")
    expect(page.locator("#rose .pick")).to_have_text(["eclipse+1,186", "tea+10", "milk+5"])
    page.click("#today")
    expect(page.locator("#movers-interval")).to_have_text("against Mar 9, 00:00 to 08:00")
    expect(page.locator("#rose .pick")).to_have_text(["oats+3"])
    expect(page.locator("#fell .pick")).to_have_text(
        ["eclipse\N{MINUS SIGN}1,200", "tea\N{MINUS SIGN}80", "milk\N{MINUS SIGN}40"]
    )
    page.goto(site.url + "/?day=2026-01-05")
    expect(page.locator("#movers-note")).to_contain_text("no whole earlier period")


def test_charts_have_titles_dated_axes_and_a_tooltip(site, visit, expect):
    page = visit(site.url + "/?days=3&key=tea")
    expect(page.locator("figcaption")).to_have_text(["Count in each day", "Rank in each day's list, if in its top 100"])
    for axis in ("#axis", "#rank-axis"):
        expect(page.locator(f"{axis} p")).to_have_text(["Mar 8Sun", "Mar 9Mon", "Mar 10Tue"])
    page.locator("#count-plot .plot").hover(position={"x": 5, "y": 30})
    expect(page.locator("#tooltip")).to_have_text("Sun, Mar 8tea230, rank 1")
    tooltip, plot = (page.locator(each).bounding_box() for each in ("#tooltip", "#count-plot .plot"))
    assert 0 < tooltip["x"] - plot["x"] < 40
    page.hover("h1")
    expect(page.locator("#tooltip")).to_be_hidden()
    page.goto(site.url + "/?since=2026-03-07T12:00&until=2026-03-08T12:00")
    expect(page.locator("#axis span:last-child:not(:empty)")).to_have_text(["Sat Mar 7", "Sun Mar 8"])


def test_the_list_says_what_a_count_of_users_means(site, visit, expect):
    page = visit(site.url)
    page.get_by_role("button", name="Last 7 days").click()
    expect(page.locator("#last-7")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#meaning")).to_be_hidden()
    site.post([{"key": "tea", "user": "ann"}])
    refresh(page)
    expect(page.locator("#meaning")).to_contain_text("someone who comes on three days counts three")
    assert "user-days" not in page.inner_text("main")


def test_a_page_that_stays_open_across_midnight(site, visit, expect):
    site.now = at("03:59:30") + 86400  # half a minute before midnight in New York
    site.post({"owl": 7})
    pages = [visit(f"{site.url}/?{query}") for query in ("day=today", "day=2026-03-10", "days=7", "last=5m")]
    for intervals in (
        ["Tue, Mar 10, so far", "Tue, Mar 10, so far", "Mar 4 to Mar 10, so far", "23:55 to now"],
        ["Wed, Mar 11, so far", "Tue, Mar 10", "Mar 5 to Mar 11, so far", "Mar 10, 23:56 to now"],
    ):
        for page, interval in zip(pages, intervals, strict=True):
            refresh(page)
            expect(page.locator("#interval")).to_have_text(interval)
        site.now += 40
        site.post({"lark": 1})
    expect(pages[0].locator(KEYS)).to_have_text(["lark"])
    expect(pages[1].locator(KEYS)).to_have_text(["owl", "oats"])
    expect(pages[1].locator("#yesterday")).to_have_attribute("aria-pressed", "true")
