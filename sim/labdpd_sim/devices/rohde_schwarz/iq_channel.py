"""One measurement channel of an R&S analyzer: its settings, their couplings, and the encoding of its I/Q data."""

import math
from dataclasses import dataclass

import numpy as np

from labdpd_sim.devices.digitizer import SAMPLE_RATE_PER_BANDWIDTH, Acquisition
from labdpd_sim.physics.arrays import Float32Array
from labdpd_sim.physics.decibels import convert_amplitude_to_db, convert_db_to_amplitude, convert_db_to_power

# From the instrument's documentation. I/Q data is in RMS volts across 50 ohms: V = sqrt(50 ohm * 1 mW) at 0 dBm.
_VOLTS_PER_SQRT_MW = 0.05**0.5
_COMPATIBLE_BLOCK_LENGTH = 512 * 1024
_STANDARD_PATH_BANDWIDTH_HZ = 80e6

# Assumed values. The mixer level is the reference level minus the attenuation.
MAX_ATTENUATION_DB = 75
_MIN_AUTO_ATTENUATION_DB = 10
_AUTO_MIXER_LEVEL_DBM = -10
_MAX_MIXER_LEVEL_DBM = 0
_CONVERTER_HEADROOM_DB = 2  # above the reference level
_MIXER_NOISE_DBM_PER_HZ = -157
_CONVERTER_NOISE_DB_PER_HZ = -155  # relative to the reference level
_PREAMPLIFIER_GAIN_DB = 30
_ELECTRONIC_ATTENUATION_DB = 10
_MATCHING_PAD_LOSS_DB = 1.76  # which the analyzer adds to its results for a 75 ohm source


@dataclass(kw_only=True)
class IqChannel:
    """The settings and the last capture of a channel. The defaults are the presets, and strings are short forms."""

    application: str = "SAN"
    center_hz: float = 13.25e9
    frequency_offset_hz: float = 0.0
    is_continuous: bool = True
    trigger_source: str = "IMM"
    input_port: str = "RF"
    coupling: str = "AC"
    impedance_ohm: float = 50
    yig_filter_on: bool = True
    preamplifier_on: bool = False
    electronic_attenuator_on: bool = False
    response_correction_on: bool = False
    auto_attenuation_on: bool = True
    attenuation_db: float = 10.0
    reference_level_dbm: float = 0.0
    level_offset_db: float = 0.0
    sample_rate_hz: float = 32e6
    record_length: int = 1001
    wideband_on: bool = True
    max_bandwidth_hz: float = math.inf
    sample_order: str = "IQBL"
    is_swapped: bool = False
    averaging_on: bool = False
    acquisition: Acquisition | None = None

    @property
    def mixer_loss_db(self) -> float:
        """The loss from the connector to the mixer."""
        electronic_db = _ELECTRONIC_ATTENUATION_DB * self.electronic_attenuator_on
        return self.attenuation_db + electronic_db - _PREAMPLIFIER_GAIN_DB * self.preamplifier_on

    @property
    def full_scale_dbm(self) -> float:
        """The power at the connector at which the converter clips."""
        max_level_dbm = _MAX_MIXER_LEVEL_DBM + self.mixer_loss_db
        return min(self.reference_level_dbm - self.level_offset_db, max_level_dbm) + _CONVERTER_HEADROOM_DB

    @property
    def noise_density_dbm_per_hz(self) -> float:
        """The sum of the mixer's noise and the converter's, which follows the reference level."""
        mixer_mw_per_hz = convert_db_to_power(_MIXER_NOISE_DBM_PER_HZ + max(self.mixer_loss_db, 0))
        level_dbm = self.reference_level_dbm - self.level_offset_db
        converter_mw_per_hz = convert_db_to_power(level_dbm + _CONVERTER_NOISE_DB_PER_HZ)
        return convert_amplitude_to_db((mixer_mw_per_hz + converter_mw_per_hz) ** 0.5)

    def compute_bandwidth_hz(self, option_bandwidth_hz: float) -> float:
        """Return the flat bandwidth. A sample rate beyond the option's or the path's limit adds none."""
        path_bandwidth_hz = self.max_bandwidth_hz if self.wideband_on else _STANDARD_PATH_BANDWIDTH_HZ
        return min(self.sample_rate_hz / SAMPLE_RATE_PER_BANDWIDTH, option_bandwidth_hz, path_bandwidth_hz)

    def couple_levels(self) -> None:
        """Make an automatic attenuation follow the reference level, and the reference level follow a manual one."""
        if self.auto_attenuation_on:
            required_db = math.ceil(self.reference_level_dbm - _AUTO_MIXER_LEVEL_DBM)
            self.attenuation_db = min(max(required_db, _MIN_AUTO_ATTENUATION_DB), MAX_ATTENUATION_DB)
        self.reference_level_dbm = min(self.reference_level_dbm, self.attenuation_db + _MAX_MIXER_LEVEL_DBM)

    def select_manual_attenuation(self) -> None:
        """Decouple the attenuation from the reference level."""
        self.auto_attenuation_on = False
        self.couple_levels()

    def arrange_values(self, acquisition: Acquisition, selection: slice, correction_db: float) -> Float32Array:
        """Return the I and Q values in volts of the samples in `selection`, in `sample_order`, shape (2 N,)."""
        samples = acquisition.samples[selection]
        components = (samples.imag, samples.real) if self.is_swapped else (samples.real, samples.imag)
        values = np.empty(2 * len(samples), np.float32)
        if self.sample_order == "IQP":
            values[0::2], values[1::2] = components
        else:
            block_length = _COMPATIBLE_BLOCK_LENGTH if self.sample_order == "COMP" else len(samples)
            for start in range(0, len(samples), block_length):
                stop = min(start + block_length, len(samples))
                np.concatenate([part[start:stop] for part in components], out=values[2 * start : 2 * stop])
        gain_db = self.level_offset_db + correction_db * self.response_correction_on
        gain_db += _MATCHING_PAD_LOSS_DB * (self.impedance_ohm != IqChannel.impedance_ohm)
        values *= np.float32(_VOLTS_PER_SQRT_MW * convert_db_to_amplitude(gain_db))
        return values
