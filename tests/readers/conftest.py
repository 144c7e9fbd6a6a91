from collections import Counter
from types import SimpleNamespace

import pytest

import countmin
from countmin.readers.batch import Role


@pytest.fixture
def read(tmp_path):
    """Write files, read them with `countmin.read`, and return the exact counts, times, notes and account."""

    def read(files, *keys, **keywords):
        for name, content in files.items():
            if content is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        rows = countmin.read([tmp_path / name for name in files], key=keys, **keywords)
        reader, counts, times = rows.start().reader, Counter(), []
        for part in reader.parts():
            reader.account.add(batch := part.read())
            weights = batch.columns.get(Role.COUNT, [1] * batch.size)
            for key, weight in zip(batch.texts(Role.KEY), weights, strict=True):
                counts[key.decode(errors="surrogateescape")] += weight
            times += [time / 1e6 for time in batch.columns.get(Role.TIME, ())]
        notes = [note.replace(f"{tmp_path}/", "") for note in rows.remarks]
        return SimpleNamespace(counts=counts, times=times, notes=notes, account=reader.account, rows=rows)

    return read
