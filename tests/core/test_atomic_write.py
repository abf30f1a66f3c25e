import errno
import os

import pytest

from labdpd.core.atomic_write import open_atomic, write_text_atomic


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "result.json"
    path.write_bytes(b"old")
    return path


def write_and_raise(path, error):
    with open_atomic(path) as file:
        file.write(b"partial")
        raise error


def test_open_atomic_replaces_file_only_at_exit(existing_path):
    with open_atomic(existing_path) as file:
        file.write(b"new")
        file.flush()
        assert existing_path.read_bytes() == b"old"
    assert existing_path.read_bytes() == b"new"
    assert list(existing_path.parent.iterdir()) == [existing_path]


@pytest.mark.parametrize("error_type", [ValueError, KeyboardInterrupt, OSError])
def test_open_atomic_preserves_previous_file_on_exception(existing_path, error_type):
    with pytest.raises(error_type):
        write_and_raise(existing_path, error_type())
    assert existing_path.read_bytes() == b"old"
    assert list(existing_path.parent.iterdir()) == [existing_path]


def test_open_atomic_names_destination_when_disk_is_full(existing_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=existing_path.name) as raised:
        write_text_atomic(existing_path, "new")
    assert (raised.value.errno, raised.value.filename) == (errno.ENOSPC, str(existing_path))
    assert existing_path.read_bytes() == b"old"


def test_open_atomic_names_destination_when_it_is_directory(tmp_path):
    path = tmp_path / "directory"
    path.mkdir()
    with pytest.raises((IsADirectoryError, PermissionError)) as raised:
        write_text_atomic(path, "new")
    assert raised.value.filename == str(path)
    assert list(tmp_path.iterdir()) == [path]


def test_open_atomic_propagates_error_of_another_file(existing_path):
    error = FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), "source.npy")
    with pytest.raises(FileNotFoundError) as raised:
        write_and_raise(existing_path, error)
    assert raised.value is error


def test_open_atomic_uses_default_permissions(existing_path):
    expected_mode = existing_path.stat().st_mode
    write_text_atomic(existing_path, "new")
    assert existing_path.stat().st_mode == expected_mode


def test_write_text_atomic_creates_parent_directories(tmp_path):
    path = tmp_path / "run" / "points" / "0000.json"
    write_text_atomic(path, "{}")
    assert path.read_bytes() == b"{}"


def test_write_text_atomic_writes_utf8_without_newline_translation(existing_path):
    write_text_atomic(existing_path, "5 °C\n\r\n")
    assert existing_path.read_bytes() == b"5 \xc2\xb0C\n\r\n"
