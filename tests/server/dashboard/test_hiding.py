"""Hiding a key or a wider term, and what the page says of the outcome."""

import threading

from server.dashboard.sites import refresh

from countmin.server.boards.ledger import Ledger

KEYS = "#rows .key"


def test_one_click_hides_one_key_and_two_ways_undo_it(start, visit, expect):
    site = start(token="s3cret")
    site.put("/boards/shop", {})
    site.put("/boards/shop/hidden", ["another editor's"])
    site.post(b"rude\xff\n" * 3 + b"RUDE\xff\n" * 2 + b"tea", board="shop")
    page = visit(site.url + "/?board=shop#token=s3cret")
    page.locator("#rows .hide").first.click()
    expect(page.locator(KEYS)).to_have_text([r"RUDE\xff", "tea"])
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(KEYS)).to_have_count(3)
    expect(page.locator("#hot")).to_be_focused()

    page.locator("#rows .hide").first.click()
    expect(page.locator("#open-hidden")).to_have_text("Hidden terms (2)")
    page.locator("#rows .hide").first.dispatch_event("click", {"detail": 2})  # the rest of a double click
    page.keyboard.press("Space")  # of someone who scrolls
    page.click("#open-hidden")
    expect(page.locator("#terms .key")).to_have_text([r"rude\xff", "another editor's"])
    page.locator("#terms button").first.click()
    expect(page.locator(KEYS)).to_have_count(3)
    assert (site.get("/boards/shop/hidden"), site.get("/hidden")) == (["another editor's"], [])


def test_a_wider_term_first_shows_what_it_would_hide(site, visit, expect):
    site.post({"tea": 9, "green tea": 8, "steak": 7})
    page = visit(site.url)
    page.locator("#rows .hide").first.click()
    page.click("#widen")
    expect(page.locator("#previewed li")).to_have_text(["green tea"])
    page.select_option("#match", "anywhere")
    expect(page.locator("#confirm-term")).to_be_hidden()
    page.press("#term", "Enter")
    expect(page.locator("#previewed .key")).to_have_text(["green tea", "steak"])
    assert site.get("/hidden") == [{"term": "tea", "match": "exact"}]
    page.click("#confirm-term")
    expect(page.locator("#empty-title")).to_have_text("No key can be listed")
    expect(page.locator("#total-card")).to_contain_text("24 Includes hidden keys.")
    assert site.get("/hidden")[1] == "tea"


def test_rows_hold_still_under_the_pointer(site, visit, expect):
    site.post({"rude": 30, "tea": 20, "oats": 10})
    page = visit(site.url + "/?n=3")
    page.locator("#rows .hide").first.hover()
    site.post({"tea": 50, "new": 100})
    refresh(page)
    expect(page.locator("#rows .count")).to_have_text(["30", "70", "10"])
    expect(page.locator("#rows .left .key")).to_have_text(["oats"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(KEYS)).to_have_text(["new", "tea", "oats"])
    assert site.get("/hidden") == [{"term": "rude", "match": "exact"}]
    site.post({"oats": 900})
    refresh(page)
    expect(page.locator("#rows .rank")).to_have_text(["2", "3", "1"])
    page.hover("h1")
    expect(page.locator(KEYS)).to_have_text(["oats", "new", "tea"])


def test_a_late_answer_moves_no_row_under_the_pointer(site, visit, expect, monkeypatch):
    site.post({"milk": 3, "oats": 2, "rye": 1})
    page, may_go_on, hide = visit(site.url), threading.Event(), Ledger.hide
    monkeypatch.setattr(Ledger, "hide", lambda *arguments: may_go_on.wait(60) and hide(*arguments))
    page.locator("#rows .hide").first.click()
    page.locator("#rows .hide").nth(1).hover()
    may_go_on.set()
    expect(page.locator("#rows .left .key")).to_have_text(["milk"])
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(KEYS)).to_have_text(["rye"])


def test_the_page_tells_the_true_outcome(site, visit, expect, monkeypatch):
    site.post({"a": 3, "b": 2, "c": 1})
    page, may_go_on, hide = visit(site.url), threading.Event(), Ledger.hide
    monkeypatch.setattr(Ledger, "hide", lambda *arguments: may_go_on.wait(60) and hide(*arguments))
    page.evaluate("const after = AbortSignal.timeout; AbortSignal.timeout = () => after.call(AbortSignal, 500); 0")
    page.locator("#rows .hide").first.click()
    page.wait_for_timeout(700)  # past the patience that the page now has with a question
    expect(page.locator("#done p")).to_have_text("Waiting for the server to hide: a")
    may_go_on.set()
    expect(page.locator("#done p")).to_have_text("Hidden, for everyone: a")
    expect(page.locator(KEYS)).to_have_text(["b", "c"])

    site.stop()
    page.locator("#rows .hide").first.click()
    expect(page.locator("#status")).to_have_text("Disconnected")
    expect(page.locator("#done p")).to_have_text("Waiting for the server to hide: b")
    site.start()
    expect(page.locator("#done p")).to_have_text("Hidden, for everyone: b")
    expect(page.locator(KEYS)).to_have_text(["c"])

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Ledger, "hide", full_disk)
    page.locator("#rows .hide").first.click()
    expect(page.locator("#done p")).to_contain_text("Could not hide it")
    assert [term["term"] for term in site.get("/hidden")] == ["a", "b"]


def test_undo_says_so_if_another_term_still_hides_the_key(site, visit, expect):
    site.post({"rude word": 2, "tea": 1})
    page = visit(site.url)
    page.locator("#rows .hide").first.click()
    expect(page.locator("#undo")).to_be_visible()
    site.request("PATCH", "/hidden", json={"add": ["rude"]})
    page.click("#undo")
    expect(page.locator("#done p")).to_have_text("Still hidden, by another term: rude word")
    page.click("#see-terms")
    expect(page.locator("#terms .key")).to_have_text(["rude"])
