import json
import random
from collections import Counter
from pathlib import Path

import pytest

import countmin


def answer(run, *arguments):
    return json.loads(run("diff", *arguments, "-o", "json").stdout)


@pytest.fixture(autouse=True)
def _two_days(_in_a_scratch_folder):
    Path("old").write_text("tea\n" * 5 + "gone\n" * 2 + "same\n")
    Path("new").write_text("tea\n" + "new\n" * 14 + "same\n")


def test_each_output(run):
    assert run("diff", "old", "new").stdout == "new\t0\t14\t14\ntea\t5\t1\t-4\ngone\t2\t0\t-2\n"
    assert run("diff", "new", "old", "-n1", "-o", "csv").stdout.split() == [
        "key,before,after,change,lower,upper",
        "new,14,0,-14,-14,-14",
    ]
    entry = {"key": "new", "before": 0, "after": 14, "change": 14, "lower": 14, "upper": 14}
    assert answer(run, "old", "new", "-n1") == {"before_total": 8, "after_total": 16, "exact": True, "entries": [entry]}
    _, rise, fall, *_ = run("diff", "old", "new", "-o", "table").stdout.splitlines()
    assert rise.index("│") == fall.index("│")
    assert ("│█" in rise, "█│" in fall, "+14" in rise) == (True, True, True)
    assert "no key changed" in run("diff", "old", "old", "-o", "table").stdout


def test_shares(run):
    found = answer(run, "old", "new", "--share")["entries"]
    assert [(e["key"], e["before"], e["change"]) for e in found[1::2]] == [
        ("tea", 0.625, -0.5625),
        ("same", 0.125, -0.0625),
    ]
    assert "+87.5%" in run("diff", "old", "new", "--share", "-o", "table").stdout


def test_saved_sketches_rows_and_pipes_in_any_mix(run, start):
    expected = answer(run, "old", "new")
    assert expected["entries"]
    run("top", "old", "--save", "old.cms")
    run("top", "new", "--save", "new.cms", "--memory", "64KiB")
    assert answer(run, "old.cms", "new.cms") == answer(run, "old.cms", "new", "--key", "1") == expected
    for piped in ("new", "new.cms"):
        out, _ = start("diff", "old.cms", "-", "-o", "json").finish(Path(piped).read_bytes())
        assert json.loads(out) == expected


def test_bounds_hold_in_little_memory(run):
    source, truths = random.Random(3), []
    for name in ("old", "new"):
        keys = [f"key{int(50_000 ** source.random())}" for _ in range(60_000)] + [f"only-{name}"] * 900
        Path(name).write_text("\n".join(keys))
        truths.append(Counter(keys))
    found = answer(run, "old", "new", "--memory", "16KiB", "-n", "50")
    assert (found["exact"], {entry["key"] for entry in found["entries"][:2]}) == (False, {"only-old", "only-new"})
    assert all(e["lower"] <= truths[1][e["key"]] - truths[0][e["key"]] <= e["upper"] for e in found["entries"])
    assert "estimates" in run("diff", "old", "new", "--memory", "16KiB").stderr


def test_prices_and_compound_keys(run):
    Path("a.csv").write_text("shop,item,price\nx,tea,1.10\n,,9\n")
    Path("b.csv").write_text("item,price,shop\ntea,0.05,x\n")
    result = run("diff", "a.csv", "b.csv", "-k", "shop", "-k", "item", "-w", "price", "--decimals", "2")
    assert (result.stdout, "a.csv" in result.stderr) == ("x\ttea\t1.10\t0.05\t-1.05\n", True)


def test_what_cannot_be_compared(run):
    run("top", "old", "-i", "--save", "folded.cms")
    countmin.CountMinSketch().save("plain.cms")
    countmin.TopDistinct().save("users.cms")
    assert "--ignore-case" in run("diff", "folded.cms", "new", code=1).stderr
    assert "keeps no keys" in run("diff", "plain.cms", "new", code=1).stderr
    assert "TopDistinct" in run("diff", "old", "users.cms", code=1).stderr
    assert "applies to rows" in run("diff", "folded.cms", "folded.cms", "--match", "a", code=2).stderr
    assert "applies to rows" in run("diff", "folded.cms", "folded.cms", "--memory", "1MiB", code=2).stderr
    assert "only once" in run("diff", "-", "-", code=2).stderr
    assert "missing" in run("diff", "old", "missing", code=1).stderr


def test_a_remark_names_its_side(run):
    (remark,) = run("diff", "old", "new", "--match", "gone").stderr.splitlines()
    assert remark.startswith("countmin: after: the filters left nothing")
