"""`open_bench`, `shut_down_bench` and `serve_simulator`: direct access to a setup's instruments."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path

from labdpd.bench.bench import Bench
from labdpd.bench.bias.controller import ConfirmCallback, select_confirm_callback
from labdpd.bench.codes import BenchCode
from labdpd.bench.controller import BenchCallbacks, BenchController
from labdpd.bench.factory import create_instruments, validate_instruments
from labdpd.bench.lifecycle import activate_bench, force_shutdown
from labdpd.bench.safety.hardware_state import HardwareState
from labdpd.bench.safety.signal_handlers import SignalHandler
from labdpd.bench.safety.supervisor import Supervisor
from labdpd.bench.simulation import create_simulator, provide_instruments, validate_simulation
from labdpd.bench.tuning import Tuning
from labdpd.config.issues import SetupError, build_validation_error
from labdpd.config.merge import Overrides
from labdpd.config.shutdown_setup import load_shutdown_setup
from labdpd.core.cancellation import CancellationToken
from labdpd.core.errors import BenchFault, InputError
from labdpd.core.events import EventBus, Subscriber
from labdpd.procedures.planning import PlanRules, load_bench_setup, load_plan
from labdpd_instruments.transport.traffic_log import TrafficLog
lazy from labdpd.bench.simulation import SimulatedBench


@contextmanager
def open_bench(
    setup: str | PathLike[str],
    *,
    simulate: bool = False,
    overrides: Overrides = (),
    confirm: ConfirmCallback | None = None,
    on_event: Subscriber | None = None,
    cancellation: CancellationToken | None = None,
) -> Iterator[Bench]:
    """Lock, connect, tune and bias a bench for the `with` block, and shut it down on every exit.

    RF is off until the first waveform plays. With a sweep, the bench is at its first point. Nothing is stored.

    Args:
        setup: A setup file, or the name of a preset.
        simulate: Use simulated instruments instead of the setup's addresses.
        overrides: Values by dotted key, such as `{"carrier": "900 MHz"}`.
        confirm: Receives a question, and returns whether a manual bias is applied. A simulation does not call it.
        on_event: Receives bias events and diagnostics.
        cancellation: Makes the present or next operation raise `CancelledError`, from any thread.

    Yields:
        The bench.

    Raises:
        InputError: If the setup is invalid. No output was switched on.
        BenchFault: If an instrument or a safety check fails, or the shutdown is not confirmed.
    """
    plan = load_plan(Path(setup), overrides, simulate=simulate, rules=PlanRules(allows_unmodulated=True))
    point_setup = plan.points[0].setup
    stimuli = plan.validator.stimuli.build_pair(point_setup.signal)
    events = EventBus(on_event) if on_event else EventBus()
    callbacks = BenchCallbacks(
        events=events,
        cancellation=cancellation or CancellationToken(),
        confirm=select_confirm_callback(confirm, simulate=simulate),
    )
    for diagnostic in stimuli.diagnostics:
        events.report_diagnostic(diagnostic)
    signal_handler = SignalHandler()
    with provide_instruments(point_setup, TrafficLog(), events.report_diagnostic, simulate=simulate) as instruments:
        controller = BenchController(point_setup, instruments, callbacks)
        supervisor = None if simulate else Supervisor(point_setup, instruments)
        with activate_bench(controller, signal_handler, list(plan.validator.tunings)[:1], supervisor):
            controller.configure_point(point_setup, Tuning.from_stimulus(stimuli.training, point_setup.carrier_hz))
            controller.prepare_output(point_setup.amplifier.output_power_dbm, stimuli.training.papr_db)
            yield Bench(controller, point_setup, stimuli, signal_handler)


def shut_down_bench(setup: str | PathLike[str], *, overrides: Overrides = ()) -> HardwareState:
    """Shut a bench down in the safe order from any state, as `labdpd safe-off` does.

    A run that is using the bench cannot switch anything on afterwards, and ends with the code `bench_revoked`.

    Args:
        setup: A setup file with the instruments' addresses.
        overrides: Values by dotted key.

    Returns:
        The confirmed state of each output.

    Raises:
        InputError: If a key that the shutdown needs is invalid. RF is still switched off if its own keys are valid.
        BenchFault: If a step is not confirmed.
    """
    try:
        return _load_and_shut_down(Path(setup), overrides, includes_bias=True)
    except SetupError as error:
        try:
            _load_and_shut_down(Path(setup), overrides, includes_bias=False)
            error.add_note("RF is off (confirmed).")
        except SetupError, BenchFault:
            error.add_note("RF may be on: switch it off first.")
        error.add_note("The bias is unchanged. Correct the setup, or switch off the drain and then the gate manually.")
        raise


def _load_and_shut_down(path: Path, overrides: Overrides, *, includes_bias: bool) -> HardwareState:
    loaded = load_shutdown_setup(path, overrides, includes_bias=includes_bias)
    if issues := validate_instruments(loaded.setup, requires_addresses=True, ignored_roles=["analyzer"]):
        raise build_validation_error(issues, loaded.locations)
    return force_shutdown(loaded.setup, create_instruments(loaded.setup))


@contextmanager
def serve_simulator(setup: str | PathLike[str], *, overrides: Overrides = ()) -> Iterator[SimulatedBench]:
    """Serve a setup's simulated instruments on loopback for the `with` block, as `labdpd sim` does.

    Args:
        setup: A setup file or preset. The ports of any 127.0.0.1 addresses in it are used.
        overrides: Values by dotted key.

    Yields:
        The simulator. Its `addresses` are the VISA addresses by role.

    Raises:
        InputError: If the setup is invalid, or a port is unavailable.
    """
    loaded = load_bench_setup(Path(setup), overrides, requires_addresses=False)
    if issues := validate_simulation(loaded.setup):
        raise build_validation_error(issues, loaded.locations)
    with ExitStack() as stack:
        try:
            simulator = stack.enter_context(create_simulator(loaded.setup, use_setup_ports=True))
        except OSError as error:
            message = f"Cannot listen on a port of the setup: {error.strerror}. Change it, or remove the address."
            raise InputError(message, code=BenchCode.PORT_UNAVAILABLE) from None
        yield simulator
