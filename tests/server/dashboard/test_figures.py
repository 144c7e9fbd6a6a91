"""Each figure is true of the time and the thing that its label names."""

import re

from server.dashboard.sites import USUAL, at, refresh
from server.servers import Server


def test_the_shortest_period_does_not_start_empty(site, visit, expect):
    site.move_to("12:00:56")
    site.post(b"tea\n" * 40)
    site.move_to("12:01:02")
    page = visit(site.url + "/?last=1m")
    expect(page.locator("#periods input").first).to_be_checked()
    expect(page.locator("#found .bounds")).to_have_text("exactly 40 since 12:00")
    expect(page.locator("#interval")).to_have_text("12:00 to now")
    expect(page.locator("#total-title")).to_have_text("Total since 12:00")
    expect(page.locator("#legend")).to_contain_text("Moves are since 12:01.")
    expect(page.locator("#refused-title")).to_have_text("Not counted, last 32 seconds")
    site.move_to("12:02:02")
    refresh(page)
    expect(page.locator("#empty-title")).to_have_text("Nothing counted since 12:01")


def test_a_flood_is_running_and_a_crowd_of_spikes_hides_no_other(site, visit, expect):
    site.backfill(USUAL, "11:10", "11:59")
    site.backfill({"eclipse": 300}, "11:30", "11:31")
    site.backfill({"flood": 120}, "11:55", "11:59")
    site.move_to("12:00:39")
    site.post(USUAL | {"flood": 200})
    page = visit(site.url)
    expect(page.locator("#running .detail")).to_have_text(["Began 11:55 · 5 a second since 12:00"])
    expect(page.locator("#earlier .detail")).to_have_text(["11:30 to 11:32 · 600 in all, 300 in its highest minute"])
    expect(page.locator("#rows .spiking .key")).to_have_text(["flood"])
    expect(page.locator("#spikes-note")).to_be_hidden()

    site.post({f"new {number}": 400 for number in range(120)})
    refresh(page)
    expect(page.locator("#running")).to_contain_text("more that began at 12:00")
    expect(page.locator("#spikes-note")).to_have_text("Showing 6 of 122 running spikes.")
    expect(page.locator("#running")).to_contain_text("flood")
    site.move_to("12:04:30")
    site.backfill(USUAL, "12:01", "12:04")
    refresh(page)
    expect(page.locator("#spiking")).to_have_text("none running now")
    expect(page.locator("#spikes-note")).to_have_text("Showing 7 of 123 earlier spikes.")
    expect(page.locator("#earlier .key").last).to_have_text("eclipse")


def test_a_spike_has_its_present_rate(site, visit, expect):
    site.backfill(USUAL, "11:10", "11:59")
    site.move_to("12:00:54")
    site.post({"flood": 33_000})
    page = visit(site.url)
    expect(page.locator("#running .detail")).to_have_text(["Began 12:00 · 600 a second since 12:00"])
    site.move_to("12:01:02")
    site.post({"flood": 1600})
    refresh(page)
    expect(page.locator("#running .detail")).to_have_text(["Began 12:00 · 200 a second now"])


def test_a_surge_that_lasts_becomes_the_new_normal(start, visit, expect):
    site = start(windows=[7 * 86400], bucket=3600)
    for hour in range(24 * 8 + 12):
        site.now += 3599
        reply = Server.post(site, [{"key": key, "count": 900} for key in ("tea", *["storm"] * (hour > 24))])
        assert reply.status_code == 200
        site.get("/spikes")
    expect(visit(site.url).locator("#earlier .detail")).to_contain_text(["now the new normal"])


def test_the_page_says_for_how_long_repeats_are_really_caught(site, visit, expect):
    for batch in range(10):
        site.post([{"key": "a", "user": f"{batch}-{user}"} for user in range(100_000)])
    remembers = int(site.get("/top")["once_per"])
    expect(visit(site.url).locator("#refused-note")).to_contain_text(f"for only {remembers} seconds, not 1 hour.")


def test_a_key_whose_events_left_the_window_has_fallen(site, visit, expect):
    site.backfill({"old": 1000}, "11:01", "11:03")
    site.backfill({"old": 1, "tea": 10}, "11:30", "12:00")
    site.move_to("12:05:30")
    page = visit(site.url)
    expect(page.locator("#rows .key")).to_have_text(["tea", "old"])
    expect(page.locator("#rows .move")).to_have_text(["▲1", "▼1"])
    expect(page.locator("#legend")).to_contain_text("Moves are since 12:01.")


def test_bars_of_several_buckets_stay_as_they_are(start):
    site, seen = start(windows=[3600], bucket=10), {}
    site.post([{"key": "tea", "count": 1 + second, "time": at("11:00") + second} for second in range(0, 3600, 10)])
    for _ in range(7):
        site.now += 9
        site.post([])
        overview = site.get("/overview")
        bars = dict(zip(overview["chart"]["starts"], overview["lookups"][0]["course"], strict=True))
        assert len(bars) >= 119
        assert all(seen.setdefault(start, bar) == bar for start, bar in bars.items())
    assert len(seen) <= 124


def test_a_rate_over_a_long_bucket_is_not_called_the_rate_now(start, visit, expect):
    site = start(windows=[86400])
    site.move_to("12:09:58")
    site.backfill(USUAL, "09:00", "12:09")
    site.post({"flood": 300})
    expect(visit(site.url).locator("#running .detail")).to_have_text("Began 12:00 · 30 a minute since 12:00")


def test_a_surge_of_all_traffic_and_what_is_rising(site, visit, expect):
    site.backfill(USUAL, "11:10", "11:59")
    site.backfill({"oats": 90}, "11:56", "11:59")
    site.move_to("12:00:29")
    site.post({key: 3 * count for key, count in USUAL.items()})
    page = visit(site.url)
    expect(page.locator("#alarm")).to_have_text("Traffic surge now")
    expect(page.locator("#running li")).to_have_text([re.compile(r"All traffic\s*6×\s*Began 12:00 · 102 a second")])
    expect(page.locator("#total-note")).to_have_text("Surging since 12:00.")
    expect(page.locator("#rising .key")).to_have_text(["oats"])
    # Oats usually has 120 a minute. The four whole minutes count as four, and the last as three, as for the others.
    expect(page.locator("#rising .detail")).to_have_text("Counted 1,200, usually 840")
    expect(page.locator("#rising-interval")).to_have_text("since 11:56")


def test_counts_have_all_their_digits(site, visit, expect):
    site.post({"tea": 12_347})
    page = visit(site.url)
    expect(page.locator("#total")).to_have_text("12,347")
    site.post({"bytes": 12_345_678_901, "more": 2**60 + 1})
    refresh(page)
    expect(page.locator("#rows .count")).to_have_text([f"{2**60 + 1:,}", "12,345,678,901", "12,347"])
    expect(page.locator("#total")).to_have_text(f"{2**60 + 1 + 12_345_678_901 + 12_347:,}")
    expect(page.locator("#found .bounds")).to_have_text(f"exactly {2**60 + 1:,} since 11:01")
    expect(page.locator("#found-peak")).to_contain_text(f"exactly {2**60 + 1:,} from")


def test_a_count_that_may_be_too_high_is_not_called_exact(start, visit, expect):
    site = start(memory=300 << 10)
    site.post("".join(f"k{number}\n" for number in range(10_000)).encode() * 20)
    first, page = site.get("/top")["entries"][0], visit(site.url)
    expect(page.locator("#rows .rank").first).to_have_text("1?")
    expect(page.locator("#rows .doubt").first).to_have_text(f"at least {first['lower']}")
    expect(page.locator("#found .bounds")).to_have_text(re.compile(r"^\d+ to \d+ since"))
    expect(page.locator("#chart-doubt")).to_be_visible()
    assert "exact" not in page.inner_text("main")


def test_the_rate_is_of_counts_and_refusals_are_of_their_minute(site, visit, expect):
    site.move_to("12:02")
    late, future = {"key": "a", "time": at("09:00")}, {"key": "a", "time": at("15:00")}
    site.post([{"key": "a", "count": 4999}, *[late] * 3, future, *[{"key": "a", "user": "bot"}] * 3])
    page = visit(site.url)
    expect(page.locator("#rate")).to_have_text("500")
    expect(page.locator("#rate-note")).to_have_text("Average, last 10 seconds, from 0.3 events a second")
    expect(page.locator("#refused-card")).to_have_text(
        re.compile(r"last minute\s+5 events\s+2 repeats.*\s3 too old.*\sA user counts once in 1 hour")
    )
    site.move_to("12:11")
    refresh(page)
    expect(page.locator("#refused")).to_have_text("0")
    expect(page.locator("#rate")).to_have_text("0")
    expect(page.locator("#refused-earlier")).to_contain_text("since the server started: 3 too old")
    site.move_to("14:00:30")
    refresh(page)
    expect(page.locator("#empty-title")).to_have_text("Nothing counted since 13:01")


def test_moves_are_against_the_list_of_the_time_that_is_named(site, visit, expect):
    site.backfill({"tea": 100, "milk": 90}, "11:50", "11:59")
    site.post({"milk": 900, "oats": 1})
    page = visit(site.url)
    expect(page.locator("#rows .move")).to_have_text(["▲1", "▼1", "new"])
    expect(page.locator("#legend")).to_contain_text("Moves are since 11:56.")


def test_no_value_is_missing_and_the_chart_has_a_legend(site, visit, expect):
    page = visit(site.url + "/?last=5m")
    expect(page.locator("#empty")).to_be_visible()
    texts = [page.inner_text("body")]
    site.post(USUAL)
    refresh(page)
    expect(page.locator("#spikes-note")).to_contain_text("Spikes can be told from 12:05 on")
    texts.append(page.inner_text("body"))
    site.backfill(USUAL, "11:30", "11:59")
    site.post({"storm": 400})
    site.move_to("12:00:50")
    refresh(page)
    expect(page.locator("#rising .detail").first).to_have_text("Counted 400, rare before")
    texts.append(page.inner_text("body"))
    assert not re.findall(r"undefined|null|NaN|false", "".join(texts))
    expect(page.locator("#chart-legend > :visible")).to_have_text(
        ["Each bar is 1 minute; the last is still filling.", "Earlier", "Since 11:56"]
    )
    expect(page.locator("#chart .recent")).to_have_count(5)
    page.hover(".plot", position={"x": 2, "y": 20})
    expect(page.locator("#found-peak")).to_have_text("This bar: exactly 0 from 11:01 to 11:02")


def test_floods_of_about_one_rate_keep_their_places(site):
    site.backfill(USUAL, "11:10", "11:59")
    orders = []
    for counts in ({"a": 3100, "b": 3000}, {"a": 100, "b": 400}, {"a": 400, "b": 100}, {"a": 100, "b": 9000}):
        site.post(counts)
        overview = site.get("/overview")
        orders.append(([row["key"] for row in overview["running"]["rows"]], overview["lookups"][0]["key"]))
    orders = [([key for key in keys if key], card) for keys, card in orders]
    assert orders == [(["a", "b"], "a")] * 3 + [(["b", "a"], "b")]


def test_a_flood_that_has_stopped_is_calming_down(site, visit, expect):
    site.backfill(USUAL, "11:10", "11:59")
    site.post({"flood": 400})
    page = visit(site.url)
    expect(page.locator("#alarm")).to_have_text("1 spike now")
    site.move_to("12:01:20")
    refresh(page)
    expect(page.locator("#alarm")).to_have_text("1 spike calming down")
    expect(page.locator("#running .lift")).to_have_text("calming down")
    expect(page.locator("main .spiking, .alarm")).to_have_count(0)
