"""The two ends of the RF chain: the generator's reconstruction filter and the analyzer's receiver."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from labdpd_sim.impairments import Impairments
from labdpd_sim.physics.arrays import Envelope, Float32Array, Float64Array, Samples
from labdpd_sim.physics.decibels import convert_db_to_power
from labdpd_sim.physics.instrument_errors import (
    apply_intermodulation,
    compute_ripple_response,
    generate_phase_noise_rad,
)
from labdpd_sim.physics.periodic_signal import PeriodicSignal, compute_phasor, rotate_in_place

# From the SMU200A manual. Any other clock passes through a resampler, which narrows the flat bandwidth.
DAC_RATE_HZ = 100e6
_DAC_PASSBAND_RATIO = 0.8
_RESAMPLER_PASSBAND_RATIO = 0.68

# Both analyzer families sample at 1.25 times their IF bandwidth.
_IF_PASSBAND_RATIO = 0.8
# Assumed values.
MAX_SNR_DB = 55.0
_PRESELECTOR_POLE_HZ = 25e6
# Keeps the third-order products of the mixer from aliasing into the captured band.
_MIXER_OVERSAMPLING_FACTOR = 2


def reconstruct_signal(samples: ArrayLike, clock_hz: float, passband_ratio: float | None = None) -> PeriodicSignal:
    """Return the generator's output for one period of `samples`, shape (N,). See `SourceState` for the arguments."""
    signal = PeriodicSignal.from_samples(samples, np.size(samples) / clock_hz)
    flat_ratio = passband_ratio or (_DAC_PASSBAND_RATIO if clock_hz == DAC_RATE_HZ else _RESAMPLER_PASSBAND_RATIO)
    return signal.apply_response(
        lambda frequencies_hz: _compute_flat_top_response(frequencies_hz / clock_hz, flat_ratio), overwrite=True
    )


def generate_noise(power_mw: float, sample_count: int, rng: np.random.Generator) -> Envelope:
    """Return circular white Gaussian noise in sqrt(mW), shape (sample_count,)."""
    components = rng.standard_normal(2 * sample_count, np.float32)
    components *= np.float32((power_mw / 2) ** 0.5)
    return components.view(np.complex64)


@dataclass(frozen=True, kw_only=True)
class Receiver:
    """An analyzer before its clipping: downconversion, IF filter, sampling and noise.

    Attributes:
        sample_rate_hz: The sample rate.
        bandwidth_hz: The flat width of the IF filter. None for 0.8 times the sample rate.
        carrier_offset_hz: The signal's carrier frequency minus the center frequency.
        has_gaussian_filter: Whether a Gaussian response, 3 dB down at the edges of the IF bandwidth, is added.
        has_preselector: Whether the two-pole microwave preselector is in the path.
        noise_density_mw_per_hz: The noise floor, referred to the input connector.
        impairments: The source of the phase noise, the IF ripple, the intercept and the spurs.
        attenuation_db: The loss from the connector to the mixer, which raises the intercept.
        connector_loss_db: The loss from the reference plane of the signals to the connector.
    """

    sample_rate_hz: float
    bandwidth_hz: float | None = None
    carrier_offset_hz: float = 0.0
    has_gaussian_filter: bool = False
    has_preselector: bool = False
    noise_density_mw_per_hz: float = 0.0
    impairments: Impairments = field(default_factory=Impairments)
    attenuation_db: float = 0.0
    connector_loss_db: float = 0.0

    def capture_samples(
        self, signal: PeriodicSignal, sample_count: int, start_s: float, rng: np.random.Generator
    ) -> Envelope:
        """Sample a signal with a random carrier phase, and add noise.

        Args:
            signal: The signal at the input connector.
            sample_count: The length of the capture.
            start_s: The time of the first sample within the signal's period.
            rng: The source of the phase and the noise.

        Returns:
            Samples in sqrt(mW), shape (sample_count,). The SNR is at most `MAX_SNR_DB`.
        """
        signal = self._apply_mixer_distortion(signal)
        # Shifting by whole bins leaves one coefficient per sample, so that one inverse FFT samples the signal.
        bin_shift = round(self.carrier_offset_hz * signal.period_s)
        remainder_hz = self.carrier_offset_hz - bin_shift / signal.period_s
        span_hz = min(self.sample_rate_hz, 2 * (signal.sample_rate_hz + abs(self.carrier_offset_hz)))
        signal = signal.resample_period(max(1, round(span_hz * signal.period_s)), bin_shift)
        signal = signal.apply_response(
            lambda frequencies_hz: self._compute_response(frequencies_hz + remainder_hz), overwrite=True
        )
        samples = signal.evaluate_samples(self.sample_rate_hz, sample_count, start_s)
        rotate_in_place(samples, rng.random(), remainder_hz / self.sample_rate_hz)
        noise_floor_mw = self.noise_density_mw_per_hz * self.sample_rate_hz
        noise_mw = max(noise_floor_mw, signal.power_mw * convert_db_to_power(-MAX_SNR_DB))
        # Separate streams, so that no impairment changes the delay, the noise or another impairment of a seeded run.
        phase_noise_rng, spur_rng = rng.spawn(2)
        if phase_noise := self.impairments.phase_noise:
            phase_rad = generate_phase_noise_rad(phase_noise, self.sample_rate_hz, sample_count, phase_noise_rng)
            samples *= compute_phasor(phase_rad)
        for offset_hz, power_mw in self._list_spurs(signal.power_mw):
            tone = np.full(sample_count, power_mw**0.5 * self._compute_response(np.array([offset_hz]))[0], np.complex64)
            rotate_in_place(tone, spur_rng.random(), offset_hz / self.sample_rate_hz)
            samples += tone
        samples += generate_noise(noise_mw, sample_count, rng)
        return samples

    def _apply_mixer_distortion(self, signal: PeriodicSignal) -> PeriodicSignal:
        toi_dbm = self.impairments.analyzer_toi_dbm
        if toi_dbm is None:
            return signal
        min_sample_count = round(_MIXER_OVERSAMPLING_FACTOR * self.sample_rate_hz * signal.period_s)
        oversampled = signal.resample_period(max(len(signal.spectrum), min_sample_count))
        return apply_intermodulation(oversampled, toi_dbm + self.attenuation_db + self.connector_loss_db)

    def _list_spurs(self, signal_power_mw: float) -> list[tuple[float, float]]:
        """Return the offset in Hz and the power in mW of each spur."""
        spurs = []
        if spur := self.impairments.spur:
            spurs.append((spur.offset_hz, signal_power_mw * convert_db_to_power(spur.level_dbc)))
        if residual := self.impairments.residual_spur:
            spurs.append((residual.offset_hz, convert_db_to_power(residual.level_dbm + self.connector_loss_db)))
        return spurs

    def _compute_response(self, frequencies_hz: Float64Array) -> Samples:
        bandwidth_hz = self.bandwidth_hz or _IF_PASSBAND_RATIO * self.sample_rate_hz
        total_width_hz = min(bandwidth_hz / _IF_PASSBAND_RATIO, self.sample_rate_hz)  # with both transition bands
        flat_top = _compute_flat_top_response(frequencies_hz / total_width_hz, bandwidth_hz / total_width_hz)
        response = flat_top.astype(np.complex128)
        if self.has_gaussian_filter:
            response *= 0.5 ** (0.5 * (frequencies_hz / (bandwidth_hz / 2)) ** 2)
        if self.has_preselector:
            response /= (1 + 1j * frequencies_hz / _PRESELECTOR_POLE_HZ) ** 2
        if ripple := self.impairments.analyzer_ripple:
            response *= compute_ripple_response(ripple, frequencies_hz)
        return response


def _compute_flat_top_response(normalized_frequencies: Float64Array, passband_ratio: float) -> Float32Array:
    """Return 1 for |f| <= passband_ratio / 2, with a raised-cosine transition to 0 at |f| = 1/2."""
    transition = (2 * np.abs(normalized_frequencies) - passband_ratio) / (1 - passband_ratio)
    return np.asarray((1 + np.cos(np.pi * np.clip(transition, 0, 1).astype(np.float32))) / 2, np.float32)
