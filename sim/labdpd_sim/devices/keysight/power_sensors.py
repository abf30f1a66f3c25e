"""The simulated Keysight U2000A power sensor, and the N1911A power meter with an N1921A sensor."""

from typing import override

import numpy as np

from labdpd_sim.devices.power_sensor import PowerSensor
from labdpd_sim.devices.sensor_input import SensorInput
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Integer, Number
from labdpd_sim.scpi.parser import Command

# From the manual of the U8480, a sibling. No common period divides them.
_READING_DURATIONS_S = {"NORM": 51.2e-3, "DOUB": 24.576e-3, "FAST": 2.048e-3}


class _KeysightPowerSensor(PowerSensor):
    """The commands of both families. As at power-on, it runs freely and reports dBm."""

    def __init__(self, sensor_input: SensorInput, rng: np.random.Generator) -> None:
        super().__init__(sensor_input, rng)
        self._is_continuous = True
        register_setting = self._register_device_setting
        register_setting("[SENSe#]:MRATe", "_measurement_rate", Choice("NORMal", "DOUBle", "FAST"))
        register_setting("[SENSe#]:AVERage:COUNt", "_average_count", Integer(1, 1024, step=1))
        register_setting("[SENSe#]:AVERage:SDETect", "_has_step_detection", Boolean())
        register_setting("[SENSe#]:CORRection:GAIN#", "_offset_db", Number(-100, 100, "DB"))
        register_setting("[SENSe#]:CORRection:GAIN#:STATe", "_is_offset_enabled", Boolean())
        register_setting("CALCulate#:GAIN", "_display_offset_db", Number(-100, 100, "DB"))
        register_setting("CALCulate#:GAIN:STATe", "_is_display_offset_enabled", Boolean())
        register_setting("TRIGger#:DELay:AUTO", "_has_settling_delay", Boolean())
        self._commands.register("READ#", query=self._read_result)

    @override
    def reset(self) -> None:
        super().reset()
        self._unit = "DBM"
        self._measurement_rate = "NORM"
        self._has_step_detection = self._has_settling_delay = True
        self._display_offset_db = 0.0
        self._is_display_offset_enabled = False

    @property
    @override
    def _reading_duration_s(self) -> float:
        return _READING_DURATIONS_S[self._measurement_rate]

    @property
    @override
    def _is_filter_moving(self) -> bool:
        return not self._has_settling_delay

    @override
    def _get_correction_db(self) -> float:
        return super()._get_correction_db() + self._is_display_offset_enabled * self._display_offset_db

    @override
    def _report_overload(self) -> None:
        self.queue_error(ScpiError(ErrorCode.DATA_QUESTIONABLE, "Input Overload"))

    def _read_result(self, _: Command) -> str:
        if not self._is_continuous and self._trigger_source in ("BUS", "HOLD"):
            raise ScpiError(ErrorCode.TRIGGER_DEADLOCK)
        self._result_mw = None
        self._initiate_measurement()
        return self._fetch_result()


class U2000A(_KeysightPowerSensor):
    """The U2000A. Its internal zeroing disconnects the input."""

    identity = "Agilent Technologies,U2000A,MY00000001,A1.03.05"
    range_dbm = (-60.0, 20.0)
    damage_dbm = 25.0
    frequency_range_hz = (1e3, 1e12)

    def __init__(self, sensor_input: SensorInput, rng: np.random.Generator) -> None:
        super().__init__(sensor_input, rng)
        self._zeroing_type = "INT"
        self._register_device_setting("CALibration#:ZERO:TYPE", "_zeroing_type", Choice("INTernal", "EXTernal"))

    @override
    def _compute_zeroing_input_mw(self) -> float:
        return super()._compute_zeroing_input_mw() if self._zeroing_type == "EXT" else 0.0


class N1911A(_KeysightPowerSensor):
    """The N1911A with an N1921A sensor."""

    identity = "Agilent Technologies,N1911A,MY00000002,A1.05.04"
    range_dbm = (-35.0, 20.0)
    damage_dbm = 23.0
    frequency_range_hz = (1e3, 1e12)
