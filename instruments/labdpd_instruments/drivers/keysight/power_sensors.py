"""The Keysight U2000 series of USB power sensors, and the N1911A and N1912A power meters."""

from typing import override

from labdpd_instruments.drivers.scpi_power_sensor import COMMON_SETTINGS, ScpiPowerSensor, round_up_to_power_of_two
from labdpd_instruments.drivers.setting_overrides import Setting
from labdpd_instruments.interfaces import Identity

_READING_DURATION_S = 0.05  # 20 readings per second at the normal rate

# Instrument limits that are not confirmed by the manuals.
_MAX_AVERAGE_COUNT = 1024
_U2000_RANGES_DBM = {"H": (-50.0, 30.0), "B": (-30.0, 44.0)}  # by the model's last letter, for the high-power ones

# Design margins. The aperture is fixed, and a partial period changes a mean of N periods by less than 1 / N.
_MIN_PERIOD_COUNT = 200  # 0.02 dB
_MIN_AVERAGE_COUNT = 4

_SETTINGS = (
    *COMMON_SETTINGS,
    Setting("FORM", "ASC", is_required=True),
    Setting("SENS:MRAT", "NORM", is_required=True),  # before the averaging, which the fast rate disables
    Setting("AVER", "ON", is_required=True),
    Setting("AVER:SDET", "OFF"),  # step detection would restart the average at each burst
    Setting("TRIG:DEL:AUTO", "ON", is_required=True),  # otherwise the average includes earlier readings
    Setting("SENS:CORR:GAIN2:STAT", "OFF", is_required=True, is_verified=True, is_restored=True),
    Setting("SENS:CORR:DCYC:STAT", "OFF", is_required=True, is_optional=True),
    Setting("CALC:GAIN:STAT", "OFF", is_required=True, is_optional=True),
    Setting("CALC:REL:STAT", "OFF", is_required=True, is_optional=True),
    Setting("SENS:CORR:CSET2:STAT", "OFF", is_required=True, is_optional=True),  # the table of offsets by frequency
)


class _KeysightPowerSensor(ScpiPowerSensor):
    """The commands that both families share. The average spans many periods, because the aperture is fixed."""

    @override
    def _set_measurement_duration(self, period_s: float) -> float:
        reading_count = round_up_to_power_of_two(_MIN_PERIOD_COUNT * period_s / _READING_DURATION_S)
        average_count = min(max(reading_count, _MIN_AVERAGE_COUNT), _MAX_AVERAGE_COUNT)
        self._link.set_number("AVER:COUN", average_count, 0)
        return average_count * _READING_DURATION_S

    @override
    def _acquire_power_w(self, timeout_scale: float) -> float:
        return self._query_power_w("READ?", timeout_scale)


class U2000(_KeysightPowerSensor):
    """A U2000 series sensor. The damage level is that of the A models, which is the lowest."""

    model_pattern = r"U200\d"
    # Limits that are not confirmed by the manuals.
    max_input_dbm = 25.0
    min_power_dbm = -60.0
    max_power_dbm = 20.0

    settings = (*_SETTINGS, Setting("CAL:ZERO:TYPE", "EXT"))

    @override
    def connect(self) -> Identity:
        identity = super().connect()
        if range_dbm := _U2000_RANGES_DBM.get(identity.model[-1].upper()):
            self.min_power_dbm, self.max_power_dbm = range_dbm
        return identity


class N1911a(_KeysightPowerSensor):
    """Channel A of an N1911A or N1912A. The limits are those of an N1921A or N1922A sensor."""

    model_pattern = "N191[12]A"
    frequency_header = "SENS1:FREQ"
    # Limits that are not confirmed by the manuals.
    max_input_dbm = 23.0
    min_power_dbm = -35.0
    max_power_dbm = 20.0

    settings = (
        *_SETTINGS,
        Setting("CALC:MATH", '"(SENS1)"', is_optional=True),  # instead of channel B, a ratio or a difference
        Setting("CALC:FEED", '"POW:AVER"', is_optional=True),  # instead of the peak
    )
