"""`countmin top` lists a running limiter's keys."""

import json

import limits
import pytest
from click.testing import CliRunner

import countmin.limits
from countmin import Limiter
from countmin.cli import cli


def top(*arguments):
    return CliRunner().invoke(cli, ["top", *map(str, arguments)])


def test_it_lists_refused_requests_too_and_uses_no_allowance(path):
    limiter = Limiter(3, "3650d", path=path, memory="1MiB")
    for key in ["bot"] * 50 + ["ann", "\x1b[2J"]:
        limiter.hit(key)
    assert top(path, "-n", 1).stdout == "bot\t50\n"
    found = json.loads(top(path, "-o", "json", "--timezone", "UTC").stdout)
    assert (found["total"], [entry["key"] for entry in found["entries"]]) == (52, ["bot", "\x1b[2J", "ann"])
    assert "\x1b[2J" not in top(path, "-o", "table").stdout
    assert limiter.hit("ann").remaining == 1


def test_a_storages_folder_stands_for_its_one_file(tmp_path):
    storage = countmin.limits.Storage(f"countmin://{tmp_path}?memory=64KiB")
    strategy = limits.strategies.FixedWindowRateLimiter(storage)
    strategy.hit(limits.parse("5/year"), "192.0.2.1")
    assert top(tmp_path).stdout == "LIMITER/192.0.2.1/5/1/year\t1\n"
    strategy.hit(limits.parse("5/day"), "192.0.2.1")
    assert f"give one of {tmp_path}/31104000s.limit, {tmp_path}/86400s.limit" in top(tmp_path).stderr


@pytest.mark.parametrize("option", [["--key", "ip"], ["--exact"], ["--prefix", "1"], ["--last", "1h"]])
def test_an_option_for_rows_is_refused(path, option):
    Limiter(3, "1m", path=path, memory="64KiB")
    done = top(path, *option)
    assert (done.exit_code, option[0] in done.stderr) == (2, True)
