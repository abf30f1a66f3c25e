"""The state of the simulated MXG and EXG: level control, I/Q modulator and arbitrary waveform generator (ARB)."""

from dataclasses import dataclass, field

import numpy as np

from labdpd_sim.devices.keysight.mxg_arb import ArbFile, DacOutput, convert_samples
from labdpd_sim.devices.signal_generator import SWEEP_FREQUENCY_HZ, UNCONTROLLED_LEVEL_DBM, alter_waveform
from labdpd_sim.physics.decibels import convert_amplitude_to_db
from labdpd_sim.rf_behavior import GeneratorBehavior

MIN_LEVEL_DBM = -144.0
MAX_LEVEL_DBM = 30.0
UNMODULATED_CARRIER = DacOutput(np.ones(16, np.complex64))

_MIN_SEARCH_REFERENCE = 0.1  # from the N5182A user's guide
_LEVEL_UNIT_OFFSETS_DB = {"DBM": 0.0, "DBUV": 106.99}
# Assumed values.
_FIXED_SEARCH_REFERENCE = 0.5  # for the references FIX and MAN
_MODULATED_SEARCH_FRACTION = 1 / 16  # of the period, which the reference MOD measures
_UNCALIBRATED_ERROR_DB = 2.0  # of the open loop, after a change without a search
_ALC_OVERSHOOT_DB = 10.0  # of the closed loop, after it has integrated over an idle gap
_ALTERNATE_AMPLITUDE_DB = 3.0


@dataclass(kw_only=True)
class MxgOutput:
    """The settings. The defaults are the preset values, and strings are SCPI short forms."""

    behavior: GeneratorBehavior = field(default_factory=GeneratorBehavior)

    frequency_hz: float = 6e9
    frequency_mode: str = "CW"
    frequency_offset_hz: float = 0.0
    frequency_multiplier: float = 1.0
    frequency_reference_on: bool = False
    frequency_reference_hz: float = 0.0

    rf_on: bool = False
    connector_dbm: float = -110.0
    level_unit: str = "DBM"
    level_mode: str = "FIX"
    level_offset_db: float = 0.0
    level_reference_on: bool = False
    level_reference_dbm: float = 0.0
    user_correction_on: bool = False
    user_limit_on: bool = False
    user_limit_dbm: float = MAX_LEVEL_DBM

    alc_on: bool = True
    search_is_automatic: bool = True
    search_reference: str = "FIX"
    search_protection_on: bool = False
    search_gain_db: float = 0.0
    is_calibrated: bool = False
    has_search_failed: bool = False
    leveling_pulse_count: int = 0

    modulation_on: bool = True
    modulator_on: bool = False
    modulator_source: str = "INT"
    polarity: str = "NORM"
    adjustments_on: bool = False
    am_on: bool = False
    fm_on: bool = False
    pm_on: bool = False
    pulse_modulation_on: bool = False

    arb_on: bool = False
    file_name: str = ""
    file: ArbFile | None = None
    trigger_type: str = "CONT"
    continuous_type: str = "FREE"
    clock_hz: float = 60e6
    scaling_percent: float = 70.0
    pulse_marker: str = "NONE"
    alc_hold_marker: str = "NONE"
    alternate_amplitude_marker: str = "NONE"
    filter_on: bool = False
    baseband_offset_hz: float = 0.0
    modulator_attenuation_is_automatic: bool = True
    noise_on: bool = False
    _cached_dac_output: tuple[ArbFile, float, DacOutput] | None = None

    @property
    def display_offset_db(self) -> float:
        """The level setting, in its unit, minus the level at the connector in dBm."""
        reference_dbm = self.level_reference_dbm if self.level_reference_on else 0.0
        return self.level_offset_db - reference_dbm + _LEVEL_UNIT_OFFSETS_DB[self.level_unit]

    @property
    def level_dbm(self) -> float:
        """The level setting."""
        return self.connector_dbm + self.display_offset_db

    @level_dbm.setter
    def level_dbm(self, value: float) -> None:
        self.connector_dbm = value - self.display_offset_db

    @property
    def max_level_dbm(self) -> float:
        """The highest level at the connector."""
        return self.user_limit_dbm if self.user_limit_on else MAX_LEVEL_DBM

    @property
    def modulating_file(self) -> ArbFile | None:
        """The file at the I/Q modulator."""
        is_connected = self.modulation_on and self.modulator_on and self.modulator_source == "INT"
        return self.file if self.arb_on and is_connected else None

    @property
    def dac_output(self) -> DacOutput | None:
        """The ARB's output, or None if it is off or waits for a trigger."""
        if not (self.file and self.arb_on and (self.trigger_type, self.continuous_type) == ("CONT", "FREE")):
            return None
        if self._cached_dac_output is None or self._cached_dac_output[:2] != (self.file, self.scaling_percent):
            output = convert_samples(self.file.samples, self.scaling_percent / 100)
            self._cached_dac_output = self.file, self.scaling_percent, output
        return self._cached_dac_output[2]

    @property
    def output_waveform(self) -> DacOutput | None:
        """The signal at the connector: the file, the unmodulated carrier, or None."""
        if not self.rf_on:
            return None
        if not (self.modulation_on and self.modulator_on):
            return UNMODULATED_CARRIER
        # An uploaded file has no marker points, so a marker that is routed to the pulse modulator blanks it.
        if not (self.modulating_file and self.pulse_marker == "NONE" and (waveform := self.dac_output)):
            return None
        is_modulated = self.am_on or self.fm_on or self.pm_on or self.pulse_modulation_on
        is_processed = self.filter_on or self.noise_on or not self.modulator_attenuation_is_automatic
        is_distorted = is_modulated or is_processed or self.adjustments_on or self.alc_on
        return alter_waveform(waveform, is_swapped=self.polarity == "INV", is_distorted=is_distorted)

    @property
    def carrier_hz(self) -> float:
        """The frequency at the connector. The setting includes the offset and the multiplier of a later converter."""
        if self.frequency_mode not in ("CW", "FIX"):
            return SWEEP_FREQUENCY_HZ
        frequency_hz = self.frequency_hz + (self.frequency_reference_hz if self.frequency_reference_on else 0.0)
        return (frequency_hz - self.frequency_offset_hz) / self.frequency_multiplier + self.baseband_offset_hz

    @property
    def full_scale_dbm(self) -> float:
        """The power of a full-scale sample. The user limit does not include the user correction."""
        if self.has_search_failed:
            return MIN_LEVEL_DBM
        level_dbm = min(self.connector_dbm if self.level_mode == "FIX" else UNCONTROLLED_LEVEL_DBM, self.max_level_dbm)
        level_dbm += self.behavior.user_correction_db if self.user_correction_on else 0.0
        level_dbm += _ALTERNATE_AMPLITUDE_DB if self.alternate_amplitude_marker != "NONE" else 0.0
        if not self.alc_on:
            return level_dbm + self.search_gain_db + (0.0 if self.is_calibrated else _UNCALIBRATED_ERROR_DB)
        if not ((file := self.modulating_file) and file.rms):
            return level_dbm
        has_overshoot = file.active_fraction < 1 or self.alc_hold_marker != "NONE"
        dac_rms = file.rms * self.scaling_percent / 100
        return level_dbm - convert_amplitude_to_db(dac_rms) + (_ALC_OVERSHOOT_DB if has_overshoot else 0.0)

    def invalidate_search(self) -> None:
        """Follow a change of the level, the frequency or the modulation."""
        self.is_calibrated = False
        if self.search_is_automatic:
            self.run_search()

    def apply_rf_state(self) -> None:
        """Follow a command that switches RF."""
        if self.behavior.searches_at_rf_on and self.search_is_automatic:
            self.run_search()

    def run_search(self) -> None:
        """Calibrate the open loop, if ALC is off and RF is on. Without protection, this emits a full-scale pulse."""
        if self.alc_on or not self.rf_on:
            return
        reference = self._get_search_reference()
        if reference < _MIN_SEARCH_REFERENCE:
            self.has_search_failed = True
            return
        self.search_gain_db = -convert_amplitude_to_db(reference)
        self.is_calibrated = True
        self.leveling_pulse_count += not self.search_protection_on

    def _get_search_reference(self) -> float:
        """Return the baseband magnitude, relative to full scale, that a search makes equal to the level."""
        file, scaling = self.modulating_file, self.scaling_percent / 100
        if not file:
            return 1.0
        if self.search_reference == "RMS":
            rms = file.compute_header_rms() if file.header.rms is None else file.header.rms
            return rms * (scaling if self.behavior.search_includes_scaling else 1.0)
        if self.search_reference == "MOD":
            measured = file.samples[: round(_MODULATED_SEARCH_FRACTION * len(file.samples))]
            return scaling * float(np.sqrt(np.mean(np.abs(measured) ** 2)))
        return _FIXED_SEARCH_REFERENCE
