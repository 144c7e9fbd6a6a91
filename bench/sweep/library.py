"""The calls of each public class, beside the same call of the class that is most like it."""

import contextlib
import pickle
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import countmin
from bench.harness import timed
from bench.server import KEEP, Server
from bench.sweep.gaps import Gap
from bench.sweep.visits import MIDNIGHT, SIZES, visits

ONE_BY_ONE, LOOKED_UP, ASKED_AT_ONCE = 20_000, 100, 10_000
LEFT_OUT = {
    (countmin.TopDistinct, "changes"),  # it refuses
    *((countmin.Client, name) for name in ("rising", "spikes", "surges")),  # the day is too old for its windows
}


class Subject(NamedTuple):
    """A class to time. `batch` and `event` give the column for each argument of `update` and of `add`."""

    new: Callable[[], Any]
    neighbour: str | None
    batch: dict[str, str]
    event: dict[str, str]
    key: str = "page"


def _subjects(folder: Path, url: str) -> dict[str, Subject]:
    def history() -> countmin.History:
        return countmin.History(tempfile.mkdtemp(dir=folder), timezone="UTC")

    def board() -> countmin.Client:
        client = countmin.Client(url, board=Path(tempfile.mkdtemp(dir=folder)).name)
        client.configure(windows=["1d"], keep="36500d", timezone="UTC")
        return client

    day, times = partial(countmin.Trending, "1d"), {"at": "time"}
    people, person = {"at": "time", "users": "user"}, {"at": "time", "user": "user"}
    return {
        "TopK": Subject(countmin.TopK, None, {}, {}),
        "CountMinSketch": Subject(countmin.CountMinSketch, "TopK", {}, {}),
        "CountSketch": Subject(countmin.CountSketch, "CountMinSketch", {}, {}),
        "PrefixSketch": Subject(countmin.PrefixSketch, "CountMinSketch", {}, {}),
        "RangeSketch": Subject(countmin.RangeSketch, "CountMinSketch", {}, {}, key="ip"),
        "MisraGries": Subject(countmin.MisraGries, "TopK", {}, {}),
        "TopGroups": Subject(countmin.TopGroups, "TopK", {"groups": "country"}, {"group": "country"}),
        "TopDistinct": Subject(countmin.TopDistinct, "TopK", {"items": "user"}, {"item": "user"}),
        "Trending": Subject(day, "TopK", times, times),
        "Trending with users": Subject(day, "Trending", people, person),
        "History": Subject(history, "Trending", times, times),
        "History with users": Subject(history, "History", people, person),
        "Client": Subject(board, "History", times, times),
    }


def _questions(keys: list[str], path: Path) -> dict[str, Callable[[Any], object]]:
    """What to ask of a filled object, by the name of the method. One that lacks the method is not asked."""
    few, noon = keys[:LOOKED_UP], MIDNIGHT + 43_200
    return {
        "estimate": lambda it: [it.estimate(key) for key in few],
        "bounds": lambda it: [it.bounds(key) for key in few],
        "frequency": lambda it: [it.frequency(key) for key in few],
        "look_up": lambda it: [it.look_up(key) for key in few],
        "counters": lambda it: [it.counters(key) for key in few],
        "estimate_prefix": lambda it: [it.estimate_prefix(key[:9]) for key in few],
        "estimate_range": lambda it: [it.estimate_range(n << 16, n << 24) for n in range(1, LOOKED_UP)],
        "estimate_many": lambda it: it.estimate_many(keys[:ASKED_AT_ONCE]),
        "top_of": lambda it: it.top_of(keys[:ASKED_AT_ONCE]),
        "top": lambda it: it.top(100),
        "most_common": lambda it: it.most_common(100),
        "changes": lambda it: it.changes(100, since=noon) if hasattr(it, "series") else it.changes(it.copy(), 100),
        "series": lambda it: it.series(keys[0], step="1h", since=MIDNIGHT, until=noon),
        "rankings": lambda it: list(it.rankings(100, step="1h", since=MIDNIGHT, until=noon)),
        "lists": lambda it: it.lists(100, step="1h", since=MIDNIGHT, until=noon),
        "groups": lambda it: it.groups(),
        "rising": lambda it: it.rising(100),
        "spikes": lambda it: it.spikes(),
        "surges": lambda it: it.surges(),
        "quantile": lambda it: it.quantile(0.5),
        "heavy_ranges": lambda it: it.heavy_ranges(0.01),
        "inner_product": lambda it: it.inner_product(it),
        "stats": lambda it: it.stats(),
        "copy": lambda it: it.copy(),
        "__add__": lambda it: it + it,
        "to_bytes": lambda it: pickle.dumps(it),
        "save": lambda it: it.save(path),
        "load": lambda it: it.load(path),
    }


def _flushed(it: Any) -> None:
    if hasattr(it, "flush"):
        it.flush()


def _timings(subject: Subject, rows: int, path: Path) -> Iterator[tuple[str, float]]:
    table = visits(rows)
    keys, events = table[subject.key].to_pylist(), table[:ONE_BY_ONE].to_pylist()
    columns = {name: table[column] for name, column in subject.batch.items()}
    lists = {name: column.to_pylist() for name, column in columns.items()}
    calls = [(event[subject.key], {name: event[column] for name, column in subject.event.items()}) for event in events]
    fills: dict[str, Callable[[Any], object]] = {
        "add": lambda it: [it.add(key, **others) for key, others in calls],
        "update of lists": lambda it: it.update(keys, **lists),
        "update of Arrow": lambda it: it.update(table[subject.key], **columns),
    }
    with contextlib.ExitStack() as stack:
        for name, fill in fills.items():
            it = subject.new()
            stack.callback(getattr(it, "close", lambda: None))
            yield name, timed(lambda _, it=it, fill=fill: (fill(it), _flushed(it)))()
        for name, question in _questions(keys, path).items():
            if hasattr(it, name) and (type(it), name) not in LEFT_OUT:
                yield name, timed(question, lambda: it)()


def gaps() -> Iterator[Gap]:
    warnings.simplefilter("ignore")  # the remarks on periods
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Server(f"{folder}/hot", *KEEP)) as server:
        subjects = _subjects(Path(folder), f"http://localhost:{server.port}")
        for rows in SIZES:
            seconds: dict[str | None, dict[str, float]] = {}
            for name, subject in subjects.items():
                seconds[name] = dict(_timings(subject, rows, Path(folder, "saved.cms")))
                if subject.neighbour:
                    yield from _beside(name, seconds[name], subject.neighbour, seconds[subject.neighbour], rows)


def _beside(name: str, own: dict[str, float], neighbour: str, theirs: dict[str, float], rows: int) -> Iterator[Gap]:
    """A call that the neighbour lacks is set beside the class's own `bounds`."""
    for call, seconds in own.items():
        if call in theirs:
            yield Gap(f"{name}: {call}", rows, seconds, neighbour, theirs[call])
        else:
            yield Gap(f"{name}: {call}", rows, seconds, f"{name}: bounds", own["bounds"])
