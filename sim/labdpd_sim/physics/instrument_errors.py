"""The errors that a generator and an analyzer add to a signal, as functions of their physical parameters."""

import math
from functools import partial

import numpy as np
lazy from scipy.signal import lfilter

from labdpd_sim.impairments import Impairments, IqImbalance, PhaseNoise, Ripple
from labdpd_sim.physics.arrays import Float64Array, Samples, iterate_blocks
from labdpd_sim.physics.decibels import convert_db_to_amplitude, convert_db_to_power
from labdpd_sim.physics.periodic_signal import PeriodicSignal

# The assumed spectrum of a synthesizer: a pedestal out to the loop bandwidth, and the close-in noise of the reference.
# Each pair is a fraction of the variance and a corner relative to the pedestal's. The close-in corners lie a decade
# apart with equal variances, which approximates a 1/f density.
_PHASE_NOISE_COMPONENTS = ((0.7, 1.0), (0.15, 0.1), (0.15, 0.01))


def apply_generator_errors(signal: PeriodicSignal, impairments: Impairments) -> PeriodicSignal:
    """Return a generator's output with its I/Q imbalance, carrier leakage and ripple, in this order."""
    if impairments.iq_imbalance:
        signal = _apply_iq_imbalance(signal, impairments.iq_imbalance)
    if impairments.lo_leakage_dbc is not None:
        spectrum = signal.spectrum.copy()
        spectrum[0] += math.sqrt(signal.power_mw) * convert_db_to_amplitude(impairments.lo_leakage_dbc)
        signal = PeriodicSignal(spectrum, signal.period_s)
    if ripple := impairments.generator_ripple:
        signal = signal.apply_response(partial(compute_ripple_response, ripple))
    return signal


def compute_ripple_response(ripple: Ripple, offsets_hz: Float64Array) -> Samples:
    """Return the transmission at each offset f from the center frequency, where it is 1.

    For the period P, the gain is (gain_db / 2) sin(2 pi f / P) and the group delay (group_delay_s / 2) cos(2 pi f / P).
    """
    peak_log_gain = math.log(convert_db_to_amplitude(ripple.gain_db / 2))
    peak_phase_rad = ripple.group_delay_s / 2 * ripple.period_hz
    variation = np.sin(2 * np.pi * offsets_hz / ripple.period_hz)
    return np.asarray(np.exp((peak_log_gain - 1j * peak_phase_rad) * variation), np.complex128)


def apply_intermodulation(signal: PeriodicSignal, toi_dbm: float) -> PeriodicSignal:
    """Return x / sqrt(1 + 2 |x|^2 / TOI), which is monotonic and equals x - x |x|^2 / TOI to the third order.

    Args:
        signal: The input x, oversampled enough for its third-order products.
        toi_dbm: The power per tone at which the extrapolated products of two tones equal the tones.
    """
    samples = signal.to_samples()
    for block in iterate_blocks(len(samples)):
        samples[block] /= np.sqrt(1 + np.abs(samples[block]) ** 2 * np.float32(2 / convert_db_to_power(toi_dbm)))
    return PeriodicSignal.from_samples(samples, signal.period_s, overwrite=True)


def generate_phase_noise_rad(
    phase_noise: PhaseNoise, sample_rate_hz: float, sample_count: int, rng: np.random.Generator
) -> Float64Array:
    """Return a stationary phase, shape (sample_count,): a sum of Gaussian processes with Lorentzian spectra."""
    phase = np.zeros(sample_count)
    for variance_fraction, corner_ratio in _PHASE_NOISE_COMPONENTS:
        pole = math.exp(-2 * math.pi * corner_ratio * phase_noise.corner_hz / sample_rate_hz)
        innovations = rng.standard_normal(sample_count)
        # The first sample keeps unit variance, so that the process starts in its stationary distribution.
        innovations[1:] *= math.sqrt(1 - pole**2)
        phase += math.sqrt(variance_fraction) * lfilter([1.0], [1.0, -pole], innovations)
    return math.radians(phase_noise.rms_deg) * phase


def _apply_iq_imbalance(signal: PeriodicSignal, imbalance: IqImbalance) -> PeriodicSignal:
    """Return a I + j Q / a, where a = sqrt(gain) exp(-j phase / 2) divides the mismatch between the branches."""
    samples = signal.to_samples()
    branch_gain = convert_db_to_amplitude(imbalance.gain_db / 2) * np.exp(-0.5j * math.radians(imbalance.phase_deg))
    return PeriodicSignal.from_samples(branch_gain * samples.real + 1j * samples.imag / branch_gain, signal.period_s)
