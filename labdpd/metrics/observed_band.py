"""The band that a capture observed: detection of a receiver's filter.

A receiver's filter attenuates everything beyond its edge, so each side of the signal is tested for two effects:

1. The distortion that is coherent with the third- and fifth-order products of the input ends, although the products
   continue. This holds below a noise floor that is added after the filter.
2. The density of the noise or the distortion falls abruptly, and does not recover.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
lazy from scipy import fft

from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.bursts import create_gate, detect_active_mask
from labdpd.dsp.power import compute_energy
from labdpd.dsp.windows import create_tukey_window
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.validation import validate_frequency, validate_signal, validate_signal_pair
from labdpd.signals.channel_plan import Band, ChannelPlan

# All values are heuristic. A subband is a group of FFT bins in which the receiver's response is taken as constant.
MAX_SEGMENT_LENGTH = 1 << 16
MIN_ACTIVE_LENGTH = 256
SEGMENT_TO_WINDOW_EDGE_RATIO = 8
SUBBANDS_PER_CHANNEL = 40
MIN_BINS_PER_SUBBAND = 12
CARRIER_MARGIN = 0.005  # of the channel bandwidth; the error of an estimated occupied width
MIN_RELATIVE_DENSITY_DB = -110.0  # relative to the mean density; it lies above the rounding error of complex64
HALF_POWER_DB = 3.0  # the attenuation that defines the edge
# An edge within this outer fraction of the adjacent channel hides at most 0.32 dB of a flat spectrum.
EDGE_TOLERANCE = 0.07

# The distortion test.
CARRIER_SUBBAND_COUNT = 6
# The subbands in which the products are fitted, counted from the carrier's edge, and the last one at which the edge
# may lie. The short ranges lie within a filter that is barely wider than the carrier, but extrapolate less far.
CALIBRATIONS = (
    (range(2, 8), math.inf),
    (range(1, 3), 8),
    (range(1), 6),
    (range(-CARRIER_SUBBAND_COUNT, 0), 6),
)
MIN_CALIBRATION_COHERENCE = 0.25
MIN_THIRD_TO_FIFTH_ORDER_RATIO = 0.02  # below it, the subbands are too far from the signal to fit the third order
MIN_INPUT_LINE_COUNT = 24  # with fewer spectral lines, the products are collinear within a subband
FLOOR_RANGE_DIVISOR = 4  # the noise floor is measured in the outermost quarter of the subbands
MIN_TWO_SIDED_DROP_DB = 7.0
MIN_ONE_SIDED_DROP_DB = 13.0
# Distortion falls no faster than its third order. Without a reference, the fifth order's coefficient is biased, so the
# prediction is limited to this multiple of that shape.
MAX_BLIND_SHAPE_RATIO = 2.0
MIN_PREDICTED_FRACTION = 0.001  # of the distortion outside the carrier; a weaker tail is within the model's error
CONFIDENCE_SIGMAS = 3.0
MAX_DRIVE_COHERENCE = 0.2  # of an input's adjacent channels with its own products; above it the input is predistorted
MAX_CARRIER_DROOP_DB = 6.0  # beyond it, the reference does not represent the amplifier's input

# The density test.
PLATEAU_SUBBAND_COUNT = 5
TRANSITION_SUBBAND_COUNTS = (2, 5, 12, 24)
MIN_DENSITY_DROP_DB = 8.0
SLOPE_MARGIN = 3.0  # spectral regrowth steepens by up to this factor within a transition

_PRODUCT_COUNT = 2
_RIDGE = 1e-6
_MIN_POWER = 1e-30  # keeps the ratios of an empty carrier finite
_MEDIAN_SIGMA_DB = 6.3  # over sqrt(n), the standard deviation of the median of n exponential values: 10 / (ln 10 ln 2)


@dataclass(frozen=True, eq=False)
class _Subbands:
    """Statistics of K subbands, ordered outward. The products are uncorrelated with the input in each subband.

    Attributes:
        length: The number of FFT bins in a subband.
        bin_count: The number of those that are independent, given the window.
        gram: The Gram matrix of the products, shape (K, 2, 2).
        correlation: The correlation of the products with the capture, shape (K, 2).
        power: The capture's power, shape (K,).
        nonlinear_power: The part of `power` that is not linear in the input, shape (K,).
        input_power: The input's power, shape (K,).
        input_coherence: The fraction of the input's power that the third-order product explains, shape (K,).
        density_db: The capture's median power per bin, which excludes spectral lines, shape (K,).
    """

    length: int
    bin_count: float
    gram: Samples
    correlation: Samples
    power: RealArray
    nonlinear_power: RealArray
    input_power: RealArray
    input_coherence: RealArray
    density_db: RealArray

    @property
    def product_power(self) -> RealArray:
        """The power that a least-squares fit of the products explains, shape (K,)."""
        coefficients = np.linalg.solve(self.gram, self.correlation[..., None])[..., 0]
        return np.asarray(np.sum(coefficients * self.correlation.conj(), axis=1).real)


def estimate_observed_band(
    capture: ArrayLike,
    sample_rate_hz: float,
    channel_plan: ChannelPlan,
    *,
    reference: ArrayLike | None = None,
    periodic: bool = False,
) -> Band:
    """Estimate the band that the receiver passed.

    A capture without predistortion shows a filter best. On a bench, apply its result to the later captures.

    Args:
        capture: The amplifier's output, shape (N,). At most the strongest 65,536 consecutive samples are used.
        sample_rate_hz: The sample rate.
        channel_plan: The carriers of the signal.
        reference: The amplifier's input, aligned with `capture`, shape (N,). By default, or if it is predistorted, the
            carriers of `capture` replace it, which cannot reveal a filter that ends at the edge of a carrier.
        periodic: Whether `capture` is a whole number of periods.

    Returns:
        The band between the filter's half-power frequencies, to about 5 % of the channel bandwidth for an abrupt edge
        and 15 % for a gradual one. A side without a detected filter extends to half the sample rate.

    Raises:
        InputError: If a signal is not a finite, nonzero vector, or the lengths differ.
    """
    validate_frequency(sample_rate_hz, "sample_rate_hz")
    if reference is None:
        signals = [validate_signal(capture, "capture")]
    else:
        signals = list(validate_signal_pair(capture, reference, ("capture", "reference")))
    segment = _select_segment(signals[0], periodic=periodic)
    segments = np.array([samples[segment] for samples in signals])
    mask = detect_active_mask(segments[-1])
    if mask.sum() < MIN_ACTIVE_LENGTH or not segments.any(axis=1).all():
        return Band.from_center(0.0, sample_rate_hz)
    window = _create_window(mask, periodic=periodic and len(mask) == len(signals[0]))
    segments = (segments / np.abs(segments).max(axis=1, keepdims=True)).astype(np.complex64)
    low_hz, high_hz = _estimate_edges_hz(segments, window, sample_rate_hz, channel_plan)
    lower_band, upper_band = channel_plan.adjacent_bands
    tolerance_hz = EDGE_TOLERANCE * channel_plan.adjacent_hz
    if low_hz < lower_band.low_hz + tolerance_hz:
        low_hz = min(low_hz, lower_band.low_hz)
    if high_hz > upper_band.high_hz - tolerance_hz:
        high_hz = max(high_hz, upper_band.high_hz)
    return Band(max(low_hz, -sample_rate_hz / 2), min(high_hz, sample_rate_hz / 2))


def diagnose_observed_band(band: Band, channel_plan: ChannelPlan) -> list[Diagnostic]:
    """Return a diagnostic if an adjacent channel of `channel_plan` is not entirely within the observed `band`."""
    lower_band, upper_band = channel_plan.adjacent_bands
    sides = [side for side, other in (("lower", lower_band), ("upper", upper_band)) if not band.contains_band(other)]
    if not sides:
        return []
    message = (
        f"The capture covers {band.low_hz / 1e6:+.3g} to {band.high_hz / 1e6:+.3g} MHz, but the adjacent channels "
        f"extend from {lower_band.low_hz / 1e6:+.4g} to {upper_band.high_hz / 1e6:+.4g} MHz, so the "
        f"{' and the '.join(sides)} ACPR cannot be measured. Raise the receiver's bandwidth and sample rate to cover "
        f"{channel_plan.span_hz / 1e6:.4g} MHz."
    )
    return [Diagnostic(MetricsCode.BAND_NOT_OBSERVED, message)]


def _select_segment(capture: Samples, *, periodic: bool) -> slice:
    """Return the strongest segment of `capture` that has a fast FFT length, or a whole short period."""
    sample_count = len(capture)
    if sample_count <= MAX_SEGMENT_LENGTH:
        return slice(sample_count if periodic else fft.prev_fast_len(sample_count))
    starts = np.linspace(0, sample_count - MAX_SEGMENT_LENGTH, 2 * sample_count // MAX_SEGMENT_LENGTH).astype(int)
    segments = (slice(start, start + MAX_SEGMENT_LENGTH) for start in starts)
    return max(segments, key=lambda segment: compute_energy(capture[segment]))


def _create_window(mask: BoolArray, *, periodic: bool) -> RealArray:
    if not mask.all():
        return create_gate(mask, periodic=periodic)
    return create_tukey_window(len(mask), 0 if periodic else len(mask) // SEGMENT_TO_WINDOW_EDGE_RATIO)


def _estimate_edges_hz(
    segments: Samples, window: RealArray, sample_rate_hz: float, channel_plan: ChannelPlan
) -> tuple[float, float]:
    """Return the filter's edges, or infinity. `segments` holds the capture and, optionally, the reference."""
    sample_count = len(window)
    bin_hz = sample_rate_hz / sample_count
    margin_hz = CARRIER_MARGIN * channel_plan.bandwidth_hz
    carriers = [Band(band.low_hz - margin_hz, band.high_hz + margin_hz) for band in channel_plan.carrier_bands]
    has_reference = len(segments) > 1
    # The generator may remove whatever a reference has outside its carriers, so that part forms no products.
    carrier_samples = _extract_carriers(segments[-1], sample_rate_hz, carriers)
    spectra = _compute_spectra(segments[0], segments[1] if has_reference else carrier_samples, carrier_samples, window)
    independent_fraction = float((window @ window) ** 2 / (window**2 @ window**2)) / sample_count
    subband_length = max(
        round(channel_plan.bandwidth_hz / SUBBANDS_PER_CHANNEL / bin_hz),
        math.ceil(MIN_BINS_PER_SUBBAND / independent_fraction),
    )
    # Only a reference separates the distortion within the carrier from the signal.
    start = CARRIER_SUBBAND_COUNT if has_reference else 0
    is_line_spectrum = _count_spectral_lines(spectra[1]) * independent_fraction < MIN_INPUT_LINE_COUNT
    channel_subband_count = math.ceil(channel_plan.bandwidth_hz / bin_hz / subband_length)
    edges_hz = [-math.inf, math.inf]
    sides = []
    for sign, carrier_edge_hz in ((-1, -carriers[0].low_hz), (1, carriers[-1].high_hz)):
        first_bin = math.ceil(carrier_edge_hz / bin_hz) - start * subband_length
        subband_count = (sample_count // 2 - first_bin) // subband_length
        if subband_count >= start + _PRODUCT_COUNT:
            bins = sign * (first_bin + np.arange(subband_count * subband_length).reshape(subband_count, -1))
            sides.append((sign, first_bin, _measure_subbands(spectra, bins % sample_count, independent_fraction)))
    measured_sides = [subbands for _, _, subbands in sides]
    edge_indices = [_find_density_edge(subbands, start) for subbands in measured_sides]
    if not is_line_spectrum:
        edge_indices = list(map(min, edge_indices, _find_distortion_edges(measured_sides, start), strict=True))
        if has_reference and any(
            _is_predistorted(subbands, channel_subband_count) or _is_shaped_by_generator(subbands, edge_index, spectra)
            for subbands, edge_index in zip(measured_sides, edge_indices, strict=True)
        ):
            return _estimate_edges_hz(segments[:1], window, sample_rate_hz, channel_plan)
    for (sign, first_bin, _), edge_index in zip(sides, edge_indices, strict=True):
        edges_hz[sign > 0] = sign * (first_bin + edge_index * subband_length) * bin_hz
    return edges_hz[0], edges_hz[1]


def _extract_carriers(capture: Samples, sample_rate_hz: float, carriers: list[Band]) -> Samples:
    frequency_hz = fft.fftfreq(len(capture), 1 / sample_rate_hz)
    is_carrier = np.any([np.abs(frequency_hz - band.center_hz) <= band.width_hz / 2 for band in carriers], axis=0)
    return np.asarray(fft.ifft(fft.fft(capture) * is_carrier))


def _compute_spectra(
    capture: Samples, amplifier_input: Samples, carrier_samples: Samples, window: RealArray
) -> Samples:
    """Return the spectra of the capture, the input, and two products of the input's carriers x, shape (4, N).

    With p = |x|^2 / mean |x|^2, the products are x (p - 2) and x (p^2 - 6 p + 6). These Laguerre polynomials are
    uncorrelated for a Gaussian x, so the omitted orders do not bias their coefficients.
    """
    weights = window.astype(np.float32)
    power = carrier_samples.real**2 + carrier_samples.imag**2
    power /= max(float(power @ weights / weights.sum()), _MIN_POWER)
    x = carrier_samples * weights
    signals = np.array([capture * weights, amplifier_input * weights, x * (power - 2), x * (power * (power - 6) + 6)])
    return np.asarray(fft.fft(signals, norm="ortho", overwrite_x=True))


def _count_spectral_lines(spectrum: Samples) -> float:
    """Return (sum p)^2 / sum p^2 of the bin powers p, which is n for n equal lines."""
    power = (spectrum.real**2 + spectrum.imag**2).astype(np.float64)
    return float(power.sum() ** 2 / max(float(power @ power), _MIN_POWER))


def _measure_subbands(spectra: Samples, bins: NDArray[np.intp], independent_fraction: float) -> _Subbands:
    """Return the statistics of the subbands whose FFT indices are the rows of `bins`."""
    values = spectra.take(bins, axis=1).transpose(1, 0, 2).astype(np.complex128)
    bin_count = bins.shape[1]
    min_density = np.vdot(spectra[0], spectra[0]).real / spectra.shape[1] * convert_db_to_power(MIN_RELATIVE_DENSITY_DB)
    gram = values.conj() @ values.transpose(0, 2, 1)
    diagonal = np.einsum("kii->ki", gram)
    diagonal += _RIDGE * diagonal + bin_count * float(min_density)
    # The Schur complement removes the part of every signal that is linear in the input.
    partial = gram - gram[:, :, 1:2] * gram[:, 1:2, :] / gram[:, 1:2, 1:2]
    bin_power = np.partition(values[:, 0].real ** 2 + values[:, 0].imag ** 2, bin_count // 2)
    return _Subbands(
        length=bin_count,
        bin_count=bin_count * independent_fraction,
        gram=partial[:, 2:, 2:],
        correlation=partial[:, 2:, 0],
        power=gram[:, 0, 0].real,
        nonlinear_power=partial[:, 0, 0].real,
        input_power=gram[:, 1, 1].real,
        input_coherence=1 - partial[:, 2, 2].real / gram[:, 2, 2].real,
        density_db=10 * np.log10(bin_power[:, bin_count // 2] + float(min_density)),
    )


def _is_predistorted(subbands: _Subbands, channel_subband_count: int) -> bool:
    """Return whether the input contains its own products, which cancel the distortion as a filter would remove it."""
    coherence = subbands.input_coherence[CARRIER_SUBBAND_COUNT:][: max(channel_subband_count // 2, 1)]
    return bool(coherence.mean() > MAX_DRIVE_COHERENCE + 1 / subbands.bin_count)


def _is_shaped_by_generator(subbands: _Subbands, edge_index: float, spectra: Samples) -> bool:
    """Return whether the carrier's edge is attenuated although the receiver's `edge_index` lies far beyond it."""
    if not 2 * CARRIER_SUBBAND_COUNT < edge_index < math.inf:
        return False
    mean_gain = np.vdot(spectra[0], spectra[0]).real / np.vdot(spectra[1], spectra[1]).real
    edge_gain = subbands.power[:CARRIER_SUBBAND_COUNT].sum() / subbands.input_power[:CARRIER_SUBBAND_COUNT].sum()
    return bool(edge_gain * convert_db_to_power(MAX_CARRIER_DROOP_DB) < mean_gain)


def _find_distortion_edges(sides: list[_Subbands], start: int) -> list[float]:
    """Return the edge index of each side. A one-sided edge needs a greater drop, because memory can also cause it."""
    edge_indices = [_find_distortion_edge(subbands, start, MIN_TWO_SIDED_DROP_DB) for subbands in sides]
    if len(sides) > 1 and math.inf not in edge_indices:
        return edge_indices
    return [
        _find_distortion_edge(subbands, start, MIN_ONE_SIDED_DROP_DB) if index < math.inf else index
        for subbands, index in zip(sides, edge_indices, strict=True)
    ]


def _find_distortion_edge(subbands: _Subbands, start: int, min_drop_db: float) -> float:
    """Return the index of the subband at which the distortion ends, or infinity. The carrier ends at index `start`."""
    product_power = subbands.product_power
    # The power that one regressor explains by chance. Its distribution is exponential.
    chance_power = (subbands.nonlinear_power - product_power) / (subbands.bin_count - _PRODUCT_COUNT - 1)
    coherent_power = product_power - _PRODUCT_COUNT * chance_power
    # Distortion that the products do not explain was observed as well, if it exceeds the noise floor.
    outer_power = np.array_split(subbands.nonlinear_power[start:][::-1], FLOOR_RANGE_DIVISOR)[0]
    excess_power = subbands.nonlinear_power - np.median(outer_power)
    for calibration, max_edge_offset in CALIBRATIONS:
        indices = slice(max(start + calibration.start, 0), start + calibration.stop)
        predicted_power = _predict_distortion(subbands, indices, has_reference=start > 0)
        if predicted_power is None:
            continue
        predicted_tail = _sum_tails(predicted_power)
        max_stopband_tail = predicted_tail / convert_db_to_power(min_drop_db)
        min_predicted_tail = MIN_PREDICTED_FRACTION * predicted_tail[start]
        # Subbands without predicted distortion would only add noise to the sums.
        is_used = predicted_tail > min_predicted_tail / convert_db_to_power(min_drop_db)
        margin = CONFIDENCE_SIGMAS * np.sqrt(_PRODUCT_COUNT * _sum_tails(is_used * chance_power**2))
        coherent_tail = _sum_tails(is_used * coherent_power).clip(0)
        measured_tail = np.maximum(coherent_tail, _sum_tails(is_used * excess_power))
        half_power_tail = predicted_tail / convert_db_to_power(HALF_POWER_DB)
        is_reliable = predicted_tail > min_predicted_tail
        # Memory can put a notch in the distortion, beyond which it recovers.
        is_recovering = _sum_tails(1.0 * (is_reliable & (coherent_tail - margin > half_power_tail / 2))) > 0
        is_stopband = is_reliable & ~is_recovering & (measured_tail + margin < max_stopband_tail)
        # The step response that fits best begins where the remaining distortion is furthest below half power.
        edge_offset = int(np.argmin((measured_tail - half_power_tail)[start:]))
        if is_stopband[indices.stop :].any() and edge_offset <= max_edge_offset:
            return start + edge_offset
    return math.inf


def _predict_distortion(subbands: _Subbands, indices: slice, *, has_reference: bool) -> RealArray | None:
    """Fit the products in the subbands `indices`, and return their power in all, or None if the fit is poor."""
    subband_count = len(subbands.gram[indices])
    if not subband_count:
        return None
    gram = subbands.gram[indices].sum(axis=0)
    if gram[0, 0].real < MIN_THIRD_TO_FIFTH_ORDER_RATIO * gram[1, 1].real:
        return None
    inverse_gram = np.linalg.inv(gram)
    correlation = subbands.correlation[indices].sum(axis=0)
    coefficients = inverse_gram @ correlation
    explained_power = np.vdot(correlation, coefficients).real
    total_power = subbands.nonlinear_power[indices].sum()
    chance_power = (total_power - explained_power) / (subband_count * (subbands.bin_count - 1) - _PRODUCT_COUNT)
    uncertain_power = CONFIDENCE_SIGMAS * _PRODUCT_COUNT * chance_power
    if explained_power - uncertain_power < MIN_CALIBRATION_COHERENCE * total_power:
        return None
    # The error of the coefficients adds to the predicted power, so it is subtracted.
    moments = np.outer(coefficients, coefficients.conj()) - CONFIDENCE_SIGMAS * chance_power * inverse_gram
    predicted_power: RealArray = np.einsum("kij,ji->k", subbands.gram, moments).real.clip(0)
    if has_reference:
        return predicted_power
    third_order_power = explained_power * subbands.gram[:, 0, 0].real / gram[0, 0].real
    return np.asarray(np.minimum(predicted_power, MAX_BLIND_SHAPE_RATIO * third_order_power))


def _find_density_edge(subbands: _Subbands, start: int) -> float:
    """Return the index of the subband at which a plateau of the density ends, or infinity."""
    density_db = subbands.density_db[start:]
    if len(density_db) <= PLATEAU_SUBBAND_COUNT:
        return math.inf
    plateaus_db = sliding_window_view(density_db, PLATEAU_SUBBAND_COUNT)
    positions = np.arange(PLATEAU_SUBBAND_COUNT) - PLATEAU_SUBBAND_COUNT // 2
    level_db = np.median(plateaus_db, axis=1)
    slope_db = plateaus_db @ positions / (positions @ positions)
    sigma_db = _MEDIAN_SIGMA_DB / math.sqrt(subbands.bin_count)
    ripple_db = np.abs(plateaus_db - level_db[:, None] - np.outer(slope_db, positions)).max(axis=1)
    # A plateau that the input contains may end at the generator's filter.
    is_plateau = _is_dominant_component(subbands.nonlinear_power, subbands, start) & (
        ripple_db < 1 + CONFIDENCE_SIGMAS * sigma_db
    )
    is_noise = _is_dominant_component(subbands.nonlinear_power - subbands.product_power, subbands, start)
    product_db = 10 * np.log10(np.einsum("kii->ki", subbands.gram[start + PLATEAU_SUBBAND_COUNT // 2 :]).real)
    tail_db = np.maximum.accumulate(density_db[::-1])[::-1]
    # The slope of one plateau is too uncertain to extrapolate over a wide transition, so the one before it counts too.
    previous_level_db = np.pad(level_db, (PLATEAU_SUBBAND_COUNT, 0), "edge")[: len(level_db)]
    long_slope_db = np.maximum(np.abs(slope_db), (previous_level_db - level_db) / PLATEAU_SUBBAND_COUNT)
    for transition_count in TRANSITION_SUBBAND_COUNTS:
        trend_db = long_slope_db if transition_count > PLATEAU_SUBBAND_COUNT else np.abs(slope_db)
        stopband_db = tail_db[PLATEAU_SUBBAND_COUNT + transition_count : -1]
        count = len(stopband_db)
        distance = transition_count + PLATEAU_SUBBAND_COUNT - PLATEAU_SUBBAND_COUNT // 2
        # Without a filter, the density continues its slope, and distortion falls at most as fast as the products.
        natural_drop_db = np.maximum(
            distance * np.maximum(SLOPE_MARGIN * trend_db[:count], sigma_db / 2),
            np.where(is_noise[:count], 0, (product_db[:count] - product_db[distance + 1 :][:count]).max(axis=1)),
        )
        is_edge = is_plateau[:count] & (level_db[:count] - stopband_db > MIN_DENSITY_DROP_DB + natural_drop_db)
        if is_edge.any():
            # The first plateau may be regrowth that still falls, and the last may lie within the transition.
            plateau_db = np.median(level_db[:count][is_edge])
            return start + int(np.argmax(tail_db < plateau_db - HALF_POWER_DB))
    return math.inf


def _is_dominant_component(component_power: RealArray, subbands: _Subbands, start: int) -> BoolArray:
    """Return, for each plateau, whether `component_power` is at least half of the power outside spectral lines."""
    # The median of an exponential distribution is ln 2 times its mean.
    continuum_power = np.minimum(subbands.power, subbands.length * 10 ** (subbands.density_db / 10) / math.log(2))
    is_dominant = component_power[start:] > continuum_power[start:] / 2
    return np.asarray(sliding_window_view(is_dominant, PLATEAU_SUBBAND_COUNT).all(axis=1))


def _sum_tails(values: RealArray) -> RealArray:
    """Return the sum of `values[k:]` for each k."""
    return np.cumsum(values[::-1])[::-1]
