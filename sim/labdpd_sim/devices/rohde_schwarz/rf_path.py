"""The state of one RF path of an R&S generator: its level control, I/Q modulator and arbitrary waveform generator."""

from dataclasses import dataclass, field

import numpy as np

from labdpd_sim.devices.rohde_schwarz.wv_parser import WaveformFile
from labdpd_sim.devices.signal_generator import SWEEP_FREQUENCY_HZ, UNCONTROLLED_LEVEL_DBM, alter_waveform
from labdpd_sim.physics.converters import DAC_RATE_HZ
from labdpd_sim.rf_behavior import GeneratorBehavior
from labdpd_sim.scpi.errors import ErrorCode, ScpiError

MIN_LEVEL_DBM = -145.0
MAX_LEVEL_DBM = 30.0
UNMODULATED_CARRIER = WaveformFile(np.ones(16, np.complex64), clock_hz=DAC_RATE_HZ)

# The assumed level range with a fixed step attenuator, relative to the level at which it was fixed.
_FIXED_RANGE_BELOW_DB = 20.0
_FIXED_RANGE_ABOVE_DB = 6.0


@dataclass(kw_only=True)
class RfPath:
    """The settings of one path. The defaults are the preset values, and strings are SCPI short forms."""

    behavior: GeneratorBehavior = field(default_factory=GeneratorBehavior)
    name: str = "A"

    frequency_hz: float = 1e9
    frequency_mode: str = "CW"
    frequency_offset_hz: float = 0.0
    frequency_multiplier: float = 1.0
    level_mode: str = "CW"
    user_correction_on: bool = False
    power_control_on: bool = False
    digital_attenuation_db: float = 0.0
    was_limited: bool = False
    connector_dbm: float = -30.0
    level_offset_db: float = 0.0
    level_limit_dbm: float = MAX_LEVEL_DBM
    rf_on: bool = False
    is_protection_tripped: bool = False
    alc_mode: str = "AUTO"
    leveling_pulse_level: str = "FULL"
    leveling_pulse_count: int = 0
    attenuator_mode: str = "AUTO"
    attenuator_fixed_at_dbm: float = -30.0

    modulator_on: bool = False
    modulator_source: str = "BAS"
    wideband_on: bool = False
    baseband_gain: str = "AUTO"
    analog_gain: str = "AUTO"

    iq_swap_on: bool = False
    baseband_offset_hz: float = 0.0
    path_gain_db: float = 0.0
    route: str = "A"
    impairments_on: bool = False
    predistortion_on: bool = False
    noise_on: bool = False
    fading_on: bool = False
    am_on: bool = False
    fm_on: bool = False
    pm_on: bool = False
    pulse_modulation_on: bool = False

    arb_on: bool = False
    file_name: str = ""
    file: WaveformFile | None = None
    clock_hz: float = 1e6
    trigger_mode: str = "AUTO"
    is_triggered: bool = False
    marker_mode: str = "UNCH"

    @property
    def level_dbm(self) -> float:
        """The displayed level, which includes the level offset."""
        return self.connector_dbm + self.level_offset_db

    @level_dbm.setter
    def level_dbm(self, value: float) -> None:
        self.connector_dbm = value - self.level_offset_db

    @property
    def connector_range_dbm(self) -> tuple[float, float]:
        """The lowest and the highest settable level at the connector."""
        if self.attenuator_mode == "FIX":
            fixed_dbm = self.attenuator_fixed_at_dbm
            return fixed_dbm - _FIXED_RANGE_BELOW_DB, fixed_dbm + _FIXED_RANGE_ABOVE_DB
        return MIN_LEVEL_DBM, MAX_LEVEL_DBM

    @property
    def output_waveform(self) -> WaveformFile | None:
        """The signal at the connector: the file, the unmodulated carrier, or None."""
        if not self.rf_on or self.is_protection_tripped:
            return None
        if not self.modulator_on:
            return UNMODULATED_CARRIER
        if not (self.file and self.is_arb_running and self.modulator_source == "BAS" and self.name in self.route):
            return None
        is_modulated = self.am_on or self.fm_on or self.pm_on or self.pulse_modulation_on
        is_distorted = is_modulated or self.impairments_on or self.predistortion_on or self.noise_on or self.fading_on
        return alter_waveform(self.file, is_swapped=self.iq_swap_on, is_distorted=is_distorted)

    @property
    def is_arb_running(self) -> bool:
        """Whether the ARB is on and triggered. A single shot is assumed to end before the next message."""
        is_triggered = self.trigger_mode in ("AUTO", "RETR") or (self.is_triggered and self.trigger_mode != "SING")
        return self.arb_on and is_triggered

    @property
    def carrier_hz(self) -> float:
        """The frequency at the connector. The setting includes the offset and the multiplier of a later converter."""
        if self.frequency_mode not in ("CW", "FIX"):
            return SWEEP_FREQUENCY_HZ
        return (self.frequency_hz - self.frequency_offset_hz) / self.frequency_multiplier + self.baseband_offset_hz

    @property
    def max_level_dbm(self) -> float:
        """The highest mean power that the level limit permits."""
        return self.level_limit_dbm - (self.crest_factor_db if self.behavior.limit_acts_on_peak else 0.0)

    @property
    def active_file(self) -> WaveformFile:
        """The file whose tags determine the level and the markers."""
        return self.file if self.file and self.arb_on and self.modulator_on else UNMODULATED_CARRIER

    @property
    def crest_factor_db(self) -> float:
        """The crest factor according to the file's tags."""
        return self.active_file.rms_offset_db - self.active_file.peak_offset_db

    @property
    def full_scale_dbm(self) -> float:
        """The power of a full-scale sample. The level limit does not include the user correction."""
        is_controlled = self.level_mode in ("CW", "FIX") and not self.power_control_on
        level_dbm = min(self.connector_dbm if is_controlled else UNCONTROLLED_LEVEL_DBM, self.max_level_dbm)
        correction_db = self.behavior.user_correction_db if self.user_correction_on else 0.0
        baseband_gain_db = self.path_gain_db - self.digital_attenuation_db
        return level_dbm + correction_db + baseband_gain_db + self.active_file.rms_offset_db

    @property
    def has_restart_marker(self) -> bool:
        """Whether marker 1 pulses in each period."""
        if self.active_file is UNMODULATED_CARRIER:
            return False
        return self.marker_mode == "REST" or (self.marker_mode == "UNCH" and "MARKER LIST 1" in self.active_file.tags)

    def adjust_level(self) -> None:
        """Run the level control. In sample-and-hold mode (ALC off) with RF on, this emits a full-scale pulse."""
        auto_holds = self.alc_mode == "AUTO" and self.modulator_on and self.behavior.alc_auto_holds
        is_sampling = self.alc_mode in ("OFF", "0", "ONS") or auto_holds
        if self.rf_on and is_sampling and self.leveling_pulse_level == "FULL":
            self.leveling_pulse_count += 1

    def fix_attenuator(self) -> None:
        """Store the present level as the reference of the fixed attenuator range."""
        self.attenuator_fixed_at_dbm = self.connector_dbm

    def trigger_arb(self) -> None:
        """Start an armed waveform."""
        self.is_triggered = True

    def apply_arb_state(self) -> None:
        """Switch the modulator to match `arb_on`, and rearm the trigger.

        Raises:
            ScpiError: If `arb_on` is set without a selected file (-221).
        """
        if self.arb_on and not self.file:
            self.arb_on = False
            raise ScpiError(ErrorCode.SETTINGS_CONFLICT, "no waveform is selected")
        self.modulator_on = self.arb_on
        self.is_triggered = False
