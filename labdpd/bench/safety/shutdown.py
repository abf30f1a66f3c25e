"""The shutdown sequence, valid from any state: RF off, gate to pinch-off, drain off and confirmed, gate off."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from labdpd.bench.bias.rails import BiasRails, Rail
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.safety.hardware_state import HardwareState, OutputState
from labdpd.core.clock import poll_with_backoff
from labdpd.core.errors import BenchFault
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError, LinkError

_logger = logging.getLogger(__name__)

# An instrument that accepts only one connection needs time to release the previous one.
RETRY_DELAYS_S = (0.02, 0.5)
# Small supplies hold a dead connection for longer. These delays apply only where no more urgent step is waiting.
SUPPLY_RETRY_DELAYS_S = (*RETRY_DELAYS_S, 1.0, 2.0)
# Further retries are skipped once a step has taken this multiple of the instrument's timeout.
RETRY_TIMEOUT_SCALE = 1.5
RF_OFF_RETRY_INTERVAL_S = 0.2  # arbitrary; also the interval of the supply checks during that wait
# An engineering estimate: a discharged drain is below this fraction of its setpoint too.
DISCHARGED_FRACTION = 0.2
# After these errors, the drive or the bias may differ from its setpoint.
_UNVERIFIED_STATE_CODES = frozenset({InstrumentCode.INSTRUMENT_STATE_CHANGED, InstrumentCode.SETTING_READBACK_MISMATCH})


def run_shutdown_sequence(
    instruments: InstrumentSet, rails: BiasRails | None, *, is_urgent: bool = False
) -> HardwareState:
    """Switch off as much as the instruments allow, in the safe order. It raises no `Exception`.

    Args:
        instruments: The drivers, connected or not.
        rails: The bias rails, or None with manual bias.
        is_urgent: Whether the amplifier may be at risk. Otherwise a healthy bias stays on while the generator is
            unreachable, for at most `bench.bias.rf_off_timeout`, because pinch-off under drive stresses the gate.
    """
    with instruments.suspend_recovery():  # each step has its own retries
        return _ShutdownSequence(instruments).run_steps(rails, is_urgent=is_urgent)


def requires_urgent_shutdown(error: BaseException) -> bool:
    """Return whether `error` is a failed safety check, or leaves the drive or the bias unverified."""
    is_unverified = isinstance(error, InstrumentError) and error.code in _UNVERIFIED_STATE_CODES
    return is_unverified or isinstance(error, BenchFault)


def find_active_outputs(instruments: InstrumentSet, rails: BiasRails | None) -> list[str]:
    """Return the names of the outputs that are on. The instruments must be connected."""
    names = ["RF"] if instruments.generator.rf_is_on() else []
    if rails:
        names += [rail.name for rail in (rails.drain, rails.gate) if rail.is_output_on()]
    return names


class _ShutdownSequence:
    def __init__(self, instruments: InstrumentSet) -> None:
        self._instruments = instruments
        self._failures_by_role: dict[str, str] = {}
        self._long_retry_roles: set[str] = set()

    def run_steps(self, rails: BiasRails | None, *, is_urgent: bool) -> HardwareState:
        is_rf_off = self._disable_rf()
        if rails is None:
            return self._build_state(OutputState.MANUAL, OutputState.MANUAL, is_rf_off=is_rf_off)
        if not (is_rf_off or is_urgent):
            is_rf_off = self._wait_for_generator(rails)
        self._long_retry_roles.add(rails.drain.role)
        is_pinched_off = self._pinch_off_gate(rails)
        is_drain_off = self._disable_drain(rails)
        self._long_retry_roles.add(rails.gate.role)
        self._end_watchdogs(rails, is_drain_off=is_drain_off)
        is_rf_off = is_rf_off or self._disable_rf()
        # RF into a floating gate also damages the device, so the gate waits for both.
        if is_rf_off and is_drain_off:
            is_gate_off = self._try_step(rails.gate.role, rails.gate.disable_output)
            if is_gate_off:
                self._restore_settings(rails)
                return self._build_state(OutputState.OFF, OutputState.OFF, is_rf_off=True)
        is_pinched_off = is_pinched_off or self._pinch_off_gate(rails)
        # After an unconfirmed command to switch it off, the gate may be in either state.
        is_gate_known = is_pinched_off and not (is_rf_off and is_drain_off)
        return self._build_state(
            OutputState.OFF if is_drain_off else OutputState.UNKNOWN,
            OutputState.PINCH_OFF if is_gate_known else OutputState.UNKNOWN,
            is_rf_off=is_rf_off,
        )

    def _build_state(self, drain: OutputState, gate: OutputState, *, is_rf_off: bool) -> HardwareState:
        rf = OutputState.OFF if is_rf_off else OutputState.UNKNOWN
        return HardwareState(rf=rf, drain=drain, gate=gate, failures=tuple(self._failures_by_role.values()))

    def _end_watchdogs(self, rails: BiasRails, *, is_drain_off: bool) -> None:
        """Let the watchdog switch off a drain that may still be on, and keep any watchdog from removing the gate."""
        with suppress(Exception):  # whatever a driver raises, the gate's step must follow
            rails.drain.supply.release_watchdog()
        for role in dict.fromkeys([rails.drain.role, rails.gate.role] if is_drain_off else [rails.gate.role]):
            if role in self._instruments.identities:
                self._try_step(role, self._instruments.supplies[role].disarm_watchdog)

    def _restore_settings(self, rails: BiasRails) -> None:
        for role in dict.fromkeys([rails.drain.role, rails.gate.role]):
            self._try_step(role, self._instruments.supplies[role].restore_settings)

    def _disable_rf(self) -> bool:
        return self._try_step("generator", lambda: self._instruments.generator.set_rf(False))

    def _wait_for_generator(self, rails: BiasRails) -> bool:
        """Retry RF off until the timeout or a fault of the bias, and return whether it succeeded."""
        clock, timeout_s = self._instruments.clock, rails.drain.settings.rf_off_timeout_s
        deadline_s = clock.get_time_s() + timeout_s
        wall_deadline_s = time.monotonic() + timeout_s  # a simulator's virtual time omits the link's timeouts
        if not (timeout_s and self._can_hold_bias(rails)):
            return False
        _logger.warning("RF off is not confirmed. The bias stays on for up to %g s while it is retried.", timeout_s)
        while True:
            clock.sleep(RF_OFF_RETRY_INTERVAL_S)
            if self._disable_rf():
                del self._failures_by_role["generator"]
                return True
            has_expired = clock.get_time_s() >= deadline_s or time.monotonic() >= wall_deadline_s
            if has_expired or not self._can_hold_bias(rails):
                return False

    def _can_hold_bias(self, rails: BiasRails) -> bool:
        """Return whether both rails are on and in regulation, as far as their supplies reply."""
        for rail in (rails.drain, rails.gate):
            try:
                self._instruments.ensure_connected(rail.role)
                rail.check_regulation()
                if not rail.is_output_on():
                    return False
            except LinkError:  # after an outage of the whole network, RF must still go off first
                continue
            except Exception:  # noqa: BLE001  # whatever a driver raises, the sequence must continue
                return False
        return True

    def _pinch_off_gate(self, rails: BiasRails) -> bool:
        gate, pinch_off_v = rails.gate, rails.gate_settings.pinch_off_v

        def pinch_off() -> None:
            gate.supply.prepare_pinch_off(gate.channel, gate.polarity * pinch_off_v)
            gate.set_voltage(pinch_off_v)

        return self._try_step(gate.role, pinch_off)

    def _disable_drain(self, rails: BiasRails) -> bool:
        # Many supplies read 0 V once an output is off, whatever its capacitors hold. So 0 V is verified first.
        drain = rails.drain
        threshold_v = min(drain.settings.discharged_v, DISCHARGED_FRACTION * rails.drain_settings.voltage_v)
        is_zeroed = self._try_step(drain.role, lambda: drain.set_voltage(0.0))
        is_discharged = is_zeroed and self._wait_for_discharge(drain, threshold_v)
        if rails.has_shared_output:
            return is_discharged
        is_disabled = self._try_step(drain.role, drain.disable_output)
        return is_disabled and (is_discharged or self._wait_for_discharge(drain, threshold_v))

    def _wait_for_discharge(self, drain: Rail, threshold_v: float) -> bool:
        readings_v: list[float] = []
        timeout_s, max_period_s = drain.settings.discharge_timeout_s, drain.settings.max_meter_period_s
        for elapsed_s in poll_with_backoff(drain.clock, max(timeout_s, max_period_s)):
            if not self._try_step(drain.role, lambda: readings_v.append(drain.measure_voltage())):
                return False
            # A slow meter may still hold the 0 V from before the power-up.
            is_fresh = readings_v[-1] != readings_v[0] or elapsed_s >= max_period_s
            if is_fresh and -drain.settings.discharged_v < readings_v[-1] < threshold_v:
                return True
        message = f"The drain still reads {readings_v[-1]:.1f} V after {timeout_s:g} s."
        self._failures_by_role[drain.role] = message
        return False

    def _try_step(self, role: str, action: Callable[[], object]) -> bool:
        """Run `action` with retries, and return whether it succeeded. A role that failed a step gets no retries."""
        clock = self._instruments.clock
        deadline_s = clock.get_time_s() + RETRY_TIMEOUT_SCALE * self._instruments.by_role[role].connection.timeout_s
        failure = self._call_once(role, action)
        delays_s = SUPPLY_RETRY_DELAYS_S if role in self._long_retry_roles else RETRY_DELAYS_S
        for delay_s in () if role in self._failures_by_role else delays_s:
            if failure is None:
                break
            clock.sleep(delay_s)
            failure = self._call_once(role, action)
            if clock.get_time_s() > deadline_s:
                break
        if failure is not None:
            self._failures_by_role.setdefault(role, failure)
        return failure is None

    def _call_once(self, role: str, action: Callable[[], object]) -> str | None:
        """Return the error message, or None on success."""
        try:
            self._instruments.ensure_connected(role)
            action()
        except Exception as error:  # noqa: BLE001  # whatever a driver raises, the other instruments must shut down
            return str(error) or repr(error)
        return None
