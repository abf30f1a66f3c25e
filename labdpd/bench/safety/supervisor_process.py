"""The main program of the supervisor. `supervisor.py` describes its messages.

It uses the state of the run's process instead of a heartbeat, which a long computation would delay.
"""

import functools
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, TypedDict

from labdpd.bench.safety.lock import SupervisorLock
lazy from labdpd.bench.safety.supervisor_shutdown import SupervisorShutdown

type Cause = Literal["died", "suspended"]

READY_MESSAGE = "ready"
RELEASE_MESSAGE = "release"
POLL_INTERVAL_S = 0.1
# Loading the drivers costs about 0.4 s of CPU. A shorter use of the bench loads them only if it needs the shutdown.
PRELOAD_DELAY_S = 1.0
CONNECTION_TIMEOUT_S = 1.5  # leaves time to switch RF off within 2 s of a suspension
_IGNORED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


class Configuration(TypedDict):
    """The first message.

    Attributes:
        run_pid: The process ID of the run.
        setup: The result of `Setup.to_document`.
        run_path: The absolute path of the run directory, or None.
        has_custom_drivers: Whether to load the drivers before replying, because their import may fail.
    """

    run_pid: int
    setup: dict[str, Any]
    run_path: str | None
    has_custom_drivers: bool


def supervise_run(messages: queue.SimpleQueue[Any], reply_stream: BinaryIO) -> None:
    """Watch the run, and shut its bench down if it dies or is suspended.

    Args:
        messages: The run's messages, followed by None at the end of their stream.
        reply_stream: Receives `READY_MESSAGE`, or the cause of a failure to start.
    """
    configuration: Configuration | None = messages.get()
    if configuration is None:
        return
    run_pid = configuration["run_pid"]
    load_shutdown = functools.cache(lambda: SupervisorShutdown(configuration["setup"], configuration["run_path"]))
    with SupervisorLock() as lock:
        try:
            if configuration["has_custom_drivers"]:
                load_shutdown()
            if (keys := messages.get()) is None:
                return
            lock.acquire_keys(keys)
        except Exception as error:  # noqa: BLE001  # whatever a driver's module raises, the run reports it
            reply_stream.write(" ".join(str(error).split()).encode() + b"\n")
            return
        with suppress(OSError):  # the run may already have died
            reply_stream.write(f"{READY_MESSAGE}\n".encode())
        if _wait_for_failure(messages, run_pid, load_shutdown) == "died":
            load_shutdown().shut_down_bench("died")
        else:
            _shut_down_suspended_run(load_shutdown(), run_pid)


def _shut_down_suspended_run(shutdown: SupervisorShutdown, run_pid: int) -> None:
    """Shut down. Kill the run if an instrument is unreachable, because it may accept only the run's connection."""
    has_killed = threading.Event()

    def kill_run_if_unconnected() -> None:
        if not shutdown.has_connected and is_suspended(run_pid):
            os.kill(run_pid, signal.SIGKILL)
            has_killed.set()

    timer = threading.Timer(CONNECTION_TIMEOUT_S, kill_run_if_unconnected)
    timer.start()
    is_safe = shutdown.shut_down_bench("suspended")
    timer.cancel()
    timer.join()
    if not is_safe and not has_killed.is_set():
        kill_run_if_unconnected()
    if not is_safe and has_killed.is_set():
        shutdown.shut_down_bench("died")


def is_suspended(pid: int) -> bool:
    """Return whether a signal has stopped the process `pid`. Windows has no such state."""
    with suppress(OSError):
        if sys.platform == "linux":
            # The state follows the command name, which is in parentheses and may contain any character.
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] == b"T"
        if os.name == "posix":
            listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, check=False)
            return listing.stdout.strip().startswith(b"T")
    return False


def _wait_for_failure(messages: queue.SimpleQueue[Any], run_pid: int, preload: Callable[[], object]) -> Cause:
    preload_time_s = time.monotonic() + PRELOAD_DELAY_S
    parent_pid, was_suspended = os.getppid(), False
    # A forked child of the run keeps the stream open, so the change of the parent also indicates the run's death.
    while os.getppid() == parent_pid:
        with suppress(queue.Empty):
            messages.get(timeout=POLL_INTERVAL_S)
            break
        is_suspended_now = is_suspended(run_pid)
        if was_suspended and is_suspended_now:  # a profiler stops a process only briefly
            return "suspended"
        was_suspended = is_suspended_now
        if time.monotonic() > preload_time_s:
            preload()
    return "died"


def _read_messages(messages: queue.SimpleQueue[Any]) -> None:
    # Unbuffered, because the interpreter cannot exit while a daemon thread holds the lock of a buffer.
    with suppress(OSError, ValueError), os.fdopen(0, "rb", buffering=0, closefd=False) as stream:
        for message in map(json.loads, stream):
            if message == RELEASE_MESSAGE:
                os._exit(0)  # immediately, also during an import, because the run waits
            messages.put(message)
    messages.put(None)


def main() -> None:
    """Supervise the process that is connected to the standard streams."""
    # A service manager signals every process. The run then shuts the bench down, and is supervised until it has.
    for name in _IGNORED_SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_read_messages, args=[messages], daemon=True).start()
    with os.fdopen(os.dup(1), "wb", buffering=0) as reply_stream, Path(os.devnull).open("wb") as null_file:
        os.dup2(null_file.fileno(), 1)  # a driver may print
        supervise_run(messages, reply_stream)
    os._exit(0)  # a driver's threads must not keep the process alive


if __name__ == "__main__":
    main()
