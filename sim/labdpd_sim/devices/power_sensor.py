"""The base of the simulated power sensors: the detector, its corrections, the averaging filter and the zeroing."""

import math
from abc import abstractmethod
from typing import ClassVar, override

import numpy as np

from labdpd_sim.devices.sensor_input import SensorInput
from labdpd_sim.physics.decibels import convert_db_to_power
from labdpd_sim.scpi.device import ScpiDevice
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Number
from labdpd_sim.scpi.parser import Command

SCPI_NOT_A_NUMBER = 9.91e37

# Assumed. The first three are relative to the lower end of the measurement range.
_INITIAL_ZERO_OFFSET = 2.0
_NOISE_DEVIATION = 0.2
_MAX_ZEROING_POWER = 100.0  # a weaker signal is not detected, and becomes part of the zero
_RELATIVE_NOISE_DEVIATION = 5e-4
_RESPONSE_SLOPE_DB_PER_HZ = -0.3e-9  # the frequency setting selects the calibration factor that cancels it
_SATURATION_MARGIN_DB = 1.0  # above the measurement range


class PowerSensor(ScpiDevice):
    """A sensor with the commands that all vendors share.

    Args:
        sensor_input: The RF connector.
        rng: The source of the noise and of each measurement's start time.

    Attributes:
        identity: The response to `*IDN?`.
        range_dbm: The measurement range.
        damage_dbm: The highest safe mean power.
        frequency_range_hz: The range of the frequency setting.
    """

    identity: ClassVar[str]
    range_dbm: ClassVar[tuple[float, float]]
    damage_dbm: ClassVar[float]
    frequency_range_hz: ClassVar[tuple[float, float]]

    def __init__(self, sensor_input: SensorInput, rng: np.random.Generator) -> None:
        super().__init__(self.identity, "0", lambda: None)  # no setting of a sensor affects the bench
        self._input = sensor_input
        self._rng = rng
        self._floor_mw = convert_db_to_power(self.range_dbm[0])
        self._zero_offset_mw = _INITIAL_ZERO_OFFSET * self._floor_mw
        self._filter_mw = 0.0
        self.reset()
        register_setting = self._register_device_setting
        register_setting("[SENSe#]:FREQuency", "_frequency_hz", Number(*self.frequency_range_hz, "HZ"))
        register_setting("[SENSe#]:AVERage[:STATe]", "_is_averaging", Boolean())
        register_setting("[SENSe#]:AVERage:COUNt:AUTO", "_has_automatic_count", Boolean())
        register_setting("[SENSe#]:CORRection:DCYCle", "_duty_cycle_percent", Number(0.001, 99.999, "PCT"))
        register_setting("[SENSe#]:CORRection:DCYCle:STATe", "_is_duty_cycle_enabled", Boolean())
        register_setting("INITiate#:CONTinuous", "_is_continuous", Boolean())
        register_setting("TRIGger#:SOURce", "_trigger_source", Choice("IMMediate", "BUS", "HOLD", "EXTernal"))
        register_setting("UNIT#:POWer", "_unit", Choice("W", "DBM"))
        register_setting("FORMat[:DATA]", "_data_format", Choice("ASCii"))
        self._commands.register("INITiate#[:IMMediate]", lambda _: self._initiate_measurement())
        self._commands.register("FETCh#", query=lambda _: self._fetch_result())
        self._commands.register("CALibration#:ZERO:AUTO", self._run_zeroing)

    @override
    def reset(self) -> None:
        self._frequency_hz = 50e6
        self._is_averaging = self._has_automatic_count = True
        self._average_count = 4
        self._offset_db = 0.0
        self._duty_cycle_percent = 1.0
        self._is_offset_enabled = self._is_duty_cycle_enabled = self._is_continuous = False
        self._trigger_source = "IMM"
        self._unit = "W"
        self._data_format = "ASC"
        self._result_mw: float | None = None

    @property
    @abstractmethod
    def _reading_duration_s(self) -> float:
        """The integration time of one reading, of which a result averages several."""

    @property
    @abstractmethod
    def _is_filter_moving(self) -> bool:
        """Whether a measurement adds one reading to the averaging filter, instead of refilling it."""

    def _get_correction_db(self) -> float:
        """Return the sum of the enabled corrections."""
        duty_cycle_db = 10 * math.log10(100 / self._duty_cycle_percent)
        return self._is_offset_enabled * self._offset_db + self._is_duty_cycle_enabled * duty_cycle_db

    def _report_overload(self) -> None:
        """React to a power above the range. By default, only the reading shows it."""

    def _initiate_measurement(self) -> None:
        if self._is_continuous:
            raise ScpiError(ErrorCode.INIT_IGNORED)
        if self._trigger_source == "IMM":  # no other trigger ever arrives, so the previous result remains
            self._measure_power(is_filter_moving=self._is_filter_moving)

    def _measure_power(self, *, is_filter_moving: bool) -> None:
        average_count = self._average_count if self._is_averaging else 1
        reading_count = 1 if is_filter_moving else average_count
        input_mw = self._input.compute_window_power_mw(reading_count * self._reading_duration_s, self._rng.random())
        if input_mw > convert_db_to_power(self.range_dbm[1]):
            self._report_overload()
        detected_mw = min(input_mw, convert_db_to_power(self.range_dbm[1] + _SATURATION_MARGIN_DB))
        detected_mw *= convert_db_to_power(_RESPONSE_SLOPE_DB_PER_HZ * (self._input.carrier_hz - self._frequency_hz))
        deviation_mw = math.hypot(_NOISE_DEVIATION * self._floor_mw, _RELATIVE_NOISE_DEVIATION * detected_mw)
        detected_mw += self._zero_offset_mw + self._rng.normal(0.0, deviation_mw)
        self._filter_mw += (detected_mw - self._filter_mw) * reading_count / average_count
        self._result_mw = self._filter_mw * convert_db_to_power(self._get_correction_db())

    def _fetch_result(self) -> str:
        if self._is_continuous and self._trigger_source == "IMM":
            self._measure_power(is_filter_moving=True)
        if self._result_mw is None:
            raise ScpiError(ErrorCode.DATA_CORRUPT_OR_STALE)
        if self._unit == "W":
            return f"{self._result_mw / 1e3:+.8E}"
        return f"{10 * math.log10(self._result_mw) if self._result_mw > 0 else SCPI_NOT_A_NUMBER:+.8E}"

    def _run_zeroing(self, command: Command) -> None:
        Choice("ONCE").parse_token(command.pop_token())
        input_mw = self._compute_zeroing_input_mw()
        if input_mw > _MAX_ZEROING_POWER * self._floor_mw:
            raise ScpiError(ErrorCode.DATA_QUESTIONABLE, "ZERO ERROR")
        self._zero_offset_mw = self._rng.normal(-input_mw, _NOISE_DEVIATION * self._floor_mw)

    def _compute_zeroing_input_mw(self) -> float:
        return self._input.compute_window_power_mw(1.0, 0.0)
