"""What keeps a replay small beside its window."""

import pyarrow as pa

from countmin.readers import Batch, Reader, ReadOptions, Source
from countmin.readers.backlog import IN_MEMORY, Backlog
from countmin.readers.faults import Place
from countmin.readers.streams import CHUNKS, FIRST_CHUNK, in_small_batches

ROW = "1740002400 abcd\n"


def test_files_that_wait_hold_little_and_those_under_way_share_the_memory(tmp_path):
    (tmp_path / "log").write_text(ROW * 50_000)
    sources = [Source(str(tmp_path / "log"), index) for index in range(2)]
    one, other = in_small_batches(Reader(sources, ReadOptions(keys=("2",), time=("1",)), timed=True)).values()
    sizes = [len(next(stream)) * len(ROW) for stream in (one, other, one, other, one)]
    assert sizes == [FIRST_CHUNK, FIRST_CHUNK, CHUNKS, CHUNKS // 2, CHUNKS // 2]


def test_a_backlog_keeps_its_rows_in_order_and_out_of_memory():
    origin, backlog, before = Place(0, "log", 1), Backlog(), pa.total_allocated_bytes()
    for number in range(100):  # 25 MB, in several files
        columns = (pa.repeat(value, 10_000) for value in (b"key %d" % number, number, float(number)))
        backlog.add(Batch(*columns, origin, origin.after))
    assert pa.total_allocated_bytes() - before < 3 * IN_MEMORY
    for first, end in ((0, 30), (30, 100)):
        assert backlog.first == first
        taken = [(len(batch), batch.keys[-1].as_py(), batch.counts[0].as_py()) for batch in backlog.take(end)]
        assert taken == [(10_000, b"key %d" % number, number) for number in range(first, end)]
    assert (bool(backlog), backlog.nbytes) == (False, 0)
