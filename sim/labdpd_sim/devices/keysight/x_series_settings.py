"""The settings of an X-Series analyzer, and their effect on its digitizer."""

from dataclasses import dataclass

from labdpd_sim.devices.digitizer import REFERENCE_FREQUENCY_HZ, SAMPLE_RATE_PER_BANDWIDTH, DigitizerSettings

# From the instrument's documentation. Above the low band, the preselector is in the path and the electronic
# attenuator is not.
_LOW_BAND_LIMIT_HZ = 3.6e9

# Assumed values. The levels are at the connector with 0 dB of attenuation.
_FULL_SCALE_DBM = -8.0
_NOISE_DENSITY_DBM_PER_HZ = -157.0
_AUTO_ATTENUATION_DB = 10.0
_PREAMPLIFIER_GAIN_DB = 20
_PREAMPLIFIER_NOISE_REDUCTION_DB = 10
_HIGH_IF_GAIN_DB = 10
_HIGH_IF_GAIN_NOISE_REDUCTION_DB = 3


@dataclass(frozen=True, order=True)
class IfPath:
    """The limits of a bandwidth option. The widest ones end below 1.25 times their bandwidth."""

    max_bandwidth_hz: float
    max_rate_hz: float

    def compute_bandwidth_hz(self, sample_rate_hz: float) -> float:
        """Return the flat bandwidth at a sample rate."""
        if sample_rate_hz >= self.max_rate_hz:
            return self.max_bandwidth_hz
        return sample_rate_hz / SAMPLE_RATE_PER_BANDWIDTH


@dataclass(kw_only=True)
class FrontEndSettings:
    """The settings that all measurements share. The defaults are the presets, and strings are SCPI short forms."""

    center_hz: float = 13.255e9
    auto_attenuation_on: bool = True
    manual_attenuation_db: float = _AUTO_ATTENUATION_DB
    electronic_attenuation_db: float = 0.0
    electronic_attenuator_on: bool = False
    preamplifier_on: bool = False
    microwave_path: str = "STD"
    reference_source: str = "SENS"
    reference_frequency_hz: float = REFERENCE_FREQUENCY_HZ
    input_port: str = "RF"
    coupling: str = "AC"
    external_gain_db: float = 0.0
    corrections_on: bool = False

    @property
    def attenuation_db(self) -> float:
        """The mechanical attenuation. Setting it turns automatic attenuation off."""
        return _AUTO_ATTENUATION_DB if self.auto_attenuation_on else self.manual_attenuation_db

    @attenuation_db.setter
    def attenuation_db(self, value: float) -> None:
        self.manual_attenuation_db = value
        self.auto_attenuation_on = False


@dataclass(kw_only=True)
class WaveformSettings:
    """The settings of the waveform measurement. `CONF:WAV` restores the defaults."""

    if_path: IfPath
    sample_rate_hz: float = 125e3
    filter_shape: str = "FLAT"
    duration_s: float = 2e-3
    averaging_on: bool = False
    if_gain: str = "LOW"
    trigger_source: str = "IMM"

    @property
    def bandwidth_hz(self) -> float:
        """The IF bandwidth, which is coupled to the sample rate."""
        return self.if_path.compute_bandwidth_hz(self.sample_rate_hz)

    @bandwidth_hz.setter
    def bandwidth_hz(self, value: float) -> None:
        self.sample_rate_hz = min(value * SAMPLE_RATE_PER_BANDWIDTH, self.if_path.max_rate_hz)


def create_digitizer_settings(
    front_end: FrontEndSettings, waveform: WaveformSettings, actual_rate_hz: float
) -> DigitizerSettings:
    """Return the state of the acquisition hardware, which samples at `actual_rate_hz`."""
    full_scale_dbm, noise_density_dbm_per_hz = _compute_input_range(front_end, waveform)
    is_requested_rate = actual_rate_hz == waveform.sample_rate_hz
    return DigitizerSettings(
        center_hz=front_end.center_hz,
        sample_rate_hz=actual_rate_hz,
        bandwidth_hz=waveform.bandwidth_hz if is_requested_rate else actual_rate_hz / SAMPLE_RATE_PER_BANDWIDTH,
        full_scale_dbm=full_scale_dbm,
        noise_density_dbm_per_hz=noise_density_dbm_per_hz,
        mixer_loss_db=_compute_attenuation_db(front_end) - _PREAMPLIFIER_GAIN_DB * front_end.preamplifier_on,
        has_gaussian_filter=waveform.filter_shape == "GAUS",
        has_preselector=front_end.center_hz > _LOW_BAND_LIMIT_HZ and front_end.microwave_path != "MPBY",
        is_input_connected=front_end.input_port == "RF",
        uses_internal_reference=front_end.reference_source == "INT",
        trigger_source=waveform.trigger_source,
    )


def _compute_attenuation_db(front_end: FrontEndSettings) -> float:
    """Return the sum of the mechanical and the electronic attenuation."""
    if front_end.electronic_attenuator_on and front_end.center_hz <= _LOW_BAND_LIMIT_HZ:
        return front_end.attenuation_db + front_end.electronic_attenuation_db
    return front_end.attenuation_db


def _compute_input_range(front_end: FrontEndSettings, waveform: WaveformSettings) -> tuple[float, float]:
    """Return the full-scale power in dBm and the noise density in dBm/Hz, both at the connector."""
    attenuation_db = _compute_attenuation_db(front_end)
    full_scale_dbm = _FULL_SCALE_DBM + attenuation_db
    noise_density_dbm_per_hz = _NOISE_DENSITY_DBM_PER_HZ + attenuation_db
    if front_end.preamplifier_on:
        full_scale_dbm -= _PREAMPLIFIER_GAIN_DB
        noise_density_dbm_per_hz -= _PREAMPLIFIER_NOISE_REDUCTION_DB
    if waveform.if_gain == "HIGH":
        full_scale_dbm -= _HIGH_IF_GAIN_DB
        noise_density_dbm_per_hz -= _HIGH_IF_GAIN_NOISE_REDUCTION_DB
    return full_scale_dbm, noise_density_dbm_per_hz
