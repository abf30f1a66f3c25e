import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from labdpd.bench.codes import BenchCode
from labdpd.bench.safety import lock
from labdpd.bench.safety.lock import BenchLock, SupervisorLock, Takeover, get_lock_directory
from labdpd.core.errors import BenchFault


@pytest.fixture(autouse=True)
def lock_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "get_lock_directory", lambda: tmp_path / "locks")
    return tmp_path / "locks"


def acquire_and_release(key):
    with BenchLock() as bench_lock:
        bench_lock.acquire_key(key, "ADDRESS")
        return bench_lock.is_revoked()


def test_lock_directory_is_independent_of_temporary_directory(tmp_path, monkeypatch):
    expected = get_lock_directory()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert get_lock_directory() == expected


@pytest.mark.skipif(sys.platform == "win32", reason="requires POSIX permissions")
def test_lock_files_are_writable_for_every_user(lock_directory):
    acquire_and_release("a")
    assert stat.S_IMODE(lock_directory.stat().st_mode) == 0o777
    assert {stat.S_IMODE(path.stat().st_mode) for path in lock_directory.iterdir()} == {0o666}


def test_lock_excludes_second_owner_until_released():
    with BenchLock() as owner:
        owner.acquire_key("a", "ADDRESS")
        owner.acquire_key("a", "ADDRESS")
        assert acquire_and_release("b") is False
        with pytest.raises(BenchFault) as raised:
            acquire_and_release("a")
    assert raised.value.code == BenchCode.BENCH_LOCKED
    assert acquire_and_release("a") is False


def test_takeover_revokes_only_present_owner_of_its_keys():
    with BenchLock() as first, BenchLock() as second:
        first.acquire_key("a", "ADDRESS")
        second.acquire_key("b", "ADDRESS")
        with Takeover() as takeover:
            takeover.acquire_keys(["a"])
        assert (first.is_revoked(), second.is_revoked()) == (True, False)
    assert acquire_and_release("a") is False


@pytest.mark.parametrize("holder_type", [Takeover, SupervisorLock])
def test_new_owner_waits_for_takeover_and_supervisor(holder_type):
    with ThreadPoolExecutor(1) as executor:
        with holder_type() as holder:
            holder.acquire_keys(["a"])
            future = executor.submit(acquire_and_release, "a")
            assert wait([future], timeout=0.1).not_done
        assert future.result() is False


def test_takeover_proceeds_when_earlier_takeover_is_stuck(monkeypatch):
    monkeypatch.setattr(lock, "SHUTDOWN_WAIT_TIMEOUT_S", 0.05)
    with Takeover() as stuck, Takeover() as takeover:
        stuck.acquire_keys(["a"])
        takeover.acquire_keys(["a"])
        assert takeover.keys == ["a"]


def test_unusable_lock_directory_refuses_owner_but_not_takeover(lock_directory):
    lock_directory.touch()
    with pytest.raises(BenchFault) as raised:
        acquire_and_release("a")
    assert raised.value.code == BenchCode.BENCH_LOCKED
    with Takeover() as takeover:
        takeover.acquire_keys(["a"])
        assert takeover.keys == ["a"]
