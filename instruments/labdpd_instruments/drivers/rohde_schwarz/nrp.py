"""The Rohde & Schwarz NRPxxS(N) and NRPxxA(N) diode power sensors."""

import math
from typing import override

from labdpd_instruments.drivers.scpi_power_sensor import COMMON_SETTINGS, ScpiPowerSensor, round_up_to_power_of_two
from labdpd_instruments.drivers.setting_overrides import Setting

_APERTURES_PER_READING = 2  # the chopper reverses the detector's polarity for the second one
_MAX_APERTURE_S = 0.3  # from the manual of the NRP-Z91; later sensors are assumed to permit at least that

# Design margins, not verified on hardware.
_MIN_APERTURE_S = 0.01
_APERTURE_TOLERANCE = 2e-3  # relative; it changes the mean of a burst with a duty cycle of 25 % by at most 0.03 dB
_AVERAGE_COUNT = 4


class Nrp(ScpiPowerSensor):
    """An NRP sensor in its continuous average mode, with an aperture of a whole number of periods."""

    # The NRP-Z series has another dialect. The thermal, pulse and high-power sensors have other limits.
    model_pattern = r"NRP(?!-?Z|\d+[TP]|\d+S-)"
    # Limits that are not confirmed by the manuals.
    max_input_dbm = 30.0
    min_power_dbm = -70.0
    max_power_dbm = 23.0

    settings = (
        *COMMON_SETTINGS,
        Setting("SENS:FUNC", '"POW:AVG"', is_required=True),
        Setting("CALC:FEED", '"POW:AVER"', is_optional=True),  # instead of the peak or a random sample
        Setting("FORM", "ASC", is_optional=True),
        Setting("SENS:POW:AVG:SMO:STAT", "OFF", is_required=True),  # its window would weight the period unevenly
        Setting("SENS:AVER:STAT", "ON"),
        Setting("SENS:AVER:COUN:AUTO", "OFF"),
        Setting("SENS:AVER:TCON", "REP", is_required=True),  # a moving average would include earlier readings
        Setting("SENS:CORR:OFFS:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
        Setting("SENS:CORR:DCYC:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
        Setting("SENS:CORR:SPD:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
    )

    @override
    def _set_measurement_duration(self, period_s: float) -> float:
        apertures_per_period = round_up_to_power_of_two(period_s / _MAX_APERTURE_S)
        aperture_s = math.ceil(_MIN_APERTURE_S / period_s) * period_s / apertures_per_period
        average_count = _AVERAGE_COUNT * apertures_per_period
        self._link.set_number("SENS:POW:AVG:APER", aperture_s, _APERTURE_TOLERANCE * aperture_s)
        self._link.set_number("SENS:AVER:COUN", average_count, 0)
        return _APERTURES_PER_READING * average_count * aperture_s

    @override
    def _acquire_power_w(self, timeout_scale: float) -> float:
        # `FETC?` returns the last valid result, so it must follow an accepted and completed measurement.
        self._link.write("INIT:IMM")
        self._link.wait_for_completion(timeout_scale)
        return self._query_power_w("FETC?")
