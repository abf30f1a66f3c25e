"""EVM of a single-carrier square QAM capture whose transmitted symbols are unknown."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
lazy from scipy import fft

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import RealArray, Samples
from labdpd.dsp.peak_interpolation import interpolate_peak_offset
from labdpd.dsp.power import compute_mean_power, compute_rms
from labdpd.dsp.regression import solve_least_squares
from labdpd.dsp.resampling import resample, shift_frequency
from labdpd.dsp.spectrum import estimate_psd
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.validation import validate_frequency, validate_signal
lazy from labdpd.adaptive.filter import adapt

QAM_ORDERS = (4, 16, 64, 256)

# These values are heuristic. The tests check them on synthetic captures of every order.
_MIN_SYMBOL_COUNT = 1000
_MAX_SYMBOL_COUNT = 20_000  # bounds the run time; the rest of a capture is ignored
# Symbol rate: the band with 90 % of the power is about 0.92 symbol rates wide, which gives the initial estimate.
_BAND_POWER_FRACTION = 0.9
_BAND_TO_SYMBOL_RATE_RATIO = 0.92
_TIMING_OVERSAMPLING = 4  # samples per symbol
_UNKNOWN_RATE_RADIUS_CYCLES = 0.05  # searches +-20 % around the estimated rate
_KNOWN_RATE_RADIUS_CYCLES = 0.0005  # searches +-0.2 % around a given rate
_ZERO_PADDING_FACTOR = 16
_BACKGROUND_RADIUS_BINS = 800  # of the padded FFT; a spectral line is compared with the median of this neighborhood
# Equalizer, with two taps per symbol.
_TAP_COUNT = 41
_CMA_STEP_SIZES = (2.0**-9, 2.0**-11, 2.0**-13)
_CMA_UPDATES_PER_STEP_SIZE = 60_000
_DECISION_ITERATION_COUNT = 25
_PHASE_BLOCK_LENGTH = 256  # symbols
# Decisions hide errors, so EVM has a ceiling: that of points uniformly distributed over the decision regions. The
# result is rejected if any segment of the capture exceeds this fraction of the ceiling.
_MAX_FRACTION_OF_UNIFORM_EVM = 0.65
_CHECK_SEGMENT_COUNT = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class BlindEvm:
    """The result of `compute_blind_evm`.

    Attributes:
        evm_percent: The RMS distance of the equalized symbols from the nearest constellation points.
        symbols: The equalized symbols, as a vector. The ideal constellation has unit mean power.
        symbol_rate_hz: The measured symbol rate.
        frequency_offset_hz: The measured carrier frequency, relative to the center of the capture.
    """

    evm_percent: float
    symbols: Samples
    symbol_rate_hz: float
    frequency_offset_hz: float


@dataclass(frozen=True)
class _SquareQam:
    """A square constellation with unit mean power."""

    order: int

    @property
    def level_count(self) -> int:
        return math.isqrt(self.order)

    @property
    def spacing(self) -> float:
        return math.sqrt(6 / (self.order - 1))

    @property
    def points(self) -> Samples:
        levels = (np.arange(self.level_count) - (self.level_count - 1) / 2) * self.spacing
        return np.asarray(levels[:, None] + 1j * levels).ravel()

    @property
    def uniform_evm(self) -> float:
        """The RMS error of points that are uniformly distributed over a decision region."""
        return self.spacing / math.sqrt(6)

    def find_nearest_points(self, symbols: Samples) -> Samples:
        center_index = (self.level_count - 1) / 2
        indices = np.clip(np.rint(symbols.view(np.float64) / self.spacing + center_index), 0, self.level_count - 1)
        return np.asarray((indices - center_index) * self.spacing).view(np.complex128)


def compute_blind_evm(
    capture: ArrayLike, sample_rate_hz: float, order: int, symbol_rate_hz: float | None = None
) -> BlindEvm:
    """Compute the EVM of a single-carrier QAM capture without a reference.

    The steps are symbol rate estimation, equalization by the constant modulus algorithm (CMA), carrier recovery from
    the fourth power, and decision-directed least squares. With Z the M equalized symbols, D the nearest constellation
    points and T = 41 equalizer taps:

        EVM = 100 % sqrt(sum |Z - D|^2 / (M - T))

    Subtracting T corrects for the noise that the equalizer fits.

    Args:
        capture: At least 1000 symbols and 2000 samples, shape (N,). Only the first 20,000 symbols are used.
        sample_rate_hz: The sample rate.
        order: The number of constellation points: 4, 16, 64 or 256.
        symbol_rate_hz: The symbol rate, to within 0.2 %. By default it is estimated from the spectrum.

    Returns:
        The EVM, the equalized symbols, and the measured symbol rate and frequency offset.

    Raises:
        InputError: If an argument is invalid, the capture is too short, or the constellation cannot be resolved.
    """
    if order not in QAM_ORDERS:
        raise InputError(f"The QAM order {order} is not supported. Use one of {', '.join(map(str, QAM_ORDERS))}.")
    capture = validate_signal(capture, "capture", 2 * _MIN_SYMBOL_COUNT)
    validate_frequency(sample_rate_hz, "sample_rate_hz")
    if symbol_rate_hz is not None:
        validate_frequency(symbol_rate_hz, "symbol_rate_hz")
    constellation = _SquareQam(order)

    samples, measured_rate_hz, center_hz = _resample_to_half_symbols(capture, sample_rate_hz, symbol_rate_hz)
    regressors = np.ascontiguousarray(sliding_window_view(samples / compute_rms(samples), _TAP_COUNT)[::2])
    weights = _train_cma_equalizer(regressors, constellation)
    derotation, offset_cycles = _recover_carrier(regressors @ weights)
    symbols = _equalize_decision_directed(regressors, weights, derotation, constellation)

    errors = symbols - constellation.find_nearest_points(symbols)
    worst_segment_evm = max(compute_rms(segment) for segment in np.array_split(errors, _CHECK_SEGMENT_COUNT))
    if worst_segment_evm > _MAX_FRACTION_OF_UNIFORM_EVM * constellation.uniform_evm:
        raise InputError(
            f"Blind equalization did not resolve a {order}QAM constellation, so the EVM would be underestimated. Check "
            "the order and the symbol rate, or give the reference signal.",
            code=MetricsCode.CONSTELLATION_NOT_RESOLVED,
        )
    evm = math.sqrt(compute_mean_power(errors) * len(errors) / (len(errors) - _TAP_COUNT))
    return BlindEvm(
        evm_percent=100 * evm,
        symbols=symbols,
        symbol_rate_hz=measured_rate_hz,
        frequency_offset_hz=center_hz + offset_cycles * measured_rate_hz,
    )


def _resample_to_half_symbols(
    capture: Samples, sample_rate_hz: float, symbol_rate_hz: float | None
) -> tuple[Samples, float, float]:
    """Return the capture centered on 0 Hz at two samples per symbol, its symbol rate, and its center frequency."""
    low_edge_hz, high_edge_hz = estimate_psd(capture, sample_rate_hz).compute_band_edges_hz(_BAND_POWER_FRACTION)
    center_hz = (low_edge_hz + high_edge_hz) / 2
    coarse_rate_hz = symbol_rate_hz or (high_edge_hz - low_edge_hz) / _BAND_TO_SYMBOL_RATE_RATIO
    symbol_count = int(len(capture) * coarse_rate_hz / sample_rate_hz)
    if symbol_count < _MIN_SYMBOL_COUNT:
        raise InputError(
            f"The capture contains about {symbol_count} symbols at {coarse_rate_hz / 1e6:.4g} MHz. "
            f"Record at least {_MIN_SYMBOL_COUNT}.",
            code=MetricsCode.TOO_FEW_SYMBOLS,
        )
    capture = capture[: round(_MAX_SYMBOL_COUNT * sample_rate_hz / coarse_rate_hz)]
    timing_rate_hz = _TIMING_OVERSAMPLING * coarse_rate_hz
    oversampled = resample(shift_frequency(capture, -center_hz / sample_rate_hz), sample_rate_hz, timing_rate_hz)
    radius_cycles = _KNOWN_RATE_RADIUS_CYCLES if symbol_rate_hz else _UNKNOWN_RATE_RADIUS_CYCLES
    measured_rate_hz = timing_rate_hz * _estimate_symbol_rate_cycles(oversampled, radius_cycles)
    return resample(oversampled, timing_rate_hz, 2 * measured_rate_hz), measured_rate_hz, center_hz


def _estimate_symbol_rate_cycles(oversampled: Samples, radius_cycles: float) -> float:
    """Find the symbol-rate line in |x|^2, for shaped pulses, or in |diff x|^2, for rectangular pulses."""
    features = (np.abs(oversampled) ** 2, np.abs(np.diff(oversampled)) ** 2)
    _, rate_cycles = max(
        _find_spectral_line(feature - feature.mean() + 0j, 1 / _TIMING_OVERSAMPLING, radius_cycles)
        for feature in features
    )
    return rate_cycles


def _find_spectral_line(samples: Samples, center_cycles: float, radius_cycles: float) -> tuple[float, float]:
    """Return the peak-to-background ratio and the frequency of the strongest line in a frequency range."""
    magnitude = np.abs(fft.fft(samples, fft.next_fast_len(_ZERO_PADDING_FACTOR * len(samples))))
    in_range = np.abs(fft.fftfreq(len(magnitude)) - center_cycles) <= radius_cycles
    peak_bin = int(np.argmax(magnitude * in_range))
    left, peak, right = magnitude.take([peak_bin - 1, peak_bin, peak_bin + 1], mode="wrap")
    frequency_cycles = (peak_bin + interpolate_peak_offset(left, peak, right)) / len(magnitude)
    neighborhood = magnitude.take(peak_bin + np.arange(-_BACKGROUND_RADIUS_BINS, _BACKGROUND_RADIUS_BINS), mode="wrap")
    return float(peak / (np.median(neighborhood) or 1)), float((frequency_cycles + 0.5) % 1 - 0.5)


def _train_cma_equalizer(regressors: Samples, constellation: _SquareQam) -> Samples:
    weights = None
    for step_size in _CMA_STEP_SIZES:
        for _ in range(math.ceil(_CMA_UPDATES_PER_STEP_SIZE / len(regressors))):
            result = adapt(
                regressors, None, "cma2-2", weights=weights, constellation=constellation.points, step=step_size
            )
            weights = result.weights
    return np.asarray(weights)


def _recover_carrier(symbols: Samples) -> tuple[Samples, float]:
    """Return the phasor that derotates the symbols, and their frequency offset in cycles per symbol."""
    # The fourth power of square QAM has a negative real mean, which makes a line at four times the offset.
    _, line_cycles = _find_spectral_line(symbols**4, center_cycles=0.0, radius_cycles=0.5)
    offset_cycles = line_cycles / 4
    derotation = shift_frequency(np.ones_like(symbols), -offset_cycles)
    derotation *= np.exp(-1j * np.angle(-np.sum((symbols * derotation) ** 4)) / 4)
    return derotation, offset_cycles


def _equalize_decision_directed(
    regressors: Samples, weights: Samples, derotation: Samples, constellation: _SquareQam
) -> Samples:
    """Alternate symbol decisions with least-squares fits of the phase ramp and the equalizer. Return the symbols."""
    symbols = regressors @ weights
    symbols *= derotation / compute_rms(symbols)
    normalized_time = np.linspace(-1, 1, len(regressors))
    for _ in range(_DECISION_ITERATION_COUNT):
        decisions = constellation.find_nearest_points(symbols)
        derotation = derotation * np.exp(-1j * _fit_phase_ramp(symbols, decisions))
        # An extra regressor, the time derivative of the output multiplied by time, absorbs the residual rate error.
        derivative = (regressors[:, 2:] - regressors[:, :-2]) @ weights[1 : _TAP_COUNT - 1]
        basis = np.vstack([regressors.T, derivative * normalized_time]) * derotation
        weights = solve_least_squares(basis, decisions)
        symbols = weights @ basis
        # A least-squares estimate is biased toward zero. Restore unit gain.
        symbols *= compute_mean_power(decisions) * len(decisions) / np.vdot(decisions, symbols).real
    return symbols


def _fit_phase_ramp(symbols: Samples, decisions: Samples) -> RealArray:
    """Return a linear fit of the phase error in radians, which is the residual frequency offset."""
    block_starts = np.arange(0, len(symbols) - _PHASE_BLOCK_LENGTH // 2, _PHASE_BLOCK_LENGTH)
    block_phases = np.angle(np.add.reduceat(symbols * decisions.conj(), block_starts))
    line = np.polyfit(block_starts + _PHASE_BLOCK_LENGTH / 2, block_phases, 1)
    return np.asarray(np.polyval(line, np.arange(len(symbols))))
