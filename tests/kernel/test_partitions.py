import heapq
import itertools

from hypothesis import given
from hypothesis import strategies as st

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.order.partitions import Sequel, earlier_of, gather, interleave

MESSAGE = st.tuples(st.integers(0, 9), st.integers(1, 3))  # its time, and how many rows it has
PARTITION = st.tuples(st.lists(st.lists(MESSAGE, min_size=1, max_size=4), min_size=1, max_size=3), st.booleans())


@given(st.lists(PARTITION, min_size=1, max_size=5), st.integers(1, 40))
def test_a_merge_takes_the_earliest_head_until_a_partition_has_unread_rows(partitions, most):
    runs, names, streams, offsets = [], [], [], itertools.count()
    for held, has_unread in partitions:
        streams.append([])
        for number, messages in enumerate(held, 1):
            rows = [(time, offset) for (time, n), offset in zip(messages, offsets, strict=False) for _ in range(n)]
            last = Sequel.UNREAD_ROWS if has_unread else Sequel.NOTHING
            runs.append((*map(Numbers.of, zip(*rows, strict=True)), 0, Sequel.NEXT_RUN if number < len(held) else last))
            names.append(Texts.of(b"%d" % offset for _, offset in rows))
            streams[-1] += rows
    before_unread = {stream[-1][1] for stream, (_, has_unread) in zip(streams, partitions, strict=True) if has_unread}
    expected = []
    for offset, rows in itertools.groupby(offset for _, offset in heapq.merge(*streams, key=lambda row: row[0])):
        expected += rows
        if len(expected) >= most or offset in before_unread:
            break

    order, taken = interleave(runs, most)
    assert list(gather([run[1] for run in runs], [0] * len(runs), order)) == expected
    assert list(map(int, gather(names, [0] * len(runs), order))) == expected
    assert taken == [list(order).count(run) for run in range(len(runs))]


def test_the_earlier_time_is_the_own_one_where_the_other_is_missing():
    assert list(earlier_of(Numbers.of([5, 5, 5]), Numbers.of([3, 7, None]))) == [3, 5, 5]
