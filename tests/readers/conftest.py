from collections import Counter
from types import SimpleNamespace

import pytest

from countmin import TopK
from countmin.readers import Reader, ReadOptions, Source


@pytest.fixture
def read(tmp_path):
    """Write files, read them, and return the exact counts, the times and the notes."""

    def read(files, *keys, **options):
        for name, content in files.items():
            if content is not None:
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        sources = [Source(str(tmp_path / name), index) for index, name in enumerate(files)]
        reader = Reader(sources, ReadOptions(keys=keys, **options))
        sketch, times = TopK(memory="16MiB", signed=True), []
        for piece in reader.pieces():
            for batch in piece.read():
                sketch.update(batch.keys, batch.counts)
                times += [] if batch.times is None else batch.times.to_pylist()
        entries = sketch.top(30_000)
        assert all(entry.lower == entry.count for entry in entries)
        notes = [note.replace(f"{tmp_path}/", "") for note in reader.tally.notes()]
        counts = Counter({entry.key: entry.count for entry in entries})
        return SimpleNamespace(counts=counts, times=times, notes=notes, reader=reader)

    return read
