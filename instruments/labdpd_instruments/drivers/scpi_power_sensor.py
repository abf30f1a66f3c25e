"""The behavior that all SCPI power sensors share: configuration, zeroing and the validation of readings."""

import contextlib
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, override

from labdpd_instruments import replies
from labdpd_instruments.codes import InstrumentCode
from labdpd_instruments.drivers.setting_overrides import Setting, SettingOverrides
from labdpd_instruments.errors import InstrumentError
from labdpd_instruments.interfaces import Connection, Identity, PowerSensor, SensorReading
from labdpd_instruments.link import Link
from labdpd_instruments.recovery import repeat_after_fault

# From the SCPI standard.
_STALE_DATA_ERROR = -230
_QUESTIONABLE_DATA_ERROR = -231  # an overload, or a failed zeroing
_NOT_A_NUMBER = 9.91e37

# Design margins, not verified on hardware.
_FREQUENCY_TOLERANCE_HZ = 1e3
_ZEROING_TIMEOUT_SCALE = 12  # 60 s at the default timeout; a published driver allows 20 s
_MEASUREMENT_DURATION_MARGIN = 2
_MAX_MEASUREMENT_ATTEMPTS = 3

# Watts, because noise can be negative. A free-running sensor returns old readings, or rejects a new measurement.
COMMON_SETTINGS = (
    Setting("INIT:CONT", "OFF", is_required=True, is_restored=True),
    Setting("TRIG:SOUR", "IMM", is_required=True),
    Setting("UNIT:POW", "W", is_required=True, is_verified=True, is_restored=True),
)


class ScpiPowerSensor(PowerSensor):
    """A sensor that makes single, untriggered measurements in watts. `close` restores the settings marked for it.

    Args:
        connection: The address, timeout and traffic log.

    Attributes:
        model_pattern: As for `Link`.
        settings: The settings that `tune` overrides, in order.
        frequency_header: The command that sets the frequency.
        max_power_dbm: The upper end of the measurement range. A higher reading is an overload.
    """

    model_pattern: ClassVar[str]
    settings: ClassVar[Sequence[Setting]]
    frequency_header: ClassVar[str] = "SENS:FREQ"
    max_power_dbm: float

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._link = Link(connection, self.model_pattern)
        self._overrides = SettingOverrides(self._link)
        self._is_configured = False
        self._programmed_period_s: float | None = None
        self._measurement_duration_s = 0.0

    @override
    @repeat_after_fault
    def connect(self) -> Identity:
        self._is_configured = False  # the sensor may have restarted
        return self._link.open()

    @override
    def close(self) -> None:
        self._is_configured = False
        with contextlib.suppress(InstrumentError):
            self._overrides.restore_values()
        self._link.close()

    @override
    def pop_warnings(self) -> list[InstrumentError]:
        return self._overrides.pop_warnings()

    @override
    @repeat_after_fault
    def tune(self, carrier_hz: float) -> None:
        if not self._is_configured:
            self._apply_settings()
        self._link.set_number(self.frequency_header, carrier_hz, _FREQUENCY_TOLERANCE_HZ)
        self._is_configured = True

    @override
    @repeat_after_fault
    def run_zeroing(self) -> None:
        self._link.write("CAL:ZERO:AUTO ONCE")
        self._link.wait_for_completion(_ZEROING_TIMEOUT_SCALE)
        if errors := self._link.read_error_queue():
            raise self._link.create_error(
                InstrumentCode.SENSOR_ZEROING_FAILED,
                f"could not be zeroed, and reported {errors[0]}. It must receive no power with RF off: remove any "
                "other source, and switch a manual bias on only when labdpd asks for it.",
            )

    @override
    @repeat_after_fault
    def measure_power(self, period_s: float) -> SensorReading:
        link = self._link
        if not self._is_configured:
            raise link.create_error(
                InstrumentCode.SENSOR_NOT_TUNED, "cannot measure before it is tuned. Call tune() first."
            )
        if link.is_repeating:  # a changed trigger setting suppresses the reply, which appears as a timeout
            self._apply_settings()
        if period_s != self._programmed_period_s:
            self._programmed_period_s = None  # unknown if the next call fails
            self._measurement_duration_s = self._set_measurement_duration(period_s)
            self._programmed_period_s = period_s
        timeout_scale = 1 + _MEASUREMENT_DURATION_MARGIN * self._measurement_duration_s / self.connection.timeout_s
        for _ in range(_MAX_MEASUREMENT_ATTEMPTS):
            power_w = self._acquire_power_w(timeout_scale)
            errors = link.read_error_queue()
            error_numbers = {error.number for error in errors}
            if error_numbers - {_STALE_DATA_ERROR, _QUESTIONABLE_DATA_ERROR}:
                raise link.create_rejection_error("a measurement", errors)
            if _QUESTIONABLE_DATA_ERROR in error_numbers:
                return SensorReading(1e3 * power_w, overloaded=True)
            if not errors and not math.isclose(power_w, _NOT_A_NUMBER, rel_tol=1e-6):
                return SensorReading(1e3 * power_w, overloaded=1e3 * power_w > 10 ** (self.max_power_dbm / 10))
        raise link.create_error(
            InstrumentCode.SENSOR_DATA_STALE,
            f"returned {_MAX_MEASUREMENT_ATTEMPTS} consecutive stale or invalid readings. Check that no other program "
            "is using it.",
        )

    @abstractmethod
    def _set_measurement_duration(self, period_s: float) -> float:
        """Configure the averaging for an envelope of `period_s`, and return the duration of one measurement in s."""

    @abstractmethod
    def _acquire_power_w(self, timeout_scale: float) -> float:
        """Start a measurement, and return its result without reading the error queue."""

    def _query_power_w(self, query: str, timeout_scale: float = 1) -> float:
        """Return the first field of the reply to `query`, which may be the SCPI encoding of infinity or NaN."""
        return self._link.ask(query, replies.parse_numbers, timeout_scale=timeout_scale)[0]

    def _apply_settings(self) -> None:
        self._programmed_period_s = None
        for setting in self.settings:
            self._overrides.apply_setting(setting)


def round_up_to_power_of_two(value: float) -> int:
    """Return the lowest power of two that is at least `value` and at least 1. Sensors round averaging counts so."""
    return 1 << (max(math.ceil(value), 1) - 1).bit_length()
