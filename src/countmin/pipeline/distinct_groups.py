"""The keys with the most distinct values, within each group of some rows."""

from typing import NamedTuple

from countmin._kernel.columns.texts import Texts
from countmin._kernel.leaders.groups import GROUP_LIMIT
from countmin._kernel.leaders.pair_groups import leaders_by_group
from countmin._kernel.scan.keys import join
from countmin.errors import OptionError, TooManyGroupsError
from countmin.keys.compound import split_key
from countmin.pipeline.counting import advice_on_groups, count_batch
from countmin.pipeline.remarks import remark_on_encoding, remark_on_groups
from countmin.pipeline.rows import Rows
from countmin.readers.batch import Batch, Role
from countmin.sketches import checks
from countmin.sketches.distinct import DistinctRanking, TopDistinct
from countmin.sketches.ruled import as_text
from countmin.text.messages import option


class DistinctGroup(NamedTuple):
    """A group, its number of distinct pairs, whether that is exact, and its leading keys."""

    name: str
    total: int
    total_exact: bool
    entries: DistinctRanking


class _PairsOfAllGroups(TopDistinct):
    """One sample for the pairs of all groups. Each of its keys is a compound of a group's name and a key."""

    def by_group(self, n: int) -> dict[str, tuple[int, DistinctRanking]]:
        """Return the number of pairs and the `n` leading keys of each group that is in the sample."""
        lists = {}
        with self._lock:
            _, too_long = self._sink.leaders(0, self._kind)
            ranked = self._ranker(n, risk=0.01, too_long=too_long)
            for name, (pairs, best) in leaders_by_group(self._sink, n).items():
                entries = ranked(best)
                entries[:] = (entry._replace(key=split_key(str(entry.key))[1]) for entry in entries)
                lists[split_key(as_text(name))[0]] = self._sink.scaled(pairs), entries
        return lists


def distinct_by_group(rows: Rows, n: int = 10, *, memory: int | str | None = None) -> list[DistinctGroup]:
    """The `n` leading keys of each group, for rows that were read with `distinct` and `by`. The largest group is first.

    The groups share one TopDistinct of this `memory`. All their intervals hold together, with a confidence of 99%.
    """
    if rows.options.by is None or rows.options.distinct is None:
        raise OptionError(f"name the columns of the values and the groups with {option('distinct')} and {option('by')}")
    n = checks.list_length(n)
    sample = _PairsOfAllGroups(memory=memory)
    current = rows.start()
    names: set[bytes] = set()  # a small group may have no pair in the sample
    with advice_on_groups(rows.options):
        for batch, found in filter(None, current.as_read(_with_group_in_key)):
            names.update(found)
            if len(names) > GROUP_LIMIT:
                raise TooManyGroupsError(f"there are more than {GROUP_LIMIT:,} groups, which is the limit")
            count_batch(sample, batch)
    current.finish()

    lists = sample.by_group(n)
    # The group of a key that is too long to keep is not known, so the totals lack its pairs.
    are_exact = sample.exact and sum(total for total, _ in lists.values()) == sample.total
    for name in set(map(as_text, names)) - lists.keys():
        nothing = DistinctRanking()
        nothing.exact = sample.exact
        nothing.complete = False
        lists[name] = 0, nothing
    remark_on_encoding(current.reader, {str(entry.key) for _, entries in lists.values() for entry in entries})
    remark_on_groups(current.reader, list(lists))
    groups = (DistinctGroup(name, total, are_exact, entries) for name, (total, entries) in lists.items())
    return sorted(groups, key=lambda group: (-group.total, group.name))


def _with_group_in_key(batch: Batch, lane: int) -> tuple[Batch, Texts]:
    """Put each row's group in front of its key. Also return the names of the batch's groups."""
    groups = batch.texts(Role.GROUP)
    keys = join((groups, batch.texts(Role.KEY)), ord("\t"))
    return batch.only(Role.USER).with_column(Role.KEY, keys), groups.distinct()[0]
