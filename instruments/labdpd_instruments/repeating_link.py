"""The middle layer of `Link`: reconnection after a fault, and the repetition of idempotent operations."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import override

from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.errors import InstrumentError, LinkError
from labdpd_instruments.interfaces import Connection, Identity
from labdpd_instruments.message_link import MessageLink, hold_lock
from labdpd_instruments.recovery import LINK_FAULT_CODES

# Design margins. The outputs stay on while a link reconnects, so a longer outage is left to the shutdown sequence.
_MAX_REPEAT_COUNT = 2
_RECONNECT_TIMEOUT_S = 1.0
_RECONNECT_DELAYS_S = (0.0, 0.02, 0.1, 0.4)  # an instrument with one connection needs time to release the previous one


class RepeatingLink(MessageLink):
    """A `MessageLink` that repeats operations as `Connection.recovery` permits. `Link` documents its arguments."""

    def __init__(self, connection: Connection, model: str, *, legacy_serial: bool = False) -> None:
        super().__init__(connection, model, legacy_serial=legacy_serial)
        self.is_repeating = False
        self._is_operation_running = False
        self._pending_fault: InstrumentError | None = None
        self._setting_checks: dict[str, Callable[[], bool]] = {}

    @override
    @hold_lock
    def open(self) -> Identity:
        identity = super().open()
        self._pending_fault = None
        self._setting_checks.clear()
        return identity

    @hold_lock
    def run_repeatable[T](
        self,
        operation: Callable[[], T],
        verify_state: Callable[[], None] | None = None,
        *,
        codes: Collection[str] = LINK_FAULT_CODES,
    ) -> T:
        """Run an idempotent operation. After a fault, reconnect, verify identity and state, and run it again.

        It is repeated only if `Connection.recovery` permits it, at most twice, and not after a second timeout. When
        calls are nested, only the outermost operation is repeated.

        Args:
            operation: Must select its own channel, send only queries and absolute settings, and switch an output on
                only through `switch`.
            verify_state: Raises if the instrument has lost its state. The default reads back the settings of
                `set_number` and `switch`, which is valid only for an instrument without channel selection.
            codes: The codes of the errors after which `operation` is repeated.

        Returns:
            The result of `operation`.

        Raises:
            InstrumentError: The fault if recovery fails, or the error of a failed verification.
        """
        if self._is_operation_running:
            return operation()
        try:
            self._is_operation_running = True
            return self._run_attempts(operation, verify_state or self._verify_settings, codes)
        finally:
            self._is_operation_running = self.is_repeating = False

    @hold_lock
    def send_keepalive(self) -> None:
        """Send `*OPC?` from a background thread. After a fault, the next `run_repeatable` verifies the state first."""
        try:
            self.wait_for_completion()
        except LinkError as error:
            self._pending_fault = error
            raise

    def create_state_error(self, setting: str) -> InstrumentError:
        """Return an `instrument_state_changed` error for the caller to raise.

        Args:
            setting: The setting that no longer has its programmed value.
        """
        return self.create_error(
            InstrumentCode.INSTRUMENT_STATE_CHANGED,
            f"has lost its setting {setting} during a link fault. Check its power, and that no other program uses it.",
        )

    def _run_attempts[T](
        self, operation: Callable[[], T], verify_state: Callable[[], None], codes: Collection[str]
    ) -> T:
        policy = self._connection.recovery
        on_recovery = None if policy.is_suspended else policy.on_recovery
        fault_codes: list[str] = []
        while True:
            if on_recovery and (fault := self._pending_fault):
                self._pending_fault, self.is_repeating = None, True
                self._reconnect(fault, verify_state)
                on_recovery(fault)
            try:
                result = operation()
            except InstrumentError as error:
                if isinstance(error, LinkError) or error.code in codes:
                    self._pending_fault = error
                fault_codes.append(error.code)
                is_exhausted = (
                    len(fault_codes) > _MAX_REPEAT_COUNT or fault_codes.count(InstrumentCode.LINK_TIMEOUT) > 1
                )
                if not on_recovery or error.code not in codes or is_exhausted:
                    raise
            else:
                if self._pending_fault and policy.on_recovery:
                    policy.unreported_faults.append(self._pending_fault)
                self._pending_fault = None
                return result

    def _reconnect(self, fault: InstrumentError, verify_state: Callable[[], None]) -> None:
        """Open a new session and verify the instrument. Raise `fault` if it is unreachable."""
        deadline_s = time.monotonic() + min(_RECONNECT_TIMEOUT_S, self._connection.timeout_s)
        for delay_s in _RECONNECT_DELAYS_S:
            remaining_s = deadline_s - time.monotonic() - delay_s
            if remaining_s <= 0:
                break
            time.sleep(delay_s)
            with suppress(LinkError):
                self._connect(remaining_s)
                verify_state()
                return
        raise fault

    def _verify_settings(self) -> None:
        for setting, is_unchanged in self._setting_checks.items():
            if not is_unchanged():
                raise self.create_state_error(setting.replace("?", ""))
