"""The probe waveform of a calibration, and the analyzer's center frequencies at which it is captured."""

import math

import numpy as np
import scipy.fft

from labdpd.dsp.arrays import Samples
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.signals.channel_plan import Band

# The lengths are powers of two, which suits the granularity of any generator.
MIN_PROBE_LENGTH = 1 << 13
MAX_PROBE_LENGTH = 1 << 17
MIN_TONE_COUNT = 768  # eight in each sub-band of the estimator
PHASE_CANDIDATE_COUNT = 8  # the best of these has a PAPR of about 9 dB

# Offsets, in probe widths. Two captures are blind to a ripple whose period divides the difference of their offsets.
# A search chose these three for the highest sensitivity at the worst period above 1/24 of the width.
INNER_OFFSETS = (0.0, 0.2, -0.32)
MIN_OUTER_OFFSET = 0.55
MAX_OFFSET_STEP = 0.7  # so that neighboring captures share 30 % of the probe
MIN_CALIBRATED_WIDTH = 4.1  # a predistorter has little power beyond it


def generate_probe(band: Band, sample_rate_hz: float, max_length: int | None = None) -> Samples:
    """Return one period of a multitone that fills `band` evenly, at unit RMS. It is the same on every call.

    The phases are random, so that an error at one instant, such as phase noise, spreads over all frequencies. In a
    chirp it would resemble a frequency response.
    """
    length = max(MIN_PROBE_LENGTH, 1 << math.ceil(math.log2(MIN_TONE_COUNT * sample_rate_hz / band.width_hz)))
    length = min(length, 1 << min(max_length or MAX_PROBE_LENGTH, MAX_PROBE_LENGTH).bit_length() - 1)
    frequencies_hz = scipy.fft.fftfreq(length, 1 / sample_rate_hz)
    is_occupied = np.abs(frequencies_hz - band.center_hz) <= max(band.width_hz, frequencies_hz[1]) / 2
    spectra = np.zeros((PHASE_CANDIDATE_COUNT, length), np.complex128)
    spectra[:, is_occupied] = np.exp(2j * np.pi * np.random.default_rng(0).random(spectra[:, is_occupied].shape))
    probe: Samples = min(scipy.fft.ifft(spectra), key=compute_peak)
    return probe / compute_rms(probe)


def list_offsets_hz(probe_band: Band, span_hz: float, bandwidth_hz: float) -> list[float]:
    """Return the analyzer's offsets from the carrier, in the order of capture.

    Their signs alternate, so that a drift of the gain does not resemble a slope of the response.

    Args:
        probe_band: The band of the probe.
        span_hz: The width around 0 Hz that the measurement needs.
        bandwidth_hz: The flat bandwidth of a capture.
    """
    width_hz = probe_band.width_hz
    calibrated_hz = min(bandwidth_hz, max(span_hz, MIN_CALIBRATED_WIDTH * width_hz))
    outer_offset = max((calibrated_hz / width_hz - 1) / 2, MIN_OUTER_OFFSET)
    step_count = math.ceil((outer_offset - max(INNER_OFFSETS)) / MAX_OFFSET_STEP)
    upper = np.linspace(max(INNER_OFFSETS), outer_offset, step_count + 1)[1:]
    lower = np.linspace(min(INNER_OFFSETS), -outer_offset, step_count + 1)[1:]
    offsets = [*INNER_OFFSETS, *np.column_stack([upper, lower]).ravel().tolist()]
    return [probe_band.center_hz + offset * width_hz for offset in offsets]
