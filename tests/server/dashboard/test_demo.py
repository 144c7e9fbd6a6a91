"""`countmin serve --demo`."""

from pathlib import Path

from server.servers import Server, eventually

from countmin.server.demo import BOT_TERM, HIDDEN_TERM, WITH_BOTS
from countmin.server.simulation import SURGES


def test_the_demo_shows_everything_and_says_that_it_is_simulated(visit, expect):
    with Server("--demo") as server:
        page = visit(server.url)
        expect(page.locator("#simulated")).to_be_visible()
        for surge in SURGES:
            expect(page.locator("#alarms")).to_contain_text(surge.term)
        expect(page.locator("#rising li")).not_to_have_count(0)
        expect(page.locator("#refused-note")).to_contain_text("repeats by a user")
        assert server.get("/count", key=BOT_TERM)["lower"] <= 1
        assert not any(term in page.inner_text("#rows") for term in (BOT_TERM, HIDDEN_TERM))
        page.get_by_label("7d").click()
        expect(page.locator("#earlier")).to_contain_text("election results")
        page.select_option("#boards", WITH_BOTS)
        expect(page.locator("#rows .key").first).to_have_text(BOT_TERM)
        expect(page.locator("#running")).to_contain_text(BOT_TERM)


def test_the_demo_fits_its_window_goes_on_and_leaves_nothing(tmp_path):
    with Server("--demo", "--window", "10m", TMPDIR=str(tmp_path)) as server:
        assert [board["windows"] for board in server.get("/boards")["boards"]] == [["10m"], ["10m"]]
        assert server.request("DELETE", f"/boards/{WITH_BOTS}").status_code == 200
        for _ in range(2):
            total = server.get("/top")["total"]
            eventually(lambda total=total: server.get("/top")["total"] != total)
        if (maps := Path(f"/proc/{server.process.pid}/maps")).exists():
            assert not any(library in maps.read_text() for library in ("/pyarrow/", "/numpy/"))
        server.stop()
    assert not list(tmp_path.iterdir())
