"""The simulated Rohde & Schwarz NRP18S power sensor."""

from typing import override

import numpy as np

from labdpd_sim.devices.power_sensor import PowerSensor
from labdpd_sim.devices.sensor_input import SensorInput
from labdpd_sim.scpi.errors import ErrorCode, ScpiError
from labdpd_sim.scpi.parameters import Boolean, Choice, Integer, Number
from labdpd_sim.scpi.parser import Command

_STORED_S_PARAMETER_LOSS_DB = 10.0  # of a previous user's attenuator


class NRP18S(PowerSensor):
    """The continuous average mode. Results are in watts by default, and `FETC?` returns the last valid one."""

    no_error_response = '0,"No error"'
    identity = "ROHDE&SCHWARZ,NRP18S,100001,02.40"
    range_dbm = (-70.0, 23.0)
    damage_dbm = 30.0
    frequency_range_hz = (10e6, 18e9)

    def __init__(self, sensor_input: SensorInput, rng: np.random.Generator) -> None:
        super().__init__(sensor_input, rng)
        register_setting = self._register_device_setting
        register_setting("[SENSe#]:POWer:AVG:APERture", "_aperture_s", Number(8e-6, 2.0, "S"))
        register_setting("[SENSe#]:POWer:AVG:SMOothing:STATe", "_is_smoothing", Boolean())
        register_setting("[SENSe#]:AVERage:COUNt", "_average_count", Integer(1, 65536, step=1))
        register_setting("[SENSe#]:AVERage:TCONtrol", "_filter_mode", Choice("MOVing", "REPeat"))
        register_setting("[SENSe#]:CORRection:OFFSet", "_offset_db", Number(-200, 200, "DB"))
        register_setting("[SENSe#]:CORRection:OFFSet:STATe", "_is_offset_enabled", Boolean())
        register_setting("[SENSe#]:CORRection:SPDevice:STATe", "_is_s_parameter_enabled", Boolean())
        self._commands.register("[SENSe#]:FUNCtion", _select_function, query=lambda _: '"POWer:AVG"')

    @override
    def reset(self) -> None:
        super().reset()
        self._aperture_s = 0.02
        self._filter_mode = "REP"
        self._is_smoothing = self._is_s_parameter_enabled = False

    @property
    @override
    def _reading_duration_s(self) -> float:
        return 2 * self._aperture_s

    @property
    @override
    def _is_filter_moving(self) -> bool:
        return self._filter_mode == "MOV"

    @override
    def _get_correction_db(self) -> float:
        return super()._get_correction_db() + self._is_s_parameter_enabled * _STORED_S_PARAMETER_LOSS_DB


def _select_function(command: Command) -> None:
    if command.pop_string().upper() not in ("POW:AVG", "POWER:AVG"):
        raise ScpiError(ErrorCode.ILLEGAL_PARAMETER_VALUE)
