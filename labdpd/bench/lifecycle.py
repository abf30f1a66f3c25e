"""Connection and shutdown of a bench. Every way out of the block runs the shutdown sequence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress

from labdpd.bench.bias.rails import build_rails
from labdpd.bench.codes import BenchCode
from labdpd.bench.controller import BenchController
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.playback import validate_playback
from labdpd.bench.rf.acquisition import REFERENCE_UNLOCKED
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.ownership import REVOKED_MESSAGE, own_instruments, take_over_instruments
from labdpd.bench.safety.shutdown import find_active_outputs, requires_urgent_shutdown, run_shutdown_sequence
from labdpd.bench.safety.signal_handlers import SignalHandler, call_on_process_exit, interrupt_on_console_close
from labdpd.bench.safety.supervisor import Supervisor
from labdpd.bench.safety.validation import raise_if_invalid
from labdpd.bench.tuning import Tuning
from labdpd.config.schema.setup import Setup
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault, LabdpdError
from labdpd_instruments.errors import InstrumentError


@contextmanager
def activate_bench(
    controller: BenchController,
    signal_handler: SignalHandler,
    tunings: Iterable[Tuning] = (),
    supervisor: Supervisor | None = None,
) -> Iterator[None]:
    """Lock and connect the instruments, and shut the bench down when the block ends.

    Every exception carries the hardware state: a `BenchFault` in its message, and any other as a note.

    Args:
        controller: The bench.
        signal_handler: Installed for the block. Signals remain deferred afterwards, so that a caller that has also
            installed it can store its results without interruption.
        tunings: The tunings that the instruments' options must support.
        supervisor: Runs during the block. None is for simulated instruments, which end with this process.

    Raises:
        BenchFault: If an instrument fails, or the shutdown is not confirmed.
        KeyboardInterrupt: On a termination signal, also if it arrives during the shutdown.
    """
    instruments = controller.instruments

    def shut_down(*, is_urgent: bool = False) -> HardwareState:
        signal_handler.defer_signals()
        return controller.shut_down(is_urgent=is_urgent)

    def needs_shutdown() -> bool:
        return is_operating and controller.hardware_state is None

    is_operating = False
    with (
        signal_handler.install_handlers(),
        signal_handler.interrupt_on_suspend() if supervisor else nullcontext(),
        interrupt_on_console_close(),
        _report_closing_warnings(controller),
        own_instruments(instruments) as ownership,
        signal_handler.interrupt_on_continue(ownership.lock.is_revoked),
        supervisor.run_process(needs_shutdown) if supervisor else nullcontext(),
        call_on_process_exit(shut_down),
    ):
        controller.coordinate_shutdown = ownership.coordinate_shutdown
        try:
            try:
                _connect_instruments(controller, tunings)
                for diagnostic in supervisor.wait_until_ready(ownership.lock.keys) if supervisor else ():
                    controller.events.report_diagnostic(diagnostic)
                is_operating = True
                yield
            finally:
                signal_handler.defer_signals()  # a signal that arrives before this call is still caught below
        except BaseException as error:
            if ownership.is_refused:
                raise
            state = shut_down(is_urgent=requires_urgent_shutdown(error))
            if ownership.lock.is_revoked() and isinstance(error, BenchFault | InstrumentError | KeyboardInterrupt):
                raise BenchFault(f"{REVOKED_MESSAGE}\n{state.message}", code=BenchCode.BENCH_REVOKED) from error
            _attach_hardware_state(error, state)
            raise
        state = shut_down()
        _raise_if_unsafe(state)
    if signal_handler.has_received_signal:
        interrupt = KeyboardInterrupt()
        interrupt.add_note(state.message)
        raise interrupt


def force_shutdown(setup: Setup, instruments: InstrumentSet) -> HardwareState:
    """Run the shutdown sequence on a bench in any state, and revoke the lock of any run on it.

    The analyzer is not contacted.

    Raises:
        BenchFault: If the shutdown is not confirmed.
    """
    rails = build_rails(setup.bench, setup.amplifier, instruments)
    signal_handler = SignalHandler()
    signal_handler.defer_signals()
    with signal_handler.install_handlers(), interrupt_on_console_close(), take_over_instruments(instruments):
        state = run_shutdown_sequence(instruments, rails, is_urgent=True)
    _raise_if_unsafe(state)
    return state


@contextmanager
def _report_closing_warnings(controller: BenchController) -> Iterator[None]:
    """After the block, report the settings that the drivers could not restore when they closed."""
    try:
        yield
    finally:
        for diagnostic in controller.instruments.pop_rf_diagnostics():
            with suppress(OSError):  # of a subscriber; it would replace the error that carries the hardware state
                controller.events.report_diagnostic(diagnostic)


def _connect_instruments(controller: BenchController, tunings: Iterable[Tuning]) -> None:
    """Connect, and leave every output off."""
    instruments, rails = controller.instruments, controller.bias.rails
    if failures := instruments.connect_all():
        raise BenchFault("\n".join(failure.message for failure in failures), code=failures[0].code)
    if active_outputs := find_active_outputs(instruments, rails):
        condition = f"Outputs were already on at connection ({', '.join(active_outputs)})."
        if not run_shutdown_sequence(instruments, rails).is_safe:
            raise BenchFault(f"{condition} They could not be switched off.", code=BenchCode.SHUTDOWN_INCOMPLETE)
        diagnostic = Diagnostic(BenchCode.OUTPUT_ALREADY_ON, f"{condition} The bench was shut down first.")
        controller.events.report_diagnostic(diagnostic)
    raise_if_invalid([issue for tuning in tunings for issue in validate_playback(instruments, tuning)])
    if instruments.analyzer.reference_is_locked() is False:
        controller.events.report_diagnostic(REFERENCE_UNLOCKED)


def _raise_if_unsafe(state: HardwareState) -> None:
    if not state.is_safe:
        raise BenchFault(state.message, code=BenchCode.SHUTDOWN_INCOMPLETE)


def _attach_hardware_state(error: BaseException, state: HardwareState) -> None:
    """Raise a `BenchFault` if the bench caused `error` or is unsafe. Otherwise add the state to `error` as a note."""
    message = f"{str(error) or 'Interrupted.'}\n{state.message}"
    if isinstance(error, BenchFault):
        raise type(error)(message, code=error.code) from error
    if isinstance(error, InstrumentError):
        raise BenchFault(message, code=error.code) from error
    if not state.is_safe and isinstance(error, LabdpdError | KeyboardInterrupt | OSError):
        raise BenchFault(message, code=BenchCode.SHUTDOWN_INCOMPLETE) from error
    error.add_note(state.message)
