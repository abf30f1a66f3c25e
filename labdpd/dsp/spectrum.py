"""Power spectrum estimation, band power and occupied bandwidth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
lazy from scipy import fft

from labdpd.dsp.arrays import DEFAULT_BLOCK_LENGTH, BoolArray, RealArray, Samples, iterate_blocks
from labdpd.dsp.bursts import create_gate
from labdpd.dsp.windows import create_tukey_window

# The Tukey window of `compute_band_spectrum`. These values are heuristic.
_MAX_SEGMENT_LENGTH = 1 << 16
_SEGMENT_TO_EDGE_RATIO = 16
_MIN_EDGE_LENGTH = 256
_MAX_GATED_LENGTH = 1 << 22  # bounds the memory of a single FFT
# A longer FFT runs in single precision, at half the time and memory. Its rounding error is below -130 dBc.
_MAX_DOUBLE_PRECISION_LENGTH = 1 << 20
# It keeps the logarithm of an empty bin finite.
_MIN_DENSITY = 1e-300


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A two-sided power spectrum.

    Attributes:
        frequency_hz: The bin centers relative to the carrier, ascending and evenly spaced, shape (K,).
        power: The power in each bin, shape (K,). The sum is the window-weighted mean power of the signal.
    """

    frequency_hz: RealArray
    power: RealArray

    @property
    def bin_hz(self) -> float:
        """The bin spacing."""
        return float(self.frequency_hz[-1] - self.frequency_hz[0]) / (len(self.power) - 1)

    @property
    def density_db(self) -> RealArray:
        """The power spectral density in dB, shape (K,). Samples in sqrt(mW) give dBm/Hz."""
        return np.asarray(10 * np.log10(np.maximum(self.power / self.bin_hz, _MIN_DENSITY)))

    def compute_band_power(self, center_hz: float, width_hz: float) -> float:
        """Return the power in a rectangular band. A bin on an edge contributes the fraction that is inside.

        Args:
            center_hz: The center of the band, relative to the carrier.
            width_hz: The width of the band.
        """
        reach_hz = width_hz / 2 + self.bin_hz
        bins = slice(*np.searchsorted(self.frequency_hz, [center_hz - reach_hz, center_hz + reach_hz]))
        fraction_inside = (width_hz / 2 - np.abs(self.frequency_hz[bins] - center_hz)) / self.bin_hz + 0.5
        return float(self.power[bins] @ np.clip(fraction_inside, 0, 1))

    def compute_band_edges_hz(self, power_fraction: float = 0.99) -> tuple[float, float]:
        """Return the lower and upper edge of the occupied band.

        Args:
            power_fraction: The fraction of the power inside the band. Half of the remainder lies on each side.
        """
        cumulative_fraction = np.cumsum(self.power) / self.power.sum()
        quantiles = [(1 - power_fraction) / 2, (1 + power_fraction) / 2]
        lower_hz, upper_hz = np.interp(quantiles, cumulative_fraction, self.frequency_hz + self.bin_hz / 2)
        return float(lower_hz), float(upper_hz)


def estimate_psd(samples: Samples, sample_rate_hz: float, segment_length: int = 1024) -> Spectrum:
    """Estimate a low-variance spectrum by Welch's method, with Hann windows and 50 % overlap.

    Use it for plots and spectral shapes. For band powers, use `compute_band_spectrum`.

    Args:
        samples: The signal, shape (N,). Samples after the last complete segment are ignored.
        sample_rate_hz: The sample rate.
        segment_length: The FFT length. It is limited to N.

    Returns:
        A spectrum of `min(segment_length, N)` bins.
    """
    segment_length = min(segment_length, len(samples))
    window = create_tukey_window(segment_length, segment_length // 2)
    overlap_length = segment_length // 2
    hop_length = segment_length - overlap_length
    segment_count = (len(samples) - overlap_length) // hop_length

    # `scipy.signal.welch` is not used, because importing `scipy.signal` takes longer than most commands.
    segments = np.lib.stride_tricks.sliding_window_view(samples, segment_length)[::hop_length]
    power = np.zeros(segment_length)
    for batch in iterate_blocks(range(segment_count), max(DEFAULT_BLOCK_LENGTH // hop_length, 1)):
        spectra = fft.fft(segments[batch.start : batch.stop] * window, overwrite_x=True)
        power += (spectra.real**2 + spectra.imag**2).sum(axis=0)
    return _create_spectrum(power / (segment_count * segment_length * (window @ window)), sample_rate_hz)


def compute_band_spectrum(
    samples: Samples, sample_rate_hz: float, *, periodic: bool = False, active_mask: BoolArray | None = None
) -> Spectrum:
    """Compute a high-resolution spectrum for band powers, in which the samples have nearly equal weight.

    Args:
        samples: The signal, shape (N,).
        sample_rate_hz: The sample rate.
        periodic: Whether `samples` is exactly one period. The spectrum is then |DFT|^2 / N^2, without a window.
            Otherwise it is the mean periodogram of Tukey-windowed segments of up to 65,536 samples.
        active_mask: The on-period, shape (N,). If it has gaps, the result is the spectrum of the bursts alone, at their
            power, without their switching transients. By default the signal is continuous.

    Returns:
        A spectrum of N bins if `periodic`, and otherwise of `min(N, 65536)` bins.
    """
    if active_mask is not None and not active_mask.all():
        gate = create_gate(active_mask, periodic=periodic)
        # The gate is zero at both ends of an aperiodic record, so a second window would only discard samples.
        if not periodic and len(samples) > _MAX_GATED_LENGTH:
            gate *= np.sqrt(len(gate) / (gate @ gate))
            return compute_band_spectrum(samples * gate, sample_rate_hz)
        return compute_periodogram(samples, sample_rate_hz, gate)
    if periodic:
        return compute_periodogram(samples, sample_rate_hz)
    segment_length = min(len(samples), _MAX_SEGMENT_LENGTH)
    edge_length = min(segment_length // 2, max(segment_length // _SEGMENT_TO_EDGE_RATIO, _MIN_EDGE_LENGTH))
    window = create_tukey_window(segment_length, edge_length)

    # The segments are spread evenly up to the last sample. `scipy.signal.welch` would discard the remainder.
    last_start = len(samples) - segment_length
    segment_count = len(range(0, last_start, segment_length - edge_length)) + 1
    power = np.zeros(segment_length)
    for start in np.linspace(0, last_start, segment_count).astype(int):
        spectrum = fft.fft(samples[start : start + segment_length] * window, overwrite_x=True)
        power += spectrum.real**2 + spectrum.imag**2
    power /= segment_count * segment_length * (window @ window)
    return _create_spectrum(power, sample_rate_hz)


def compute_periodogram(
    samples: Samples, sample_rate_hz: float, window: RealArray | None = None, fft_length: int | None = None
) -> Spectrum:
    """Return the spectrum of one FFT, whose sum is the window-weighted mean power.

    Args:
        samples: The signal, shape (N,).
        sample_rate_hz: The sample rate.
        window: The weights at any scale, shape (N,). By default they are equal.
        fft_length: The number of bins, at least N, which is the default.
    """
    fft_length = fft_length or len(samples)
    dtype = np.complex64 if fft_length > _MAX_DOUBLE_PRECISION_LENGTH else np.complex128
    weighted: NDArray[np.complexfloating] = np.zeros(fft_length, dtype)
    np.multiply(samples, 1.0 if window is None else window, out=weighted[: len(samples)])
    magnitude = np.fft.fftshift(np.abs(fft.fft(weighted, overwrite_x=True)))
    del weighted  # lowers the peak memory of a long signal
    power = np.square(magnitude, dtype=np.float64)
    power /= fft_length * (len(samples) if window is None else window @ window)
    return Spectrum(_list_bin_frequencies_hz(fft_length, sample_rate_hz), power)


def _create_spectrum(power: RealArray, sample_rate_hz: float) -> Spectrum:
    """Build a `Spectrum` from bin powers in FFT order."""
    return Spectrum(_list_bin_frequencies_hz(len(power), sample_rate_hz), np.fft.fftshift(power))


def _list_bin_frequencies_hz(bin_count: int, sample_rate_hz: float) -> RealArray:
    frequency_hz = np.arange(-(bin_count // 2), (bin_count + 1) // 2, dtype=np.float64)
    frequency_hz *= sample_rate_hz / bin_count
    return frequency_hz
