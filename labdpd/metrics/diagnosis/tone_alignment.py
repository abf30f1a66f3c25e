"""Alignment of the response to a constant-envelope signal, which may have no unique delay."""

import numpy as np
lazy from scipy.optimize import minimize_scalar

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_rms
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.dsp.resampling import generate_phasor

MIN_CORRELATION = 0.7  # heuristic; it is that of an SNR of 0 dB
_ITERATION_COUNT = 2  # the delay and the frequency offset bias each other
_TOLERANCE = 1e-6  # in samples and in bins


def align_tones(waveform: Samples, capture: Samples) -> Samples:
    """Remove the frequency offset, the delay and the complex gain of a capture.

    Of several delays that fit equally well, any may be chosen. Each gives the same samples.

    Args:
        waveform: One period, shape (N,).
        capture: The response at any delay, shape (M,) with M >= N.

    Returns:
        N samples at the delay, gain and phase of `waveform`.

    Raises:
        InputError: If `capture` does not correlate with `waveform`.
    """
    count = len(waveform)
    spectrum, period = np.fft.fft(waveform), capture[:count]
    # The magnitude spectrum does not depend on the delay, so it gives the offset to the nearest bin.
    magnitudes = np.fft.fft(np.abs([np.fft.fft(period), spectrum]))
    offset = float(np.argmax(np.fft.ifft(magnitudes[0] * magnitudes[1].conj()).real))
    period = period * generate_phasor(-offset / count, count)
    for _ in range(_ITERATION_COUNT):
        delay = _find_peak(np.fft.fft(period) * spectrum.conj())
        delayed = np.fft.ifft(spectrum * _compute_phase_ramp(-delay, count))
        offset = -_find_peak(np.fft.ifftshift(period * delayed.conj()))
        period = period * generate_phasor(-offset / count, count)
    delay = _find_peak(np.fft.fft(period) * spectrum.conj())
    aligned = np.fft.ifft(np.fft.fft(period) * _compute_phase_ramp(delay, count))
    gain = estimate_complex_gain(waveform, aligned)
    if not abs(gain) * compute_rms(waveform) > MIN_CORRELATION * compute_rms(aligned):
        raise InputError("The output does not correlate with the drive. Check for interference or an oscillation.")
    return np.asarray(aligned / gain)


def _compute_phase_ramp(position: float, count: int) -> Samples:
    return np.exp(2j * np.pi * position * np.fft.fftfreq(count))


def _find_peak(values: Samples) -> float:
    """Return the fractional index at which the inverse DFT of `values` has its largest magnitude."""
    index = int(np.argmax(np.abs(np.fft.ifft(values))))
    result = minimize_scalar(
        lambda fraction: -abs(np.sum(values * _compute_phase_ramp(index + fraction, len(values)))),
        bounds=(-1, 1),
        options={"xatol": _TOLERANCE},
    )
    return index + float(result.x)
