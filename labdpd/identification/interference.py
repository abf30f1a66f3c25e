"""Removal of the errors of an output that do not depend on the input: slow phase and spurs.

No model can remove them, so in a training target they hide the improvement that further coefficients give.
"""

import math

import numpy as np
from scipy import fft

from labdpd.core.blas import limit_blas_threads
from labdpd.dsp.arrays import BoolArray, RealArray, Samples
from labdpd.dsp.bursts import create_gate, trim_burst_edges
from labdpd.dsp.power import compute_mean_power, compute_peak, compute_rms
from labdpd.dsp.slow_phase import remove_slow_phase
from labdpd.dsp.windows import create_tukey_window
from labdpd.identification.dataset import RegressionDataset, select_range_around_peak
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.identification.selection.candidates import COMPACT_TERMS
from labdpd.models.model import Model
from labdpd.models.terms import compute_memory_span

# The power of a bin of noise exceeds t times the median with a probability of 2^-t.
MIN_SPUR_TO_MEDIAN_RATIO = 32
MIN_PRODUCT_TO_MEDIAN_RATIO = 10
# The remaining values are heuristic.
MIN_SPUR_POWER_RATIO = 1e-8  # -80 dBc, which is below the error of any predistorter
MEDIAN_BIN_COUNT = 128  # independent bins per estimate of the residual's density
MAX_LINE_COUNT = 32  # a spur has several lines if the signal has several bursts
MAX_COMPACT_FIT_SAMPLES = 8192
COMPACT_RIDGE = 1e-9
LIMITER_KNEE = 0.1  # relative to the RMS amplitude


@limit_blas_threads
def remove_interference(x: Samples, y: Samples, *, periodic: bool, active_mask: BoolArray) -> Samples:
    """Return the output `y` without its slow phase and its spurs, or `y` itself if it has neither.

    Args:
        x: The amplifier's input, or the signal before predistortion, shape (N,).
        y: The output, aligned to `x`, at any gain, shape (N,).
        periodic: Whether the signals are one period.
        active_mask: The on-period, shape (N,).
    """
    y = remove_slow_phase(x, y, periodic=periodic, active_mask=active_mask)
    return remove_spurs(x, y, periodic=periodic, active_mask=active_mask)


def remove_spurs(x: Samples, y: Samples, *, periodic: bool, active_mask: BoolArray) -> Samples:
    """Return `y` without the spectral lines that are not products of `x`. The arguments are those above.

    The lines are detected in the residual of a compact model, and removed from it with notches. Unlike a fitted tone, a
    notch also removes a spur whose phase jumps where the capture was rotated into alignment. DC is retained for a
    continuous signal, where a DC term can cancel it.
    """
    mask = trim_burst_edges(active_mask).copy()
    if not periodic:
        margin = max(compute_memory_span(COMPACT_TERMS))
        mask[:margin] = mask[-margin:] = False
    active_count = int(np.count_nonzero(mask))
    if active_count < 4 * MEDIAN_BIN_COUNT:
        return y
    model = fit_compact_model(x, y, range(len(x)), periodic=periodic, active_mask=active_mask)
    spectrum = fft.fft((y - model(x, periodic=periodic)) * mask)
    power = np.abs(spectrum) ** 2
    bins_per_line = len(x) / active_count
    min_power = MIN_SPUR_POWER_RATIO * compute_mean_power(y[mask]) * active_count**2
    prominence = np.where(power > min_power, _divide_by_median(power, bins_per_line), 0)
    if prominence.max() < MIN_SPUR_TO_MEDIAN_RATIO:
        return y

    is_product = _detect_product_lines(x, active_mask, bins_per_line)
    is_product[0] = active_mask.all()
    is_spur = np.zeros(len(x), bool)
    for _ in range(MAX_LINE_COUNT):
        index = int(prominence.argmax())
        if prominence[index] < MIN_SPUR_TO_MEDIAN_RATIO:
            break
        # At k bins from a line, its leakage is at most 1 / (pi k)^2. The notch ends where that meets the median.
        half_width = math.ceil(bins_per_line * min(math.sqrt(prominence[index]) / math.pi, MEDIAN_BIN_COUNT))
        notch = np.arange(index - half_width, index + half_width + 1) % len(x)
        prominence[notch] = 0
        is_spur[notch] |= not is_product[index]
    is_spur &= ~is_product
    return y - fft.ifft(spectrum * is_spur) * active_mask if is_spur.any() else y


def fit_compact_model(
    x: Samples, y: Samples, valid_range: range, *, periodic: bool, active_mask: BoolArray | None
) -> Model:
    """Fit `COMPACT_TERMS` from `x` to `y`, on the on-period around the highest peak within `valid_range`."""
    sample_range = select_range_around_peak(x, valid_range, MAX_COMPACT_FIT_SAMPLES, active_mask)
    dataset = RegressionDataset(x, y, (sample_range,), compute_peak(x), periodic=periodic)
    dataset = dataset.restrict_to_bursts(active_mask)
    coefficients = build_normal_equations(dataset, COMPACT_TERMS).add_ridge(COMPACT_RIDGE).solve_coefficients()
    return Model(COMPACT_TERMS, coefficients, dataset.scale, compute_rms(dataset.active_input))


def _divide_by_median(power: RealArray, bins_per_line: float) -> RealArray:
    """Return each bin's power over the local median. At a step of the density, the higher side counts."""
    block_length = round(MEDIAN_BIN_COUNT * bins_per_line)
    blocks = np.pad(power, (0, -len(power) % block_length), "wrap").reshape(-1, block_length)
    block_medians = np.median(blocks, axis=1)
    medians = np.max([np.roll(block_medians, shift) for shift in (-1, 0, 1)], axis=0)
    floor = np.finfo(np.float64).eps ** 2 * power.max() + np.finfo(np.float64).tiny
    return np.asarray(power / np.repeat(medians + floor, block_length)[: len(power)])


def _detect_product_lines(x: Samples, active_mask: BoolArray, bins_per_line: float) -> BoolArray:
    """Return the bins in which a nonlinear function of `x` has a line, such as the intermodulation of two tones."""
    # A limiter has products of every order. Its powers add those of an I/Q modulator.
    limited = x / (np.abs(x) + LIMITER_KNEE * compute_rms(x[active_mask]))
    products = limited + limited.conj() + limited**2 + limited.conj() ** 3
    is_continuous = bool(active_mask.all())
    window = create_tukey_window(len(x), len(x) // 2) if is_continuous else create_gate(active_mask, periodic=False)
    prominence = _divide_by_median(np.abs(fft.fft(products * window)) ** 2, bins_per_line)
    return np.greater(prominence, MIN_PRODUCT_TO_MEDIAN_RATIO)
