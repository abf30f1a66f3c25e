"""The lowest layer of `ScpiSupply`: channel addressing, and the pacing and repetition of operations."""

import functools
import re
import threading
from collections.abc import Callable
from typing import ClassVar, Concatenate, override

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.paced_link import PacedLink
from labdpd_instruments.drivers.supply_dialect import SupplyDialect
from labdpd_instruments.drivers.supply_settings import SupplySettings
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Connection, Identity, Rating, Supply
from labdpd_instruments.recovery import LINK_FAULT_CODES

_SETPOINT_DECIMALS = 4

# Design margins, not verified on hardware.
_BURST_LENGTH = 4  # channel selections, each with its query
_BURST_ATTEMPT_COUNT = 2  # one failure may be an unrelated link fault, which must not slow the rest of a run

_LOST_MESSAGE_CODES = frozenset(
    {
        InstrumentCode.LINK_TIMEOUT,
        InstrumentCode.SETTING_READBACK_MISMATCH,
        InstrumentCode.SUPPLY_CHANNEL_NOT_SELECTED,
        InstrumentCode.SUPPLY_SETTING_UNSAFE,
        InstrumentCode.OUTPUT_SWITCH_FAILED,
    }
)


def run_exclusively[Driver: ChannelSupply, **Parameters, Result](
    method: Callable[Concatenate[Driver, Parameters], Result],
) -> Callable[Concatenate[Driver, Parameters], Result]:
    """Decorate an idempotent driver method, so that it runs through `ChannelSupply.run_operation`."""

    @functools.wraps(method)
    def run_method(self: Driver, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self.run_operation(lambda: method(self, *args, **kwargs))

    return run_method


class ChannelSupply(Supply):
    """Runs one operation at a time on an explicitly addressed channel. `ScpiSupply` documents its arguments."""

    model_pattern: ClassVar[str]
    """A regular expression that must occur in the model field of `*IDN?`."""

    dialect: ClassVar[SupplyDialect]
    """The family's command set."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._link = PacedLink(connection, self.model_pattern, legacy_serial=self.dialect.legacy_serial)
        self._lock = threading.RLock()
        self._settings = SupplySettings(self._link, self._select_channel, self.dialect.channel_list)
        self._verified_channel: int | None = None
        self._is_operation_running = False
        self._has_paced_attempt_failed = False
        self._expected_setpoints: dict[tuple[int, str], tuple[float, float]] = {}  # value and tolerance
        self._expected_outputs: dict[int, bool] = {}

    def run_operation[Result](self, operation: Callable[[], Result]) -> Result:
        """Run an idempotent operation under the driver's lock, so that no other thread can change the channel.

        If the family may lose messages and the operation fails accordingly, it is repeated once with pauses. Other
        link faults are handled by `Link.run_repeatable`.
        """
        with self._lock:
            if self._is_operation_running or self._link.pause_s or not self.dialect.message_pause_s:
                return self._link.run_repeatable(operation, self._verify_state)
            try:
                self._is_operation_running = True
                codes = LINK_FAULT_CODES - _LOST_MESSAGE_CODES
                result = self._link.run_repeatable(operation, self._verify_state, codes=codes)
            except InstrumentError as error:
                # A supply that also fails with pauses is unreachable, and more timeouts would delay the shutdown.
                if error.code not in _LOST_MESSAGE_CODES or self._has_paced_attempt_failed:
                    raise
                result = self._repeat_with_pauses(operation)
            finally:
                self._is_operation_running = False
            self._has_paced_attempt_failed = False
            return result

    @override
    @run_exclusively
    def connect(self) -> Identity:
        identity = self._link.open()
        self._expected_setpoints.clear()
        self._expected_outputs.clear()
        return identity

    @override
    def close(self) -> None:
        with self._lock:
            self._link.close()

    @override
    def pop_warnings(self) -> list[InstrumentError]:
        return self._settings.pop_warnings()

    def _verify_state(self) -> None:
        """Raise if an output or a setpoint has changed during a link fault, as after a restart."""
        self._verified_channel = None
        for channel, on in self._expected_outputs.items():
            # A trip is left to the caller's next `state` query, because the device must not be biased again.
            if self.output_is_on(channel) != on and self.state(channel) != "tripped":
                raise self._link.create_state_error(f"OUTP of channel {channel}")
        for (channel, header), (value, tolerance) in self._expected_setpoints.items():
            if abs(self._query_number(channel, f"{header}?") - value) > tolerance:
                raise self._link.create_state_error(f"{header} of channel {channel}")

    def _repeat_with_pauses[Result](self, operation: Callable[[], Result]) -> Result:
        """Repeat an operation with pauses, and keep them if bursts of messages then fail too."""
        self._has_paced_attempt_failed = True
        self._verified_channel = None
        try:
            self._link.pause_s = self.dialect.message_pause_s
            result = self._link.run_repeatable(operation, self._verify_state)
        finally:
            self._link.pause_s = 0.0
        if not any(self._try_burst() for _ in range(_BURST_ATTEMPT_COUNT)):
            self._link.pause_s = self.dialect.message_pause_s
        return result

    def _try_burst(self) -> bool:
        """Return whether the supply processes messages that arrive back to back."""
        try:
            for _ in range(_BURST_LENGTH):
                self._verified_channel = None
                self._select_channel(min(self.ratings))
        except InstrumentError:
            return False
        return True

    def _check_channel(self, channel: int) -> None:
        if channel not in self.ratings:
            raise self._link.create_error(
                InstrumentCode.SUPPLY_CHANNEL_NOT_FOUND, f"has no channel {channel}. Use one of {sorted(self.ratings)}."
            )

    def _get_rating(self, channel: int) -> Rating:
        self._check_channel(channel)
        return self.ratings[channel]

    def _select_channel(self, channel: int) -> None:
        """Make `channel` the target of subsequent commands, if the family has channel selection."""
        self._check_channel(channel)
        header = self.dialect.select_header
        if header is None:
            return
        is_channel_change = channel != self._verified_channel
        self._verified_channel = None  # unknown if an exchange below fails
        # Always sent, because the front panel also changes the selection.
        command = f"{header} {channel}"
        self._link.write(command)
        # A lost channel change would apply the drain voltage to the gate, so a change is read back.
        if is_channel_change and self._link.ask(f"{header}?", _parse_channel) != channel:
            self._link.check_error_queue(command)
            raise self._link.create_error(
                InstrumentCode.SUPPLY_CHANNEL_NOT_SELECTED,
                f"did not select channel {channel}. Check that no other program or operator is using it.",
            )
        self._verified_channel = channel

    def _write_setpoint(self, channel: int, header: str, value: float, tolerance: float) -> None:
        self._select_channel(channel)
        channel_list = self.dialect.channel_list.format(channel=channel)
        value = round(value, _SETPOINT_DECIMALS)
        self._expected_setpoints.pop((channel, header), None)  # either value is possible after a fault
        self._link.set_number(header, value, tolerance, suffix=channel_list)
        self._expected_setpoints[channel, header] = value, tolerance

    def _query_number(self, channel: int, query: str) -> float:
        self._select_channel(channel)
        channel_list = self.dialect.channel_list.format(channel=channel)
        return self._link.ask(f"{query} {channel_list}".rstrip(), replies.number)


def _parse_channel(reply: str) -> int:
    """Parse a channel number, which may have a prefix as in `OUTP2` or `CH2`."""
    return replies.integer(re.sub(r"^[A-Z]+", "", replies.parse_keyword(reply)))
