"""Recovery of a bench from link faults: the reports of repeated operations, and reconnection after a shutdown."""

import functools

from labdpd.bench.bias.rails import BiasRails
from labdpd.bench.codes import BenchCode
from labdpd.bench.instrument_set import InstrumentSet
from labdpd.bench.safety.shutdown import requires_urgent_shutdown, run_shutdown_sequence
from labdpd.core.cancellation import CancellationToken
from labdpd.core.diagnostics import Diagnostic
from labdpd.core.events import EventBus, LinkRecovered, RecoveryStarted
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.recovery import LINK_FAULT_CODES

# The instrument's state is in doubt, but nothing indicates a fault of the amplifier.
RESTARTABLE_CODES = LINK_FAULT_CODES | {
    InstrumentCode.INSTRUMENT_STATE_CHANGED,
    InstrumentCode.GENERATOR_UPLOAD_MISMATCH,
    InstrumentCode.SETTING_READBACK_MISMATCH,
}
RECONNECT_INTERVAL_S = 0.5  # arbitrary; also the delay of the shutdown after an unreachable supply returns


class BenchRecovery:
    """Enables the drivers' own recovery, reports it, and reconnects a bench whose state is in doubt.

    Attributes:
        link_recovery_count: The number of faults that cost only a reconnection.
        restart_count: The number of successful calls of `restart_instruments`.
    """

    def __init__(self, instruments: InstrumentSet, events: EventBus, cancellation: CancellationToken) -> None:
        self.link_recovery_count = 0
        self.restart_count = 0
        self._instruments = instruments
        self._events = events
        self._cancellation = cancellation
        for role, driver in instruments.by_role.items():
            driver.connection.recovery.on_recovery = functools.partial(self._report_recovery, role)

    def report_shutdown_faults(self) -> None:
        """Report the faults that a shutdown sequence overcame. Subscribers must not run during that sequence."""
        for role, driver in self._instruments.by_role.items():
            faults = driver.connection.recovery.unreported_faults
            while faults:
                self._report_recovery(role, faults.pop(0))

    def restart_instruments(self, rails: BiasRails | None, fault: InstrumentError, timeout_s: float) -> None:
        """Shut down at once, then wait until every instrument replies and every output is confirmed off.

        Args:
            rails: The bias rails, or None with manual bias.
            fault: The cause.
            timeout_s: The time from this call after which no further attempt to reconnect begins.

        Raises:
            InstrumentError: `fault` after the timeout, or the error of an instrument that is no longer the same.
        """
        instruments, clock = self._instruments, self._instruments.clock
        deadline_s = clock.get_time_s() + timeout_s
        state = run_shutdown_sequence(instruments, rails, is_urgent=requires_urgent_shutdown(fault))
        self._events.emit(RecoveryStarted(error_code=fault.code, error=str(fault), hardware_message=state.message))
        is_connected = state.is_safe and self._try_reconnect()
        while not is_connected and clock.get_time_s() < deadline_s:
            self._cancellation.sleep(RECONNECT_INTERVAL_S, clock)
            is_connected = self._try_reconnect()
        # Always repeated: an instrument that restarted after the first sequence may have restored its outputs.
        if not (is_connected and run_shutdown_sequence(instruments, rails).is_safe):
            raise fault
        self.restart_count += 1
        message = f"The bench was shut down and reconnected, and a measurement was repeated, after this fault: {fault}"
        self._events.report_diagnostic(Diagnostic(BenchCode.POINT_REPEATED, message))

    def _try_reconnect(self) -> bool:
        """Connect to every instrument again, and return False if one is unreachable."""
        instruments = self._instruments
        for role, driver in instruments.by_role.items():
            try:
                with instruments.suspend_recovery():
                    identity = driver.connect()
            except InstrumentError as error:
                if error.code not in LINK_FAULT_CODES:
                    raise
                return False
            expected = instruments.identities[role]
            if (identity.model, identity.serial) != (expected.model, expected.serial):  # a driver without `Link`
                raise InstrumentError(
                    f"The {role} is now {identity.model} {identity.serial}, but was {expected.model} "
                    f"{expected.serial}. Check its address.",
                    code=InstrumentCode.INSTRUMENT_REPLACED,
                )
        return True

    def _report_recovery(self, role: str, fault: InstrumentError) -> None:
        self.link_recovery_count += 1
        self._events.emit(LinkRecovered(role=role, error_code=fault.code))
        message = f"An operation was repeated after a reconnection. The first fault was: {fault}"
        self._events.report_diagnostic(Diagnostic(BenchCode.LINK_RECOVERED, message))
