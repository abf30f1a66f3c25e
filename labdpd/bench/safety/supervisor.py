"""The run's side of the supervisor, a process that shuts the bench down if the run dies or is suspended.

The run writes JSON lines to the supervisor's standard input: its configuration, then its lock keys, to which the
supervisor replies, and finally the release. The end of that stream without a release means that the run has died.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.safety import supervisor_process
from labdpd.config.schema.setup import Setup
from labdpd.core.diagnostics import Diagnostic

START_TIMEOUT_S = 30.0  # far above the time that an interpreter needs to import a driver on a loaded computer
MAX_RESTART_COUNT = 10  # an arbitrary bound, for a supervisor that keeps being killed


class Supervisor:
    """The supervisor of one bench. Creating it starts no process.

    Args:
        setup: The setup, from which the supervisor creates its own drivers.
        instruments: The run's drivers.
        run_path: The run directory, which receives the record of a shutdown, or None.
    """

    def __init__(self, setup: Setup, instruments: InstrumentSet, run_path: Path | None = None) -> None:
        modules = [type(driver).__module__ for driver in instruments.by_role.values()]
        self._configuration = supervisor_process.Configuration(
            run_pid=os.getpid(),
            setup=setup.to_document(),
            run_path=str(run_path.absolute()) if run_path else None,
            has_custom_drivers=not all(module.startswith("labdpd_instruments.") for module in modules),
        )
        self._process: subprocess.Popen[bytes] | None = None
        self._start_error = ""
        self._mutex = threading.Lock()
        self._is_stopping = False

    @contextmanager
    def run_process(self, needs_shutdown: Callable[[], bool]) -> Iterator[None]:
        """Start the process without waiting for it, and end it with the block.

        Args:
            needs_shutdown: Called at the end. If it returns True, the supervisor shuts the bench down before it exits.
        """
        try:
            self._start_process()
            yield
        finally:
            with self._mutex:
                self._is_stopping = True
                if not needs_shutdown():
                    self._send_message(supervisor_process.RELEASE_MESSAGE)
                self._wait_for_exit()

    def wait_until_ready(self, lock_keys: Sequence[str]) -> list[Diagnostic]:
        """Wait until the supervisor watches this process. Return a warning if it cannot."""
        if cause := self._exchange_keys(lock_keys):
            message = (
                f"The supervisor did not start ({cause}), so nothing shuts the bench down if this process is killed. "
                "Define a custom driver in an importable module, and use a hardware interlock."
            )
            return [Diagnostic(BenchCode.SUPERVISOR_UNAVAILABLE, message)]
        threading.Thread(target=self._restart_after_kill, args=[lock_keys], daemon=True).start()
        return []

    def _start_process(self) -> None:
        try:
            self._process = _spawn_detached([sys.executable, "-P", "-m", supervisor_process.__name__])
        except OSError as error:
            self._process, self._start_error = None, str(error)
        self._send_message(self._configuration)

    def _send_message(self, message: object) -> None:
        if self._process and self._process.stdin:
            with suppress(OSError):  # a process that has exited is detected by the missing reply
                self._process.stdin.write(json.dumps(message).encode() + b"\n")
                self._process.stdin.flush()

    def _exchange_keys(self, lock_keys: Sequence[str]) -> str | None:
        """Send the keys, and return None if the supervisor confirms them, or else the cause."""
        if not (self._process and self._process.stdout):
            return self._start_error
        self._send_message(list(lock_keys))
        timer = threading.Timer(START_TIMEOUT_S, self._process.kill)  # Windows has no timeout for reading a pipe
        timer.start()
        try:
            reply = self._process.stdout.readline().decode(errors="replace").strip()
        finally:
            timer.cancel()
        return None if reply == supervisor_process.READY_MESSAGE else reply or "it exited"

    def _restart_after_kill(self, lock_keys: Sequence[str]) -> None:
        for _ in range(MAX_RESTART_COUNT):
            if self._process is None or self._process.wait() == 0:
                return
            with self._mutex:
                if self._is_stopping:
                    return
                self._wait_for_exit()
                self._start_process()
                self._exchange_keys(lock_keys)

    def _wait_for_exit(self) -> None:
        if self._process:
            with suppress(OSError), self._process:  # closes the pipes, and reaps the process
                pass


def _spawn_detached(command: list[str]) -> subprocess.Popen[bytes]:
    """Start a process that imports the same modules as this one, outside its process group and terminal."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    pipe = subprocess.PIPE
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
        with suppress(PermissionError):  # a job object may forbid the breakaway
            breakaway_flags = flags | subprocess.CREATE_BREAKAWAY_FROM_JOB
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, creationflags=breakaway_flags)
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, creationflags=flags)
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
