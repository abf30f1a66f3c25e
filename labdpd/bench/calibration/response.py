"""The analyzer's IF response, and its equalizer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft

from labdpd.core.decibels import convert_nepers_to_db, convert_power_to_db
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.filtering import apply_frequency_response
from labdpd.signals.channel_plan import Band

EQUALIZER_TAP_COUNT = 513  # its transients fill the 256 samples that acquisition discards at each end


@dataclass(frozen=True, eq=False, kw_only=True)
class AnalyzerResponse:
    """The part of the analyzer's transfer function H that moves with its center frequency.

    Attributes:
        offsets_hz: Ascending, uniform offsets from the center frequency over one sample rate, shape (513,).
        log_response: ln(H) at `offsets_hz`, without a delay. It is zero for a flat analyzer.
        error_db: The estimated NMSE that remains after equalization, or None if it is unknown.
    """

    offsets_hz: RealArray
    log_response: Samples
    error_db: float | None = None

    @classmethod
    def from_function(
        cls,
        compute_log_response: Callable[[RealArray], Samples],
        known_band: Band,
        sample_rate_hz: float,
        error_db: float | None = None,
    ) -> Self:
        """Sample ln(H), which is known within `known_band`.

        Beyond the band, a raised cosine joins the values at its two edges across the Nyquist frequency. That keeps the
        equalizer's impulse response short.
        """
        offsets_hz = scipy.fft.fftshift(scipy.fft.fftfreq(EQUALIZER_TAP_COUNT, 1 / sample_rate_hz))
        log_response = compute_log_response(np.clip(offsets_hz, known_band.low_hz, known_band.high_hz))
        is_unknown = (offsets_hz < known_band.low_hz) | (offsets_hz > known_band.high_hz)
        distance_hz = (offsets_hz[is_unknown] - known_band.high_hz) % sample_rate_hz
        blend = np.sin(np.pi / 2 * distance_hz / (sample_rate_hz - known_band.width_hz)) ** 2
        log_response[is_unknown] = log_response[-1] + blend * (log_response[0] - log_response[-1])
        return cls(offsets_hz=offsets_hz, log_response=log_response, error_db=error_db)

    @property
    def is_flat(self) -> bool:
        """Whether equalization changes nothing."""
        return not self.log_response.any()

    def equalize_samples(self, samples: Samples) -> Samples:
        """Return at least 513 `samples` filtered by 1 / H. The first and the last 256 hold the filter's transients."""
        if self.is_flat:
            return samples
        taps = scipy.fft.fftshift(scipy.fft.ifft(scipy.fft.ifftshift(np.exp(-self.log_response))))

        def compute_response(cycles: RealArray) -> Samples:
            padded_taps = np.roll(np.pad(taps, (0, len(cycles) - len(taps))), -(len(taps) // 2))
            return np.asarray(scipy.fft.fft(padded_taps))

        return apply_frequency_response(samples, compute_response)

    def compute_ripple(self, band: Band) -> Ripple:
        """Return the variation of H within `band`."""
        offsets_hz = np.linspace(band.low_hz, band.high_hz, EQUALIZER_TAP_COUNT)
        log_response = np.interp(offsets_hz, self.offsets_hz, self.log_response)
        phase_rad = remove_linear_trend(offsets_hz, log_response.imag)
        return Ripple(
            gain_db=convert_nepers_to_db(float(np.ptp(log_response.real))),
            phase_deg=float(np.degrees(np.ptp(phase_rad))),
            nmse_db=convert_power_to_db(float(np.var(log_response.real) + np.var(phase_rad))),
        )


@dataclass(frozen=True, kw_only=True)
class Ripple:
    """The variation of a frequency response within a band.

    Attributes:
        gain_db: The peak-to-peak gain.
        phase_deg: The peak-to-peak deviation from a linear phase.
        nmse_db: The NMSE that it causes for a signal with a flat spectrum.
    """

    gain_db: float
    phase_deg: float
    nmse_db: float


def remove_linear_trend(abscissas: RealArray, values: RealArray) -> RealArray:
    """Return `values`, shape (K,) or (K, M), minus the least-squares line of each column over `abscissas`."""
    basis = np.vander((abscissas - abscissas.mean()) / np.ptp(abscissas), 2)
    return np.asarray(values - basis @ np.linalg.lstsq(basis, values)[0], np.float64)
