"""Detection of an amplifier's input and output given in the wrong order."""

import numpy as np

from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import Samples, select_segments
from labdpd.dsp.bursts import detect_active_mask
from labdpd.dsp.spectrum import estimate_psd
from labdpd.metrics.am_am import compute_am_curves
from labdpd.metrics.codes import MetricsCode

# The peaks are the highest amplitude bins that together contain this fraction of the energy.
_PEAK_ENERGY_FRACTION = 0.05
_MIN_PEAK_EXPANSION_DB = 0.1  # below this, the pair is too linear to show a direction

# Regrowth is measured beyond 1.2 times the width of the band that contains 95 % of the output power.
_BAND_POWER_FRACTION = 0.95
_BAND_MARGIN_FACTOR = 1.2
_MIN_REGROWTH_RATIO = 2  # the input has 3 dB more out-of-band power than the output
_MIN_REGROWTH_POWER_FRACTION = 1e-6  # -60 dBc; weaker out-of-band power may be noise or window leakage
_SEGMENT_COUNT = 4  # bounds the work on a long capture
_SEGMENT_LENGTH = 1 << 14


def diagnose_swap(x: Samples, y: Samples) -> list[Diagnostic]:
    """Detect a pair whose output has expanded peaks and less spectral regrowth than its input.

    An amplifier compresses peaks and adds regrowth. Both conditions are needed, because a predistorted input also has
    more regrowth than the output.

    Args:
        x: The supposed input, shape (N,).
        y: The supposed output, aligned to `x` and at its level, shape (N,).

    Returns:
        A `swapped_input_output` diagnostic, or none.
    """
    if _measure_peak_expansion_db(x, y) < _MIN_PEAK_EXPANSION_DB or not _has_more_regrowth(x, y):
        return []
    message = (
        "The input and the output appear to be swapped: the input has the spectral regrowth, and the output has "
        "expanded peaks. Give the amplifier's input first."
    )
    return [Diagnostic(MetricsCode.SWAPPED_INPUT_OUTPUT, message)]


def _measure_peak_expansion_db(x: Samples, y: Samples) -> float:
    """Return the gain at the peaks minus the gain of the amplitude bin with the most energy."""
    curves = compute_am_curves(x, y)
    fraction_at_or_above = np.cumsum(curves.energy_fraction[::-1])[::-1]
    is_peak = fraction_at_or_above <= _PEAK_ENERGY_FRACTION
    is_peak[-1] = True
    peak_gain_db = np.average(curves.gain_db[is_peak], weights=curves.energy_fraction[is_peak])
    return float(peak_gain_db - curves.gain_db[curves.energy_fraction.argmax()])


def _has_more_regrowth(x: Samples, y: Samples) -> bool:
    active_indices = np.flatnonzero(detect_active_mask(x))
    indices = active_indices[np.r_[tuple(select_segments(len(active_indices), _SEGMENT_COUNT, _SEGMENT_LENGTH))]]
    input_spectrum = estimate_psd(x[indices], 1)
    output_spectrum = estimate_psd(y[indices], 1)
    low_edge, high_edge = output_spectrum.compute_band_edges_hz(_BAND_POWER_FRACTION)
    offset = np.abs(output_spectrum.frequency_hz - (low_edge + high_edge) / 2)
    out_of_band = offset > _BAND_MARGIN_FACTOR / 2 * (high_edge - low_edge)
    threshold = (
        _MIN_REGROWTH_RATIO * output_spectrum.power[out_of_band].sum()
        + _MIN_REGROWTH_POWER_FRACTION * input_spectrum.power.sum()
    )
    return bool(input_spectrum.power[out_of_band].sum() > threshold)
