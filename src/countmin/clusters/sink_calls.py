"""The name under which a window or a history remembers the last batch that a streaming query gave it."""

from typing import NamedTuple


class SinkCall(NamedTuple):
    """One sink is called for one batch, in one run of a query."""

    query: str
    run: str | None
    batch: int
    sink: str

    def entry_in(self, path: str) -> str:
        """Several sinks of one query each have their own, by the order in which a batch calls them."""
        earlier = _latest_calls.get((path, self.query), [])
        calls = [each for each in earlier if (each.run, each.batch) == (self.run, self.batch)]
        if self not in calls:
            calls.append(self)
        _latest_calls[path, self.query] = calls
        place = calls.index(self) + 1
        return self.query if place == 1 else f"{self.query}.{place}"


_latest_calls: dict[tuple[str, str], list[SinkCall]] = {}  # by path and query: those of its latest batch, in order
