"""A file that cannot be trusted is refused when it is opened, and left as it was."""

import errno
import gzip
import os
import resource
import signal
from pathlib import Path

import pytest
from fuzzing import rounds

from countmin import FormatError, Limiter, TopK

SAMPLE = Path(__file__).parent / "format-1.limit.gz"


def opened(path, limit=5, per="1h", memory="64KiB"):
    return Limiter(limit, per, path=path, memory=memory)


def assert_refused(path, message, error=ValueError, **settings):
    before = path.read_bytes() if path.is_file() else None
    with pytest.raises(error, match=message) as raised:
        opened(path, **settings)
    assert str(path) in str(raised.value)
    assert before is None or path.read_bytes() == before


def write_sample(path):
    limiter = opened(path)
    for key, cost in [("ann", 5), ("ann", 2), ("bob", 3), ("a visitor with a long name", 4), ("cleared", 5)]:
        limiter.hit(key, cost)
    limiter.clear("cleared")


@pytest.mark.parametrize("is_new", [False, True])
def test_a_file_of_format_1_opens_whole(path, clock, monkeypatch, is_new):
    monkeypatch.setattr(clock, "monotonic", lambda: 1000.0)
    path.touch(0o600)
    write_sample(path) if is_new else path.write_bytes(gzip.decompress(SAMPLE.read_bytes()))
    limiter = opened(path)
    assert [limiter.hit(key, 0).remaining for key in ("ann", "bob", "cleared", "new")] == [0, 2, 5, 5]
    assert [entry[:2] for entry in limiter.top(3)] == [("ann", 7), ("cleared", 5), ("a visitor with a long name", 4)]


@pytest.mark.parametrize("other", [{"limit": 6}, {"per": "1m"}, {"memory": "128KiB"}])
def test_other_settings(path, other):
    opened(path)
    assert_refused(path, "it was made for a limit of 5 per 1h in 64 KiB, not for", **other)


@pytest.mark.parametrize("content", [b"someone's notes", bytes(1 << 16), TopK(memory="2KiB").to_bytes()])
def test_a_foreign_file(path, content):
    path.write_bytes(content)
    assert_refused(path, "not a limiter's file", FormatError)


def test_a_link_or_anything_else_that_is_no_file_of_its_own(path, tmp_path):
    (victim := tmp_path / "victim").touch()
    for make in (path.symlink_to, path.hardlink_to):
        make(victim)
        assert_refused(path, "it is a link")
        path.unlink()
    os.mkfifo(path)
    assert_refused(path, "not a regular file")
    assert_refused(tmp_path, "directory", OSError)
    assert_refused(tmp_path / "missing" / "api.limit", "No such file", OSError)


def test_a_file_whose_seed_others_could_know(path, monkeypatch):
    opened(path)
    path.chmod(0o640)
    assert_refused(path, "other users may read its secret seed")
    path.chmod(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: path.stat().st_uid + 1)
    assert_refused(path, "it belongs to the user")


def test_each_file_has_another_seed(tmp_path):
    paths = [tmp_path / name for name in "ab"]
    assert len({opened(path) and path.read_bytes()[40:48] for path in paths}) == 2


def test_a_file_that_is_cut_short_or_has_a_damaged_header(path):
    opened(path)
    whole = path.read_bytes()
    for damaged in (whole[:20], whole[:-1], whole + b"\0", whole[:41] + bytes([whole[41] ^ 1]) + whole[42:]):
        path.write_bytes(damaged)
        assert_refused(path, "it is damaged", FormatError)


def test_any_other_damage_is_refused_or_does_no_harm_to_the_process(path):
    opens = 0
    for chance in rounds(150):
        path.unlink(missing_ok=True)
        write_sample(path)
        data = bytearray(path.read_bytes())
        used = [place for place in range(96, len(data), 4) if any(data[place : place + 4])]
        for _ in range(chance.choice([1, 5, 50])):
            place, size = (
                chance.choice([chance.choice(used), chance.randrange(96, len(data) - 500)]),
                chance.choice([1, 4]),
            )
            data[place : place + size] = chance.randbytes(size)
        path.write_bytes(data)
        try:
            limiter = opened(path)
        except FormatError:
            continue
        opens += 1
        assert sum(limiter.hit("new").allowed for _ in range(9)) <= 5
        for number in range(300):
            limiter.hit("k" * (number % 40) + str(number))
        limiter.clear("ann")
        assert len(limiter.top(5)) <= 5
    assert opens > 100


def test_a_full_disk_is_an_error_at_once_and_the_next_try_works(path):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, limits[1]))
    try:
        with pytest.raises(OSError, match=path.name) as raised:
            opened(path, memory="2MiB")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (raised.value.errno, path.stat().st_size) == (errno.EFBIG, 0)
    assert opened(path, memory="2MiB").hit("a")


def test_a_file_whose_maker_was_killed_is_made_again(path):
    path.write_bytes(b"countmin is making this file\n" + bytes(5000))
    assert (opened(path).hit("a").remaining, path.stat().st_mode & 0o777) == (4, 0o600)


def test_a_limiter_that_is_dropped_or_refused_keeps_no_file_open(path):
    before = len(os.listdir("/dev/fd"))
    for _ in range(3):
        opened(path)
        Limiter(1, "1m", memory="64KiB")
        assert_refused(path, "it was made for", limit=1)
    assert len(os.listdir("/dev/fd")) == before
