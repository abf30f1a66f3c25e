"""Termination signals: each becomes `KeyboardInterrupt`, and none interrupts the shutdown sequence."""

import atexit
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import ClassVar
lazy import ctypes

# The time for the first exception to reach the shutdown. A later signal implies that the exception was swallowed.
UNWIND_TIMEOUT_S = 1.0
# CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT. Windows ends the process when the handler returns, or
# after about 5 s. Only services receive the last two.
WINDOWS_TERMINATION_EVENTS = (2, 5, 6)


class SignalHandler:
    """Raises `KeyboardInterrupt` on SIGINT, SIGTERM, SIGQUIT, SIGHUP or SIGBREAK, unless signals are deferred.

    Attributes:
        has_received_signal: Whether a signal has arrived, deferred or not.
        is_deferral_final: Set by a program that exits after one command. Signals that are deferred at the end of
            `install_handlers` are then ignored, so that none can interrupt the output or the interpreter's exit.
    """

    is_deferral_final: ClassVar[bool] = False

    def __init__(self) -> None:
        self.has_received_signal = False
        self._deferred_until_s = -math.inf

    @contextmanager
    def install_handlers(self) -> Iterator[None]:
        """Handle the signals within the block. Only the main thread receives them, so elsewhere this does nothing."""
        with _set_handler(_list_termination_signals(), self._handle_signal, self._is_ignoring_afterwards):
            yield

    @contextmanager
    def interrupt_on_suspend(self) -> Iterator[None]:
        """Within the block, treat Ctrl-Z (SIGTSTP) as a termination signal."""
        with _set_handler([] if sys.platform == "win32" else [signal.SIGTSTP], self._handle_signal):
            yield

    @contextmanager
    def interrupt_on_continue(self, is_revoked: Callable[[], bool]) -> Iterator[None]:
        """Within the block, treat SIGCONT as a termination signal if `is_revoked` returns True.

        A process that was suspended between the check of its lock and a command thus does not send that command.
        """

        def handle_continue(signal_number: int, frame: FrameType | None) -> None:
            if is_revoked():
                self._handle_signal(signal_number, frame)

        with _set_handler([] if sys.platform == "win32" else [signal.SIGCONT], handle_continue):
            yield

    def defer_signals(self) -> None:
        """From now on, only record signals in `has_received_signal`."""
        self._deferred_until_s = math.inf

    @contextmanager
    def defer_signals_temporarily(self) -> Iterator[None]:
        """Defer signals within the block, and for `UNWIND_TIMEOUT_S` after it while an exception propagates."""
        previous_s = self._deferred_until_s
        self.defer_signals()
        try:
            yield
        finally:
            self._deferred_until_s = max(previous_s, time.monotonic() + UNWIND_TIMEOUT_S)

    def _is_ignoring_afterwards(self) -> bool:
        return self.is_deferral_final and self._deferred_until_s == math.inf

    def _handle_signal(self, signal_number: int, frame: FrameType | None) -> None:
        self.has_received_signal = True
        if time.monotonic() > self._deferred_until_s:
            self._deferred_until_s = time.monotonic() + UNWIND_TIMEOUT_S
            raise KeyboardInterrupt


@contextmanager
def call_on_process_exit(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` if the interpreter exits within the block, which happens when a daemon thread executes it."""
    atexit.register(action)
    try:
        yield
    finally:
        atexit.unregister(action)


@contextmanager
def interrupt_on_console_close() -> Iterator[None]:
    """On Windows, convert the closing of the console to SIGINT, and delay the process's end until the block ends.

    Windows calls the handler on a new thread, which must not use the connections of the thread in the block.
    """
    has_finished = threading.Event()
    with ExitStack() as stack:
        if sys.platform == "win32":

            def handle_console_event(event: int) -> bool:
                if event in WINDOWS_TERMINATION_EVENTS:
                    signal.raise_signal(signal.SIGINT)
                    has_finished.wait()
                return False

            handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(handle_console_event)
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, 1)
            stack.callback(ctypes.windll.kernel32.SetConsoleCtrlHandler, handler, 0)
        stack.callback(has_finished.set)  # runs first, because removing a handler waits for its return
        yield


@contextmanager
def _set_handler(
    signals: list[signal.Signals],
    handler: Callable[[int, FrameType | None], None],
    is_ignoring_afterwards: Callable[[], bool] = lambda: False,
) -> Iterator[None]:
    previous_handlers = {}
    try:
        if threading.current_thread() is threading.main_thread():
            for signal_number in signals:
                previous_handlers[signal_number] = signal.signal(signal_number, handler) or signal.SIG_DFL
        yield
    finally:
        for signal_number, previous_handler in previous_handlers.items():
            signal.signal(signal_number, signal.SIG_IGN if is_ignoring_afterwards() else previous_handler)


def _list_termination_signals() -> list[signal.Signals]:
    if sys.platform == "win32":
        return [signal.SIGINT, signal.SIGTERM, signal.SIGBREAK]
    signals = [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it, so that a run outlives its terminal
        signals.append(signal.SIGHUP)
    return signals
