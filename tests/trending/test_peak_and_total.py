"""A surge's peak and total, against the counts that were given."""

import pickle

import pytest
from streams import NOON

from countmin import Alarms, Ending, Surge, Trending

STEADY = {"a": 100, "b": 1000, "c": 10}
SHORT = [700, 5000, 100, 3000]  # with a calm bucket within it
LONG = [700, 9000, *range(2000, 2040)]  # it outlasts a window of ten minutes


def course(surging):
    """Each minute's time and counts."""
    counts = [100] * 10 + surging + [100] * 4
    return [(NOON + 60 * minute, STEADY | {"a": count}) for minute, count in enumerate(counts)]


def new_window():
    return Trending("10m", "1m", "1MiB")


def sizes(surges):
    return [(surge.peak, surge.total) for surge in surges]


@pytest.mark.parametrize("asked_every", [1, 3])
@pytest.mark.parametrize("surging", [SHORT, LONG])
def test_an_ended_surge_has_its_peak_and_total(surging, asked_every):
    window = new_window()
    alarms = Alarms(window)
    for minute, (at, counts) in enumerate(course(surging)):
        window.update(counts, at=at)
        if minute % asked_every == 0:
            alarms.fresh()
    alarms.fresh()
    assert sizes(window.surges()) == sizes(alarms.ended()) == [(max(surging), sum(surging))]


@pytest.mark.parametrize("surging", [SHORT, LONG])
def test_they_hold_through_late_events_and_a_restart_in_every_bucket(surging):
    window = new_window()
    for at, counts in course(surging):
        window.update(counts, at=at)
        window.add("a", 7, at=at - 120)
        window.surges()
        window = Trending.from_bytes(window.to_bytes())
    assert sizes(window.surges()) == [(max(surging) + 7, sum(surging) + 7 * len(surging))]


@pytest.mark.parametrize("surging", [SHORT, LONG])
def test_they_add_up_in_a_merge(surging):
    window = new_window()
    for at, counts in course(surging):
        window.update(counts, at=at)
        window.surges()
    ((peak, total),) = sizes((window + window.copy()).surges())
    assert total == 2 * sum(surging)
    assert peak == (2 if surging is SHORT else 1) * max(surging)  # nobody knows that two peaks that left were one


def test_a_surge_of_all_traffic_has_them_too():
    window = new_window()
    for minute, level in enumerate([1] * 6 + [3, 5]):
        window.update({key: level * count for key, count in STEADY.items()}, at=NOON + 60 * minute)
    assert sizes(window.surges(total=True)) == [(5 * 1110, 8 * 1110)]


def test_a_surge_that_left_the_window_unseen_ends_with_what_was_known_of_it():
    window = new_window()
    alarms = Alarms(window)
    for at, counts in course(SHORT)[:12]:
        window.update(counts, at=at)
        alarms.fresh()
    raised = alarms.raised
    window.advance(NOON + 3600)
    restarted = Alarms(window, raised=raised)
    assert alarms.fresh() == restarted.fresh() == []
    assert (sizes(alarms.ended()), sizes(restarted.ended())) == ([(5000, 5700)], [(None, None)])


@pytest.mark.parametrize(("kind", "items"), [(Ending, ("a", 0, 60, False)), (Surge, ("a", 0, 9, 1, 30, 0, 60, False))])
def test_they_are_no_items_of_the_tuple(kind, items):
    row = kind(*items, peak=9, total=12)
    assert tuple(row) == items
    assert sizes([pickle.loads(pickle.dumps(row)), row._replace(key="b")]) == [(9, 12)] * 2
    assert repr(row).startswith(f"{kind.__name__}(key='a', ")
    assert repr(row).endswith("new_normal=False, peak=9, total=12)")
