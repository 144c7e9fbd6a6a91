"""A clock that is wrong for a moment moves nothing."""

import pytest

from countmin import History, Trending

WEEK = 7 * 86400


@pytest.mark.parametrize("error", [WEEK + 86400, -WEEK - 86400, 3600])
def test_a_passing_error_loses_nothing(machine, error, caplog, tmp_path):
    window, history = Trending("1h", memory="256KiB"), History(tmp_path, keep="2d")
    for machine.error in (0, error, error, 0):
        machine.now += 1
        window.add("tea")
        history.add("tea")
        assert window.end == machine.now // 60 * 60 + 60
    assert (window["tea"], history["tea"]) == (4, 4)
    assert ["has stepped" in caplog.messages[0], "is back" in caplog.messages[1]] == [True, True]


def test_a_step_that_lasts_is_followed(machine, caplog):
    window = Trending("1h", memory="256KiB")
    window.add("tea")
    machine.error = -WEEK
    for passed, is_followed in ((1, False), (179, False), (1, True)):
        machine.now += passed
        assert (window["tea"], window.end < machine.now) == (1, is_followed)
    assert caplog.messages[-1] == "windows now follow the machine's clock, which has stepped back by 7d"
