"""Division of a recording into a training range and a held-out range."""

import numpy as np

from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import select_active, trim_burst_edges
from labdpd.dsp.power import compute_energy, compute_peak, compute_rms
from labdpd.identification.dataset import get_max_tap_offset
from labdpd.models.model import Model

# Design choices. The limits keep the held-out NMSE meaningful for short recordings and fast for long ones.
_HELD_OUT_FRACTION = 0.1
_MIN_HELD_OUT_COUNT = 64
_MAX_HELD_OUT_COUNT = 1 << 16
# A heuristic: a segment with less than this fraction of the on-period's RMS (-10.5 dB) hardly drives the amplifier.
_MIN_RMS_RATIO = 0.3
MIN_ON_PERIOD_LENGTH = 3 * _MIN_HELD_OUT_COUNT


def split_recording(samples: Samples, active_mask: BoolArray) -> tuple[range, slice]:
    """Choose the samples to train on and the samples to hold out for scoring.

    The held-out range is the end of the on-period with the lower peak, because a model cannot extrapolate beyond its
    training peak. If both ends are weak, it starts where the last tenth of the energy begins.

    Args:
        samples: The amplifier's input, shape (n,).
        active_mask: Its on-period, shape (n,), with at least `MIN_ON_PERIOD_LENGTH` samples between the burst edges.

    Returns:
        The training range and the held-out range. They are disjoint, and exclude the models' memory at both ends. Both
        may contain gaps, which do not count toward their sizes.
    """
    margin = get_max_tap_offset(int(active_mask.sum()))
    is_usable = trim_burst_edges(active_mask)[margin : len(samples) - margin]
    usable_samples = select_active(samples[margin : len(samples) - margin], is_usable)
    held_out_count = int(_HELD_OUT_FRACTION * np.count_nonzero(active_mask))
    training, held_out = _split_on_period(
        usable_samples, min(max(held_out_count, _MIN_HELD_OUT_COUNT), _MAX_HELD_OUT_COUNT)
    )
    indices = range(len(is_usable)) if is_usable.all() else np.flatnonzero(is_usable)
    return (
        range(margin + indices[training[0]], margin + indices[training[-1]] + 1),
        slice(margin + int(indices[held_out[0]]), margin + int(indices[held_out[-1]]) + 1),
    )


def evaluate_held_out(
    model: Model, x: Samples, y: Samples, held_out: slice, active_mask: BoolArray
) -> tuple[Samples, Samples]:
    """Return `y` and `model(x)` over the on-period within `held_out`, without evaluating the remaining samples."""
    history_length, lookahead = model.memory_span
    start = max(held_out.start - history_length, 0)
    estimate = model(x[start : held_out.stop + lookahead])[held_out.start - start : held_out.stop - start]
    is_scored = trim_burst_edges(active_mask)[held_out]
    return select_active(y[held_out], is_scored), select_active(estimate, is_scored)


def _split_on_period(samples: Samples, held_out_count: int) -> tuple[range, range]:
    indices = range(len(samples))
    min_rms = _MIN_RMS_RATIO * compute_rms(samples)
    splits = [
        (indices[:-held_out_count], indices[-held_out_count:]),
        (indices[held_out_count:], indices[:held_out_count]),
    ]
    splits = [split for split in splits if compute_rms(samples[split[1].start : split[1].stop]) > min_rms]
    if splits:
        return min(splits, key=lambda split: compute_peak(samples[split[1].start : split[1].stop]))
    energy_fraction = np.cumsum(np.abs(samples) ** 2) / compute_energy(samples)
    boundary = int(energy_fraction.searchsorted(1 - _HELD_OUT_FRACTION))
    boundary = min(max(boundary, held_out_count), len(samples) - _MIN_HELD_OUT_COUNT)
    return indices[:boundary], indices[boundary : boundary + _MAX_HELD_OUT_COUNT]
