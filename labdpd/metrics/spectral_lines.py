"""Narrowband estimates of the tones in a capture, which exclude the noise, carrier leakage and images beside them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.fft

from labdpd.core.decibels import MIN_POWER_RATIO, convert_amplitude_to_db, convert_power_to_db
from labdpd.dsp.arrays import Samples
from labdpd.dsp.peak_interpolation import interpolate_peak_offset
from labdpd.dsp.windows import create_tukey_window

MIN_LINE_DISTANCE_BINS = 64  # the leakage of a Hann window is below -115 dB at this distance
_NOISE_HALF_WIDTH_BINS = 128  # the median of these bins gives the noise within about 0.5 dB
_ZERO_PADDING_FACTOR = 2  # the interpolated peak is then within 0.002 bins


class SpectralLine(NamedTuple):
    """A tone's complex amplitude in sqrt(mW), and the power in mW of the noise in that estimate."""

    amplitude: complex
    noise_mw: float

    @property
    def power_dbm(self) -> float:
        """The power of the tone."""
        return convert_amplitude_to_db(abs(self.amplitude))

    @property
    def snr_db(self) -> float:
        """The power relative to the noise in the estimate."""
        return self.power_dbm - convert_power_to_db(self.noise_mw)


class LineSpectrum:
    """The Hann-windowed Fourier transform of a capture, scaled so that a tone reads its own amplitude.

    Args:
        samples: The capture in sqrt(mW), shape (N,).
        sample_rate_hz: The sample rate.
    """

    def __init__(self, samples: Samples, sample_rate_hz: float) -> None:
        window = create_tukey_window(len(samples), len(samples) // 2)
        self._weighted = samples * (window / window.sum())
        self._sample_rate_hz = sample_rate_hz
        fft_size = scipy.fft.next_fast_len(_ZERO_PADDING_FACTOR * len(samples))
        self._power_mw = np.abs(scipy.fft.fft(self._weighted, fft_size)) ** 2 + MIN_POWER_RATIO
        self._bin_hz = sample_rate_hz / fft_size

    def estimate_frequency_error_hz(self, frequency_hz: float, max_error_hz: float) -> float:
        """Return the distance from `frequency_hz` to the strongest tone within `max_error_hz` of it."""
        indices = self._list_indices(frequency_hz, math.ceil(max_error_hz / self._bin_hz))
        peak_index = indices[self._power_mw.take(indices, mode="wrap").argmax()]
        left, center, right = np.log(self._power_mw.take(peak_index + np.arange(-1, 2), mode="wrap"))
        offset = np.clip(interpolate_peak_offset(float(left), float(center), float(right)), -0.5, 0.5)
        return float((peak_index + offset) * self._bin_hz - frequency_hz)

    def estimate_line(self, frequency_hz: float) -> SpectralLine:
        """Return the tone at exactly `frequency_hz`, with its phase at the first sample."""
        cycles = frequency_hz / self._sample_rate_hz * np.arange(len(self._weighted))
        indices = self._list_indices(frequency_hz, _ZERO_PADDING_FACTOR * _NOISE_HALF_WIDTH_BINS)
        # The power of a noise bin is exponentially distributed, so its median is ln(2) times its mean.
        noise_mw = float(np.median(self._power_mw.take(indices, mode="wrap"))) / math.log(2)
        return SpectralLine(complex(np.vdot(np.exp(2j * np.pi * cycles), self._weighted)), noise_mw)

    def _list_indices(self, frequency_hz: float, half_width: int) -> np.typing.NDArray[np.int_]:
        return round(frequency_hz / self._bin_hz) + np.arange(-half_width, half_width + 1)


def compute_relative_im3(lines: Sequence[SpectralLine]) -> tuple[complex, complex]:
    """Return the lower and the upper third-order product relative to their tones, independent of delay and phase.

    The lower one is (P / |A|) exp(-j (2 arg A - arg B)), for the product P, the nearer tone A and the other tone B.

    Args:
        lines: The lower product, the lower tone, the upper tone and the upper product of one capture.
    """
    lower_product, lower_tone, upper_tone, upper_product = (line.amplitude for line in lines)

    def normalize_product(product: complex, near_tone: complex, far_tone: complex) -> complex:
        return complex(product / abs(near_tone) * np.exp(-1j * (2 * np.angle(near_tone) - np.angle(far_tone))))

    return (
        normalize_product(lower_product, lower_tone, upper_tone),
        normalize_product(upper_product, upper_tone, lower_tone),
    )
