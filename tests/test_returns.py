"""Negative counts in windows and histories, against exact net counts."""

import json
import pickle
import random
from collections import Counter
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

import countmin
from countmin import FormatError, History, Trending
from countmin.cli import cli

START = int(datetime(2025, 3, 3, tzinfo=UTC).timestamp())
HOUR, DAY = 3600, 86400
RETURNS = """time,item,units,price
2025-12-01 09:15,paper,80000,2.08
2025-12-01 09:27,paper,-80000,2.08
2025-12-01 09:30,tea,12,1.50
2025-12-01 09:40,mug,3,8.00
"""

pytestmark = pytest.mark.filterwarnings("ignore:the history counts from")


def run(*arguments, code=0):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def events_of(seed, size, keys, span):
    """Events as (time, key, count, group), in which large sales are often taken back."""
    chance = random.Random(seed)
    events = []
    for _ in range(size):
        at, key = START + chance.randrange(span), f"k{int(keys ** chance.random())}"
        count, group = chance.choice([1, 1, 2, 5, 500, -1, -3]), chance.choice(["north", "south", None])
        events.append((at, key, count, group))
        if count == 500 and chance.random() < 0.8:
            events.append((START + chance.randrange(at - START, span), key, -500, group))
    events.append((START + span - 1, "only lost", -7, "west"))
    return sorted(events, key=lambda event: event[0])


def net(events, since, until, group=None):
    truth = Counter()
    for at, key, count, its_group in events:
        if since <= at < until and group in (None, its_group):
            truth[key] += count
    return truth


def check(store, truth, exact, **period):
    assert store.total_of(**period) == truth.total()
    for found in store.look_up(*truth, "absent", **period):
        assert found.lower <= truth[found.key] <= found.upper
        assert found.lower == found.upper or not exact
    for n in (1, 10, 10_000):
        ranking = store.top(n, allow_fewer=True, **period)
        left_off = max(count for key, count in [*truth.items(), ("absent", 0)] if key not in {e.key for e in ranking})
        for entry in ranking:
            assert entry.lower <= truth[entry.key] <= entry.count
            assert not entry.certain or truth[entry.key] >= left_off or truth[entry.key] < 0 == left_off
        if exact:
            in_order = sorted(((key, count) for key, count in truth.items() if count), key=lambda x: (-x[1], x[0]))
            assert [entry[:2] for entry in ranking] == in_order[:n]


def window_of(events, memory, **options):
    window = Trending("1h", memory=memory, signed=True, **options)
    at, keys, counts, _ = map(list, zip(*events, strict=True))
    window.update(keys, counts, at)
    return window


@pytest.mark.parametrize(("memory", "keys", "exact"), [("32MiB", 300, True), ("256KiB", 20_000, False)])
@pytest.mark.parametrize("seed", range(3))
def test_a_window_nets_through_moves_merges_and_files(seed, memory, keys, exact):
    events = events_of(seed, 20_000, keys, 2 * HOUR)
    whole = window_of(events, memory)
    merged = window_of([event for event in events if event[2] > 0], memory)
    merged.merge(window_of([event for event in events if event[2] < 0], memory))
    assert whole.copy().to_bytes() == whole.to_bytes() == Trending.from_bytes(whole.to_bytes()).to_bytes()
    for window in (whole, merged, pickle.loads(pickle.dumps(whole))):
        truth = net(events, START + HOUR, START + 2 * HOUR)
        check(window, truth, exact)
        check(window, net(events, START + 2 * HOUR - 600, START + 2 * HOUR), exact, last="10m")
        assert window.total == sum(window.totals()) == truth.total()
        assert window.estimate_many(["k1", "only lost"]) == [window["k1"], window["only lost"]]
        assert window["k1"] == window.bounds("k1")[1]
        assert window.bounds_by_bucket("k1")[1] == [point.count for point in window.series("k1")]


@pytest.mark.parametrize(("memory", "keys", "exact"), [("32MiB", 300, True), ("64KiB", 20_000, False)])
@pytest.mark.parametrize("in_order", [True, False])
def test_a_history_nets_in_memory_among_late_events_and_on_disk(tmp_path, in_order, memory, keys, exact):
    events = events_of(1, 10_000, keys, 3 * DAY)
    if not in_order:
        random.Random(0).shuffle(events)

    def check_all(history):
        assert history.total == sum(event[2] for event in events)
        for since, until in ((0, 72), (24, 48), (5, 30), (71, 72)):
            period = {"since": START + since * HOUR, "until": START + until * HOUR}
            check(history, net(events, *period.values()), exact, **period)
            check(history, net(events, *period.values(), "south"), exact, group="south", **period)
        groups = {name: net(events, START, START + 3 * DAY, name).total() for name in ("north", "south", "west")}
        assert history.groups() == groups

    with History(tmp_path, timezone="UTC", memory=memory, signed=True) as history:
        for part in (events[:4000], events[4000:]):
            history.flush()
            at, keys, counts, groups = map(list, zip(*part, strict=True))
            history.update(keys, counts, at, groups=groups)
        check_all(history)
    check_all(History(tmp_path))


def test_changes_find_a_key_that_only_lost():
    window = Trending("1h", signed=True)
    window.update(
        [f"k{number}" for number in range(400)] * 2, [5] * 400 + [6] * 400, [START] * 400 + [START + 60] * 400
    )
    window.add("recalled", -900, START + 60)
    assert [change[:4] for change in window.changes(1, "1m")] == [("recalled", 0, -900, -900)]
    window.add("recalled", -9000, START + 60)
    with pytest.raises(ValueError, match="net total of -7,500 has no shares"):
        window.changes(1, "1m", share=True)


def test_alarms_go_by_gains():
    window = Trending("1h", signed=True)
    for minute in range(20):
        window.update(["tea", "milk", "mug"], [100, 100, 100], START + 60 * minute)
    window.update(["tea", "milk", "mug", "mug", "milk"], [100, 100, 5000, -5000, -4000], START + 1200)
    assert [spike.key for spike in window.spikes()] == ["mug"]


def test_without_negative_counts_a_signed_window_is_the_size_of_any_other():
    plain, signed = Trending(), Trending(signed=True)
    for window in (plain, signed):
        window.add("tea", 3, START)
    assert signed.nbytes == plain.nbytes
    signed.add("tea", -1, START)
    assert signed.nbytes > plain.nbytes
    with pytest.raises(ValueError, match="stays signed"):
        signed.signed = False
    signed.clear()
    signed.add("tea", -2, START)
    assert (signed.total, signed.empty_like().signed) == (-2, True)


def test_losses_follow_a_clock_that_is_set_back(machine):
    window = Trending("10m", clock="wall", signed=True)
    window.update(["tea", "tea"], [5, -2])
    assert window["tea"] == 3
    machine.error = -DAY
    for _ in range(3):
        machine.now += 100
        assert window["tea"] == 3
    machine.now += 1200
    assert (window["tea"], window.total) == (0, 0)


def test_stores_that_are_not_signed_refuse_and_name_the_option(tmp_path):
    (tmp_path / "returns.csv").write_text(RETURNS)
    rows = countmin.read(tmp_path / "returns.csv", key="item", weight="units", time="time")
    with pytest.raises(ValueError, match=r"Trending\(signed=True\)"):
        Trending().update(rows)
    history = History(tmp_path / "past")
    with pytest.raises(ValueError, match="signed=True"):
        history.record(rows)
    assert history.total == 0


def test_gains_and_losses_together_cannot_overflow(tmp_path):
    with History(tmp_path, signed=True) as history:
        history.add("tea", 1 - 2**62, START)
    for store in (window_of([(START, "tea", 1 - 2**62, None)], "1MiB"), History(tmp_path)):
        with pytest.raises(OverflowError):
            store.add("milk", 1, START)


def test_a_cut_file_of_a_signed_window_is_damaged():
    with pytest.raises(FormatError):
        Trending.from_bytes(window_of([(START, "tea", -1, None)], "1MiB").to_bytes()[:-9])


def test_the_commands_net_by_default_also_in_a_history_and_a_window_that_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "returns.csv").write_text(RETURNS)
    options = ["-k", "item", "-w", "units", "-t", "time", "--timezone", "UTC"]
    with History("past", timezone="UTC") as history:
        history.add("tea", 1, START)
    run("record", "past", "returns.csv", *options)
    Trending(clock="event").save("window.cms")
    for command in (
        ["top", "returns.csv", *options],
        ["trending", "returns.csv", *options],
        ["trending", "window.cms", "returns.csv", *options, "--save", "window.cms"],
        ["top", "window.cms"],
        ["top", "past", "--day", "2025-12-01"],
    ):
        result = run(*command)
        assert (result.stdout, result.stderr) == ("tea\t12\nmug\t3\n", "")
    assert "paper" not in run("trending", "returns.csv", *options, "-o", "table").stdout
    run("forget", "past", "--since", "2025-12-01", "--until", "2025-12-02")
    assert History("past").total == 1


def test_the_order_of_a_sale_and_its_return_in_one_second_changes_nothing(tmp_path):
    saved = []
    for counts in ([5, -3, 2], [-3, 2, 5]):
        (path := tmp_path / "rows.csv").write_text("t,k,n\n" + "".join(f"{START},tea,{count}\n" for count in counts))
        window = Trending(signed=True)
        window.update(countmin.read(path, key="k", weight="n", time="t"))
        saved.append(window.to_bytes())
    assert saved[0] == saved[1]


@pytest.mark.parametrize("weights", [["Quantity"], ["Quantity", "UnitPrice"]])
def test_a_real_shop_by_day_equals_pandas(data_dir, tmp_path, weights):
    pandas = pytest.importorskip("pandas")
    files = sorted((data_dir / "online-retail").glob("*.csv"))
    options = ["-k", "StockCode", "-t", "InvoiceDate", "--timezone", "UTC", "--decimals", 2]
    options += [part for weight in weights for part in ("-w", weight)]
    run("record", tmp_path / "past", *files, *options)

    def counts_in(text):
        return {entry["key"]: round(entry["count"] * 100) for entry in json.loads(text)["entries"]}

    listing = ["-n", 100_000, "-o", "json"]
    by_day = run("trending", *files, *options, "--window", "1d", "--bucket", "1d", "--every", "1d", *listing).stdout
    assert len(files) == len(by_day.splitlines()) == 4
    for file, of_window in zip(files, by_day.splitlines(), strict=True):
        table = pandas.read_csv(file, dtype={"StockCode": str})
        cents = (table[weights].prod(axis=1) * 100).round().astype(int).groupby(table.StockCode).sum()
        truth = cents[cents != 0].to_dict()
        assert counts_in(run("top", file, *options, *listing).stdout) == truth
        assert counts_in(of_window) == truth
        assert counts_in(run("top", tmp_path / "past", "--day", file.stem, *listing).stdout) == truth
