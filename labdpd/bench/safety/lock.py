"""Exclusive access to instruments among the labdpd processes of all users of a computer.

Each instrument key has these files. The operating system releases a lock when its process ends for any reason.

| Suffix | Meaning |
|---|---|
| `owner` | Locked by the run that operates the instrument |
| `supervisor` | Locked by that run's supervisor, so that no new run starts between a crash and the shutdown |
| `shutdown` | Locked during a takeover, which is a shutdown by `safe-off` or by the supervisor |
| `generation` | Its size counts the takeovers. An owner that sees it change has lost the instrument |
"""

import hashlib
import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from labdpd.bench.codes import BenchCode
from labdpd.core.errors import BenchFault

# Above the duration of a shutdown in which the drain does not discharge and one instrument times out.
SHUTDOWN_WAIT_TIMEOUT_S = 45.0
LOCK_POLL_INTERVAL_S = 0.02
_SHARED_FILE_MODE = 0o666
_SHARED_DIRECTORY_MODE = 0o777  # not sticky: Linux would then refuse to open another user's file with O_CREAT


def get_lock_directory() -> Path:
    """Return the directory of the lock files. The temporary directory would be per user on Windows and macOS."""
    if sys.platform == "win32":
        return Path(os.environ.get("PUBLIC", r"C:\Users\Public"), "labdpd-locks")
    return Path("/tmp/labdpd-locks")


class _LockSet:
    """File locks that are released together, when the `with` block ends."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()


class BenchLock(_LockSet):
    """The ownership of instruments by one run.

    Attributes:
        keys: The keys of the locked instruments, in the order of acquisition.
    """

    def __init__(self) -> None:
        super().__init__()
        self._generations_by_descriptor: dict[int, int] = {}

    def acquire_key(self, key: str, address: str) -> None:
        """Lock the instrument `key` at `address`, after any takeover or supervisor of an earlier run has finished.

        Raises:
            BenchFault: If another process holds the instrument, or the lock directory is not writable.
        """
        if key in self.keys:
            return
        try:
            self._stack.enter_context(_create_lock(key, "owner", 0))
            with (
                _create_lock(key, "supervisor", SHUTDOWN_WAIT_TIMEOUT_S),
                _create_lock(key, "shutdown", SHUTDOWN_WAIT_TIMEOUT_S),
            ):
                descriptor = _open_generation_file(key)
                self._stack.callback(os.close, descriptor)
                self._stack.callback(self._generations_by_descriptor.pop, descriptor)
                self._generations_by_descriptor[descriptor] = os.fstat(descriptor).st_size
        except TimeoutError as error:
            raise BenchFault(
                f"Another labdpd process is using {address}. Wait for it, or stop it with Ctrl-C or `labdpd safe-off`, "
                "which shut the bench down. No setting was changed.",
                code=BenchCode.BENCH_LOCKED,
            ) from error
        except OSError as error:
            raise BenchFault(
                f"Cannot lock {address} in {get_lock_directory()}: {error.strerror}. Make that directory writable for "
                "every user. No setting was changed.",
                code=BenchCode.BENCH_LOCKED,
            ) from error
        self.keys.append(key)

    def is_revoked(self) -> bool:
        """Return whether a takeover of one of the instruments has begun since it was locked."""
        generations = self._generations_by_descriptor.copy()
        return any(os.fstat(descriptor).st_size != generation for descriptor, generation in generations.items())


class Takeover(_LockSet):
    """The right to shut instruments down, whoever owns them. No error of the file system prevents it."""

    def acquire_keys(self, keys: Iterable[str]) -> None:
        """Wait for any other takeover of the instruments `keys`, and revoke the locks of their owners.

        To prevent a deadlock, every caller uses one order: sorted address keys, then identity keys by role.
        """
        deadline_s = time.monotonic() + SHUTDOWN_WAIT_TIMEOUT_S
        for key in keys:
            if key in self.keys:
                continue
            self.keys.append(key)
            with suppress(OSError):  # includes TimeoutError
                self._stack.enter_context(_create_lock(key, "shutdown", max(deadline_s - time.monotonic(), 0)))
            with suppress(OSError), open(_open_generation_file(key), "r+b") as file:
                file.truncate(os.fstat(file.fileno()).st_size + 1)  # a sparse extension succeeds on a full disk


class SupervisorLock(_LockSet):
    """Keeps new runs waiting while a supervisor exists."""

    def acquire_keys(self, keys: Iterable[str]) -> None:
        """Lock the instruments `keys`, which the supervised run owns."""
        for key in keys:
            self._stack.enter_context(_create_lock(key, "supervisor", SHUTDOWN_WAIT_TIMEOUT_S))
            self.keys.append(key)


def _create_lock(key: str, suffix: str, timeout_s: float) -> FileLock:
    path = _prepare_path(key, suffix)
    return FileLock(path, timeout_s, _SHARED_FILE_MODE, thread_local=False, poll_interval=LOCK_POLL_INTERVAL_S)


def _open_generation_file(key: str) -> int:
    path = _prepare_path(key, "generation")
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), _SHARED_FILE_MODE)
    with suppress(PermissionError):  # the file belongs to another user, who has set its mode
        os.fchmod(descriptor, _SHARED_FILE_MODE)
    return descriptor


def _prepare_path(key: str, suffix: str) -> Path:
    """Return the path of a file of the instrument `key`, and create its directory."""
    directory = get_lock_directory()
    with suppress(FileExistsError):
        directory.mkdir()
        directory.chmod(_SHARED_DIRECTORY_MODE)
    return directory / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.{suffix}"
