"""Recognition of signals whose envelope cannot show an amplifier's nonlinearity."""

import numpy as np

from labdpd.core.decibels import convert_db_to_amplitude
from labdpd.dsp.arrays import BoolArray, RealArray, Samples

# These values are heuristic. The lower quantile allows for the ramps of pulses and for tapered ends.
CONSTANT_ENVELOPE_QUANTILES = (0.3, 0.95)
MAX_CONSTANT_ENVELOPE_RANGE_DB = 1.0
SMALL_SIGNAL_QUANTILES = (0.01, 1.0)
MIN_SMALL_SIGNAL_RANGE_DB = 10.0
_MAX_AMPLITUDE_COUNT = 2**16


def has_constant_envelope(samples: Samples, active_mask: BoolArray) -> bool:
    """Return whether the amplitude of the on-period is constant, as for CW, an offset tone, FM and their pulses."""
    low, high = _compute_amplitude_quantiles(samples, active_mask, CONSTANT_ENVELOPE_QUANTILES)
    return bool(high < low * convert_db_to_amplitude(MAX_CONSTANT_ENVELOPE_RANGE_DB))


def has_small_signal_samples(samples: Samples, active_mask: BoolArray) -> bool:
    """Return whether 1 % of the on-period lies 10 dB below the peak, so that it shows the gain at a lower drive."""
    low, peak = _compute_amplitude_quantiles(samples, active_mask, SMALL_SIGNAL_QUANTILES)
    return bool(peak >= low * convert_db_to_amplitude(MIN_SMALL_SIGNAL_RANGE_DB))


def _compute_amplitude_quantiles(samples: Samples, mask: BoolArray, quantiles: tuple[float, float]) -> RealArray:
    if len(samples) > _MAX_AMPLITUDE_COUNT:  # random indices, because a stride could match the envelope's period
        indices = np.random.default_rng(0).integers(len(samples), size=_MAX_AMPLITUDE_COUNT)
        indices[0] = np.argmax(mask)  # the on-period may be too short for any other index
        samples, mask = samples[indices], mask[indices]
    return np.asarray(np.quantile(np.abs(samples[mask]), quantiles))
