import bz2
import gzip
import importlib
import io
import lzma
import random
import tarfile
import zipfile
from collections import Counter
from itertools import pairwise

import pytest
from fuzzing import rounds

from countmin import InputError
from countmin.readers.archives import COMPRESSIONS
from countmin.readers.blocks import MAX_RECORD, read_blocks
from countmin.readers.source import CHUNK, Source

ZSTD = COMPRESSIONS[-1].module
ARCHIVES = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": importlib.import_module(ZSTD)}


@pytest.mark.parametrize("text", ["a\nb\na\n", "a\nb\na", "\ufeffa\r\nb\r\na\r\n", "a\rb\ra\r", "\na\n\n\nb\na\n\n"])
def test_lines_as_they_come(read, text):
    assert read({"keys.txt": text}, strict=True).counts == {"a": 2, "b": 1}


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_archives_of_several_members_are_found_by_content(read, suffix):
    packed = ARCHIVES[suffix].compress(b"a\nb\n") + ARCHIVES[suffix].compress(b"a\n")
    assert read({"keys": packed}).counts == {"a": 2, "b": 1}


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_a_truncated_archive_is_an_error(read, suffix):
    packed = ARCHIVES[suffix].compress("".join(f"{n}\n" for n in range(5000)).encode())
    for size in (0, 1, 5, 12, len(packed) // 2, len(packed) - 1):
        with pytest.raises(InputError, match="truncated"):
            read({f"keys.{suffix}": packed[:size]})


def test_a_damaged_archive_is_an_error(read):
    packed = bytearray(gzip.compress(b"a\n" * 1000))
    packed[-6] ^= 1
    with pytest.raises(InputError, match="damaged"):
        read({"keys.gz": bytes(packed)})


@pytest.mark.parametrize("suffix", ARCHIVES)
def test_no_bytes_of_an_archive_are_left_unread(read, suffix):
    stream = ARCHIVES[suffix].compress((b"a" * (CHUNK // 512) + b"\n") * 1000)  # more than one chunk from one read
    for padding in (0, 4, CHUNK):
        assert read({"keys": (stream + bytes(padding)) * 3}).counts == {"a" * (CHUNK // 512): 3000}
    for rest in (b"?" + stream[1:], b"more text after it\n"):
        with pytest.raises(InputError, match="damaged"):
            read({"keys": stream + rest})


def test_zstd_with_its_longest_window(read):
    zstd = ARCHIVES["zst"]
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    assert read({"keys": packer.compress(b"a\n") + packer.flush()}).counts == {"a": 1}


def test_an_archive_of_files_is_refused_for_what_it_is(read):
    with tarfile.open(fileobj=(tar := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("keys"))
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("keys", "a\n")
    for name, content in (("tar", tar), ("zip", zipped)):
        with pytest.raises(InputError, match=f"is a {name} archive"):
            read({"keys": content.getvalue()})


def test_a_folder_stands_for_its_files_and_its_parts_are_columns(read):
    files = {"out/day=1/city=S%C3%A3o/a.csv": "k\nx\nx\n", "out/day=2/city=Oslo/a.csv": "k\ny\n", "out/_SUCCESS": ""}
    read(files | {"out/.a.csv.crc": "\0"})  # writes them
    assert read({"out": None}, "k").counts == {"x": 2, "y": 1}
    assert read({"out": None}, "city", "k", where="day<2").counts == {"São\tx": 2}
    assert read({"out": None}, "day").counts == {"1": 2, "2": 1}


def test_a_folder_counts_each_file_once_and_takes_no_column_from_above(read, tmp_path):
    read({"env=prod/logs/2025/a.csv": "env\ndev\n"})
    (tmp_path / "env=prod/logs/latest").symlink_to("2025")
    assert read({"env=prod/logs": None}, "env").counts == {"dev": 1}


def test_text_that_starts_like_an_archive_is_text(read):
    assert read({"a": "BZh91\n", "b": "PAR1\n"}).counts == {"BZh91": 1, "PAR1": 1}


def test_stray_bytes_are_counted_as_they_are(read):
    assert read({"keys": b"a\n\xff\na"}).counts == {"a": 2, "\udcff": 1}
    assert read({"keys": b"tea\n" * 20 + b"caf\xe9\n" * 10}).counts == {"tea": 20, "caf\udce9": 10}


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le", "utf-32", "shift_jis"])
def test_other_encodings_are_read_when_named(read, encoding):
    files = {"log.csv": "id,query\n1,北京天気\n2,weather\n3,北京天気\n".encode(encoding)}
    assert read(files, "query", encoding=encoding).counts == {"北京天気": 2, "weather": 1}


def test_chinese_across_many_chunks_is_utf8(read):
    assert read({"keys": "北京天气预报\n" * 100_000}).counts == {"北京天气预报": 100_000}


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_a_record_may_be_1_mib_and_no_longer(tmp_path, ending):
    path = tmp_path / "keys"
    path.write_bytes(b"a\n" + b"x" * MAX_RECORD + ending.encode())
    assert b"".join(block.data for block in read_blocks(Source(str(path)), None)) == path.read_bytes()
    path.write_bytes(b"a\n" + b"x" * (MAX_RECORD + 1) + ending.encode())
    with pytest.raises(InputError, match=r"line 2: .*1 MiB"):
        list(read_blocks(Source(str(path)), None))


def test_turns_do_not_depend_on_the_sizes_of_reads(tmp_path, monkeypatch):
    rng = random.Random(1)
    data = b"".join(b"%d\n" % rng.getrandbits(40) for _ in range(CHUNK // 3))
    (tmp_path / "keys").write_bytes(data)
    source = Source(str(tmp_path / "keys"))

    def turns():
        found = Counter()
        for block in read_blocks(source, None):
            found[block.turn] += len(block.data)
        return found

    whole = turns()
    cuts = [0, *sorted(rng.sample(range(len(data)), 300)), len(data)]
    monkeypatch.setattr(source, "chunks", lambda: (data[a:b] for a, b in pairwise(cuts)))
    assert len(whole) > 3
    assert turns() == whole


def text_in_pieces(tmp_path, monkeypatch, data, size):
    (tmp_path / "keys").touch()
    source = Source(str(tmp_path / "keys"))
    monkeypatch.setattr(source, "chunks", lambda: (data[at : at + size] for at in range(0, len(data), size)))
    return b"".join(block.data for block in read_blocks(source, None))


def test_line_endings_do_not_depend_on_how_the_bytes_arrive(tmp_path, monkeypatch):
    assert text_in_pieces(tmp_path, monkeypatch, b"aaa\rb c\nd\n", 5) == b"aaa\rb c\nd\n"
    for rng in rounds(300):
        data = bytes(rng.choices(b"a\r\n\0", [4, 3, 1, 1], k=rng.randrange(12)))
        meant = (data if b"\n" in data else data.replace(b"\r", b"\n")).lstrip(b"\0")
        assert text_in_pieces(tmp_path, monkeypatch, data, rng.randint(1, 12)) == meant, data


@pytest.mark.parametrize("size", [1000, MAX_RECORD, MAX_RECORD + 2, 2 * MAX_RECORD])
def test_a_line_feed_past_the_first_mib_changes_no_earlier_line(tmp_path, monkeypatch, size):
    data = b"a\r" * (MAX_RECORD // 2 + 1) + b"\nb\n"
    assert text_in_pieces(tmp_path, monkeypatch, data, size) == b"a\n" * (MAX_RECORD // 2 + 1) + b"b\n"


@pytest.mark.parametrize("hole", [1, 4096, 2 * CHUNK + 7])
def test_the_hole_that_truncation_leaves_is_no_part_of_a_row(read, hole):
    files = {"a.log": b"tea\n", "b.csv": b"k\ntea\n"}
    files = {name: bytes(hole) + text for name, text in files.items()}
    files |= {"c.gz": gzip.compress(files["a.log"]), "d.log": bytes(hole)}
    assert read(files, strict=True).counts == {"tea": 3}
    assert read({"t.jsonl": bytes(hole) + b'{"k":"tea"}'}, "k", strict=True).counts == {"tea": 1}
    assert read({"t": bytes(2 * hole) + "tea".encode("utf-16-be")}, encoding="utf-16-be").counts == {"tea": 1}


def test_a_second_pass_stops_where_the_first_did(tmp_path):
    path = tmp_path / "growing.log"
    path.write_bytes(b"a\nb\n")
    source = Source(str(path))
    first = b"".join(source.chunks())
    path.write_bytes(b"a\nb\nc\n")
    assert b"".join(source.chunks()) == first == b"a\nb\n"
