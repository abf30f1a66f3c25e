"""The on-period and the faults of a capture that has no reference."""

import math

import numpy as np
lazy from scipy import ndimage

from labdpd.core.decibels import convert_db_to_power
from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import BLOCK_LENGTH, compute_block_power, detect_active_mask, list_active_ranges
from labdpd.dsp.power import compute_mean_power, compute_papr_db, compute_ratio_db
from labdpd.dsp.spectrum import estimate_psd
from labdpd.metrics.codes import MetricsCode
from labdpd.metrics.diagnosis.clipping import CLIPPING_REMEDY, count_clipped_samples

# These values are heuristic.
_NOISY_GAP_THRESHOLD_DB = -10.0
_SMOOTHING_SYMBOL_COUNT = 32  # independent samples of a carrier, whose mean power does not fall to the threshold
_MIN_GAP_TO_SMOOTHING_RATIO = 16
_MIN_NOISE_WIDTH = 0.8  # of the channel bandwidth; a narrower weak signal is control data, not noise
_MAX_GAP_EXCERPT_LENGTH = 1 << 14
_MAX_UNMODULATED_PAPR_DB = 3.1  # two equal tones have 3.01 dB
_MIN_DC_OFFSET_DBC = -45.0  # as for a pair of recordings
_MIN_DC_TO_NEIGHBOR_RATIO = 20.0  # the power of a Gaussian signal's bin exceeds this with probability exp(-20)
_DC_BLOCK_COUNT = 64


def detect_on_period(samples: Samples, sample_rate_hz: float, bandwidth_hz: float) -> BoolArray:
    """Return the on-period. Unlike `detect_active_mask`, it finds long gaps whose noise is only 10 dB below it."""
    mask = detect_active_mask(samples)
    window_length = math.ceil(_SMOOTHING_SYMBOL_COUNT * sample_rate_hz / bandwidth_hz / BLOCK_LENGTH)
    power = ndimage.uniform_filter1d(compute_block_power(samples), window_length)
    is_weak = power * power.sum() < (power @ power) * convert_db_to_power(_NOISY_GAP_THRESHOLD_DB)
    for blocks in list_active_ranges(is_weak):
        if len(blocks) < _MIN_GAP_TO_SMOOTHING_RATIO * window_length:
            continue
        gap = slice(blocks.start * BLOCK_LENGTH, None if blocks.stop == len(power) else blocks.stop * BLOCK_LENGTH)
        excerpt = samples[gap][window_length * BLOCK_LENGTH :][:_MAX_GAP_EXCERPT_LENGTH]
        if mask[gap].any() and excerpt.any():
            low_hz, high_hz = estimate_psd(excerpt, sample_rate_hz).compute_band_edges_hz()
            if high_hz - low_hz > _MIN_NOISE_WIDTH * bandwidth_hz:
                mask[gap] = False
    return mask


def is_unmodulated(on_period: Samples) -> bool:
    """Return whether a signal has at most the PAPR of two tones."""
    return compute_papr_db(on_period) < _MAX_UNMODULATED_PAPR_DB


def diagnose_recording(on_period: Samples) -> list[Diagnostic]:
    """Return a diagnostic for clipping, and one for a DC offset. An unmodulated signal has neither."""
    if is_unmodulated(on_period):  # its many samples at the peak resemble clipping
        return []
    diagnostics = []
    if clipped_count := count_clipped_samples(on_period):
        message = f"The recording is clipped: {clipped_count:,} samples are at the limit. {CLIPPING_REMEDY}"
        diagnostics.append(Diagnostic(MetricsCode.CLIPPED_CAPTURE, message))
    block_means = np.array([block.mean() for block in np.array_split(on_period, _DC_BLOCK_COUNT)])
    dc_power = float(abs(block_means.mean()) ** 2)
    level_dbc = compute_ratio_db(dc_power, compute_mean_power(on_period))
    if level_dbc > _MIN_DC_OFFSET_DBC and dc_power > _MIN_DC_TO_NEIGHBOR_RATIO * block_means.var() / _DC_BLOCK_COUNT:
        message = (
            f"The recording has a DC offset of {level_dbc:.0f} dBc, which counts in every figure. If the analyzer "
            "causes it, align the analyzer."
        )
        diagnostics.append(Diagnostic(MetricsCode.DC_OFFSET, message))
    return diagnostics
