"""What the system is asked to do for a sync. macOS is played by a stand-in for its one call."""

import errno
import fcntl
import os
import stat
import sys

import pytest

from countmin.storage import atomic_write

FULL_SYNC = 51  # its number on macOS


@pytest.fixture
def on_macos(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", FULL_SYNC, raising=False)
    return lambda call: monkeypatch.setattr(fcntl, "fcntl", call)


def failing_with(number):
    def fail(*_):
        raise OSError(number, os.strerror(number))

    return fail


def test_macos_is_asked_to_empty_the_drives_cache_for_a_file_and_then_its_folder(on_macos, tmp_path):
    asked = []
    on_macos(lambda descriptor, command: asked.append((stat.S_IFMT(os.fstat(descriptor).st_mode), command)))
    with atomic_write(tmp_path / "file") as file:
        file.write(b"kept")
    assert asked == [(stat.S_IFREG, FULL_SYNC), (stat.S_IFDIR, FULL_SYNC)]


def test_a_network_share_can_be_written_to_and_a_failing_drive_cannot(on_macos, tmp_path):
    on_macos(failing_with(errno.ENOTSUP))
    with atomic_write(tmp_path / "file") as file:
        file.write(b"kept")
    on_macos(failing_with(errno.EIO))
    with pytest.raises(OSError, match="Input/output"), atomic_write(tmp_path / "file") as file:
        file.write(b"lost")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"kept"]
