"""What the commands of each release saved opens whole. Beside each file is what that release's `top` printed of it."""

import json
import pickle
from pathlib import Path

import pytest
from click.testing import CliRunner

import countmin
from countmin import Rules
from countmin.cli import cli

RELEASED = Path(__file__).parent / "released"
RULES = {
    "folded": {"ignore_case": True},
    "compound": {"key_parts": 2, "columns": ("ip", "user")},
    "words": {"ngram": 1},
    "dateless": {"dateless": True},
    "prices": {"normalize": True, "decimals": 2},
    "networks": {"subnet": (24, 64), "columns": ("ip",)},
    "extracted": {"extract": ((1, r" (\d+)$"),)},
    "distinct": {"columns": ("ip",)},
}


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.cms")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_file_gives_the_same_answer_and_keeps_its_rules(path, tmp_path):
    sketch = countmin.load(path)
    rules = {"key_parts": 1, "ngram": 0, "columns": ("query",), "version": 1} | RULES.get(path.stem, {})
    if path.parent.name == "0.1.0":  # it did not note whether it had counted words
        rules["ngram"] = None
    assert sketch.rules == Rules(**rules)
    assert sketch.metadata == {}
    sketch.save(tmp_path / "again.cms")
    for file in (path, tmp_path / "again.cms"):
        printed = CliRunner().invoke(cli, ["top", str(file), "-n", "5", "-o", "json", "--timezone", "UTC"]).stdout
        assert json.loads(printed) == json.loads(path.with_suffix(".json").read_text())


def test_a_window_keeps_what_it_knew_of_its_users():
    window = countmin.load(RELEASED / "0.2.0" / "users.cms")
    assert (window.once_per, window.repeats > 0) == (300, True)


def test_a_sketch_is_asked_as_it_was_counted_and_merges_only_with_its_like(tmp_path):
    (tmp_path / "keys").write_text("tea")
    words, prices = (countmin.load(RELEASED / "0.2.0" / f"{name}.cms") for name in ("words", "prices"))
    assert [found.key for found in words.look_up("don't")] == ["don", "t"]
    assert prices.look_up("❤\ufe0f")[0].key == "❤\ufe0f"
    words.merge(words.copy())
    newer = words.empty_like()
    newer.rules = Rules()
    newer.update(countmin.read(tmp_path / "keys", words=True))
    with pytest.raises(countmin.IncompatibleSketchError, match="count both again"):
        words.merge(newer)


def test_what_release_0_3_pickled_still_loads():
    """Each class is where those pickles look for it, and takes the attributes that it had then."""
    found = pickle.loads((RELEASED / "0.3.0" / "objects.pickle").read_bytes())
    assert found["window"].most_common() == [("tea", 2)]
    assert (found["top"], found["top"].total, found["top"].remarks) == ([("tea", 2, 2, True)], 2, ())
    assert (found["changes"].after_total, found["series"][-1].count, found["rules"].normalize) == (2, 2, True)
    assert [type(error) for error in found["errors"]] == [countmin.InputError, countmin.OptionError]
    assert repr(found["client"]) == "Client('http://localhost:1', board='old')"
    assert [kind.__name__ for kind in found["classes"] if getattr(countmin, kind.__name__) is not kind] == []
    assert len(found["classes"]) > 25
    assert (found["alarms"].fresh(), [surge[0] for surge in found["alarms"].raised]) == ([], ["flood"])
