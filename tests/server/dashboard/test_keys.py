"""Keys are other people's text: it stays text, different keys look different, and each can be looked up."""

import json
import random

from server.dashboard.sites import USUAL

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
LOOKALIKES = {
    "tea": "tea",
    "tea\u200b": r"tea\u200b",
    "tea ": r"tea\x20",
    "tea\U000e0041": r"tea\u{e0041}",
    "green tea": "green tea",
    "green\xa0tea": r"green\u00a0tea",
    "green  tea": r"green \x20tea",
    "caf\xe9": "café",
    "cafe\u0301": r"cafe\u0301",
    "\u202eright": r"\u202eright",
    "a\udcff": r"a\xff",
    r"a\xff": r"a\\xff",
    "a\\\udcff": r"a\\\xff",
    r"C:\new\\": r"C:\new\\",
    "👩\u200d🚀": "👩\u200d🚀",
}


def post_in_order(site, keys):
    """The last key counts 1, the one before it 2, and so on."""
    lines = "".join(f"{key}\n" * (len(keys) - place) for place, key in enumerate(keys))
    site.post(lines.encode(errors="surrogateescape"))


def look_up(page, text):
    page.fill("#key", text)
    page.keyboard.press("Enter")


def test_markup_stays_text_everywhere(site, visit, expect):
    site.backfill(USUAL, "11:30", "12:00")
    site.post({MARKUP: 500})
    page = visit(site.url + "/?board=<img src=x>")
    expect(page.locator("#missing")).to_contain_text("<img src=x>")
    page.goto(site.url + "/?last=<img src=x>")
    for place in ("#rows .spiking", "#rising", "#running", "#found"):
        expect(page.locator(f"{place} .key").first).to_contain_text("<img src=x")
    page.click("#running .hide")
    expect(page.locator("#done-key")).to_contain_text("<img src=x")
    page.click("#open-hidden")
    expect(page.locator("#terms .key")).to_contain_text("<img src=x")
    expect(page.locator("body img, body script")).to_have_count(1)  # the logo


def test_lookalikes_are_told_apart_and_found_as_they_are_shown(site, visit, expect):
    post_in_order(site, LOOKALIKES)
    page = visit(site.url)
    expect(page.locator("#rows .key")).to_have_count(len(LOOKALIKES))
    assert page.locator("#rows .key").all_text_contents() == list(LOOKALIKES.values())
    for count, text in list(enumerate(reversed(LOOKALIKES.values()), 1))[3::5]:
        look_up(page, text)
        expect(page.locator("#found .bounds")).to_contain_text(f"exactly {count} since")


def test_any_key_is_read_back_from_how_it_is_shown(site, visit):
    chance, parts = random.Random(0), [*"\\\\\\xu{} e\t\x85\u0301\u200d\ufe0f\udc80👩🚀\u0600", "x41", "u0041", "00"]
    keys = ["".join(chance.choices(parts, k=chance.randrange(8))) for _ in range(5000)]
    script = """async (json) => {
        const { shown, typed } = await import("./static/keys.js");
        return JSON.parse(json).filter((key) => typed(shown(key)) !== key).map((key) => JSON.stringify(key));
    }"""
    assert visit(site.url).evaluate(script, json.dumps(keys)) == []


def test_a_key_pasted_with_its_own_backslashes_is_one_click_away(site, visit, expect):
    site.post({"tea": 9, r"\x16\x03": 7})
    page = visit(site.url)
    look_up(page, r"\x16\x03")
    page.click("#meant")
    expect(page.locator("#found .bounds")).to_contain_text("exactly 7 since")


def test_long_keys_are_looked_up_whole(site, visit, expect):
    keys = ["k" * 3000, "长" * 2730]
    post_in_order(site, keys)
    page = visit(site.url)
    for count, key in enumerate(reversed(keys), 1):
        look_up(page, key)
        expect(page.locator("#found .bounds")).to_contain_text(f"exactly {count} since")
        page.reload()
        expect(page.locator("#found .bounds")).to_contain_text(f"exactly {count} since")
    look_up(page, "长" * 30_000)
    assert "8,192 bytes" in page.evaluate("document.getElementById('key').validationMessage")
    expect(page.locator("#status")).to_have_text("Live")


def test_long_keys_show_where_they_differ(site, visit, expect):
    start, middle, end = "https://shop.example/" + "catalog/" * 20, "/reviews" * 20, "&utm=mail" * 20
    keys = [f"{start}{item}{middle}?page={number}{end}" for item in ("hats", "caps", "cups") for number in (1, 2, 3)]
    post_in_order(site, [*keys, start, start + "x"])
    page = visit(site.url)
    rows = page.locator("#rows .key")
    expect(rows).to_have_count(11)
    texts = rows.all_text_contents()
    assert len(set(texts)) == 11
    assert max(map(len, texts)) < 120
    assert "hats" in texts[1]
    assert "page=2" in texts[1]
    look_up(page, texts[1])
    expect(page.locator("#found .bounds")).to_contain_text("exactly 10 since")


def test_a_key_typed_with_a_space_after_it_is_offered_without(site, visit, expect):
    site.post({"tea": 9})
    page = visit(site.url)
    look_up(page, "tea ")
    expect(page.locator("#meant")).to_have_text("Look up “tea”, without the space")
    page.click("#meant")
    expect(page.locator("#found .bounds")).to_contain_text("exactly 9 since")
