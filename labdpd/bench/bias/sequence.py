"""The power-up sequence: gate to pinch-off, drain ramp, then the quiescent search. RF is off throughout."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from labdpd.bench.bias.meter import MeterObserver
from labdpd.bench.bias.quiescent_search import find_quiescent_point
from labdpd.bench.bias.rails import BiasRails
from labdpd.bench.codes import BenchCode
from labdpd.core.clock import poll_with_backoff
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.errors import BenchFault

# The first step exposes a device that is not pinched off at a tenth of the drain voltage.
DRAIN_RAMP_FRACTIONS = (0.1, 0.25, 0.5, 0.75, 1.0)
# The overvoltage trip level is factor * voltage + offset: above the supply's overshoot, also at low voltages.
OVERVOLTAGE_FACTOR = 1.1
OVERVOLTAGE_OFFSET_V = 0.5


@dataclass(frozen=True, kw_only=True)
class BiasPoint:
    """The quiescent point, measured with RF off.

    Attributes:
        gate_v: The gate voltage.
        drain_v: The drain voltage.
        quiescent_a: The drain current.
    """

    gate_v: float
    drain_v: float
    quiescent_a: float


def power_up(
    rails: BiasRails, report_diagnostic: Callable[[Diagnostic], object] = lambda diagnostic: None
) -> BiasPoint:
    """Bias an amplifier whose outputs are off.

    Args:
        rails: The rails.
        report_diagnostic: Receives a warning if the drain's overvoltage trip is not armed.

    Raises:
        BenchFault: If a rail does not regulate, the device is not pinched off, or the quiescent search fails.
    """
    _prepare_supplies(rails)
    _pinch_off_gate(rails)
    _protect_drain(rails, report_diagnostic)
    _ramp_drain(rails)
    return adjust_quiescent_current(rails, rails.gate_settings.pinch_off_v)


def adjust_quiescent_current(rails: BiasRails, start_v: float) -> BiasPoint:
    """Move the gate from `start_v` to the quiescent point, with the drain already at its voltage."""
    gate_v, current_a = find_quiescent_point(rails, start_v)
    rails.gate.check_regulation()
    rails.drain.check_regulation()
    return BiasPoint(gate_v=gate_v, drain_v=rails.drain_settings.voltage_v, quiescent_a=current_a)


def requires_power_cycle(present: BiasRails, target: BiasRails) -> bool:
    """Return whether the two differ in more than the quiescent current."""
    update = {"quiescent_current_a": target.drain_settings.quiescent_current_a}
    return target != replace(present, drain_settings=present.drain_settings.model_copy(update=update))


def _prepare_supplies(rails: BiasRails) -> None:
    gate, drain, settings = rails.gate, rails.drain, rails.gate_settings
    drain.set_voltage(0.0)  # first, because one output switch may serve both rails
    gate_voltages_v = {gate.channel: gate.polarity * max(settings.pinch_off_v, settings.max_v, key=abs)}
    drain_voltages_v = {drain.channel: rails.drain_settings.voltage_v}
    if rails.has_shared_supply:
        gate.supply.prepare_channels(gate_voltages_v | drain_voltages_v)
    else:
        gate.supply.prepare_channels(gate_voltages_v)
        drain.supply.prepare_channels(drain_voltages_v)


def _pinch_off_gate(rails: BiasRails) -> None:
    gate, settings = rails.gate, rails.gate_settings
    gate.supply.disarm_protection(gate.channel)
    gate.set_current_limit(settings.current_limit_a)
    gate.set_voltage(settings.pinch_off_v)
    # After a recent shutdown, a slow voltmeter may still hold the pinch-off voltage.
    could_be_stale = gate.is_near_setpoint(gate.measure_voltage(), settings.pinch_off_v)
    gate.enable_output()
    if could_be_stale:
        gate.wait_for_voltmeter()
    gate.wait_for_voltage(settings.pinch_off_v)
    gate.check_regulation()


def _protect_drain(rails: BiasRails, report_diagnostic: Callable[[Diagnostic], object]) -> None:
    drain, settings = rails.drain, rails.drain_settings
    drain.set_current_limit(settings.current_limit_a)
    trip_level_v = OVERVOLTAGE_FACTOR * settings.voltage_v + OVERVOLTAGE_OFFSET_V
    if not drain.supply.arm_protection(drain.channel, trip_level_v):
        message = (
            f"The overvoltage trip of the drain (channel {drain.channel}) is not armed at {trip_level_v:.1f} V, "
            "because the supply lacks or rejected it. Set it on the front panel, or use another supply."
        )
        report_diagnostic(Diagnostic(BenchCode.DRAIN_PROTECTION_NOT_ARMED, message))
    if not rails.has_shared_supply:  # a watchdog disables all outputs at once
        drain.supply.arm_watchdog(drain.channel, drain.settings.watchdog_timeout_s)


def _ramp_drain(rails: BiasRails) -> None:
    drain, settings = rails.drain, rails.drain_settings
    if not rails.has_shared_output:
        drain.enable_output()
    observer = MeterObserver(drain.meter, drain.measure_current, drain.clock, drain.settings.max_meter_period_s)
    for fraction in DRAIN_RAMP_FRACTIONS:
        drain_v = fraction * settings.voltage_v
        drain.settle_to_voltage(drain_v)
        _check_gate(rails, drain_v)
        _check_pinch_off(rails, observer, drain_v)
        observer.complete_step()
    observer.update_profile()


def _check_gate(rails: BiasRails, drain_v: float) -> None:
    gate, pinch_off_v = rails.gate, rails.gate_settings.pinch_off_v
    # On a shared supply, the drain has just waited for a new conversion.
    if gate.meter.is_voltage_held and not rails.has_shared_supply:
        gate.wait_for_voltmeter()
    gate_v = gate.measure_voltage()
    if not gate.is_near_setpoint(gate_v, pinch_off_v):
        gate.check_regulation()
        raise BenchFault(
            f"The gate moved from {pinch_off_v:g} V to {gate_v:.2f} V when the drain rose to {drain_v:.1f} V. Check "
            "the supply for tracking or coupled outputs, and the device for a short circuit from drain to gate.",
            code=BenchCode.GATE_BIAS_LOST,
        )


def _check_pinch_off(rails: BiasRails, observer: MeterObserver, drain_v: float) -> None:
    # Each reading is a new conversion, so a held inrush current cannot exhaust the timeout on its own.
    for _ in poll_with_backoff(rails.drain.clock, rails.drain.settings.inrush_timeout_s):
        current_a = observer.read_new_current()
        if current_a < rails.drain_settings.quiescent_current_a:
            return
    raise BenchFault(
        f"The drain draws {1e3 * current_a:.0f} mA at {drain_v:.1f} V with the gate at pinch-off "
        f"({rails.gate_settings.pinch_off_v:g} V). Check the gate lead, its polarity and amplifier.gate.pinch_off. "
        "If they are correct, the device has failed.",
        code=BenchCode.NOT_PINCHED_OFF,
    )
