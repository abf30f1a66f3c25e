import ctypes
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from labdpd.bench.safety import signal_handlers
from labdpd.bench.safety.signal_handlers import UNWIND_TIMEOUT_S, SignalHandler, interrupt_on_console_close

SIGNAL_NAMES = [name for name in ("SIGINT", "SIGTERM", "SIGQUIT", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@pytest.fixture
def handler():
    handler = SignalHandler()
    with handler.install_handlers():
        yield handler


@pytest.fixture
def set_disposition():
    """Return a function that sets a signal's handler for the test, whatever the test process inherited."""
    previous_handlers = {}
    yield lambda number, disposition: previous_handlers.setdefault(number, signal.signal(number, disposition))
    for number, previous_handler in previous_handlers.items():
        signal.signal(number, previous_handler)


def advance_time(monkeypatch, duration_s):
    monkeypatch.setattr(signal_handlers, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + duration_s))


@pytest.mark.parametrize("name", SIGNAL_NAMES)
def test_handler_raises_keyboard_interrupt_and_restores_previous_handler(name, set_disposition):
    number, previous_handler = getattr(signal, name), Mock()
    set_disposition(number, previous_handler)
    handler = SignalHandler()
    with pytest.raises(KeyboardInterrupt), handler.install_handlers():
        signal.raise_signal(number)
    assert handler.has_received_signal
    assert signal.getsignal(number) is previous_handler


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="requires SIGHUP")
def test_handler_leaves_sighup_ignored_under_nohup(set_disposition):
    set_disposition(signal.SIGHUP, signal.SIG_IGN)
    with SignalHandler().install_handlers():
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN


def test_handler_only_records_signal_when_deferred(handler):
    handler.defer_signals()
    signal.raise_signal(signal.SIGINT)
    assert handler.has_received_signal


def test_handler_raises_again_only_after_unwind_timeout(handler, monkeypatch):
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGINT)
    advance_time(monkeypatch, UNWIND_TIMEOUT_S + 0.1)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_temporary_deferral_ends_after_unwind_timeout(handler, monkeypatch):
    with handler.defer_signals_temporarily():
        signal.raise_signal(signal.SIGINT)
    signal.raise_signal(signal.SIGINT)
    advance_time(monkeypatch, UNWIND_TIMEOUT_S + 0.1)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


def test_temporary_deferral_preserves_permanent_deferral(handler, monkeypatch):
    handler.defer_signals()
    with handler.defer_signals_temporarily():
        pass
    advance_time(monkeypatch, 100 * UNWIND_TIMEOUT_S)
    signal.raise_signal(signal.SIGINT)
    assert handler.has_received_signal


def test_install_handlers_changes_nothing_outside_main_thread():
    def get_installed_handler():
        with SignalHandler().install_handlers():
            return signal.getsignal(signal.SIGTERM)

    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(get_installed_handler).result() == signal.getsignal(signal.SIGTERM)


def test_call_on_process_exit_calls_only_actions_of_open_blocks():
    script = """
import threading
from labdpd.bench.safety.signal_handlers import call_on_process_exit

with call_on_process_exit(lambda: print("closed")):
    pass
has_entered = threading.Event()

def block_forever():
    with call_on_process_exit(lambda: print("open")):
        has_entered.set()
        threading.Event().wait()

threading.Thread(target=block_forever, daemon=True).start()
has_entered.wait()
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.split() == ["open"]


def test_final_deferral_leaves_signals_ignored(set_disposition, monkeypatch):
    for name in SIGNAL_NAMES:
        set_disposition(getattr(signal, name), Mock())
    monkeypatch.setattr(SignalHandler, "is_deferral_final", True)
    handler = SignalHandler()
    with handler.install_handlers():
        handler.defer_signals()
    assert {signal.getsignal(getattr(signal, name)) for name in SIGNAL_NAMES} == {signal.SIG_IGN}


@pytest.fixture
def set_console_handler(handler, monkeypatch):
    """Return a mock of `SetConsoleCtrlHandler` on a simulated Windows."""
    windll = Mock()
    monkeypatch.setattr(signal_handlers, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE, raising=False)
    monkeypatch.setattr(ctypes, "windll", windll, raising=False)
    return windll.kernel32.SetConsoleCtrlHandler


@pytest.mark.parametrize("event", [2, 5, 6])
def test_console_close_interrupts_main_thread_and_waits_for_end_of_block(event, set_console_handler):
    futures = []

    def close_console_and_work():
        futures.append(executor.submit(lambda: (has_started.wait(), console_handler(event))[1]))
        has_started.set()
        for _ in range(1000):
            time.sleep(0.01)

    has_started = threading.Event()
    with ThreadPoolExecutor(1) as executor, interrupt_on_console_close():
        console_handler = set_console_handler.call_args.args[0]
        with pytest.raises(KeyboardInterrupt):
            close_console_and_work()
        assert wait(futures, timeout=0.05).not_done
    assert futures[0].result() == 0
    assert [call.args for call in set_console_handler.call_args_list] == [(console_handler, 1), (console_handler, 0)]


@pytest.mark.parametrize("event", [0, 1])
def test_console_handler_leaves_ctrl_c_and_ctrl_break_to_python(event, handler, set_console_handler):
    with interrupt_on_console_close():
        assert set_console_handler.call_args.args[0](event) == 0
    assert not handler.has_received_signal
