"""Simulated searches, for demonstrations: Chinese and English terms, a long Zipf tail, and planted surges."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_LEADERS = (
    "天气预报,weather,世界杯,translate,高铁票,news,人工智能,maps,快递查询,flight status,今日金价,pizza near me,"
    "火锅,exchange rate,电影票房,python tutorial,考研,premier league,新能源汽车,wordle,股票行情,cheap flights,"
    "故宫门票,calculator,红烧肉做法,movie times,演唱会,speed test,地铁线路图,air fryer recipes,春节放假安排,"
    "mortgage rates,大熊猫,crossword,手机推荐,time zone converter,汇率,train tickets,奶茶,basketball scores"
)
# A term of the tail is a place, a subject and an aspect of one language.
_CHINESE = (
    "北京,上海,广州,深圳,成都,杭州,重庆,西安,武汉,南京,苏州,天津,长沙,青岛,厦门,昆明,大理,三亚,哈尔滨,桂林",
    "酒店,美食,房价,地铁,机场,博物馆,大学,医院,夜市,租房,招聘,驾校,健身房,咖啡馆,民宿,温泉,动物园,图书馆,马拉松,音乐节",
    ",推荐,攻略,排名,价格,地址,电话,预约,开放时间,怎么样,哪家好,最新消息,优惠,地图,评价,一日游",
)
_ENGLISH = (
    "london,new york,tokyo,paris,sydney,toronto,berlin,chicago,dublin,seattle,lisbon,boston,rome,austin,oslo,denver,"
    "madrid,seoul,vienna,miami",
    " hotels, restaurants, apartments, parking, airport, museums, jobs, dentist, concerts, bike rental, marathon,"
    " bakery, gyms, coffee, zoo, library, ferry, theatre, schools, farmers market",
    ", today, reviews, prices, map, open now, this weekend, for kids, deals, downtown, tickets, phone number, hours,"
    " ranking, photos, guide",
)
_TAIL_START = 60  # shifts the tail's Zipf law, so that it sets in below the leaders
_LEADERS_SHARE = 0.2


class PlannedSurge(NamedTuple):
    """From `start` for `length` seconds, `term` is searched for on top of the rest, at `share` times their rate."""

    term: str
    start: float
    length: float
    share: float


SURGES = (
    PlannedSurge("台风路径", 14 * 60, 5 * 60, 0.04),
    PlannedSurge("solar eclipse", 29 * 60, 4 * 60, 0.06),
    PlannedSurge("地震最新消息", 44 * 60, 6 * 60, 0.09),
    PlannedSurge("power outage map", 53 * 60, 3 * 60, 0.07),
    PlannedSurge("流星雨几点", 59 * 60, 4 * 60, 0.15),
)


class Simulator:
    """About `rate` searches a second over `terms` distinct terms. The `surges` come again every `period` seconds.

    The leaders' popularity drifts in cycles of `drift` seconds, or else of `period`. The same seed and the same calls
    give the same searches.

    >>> simulator = Simulator(rate=100)
    >>> len(simulator.searches(0, 60)), "台风路径" in simulator.searches(15 * 60, 16 * 60)
    (6000, True)
    """

    def __init__(
        self,
        rate: float = 1000,
        terms: int = 10_000_000,
        surges: Sequence[PlannedSurge] = SURGES,
        period: float = 3600,
        seed: int = 0,
        drift: float | None = None,
    ) -> None:
        self.rate, self.surges, self.period = rate, surges, period
        self._drift = drift or period
        self._random = random.Random(seed)
        self._leaders = _LEADERS.split(",")
        self._phases = [self._random.uniform(0, math.tau) for _ in self._leaders]
        self._phrases = _phrases(self._random)
        self._tail_terms = max(terms - len(self._leaders), 1)
        self._spread = 1 + self._tail_terms / _TAIL_START

    def searches(self, start: float, end: float) -> list[str]:
        """The searches from `start` to `end`, in seconds since the simulation began. They are in no order of time."""
        count = self._round(self.rate * (end - start))
        leading = self._round(count * _LEADERS_SHARE)
        found = self._random.choices(self._leaders, self._popularity((start + end) / 2), k=leading)
        found += self._tail(count - leading)
        for term, amount in self._surging(start, end):
            found += [term] * self._round(amount)
        self._random.shuffle(found)
        return found

    def counts(self, start: float, end: float) -> Counter[str]:
        """How often each term is searched for from `start` to `end`. The work grows with the terms, not the searches.

        >>> counts = Simulator(rate=1000, terms=500).counts(0, 86400)
        >>> len(counts) <= 500 + len(SURGES), round(counts.total() / 86400, -2)
        (True, 1000.0)
        """
        usual = self.rate * (end - start)
        weights = self._popularity((start + end) / 2)
        leading, tail = usual * _LEADERS_SHARE / sum(weights), usual * (1 - _LEADERS_SHARE) / math.log(self._spread)
        means = [(term, leading * weight) for term, weight in zip(self._leaders, weights, strict=True)]
        means += [(self._phrase(rank), tail * math.log1p(1 / (_TAIL_START + rank))) for rank in range(self._tail_terms)]
        counts = Counter[str]()
        for term, mean in [*means, *self._surging(start, end)]:
            counts[term] += max(self._round(self._random.gauss(mean, math.sqrt(mean))), 0)
        return +counts

    def _surging(self, start: float, end: float) -> list[tuple[str, float]]:
        """How many searches to expect of each surge."""
        seconds = [self._surging_until(surge, end) - self._surging_until(surge, start) for surge in self.surges]
        return [(s.term, self.rate * s.share * max(each, 0)) for s, each in zip(self.surges, seconds, strict=True)]

    def _round(self, amount: float) -> int:
        return int(amount + self._random.random())

    def _popularity(self, moment: float) -> list[float]:
        """The leaders' weights. They drift enough to swap neighbours, and too little to be spikes."""
        angle = math.tau * moment / self._drift
        return [(1 + 0.25 * math.sin(angle + phase)) / (rank + 4) for rank, phase in enumerate(self._phases)]

    def _tail(self, count: int) -> list[str]:
        spread, uniform = self._spread, self._random.random
        return [self._phrase(int(_TAIL_START * (spread ** uniform() - 1))) for _ in range(count)]

    def _phrase(self, rank: int) -> str:
        rounds, place = divmod(rank, len(self._phrases))
        return f"{self._phrases[place]} {rounds}" if rounds else self._phrases[place]

    def _surging_until(self, surge: PlannedSurge, moment: float) -> float:
        rounds, into = divmod(moment - surge.start, self.period)
        return (rounds + 1) * surge.length + min(into - surge.length, 0) if rounds >= 0 else 0


def _phrases(chance: random.Random) -> list[str]:
    """Every phrase of both languages, the plainest first."""
    ranked = [
        (bool(aspect), chance.random(), place + subject + aspect)
        for places, subjects, aspects in (_CHINESE, _ENGLISH)
        for place in places.split(",")
        for subject in subjects.split(",")
        for aspect in aspects.split(",")
    ]
    return [phrase for *_, phrase in sorted(ranked)]
