"""Detection of digitizer clipping. It leaves many samples at one extreme value, which compression does not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from labdpd.core.diagnostics import Diagnostic
from labdpd.dsp.arrays import RealArray, Samples, iterate_blocks
from labdpd.metrics.codes import MetricsCode

type _Projection = Callable[[Samples], RealArray]

CLIPPING_REMEDY = "Raise the analyzer's range or attenuation, and record again."

# Distances below the maximum, as fractions of it.
_AT_LIMIT_TOLERANCE = 1e-4  # three steps of a 16-bit converter at full scale
_MIN_COMPARISON_WIDTH = 10 * _AT_LIMIT_TOLERANCE
_SEARCH_WIDTH = 0.1
# Coarsely quantized samples accumulate at every level, so the comparison band extends to 1.5 quantization steps. It
# then contains exactly the next level.
_COMPARISON_WIDTH_STEPS = 1.5
# The amplitude density of an unclipped signal falls toward its peak, so the limit has fewer samples than that band.
_MIN_COUNT_RATIO = 2.5
# A periodic capture repeats its peak sample, so only distinct samples are evidence.
_MIN_DISTINCT_COUNT = 4
_MAX_DISTINCT_SEARCH_COUNT = 1000  # bounds the sort

_RAIL_PROJECTIONS: tuple[_Projection, ...] = (
    np.real,
    np.imag,
    lambda samples: -samples.real,
    lambda samples: -samples.imag,
)


class _LimitCount(NamedTuple):
    distinct: int
    total: int


def diagnose_clipping(x: Samples, y: Samples) -> list[Diagnostic]:
    """Return a `clipped_capture` diagnostic if the output `y` is clipped and the input `x` is not."""
    clipped_count = count_clipped_samples(y)
    if not clipped_count or count_clipped_samples(x):
        return []
    message = f"The output is clipped: {clipped_count:,} samples are at the limit. {CLIPPING_REMEDY}"
    return [Diagnostic(MetricsCode.CLIPPED_CAPTURE, message)]


def count_clipped_samples(samples: Samples) -> int:
    """Count the samples at a hard limit of I and Q, or of the magnitude.

    Args:
        samples: A capture at its original sample rate, shape (N,).

    Returns:
        The count, in which a sample at the limits of both I and Q counts twice. It is 0 if there is no evidence of a
        hard limit.
    """
    rail_counts = [_count_at_limit(samples, projection) for projection in _RAIL_PROJECTIONS]
    rail_sum = _LimitCount(sum(count.distinct for count in rail_counts), sum(count.total for count in rail_counts))
    strongest = max(rail_sum, _count_at_limit(samples, np.abs))
    return strongest.total if strongest.distinct >= _MIN_DISTINCT_COUNT else 0


def _count_at_limit(samples: Samples, projection: _Projection) -> _LimitCount:
    """Count the samples at the maximum of `projection`, if they far outnumber those just below it."""
    blocks = [samples[block] for block in iterate_blocks(len(samples))]
    maximum = max(float(projection(block).max()) for block in blocks)
    if maximum <= 0:
        return _LimitCount(0, 0)
    candidates = np.concatenate([block[projection(block) > (1 - _SEARCH_WIDTH) * maximum] for block in blocks])
    distance = 1 - projection(candidates) / maximum
    at_limit = candidates[distance <= _AT_LIMIT_TOLERANCE]
    lower_distances = distance[distance > _AT_LIMIT_TOLERANCE]
    comparison_width = max(_MIN_COMPARISON_WIDTH, _COMPARISON_WIDTH_STEPS * lower_distances.min(initial=1))
    comparison_count = np.count_nonzero(lower_distances <= comparison_width)
    distinct_count = len(np.unique(at_limit[:_MAX_DISTINCT_SEARCH_COUNT]))
    if distinct_count > 1 and len(at_limit) > _MIN_COUNT_RATIO * comparison_count:
        return _LimitCount(distinct_count, len(at_limit))
    return _LimitCount(0, 0)
