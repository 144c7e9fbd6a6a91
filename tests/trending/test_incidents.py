"""What should wake someone and what should not, at several sizes of traffic and lengths of bucket."""

import pytest
from incidents import Traffic, climb
from streams import NOON

from countmin import Alarms, Ending, Trending

DAY = 86400
MIDNIGHT = NOON - DAY // 2


class Watched:
    """A window of 60 buckets whose alarms are taken after each bucket, as (key, number of the bucket)."""

    def __init__(self, bucket, memory="8MiB"):
        self.window, self.bucket, self.number = Trending(60 * bucket, bucket, memory), bucket, 0
        self.alarms, self.spikes, self.ended = Alarms(self.window, total=True), [], []

    def start_of(self, number):
        return MIDNIGHT + number * self.bucket

    def play(self, buckets):
        for counts in buckets:
            self.window.advance(self.start_of(self.number))
            self.window.update(counts, at=self.start_of(self.number))
            self.spikes += self.alarms.fresh()
            self.ended += self.alarms.ended()
            self.number += 1
        return [(spike.key, round((spike.since - MIDNIGHT) / self.bucket)) for spike in self.spikes]


@pytest.fixture(params=[(1, 600), (1, 600_000), (60, 6000), (300, 600), (300, 60_000)], ids=str)
def sizes(request):
    """The seconds of a bucket, and its events."""
    return request.param


@pytest.fixture
def watched(sizes):
    return Watched(sizes[0])


@pytest.fixture
def traffic(sizes):
    return Traffic(sizes[1], seed=sizes[0])


@pytest.mark.parametrize("usual", [20, 2000])
@pytest.mark.parametrize(("factor", "buckets"), [(250, 30), (10, 60), (20, 120)])
def test_a_climb_raises_one_alarm_by_five_times_the_usual_count(watched, traffic, usual, factor, buckets):
    means = [usual] * 70 + climb(usual, factor, buckets)
    ((key, number),) = watched.play(traffic.course(means))
    assert (key, usual < means[number] <= 5 * usual) == ("k", True)


@pytest.mark.parametrize("lead_in", [10, 60])
@pytest.mark.parametrize(("usual", "flood"), [(30, 180), (30, 100_000), (3000, 9000)])
def test_a_second_flood_raises_a_second_alarm(watched, traffic, usual, flood, lead_in):
    means = [usual] * lead_in + ([flood] * 4 + [usual] * 4) * 2
    assert watched.play(traffic.course(means)) == [("k", lead_in), ("k", lead_in + 8)]


@pytest.mark.parametrize("flood", [300, 3000, 3_000_000])
def test_floods_of_a_key_do_not_hide_a_surge_of_all_traffic_or_blame_others(watched, traffic, flood):
    buckets = [traffic.bucket(0.1, k=3), *traffic.course([30] * 9 + ([flood] * 2 + [30] * 5) * 2)]
    buckets += [traffic.bucket(3, k=90) for _ in range(70)]
    assert watched.play(buckets) == [("k", 10), ("k", 17), (None, 24)]


@pytest.mark.parametrize("silent", [(), (100,), (100, 101, 102, 103)])
def test_a_long_flood_is_one_surge_with_its_true_end(watched, traffic, silent):
    buckets = traffic.course([30] * 20 + [400] * 180 + [30] * 5)
    assert watched.play({} if number in silent else counts for number, counts in enumerate(buckets)) == [("k", 20)]
    since, end = watched.start_of(20), watched.start_of(200)
    assert watched.ended == [Ending("k", since, end, False)]
    assert [(surge.since, surge.end) for surge in watched.window.surges()] == [(since, end)]


@pytest.mark.parametrize("silence", [20, 40, 54, 70, 480])
def test_ordinary_traffic_after_a_silence_raises_none(watched, traffic, silence):
    buckets = [*traffic.course([30] * 60), *[{}] * silence, traffic.bucket(0.05), *traffic.course([30] * 20)]
    assert watched.play(buckets) == []


@pytest.mark.parametrize(("bucket", "rate"), [(60, 60), (300, 6000), (900, 600_000), (7200, 6000)])
def test_a_key_that_is_busy_every_day_raises_none_from_the_third(bucket, rate):
    watched, traffic, a_day = Watched(bucket), Traffic(rate), DAY // bucket
    day = [400 if 9 <= 24 * number / a_day < 17 else 2 for number in range(a_day)]
    assert all(key == "k" and number < 2 * a_day for key, number in watched.play(traffic.course(day * 4)))
    raised = watched.play(traffic.course([2] * (a_day // 2) + [4000]))
    assert raised[-1] == ("k", 4 * a_day + a_day // 2)


@pytest.mark.parametrize("flood", [6000, 60_000, 6_000_000])
def test_a_flood_moves_no_other_keys_expectation(watched, traffic, flood):
    watched.play([traffic.bucket(k=2, flood=30) for _ in range(55)])
    watched.play([traffic.bucket(k=200, flood=flood) for _ in range(5)])
    rising = {riser.key: riser.expected for riser in watched.window.rising()}
    spiking = {spike.key: spike.expected for spike in watched.window.spikes()}
    assert (rising.keys(), spiking.keys()) == ({"k", "flood"},) * 2
    # The mean of 55 counts of 2 is within 30% at three standard deviations, and the leaders' rise within 10%.
    assert (rising["k"], spiking["k"]) == (pytest.approx(10, rel=0.4), pytest.approx(2, rel=0.4))


def test_steady_keys_are_never_rising(watched, traffic):
    watched.play(traffic.course([30] * 20))
    for number in range(20, 60):
        for part in (0.01, 0.09, 0.9):
            watched.window.update(traffic.bucket(part), at=watched.start_of(number))
            assert watched.window.rising() == watched.window.rising(last=watched.bucket) == []


def test_a_key_at_twice_its_rate_rises_steadily_while_a_bucket_fills(watched, traffic):
    watched.play(traffic.course([300] * 60 + [600] * 4))
    for part in (0.02, 0.03, 0.05, 0.2, 0.3, 0.4):
        watched.window.update(traffic.bucket(part, k=600 * part), at=watched.start_of(64))
        (riser,) = watched.window.rising()
        assert (riser.key, riser.count / riser.expected) == ("k", pytest.approx(2, rel=0.15))


@pytest.mark.parametrize("memory", ["128KiB", "512KiB"])
def test_collisions_raise_no_alarm(memory):
    watched, traffic = Watched(900, memory), Traffic(60_000)
    assert watched.play(traffic.bucket() for _ in range(4 * 96)) == []
    assert watched.window.stats()["floor"] > 0


@pytest.mark.parametrize("unit", [1, 100, 50_000])
def test_a_flood_of_weighted_events_raises_one_alarm_in_any_unit(unit):
    buckets = Traffic().course([30] * 60 + [400] * 3)
    assert Watched(60).play({key: unit * count for key, count in counts.items()} for counts in buckets) == [("k", 60)]
