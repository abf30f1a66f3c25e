"""The drive correction P(x) - P(z), where P is a small post-inverse of the amplifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labdpd.core.blas import limit_blas_threads
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.power import compute_peak, compute_rms
from labdpd.identification.dataset import RegressionDataset, list_fit_ranges, select_range_around_peak
from labdpd.identification.normal_equations import build_normal_equations
from labdpd.models.model import Model
from labdpd.models.terms import Term, compute_memory_span

# The structure and the constants below are heuristic, with no recorded sensitivity study. Delays are in samples, and
# assume the 4.6-fold oversampling of the shipped setups.
_NONLINEAR_BASE_TERMS = (
    Term(order=2),
    Term(order=1),
    Term(order=4),
    Term(order=2, lag=1),
    Term(order=2, lag=-1),
    Term(partner=1),
)
POST_INVERSE_TERMS = (
    *(Term(delay=delay) for delay in range(-4, 5)),
    *(term._replace(delay=delay) for term in _NONLINEAR_BASE_TERMS for delay in range(-2, 3)),
    *(Term(order=1, knot=knot_index / 8) for knot_index in range(1, 8)),
)
DEFAULT_RIDGE = 1e-4
# Larger, because nonlinear memory terms can also fit what is really the linear response outside the channel.
NONLINEAR_MEMORY_RIDGE = 1e-2
# The fractions of the trained peak amplitude between which the slope of the gain is measured.
GAIN_SLOPE_AMPLITUDES = (0.65, 0.95)
MAX_SAMPLES_PER_PAIR = 16384


@dataclass(frozen=True, eq=False, kw_only=True)
class InputOutputPair:
    """A drive and the amplifier's response.

    Attributes:
        drive: The amplifier's input, shape (samples,).
        output: Its output, aligned to the drive and divided by the target gain.
        valid_range: The indices at which `output` is valid.
        active_mask: The on-period of a burst signal, shape (samples,), or None for a continuous signal.
    """

    drive: Samples
    output: Samples
    valid_range: range
    active_mask: BoolArray | None = None

    def select_valid(self, samples: Samples) -> Samples:
        """Return `samples` within `valid_range` and the on-period, without the edge transients of the bursts."""
        parts = [samples[part.start : part.stop] for part in list_fit_ranges(self.valid_range, self.active_mask)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


@limit_blas_threads
def compute_drive_correction(
    x: Samples, pairs: Sequence[InputOutputPair], base: InputOutputPair, *, periodic: bool
) -> Samples:
    """Return P(x) - P(z), the change to the drive of `base` that turns its output z into x.

    The errors of the post-inverse P cancel in the difference, so they slow convergence but do not bias the result.

    Args:
        x: The target output, shape (samples,).
        pairs: The measurements on which P is fitted. Only their differences reveal the response outside the channel.
        base: The measurement to correct.
        periodic: Whether the signals are one period of a loop.

    Returns:
        The correction, with the shape of `x`. It is zero outside `base.valid_range` and in the gaps of a burst.
    """
    post_inverse = _fit_post_inverse(pairs)
    target_drive = _apply_post_inverse(post_inverse, x, periodic=periodic)
    correction = target_drive - _apply_post_inverse(post_inverse, base.output, periodic=periodic)
    correction[: base.valid_range.start] = 0
    correction[base.valid_range.stop :] = 0
    if base.active_mask is not None:
        correction[~base.active_mask] = 0
    return correction


def _fit_post_inverse(pairs: Sequence[InputOutputPair]) -> Model:
    """Fit drive - output from the output, so that the ridge pulls P toward unity where the data is uninformative."""
    history_length, lookahead = compute_memory_span(POST_INVERSE_TERMS)
    outputs, drives, sample_ranges = [], [], []
    offset = 0
    for pair in pairs:
        segment = select_range_around_peak(pair.output, pair.valid_range, MAX_SAMPLES_PER_PAIR, pair.active_mask)
        outputs.append(pair.output[segment.start : segment.stop])
        drives.append(pair.drive[segment.start : segment.stop])
        # No regressor may read across the boundary between two segments.
        shift = offset - segment.start
        for part in list_fit_ranges(segment[history_length : len(segment) - lookahead], pair.active_mask):
            sample_ranges.append(range(part.start + shift, part.stop + shift))
        offset += len(segment)
    output = np.concatenate(outputs)
    dataset = RegressionDataset(
        x=output, y=np.concatenate(drives) - output, sample_ranges=tuple(sample_ranges), scale=compute_peak(output)
    )
    ridges = np.array([_get_ridge(term) for term in POST_INVERSE_TERMS])
    equations = build_normal_equations(dataset, POST_INVERSE_TERMS).add_ridge(ridges)
    return Model(
        terms=POST_INVERSE_TERMS,
        coefficients=equations.solve_coefficients(),
        input_scale=dataset.scale,
        input_rms=compute_rms(output),
    )


def _get_ridge(term: Term) -> float:
    has_nonlinear_memory = term.partner != 0 or (term.order > 0 and (term.delay != 0 or term.lag != 0))
    return NONLINEAR_MEMORY_RIDGE if has_nonlinear_memory else DEFAULT_RIDGE


def _apply_post_inverse(post_inverse: Model, output: Samples, *, periodic: bool) -> Samples:
    """Return P(output) = output + post_inverse(output), with the log gain extrapolated linearly in amplitude."""
    # P was trained on compressed peaks only. Above them a polynomial diverges, and a constant gain costs an update.
    trained_peak = post_inverse.input_scale
    low_amplitude, high_amplitude = (fraction * trained_peak for fraction in GAIN_SLOPE_AMPLITUDES)
    low_gain = 1 + post_inverse([low_amplitude], periodic=True)[0] / low_amplitude
    high_gain = 1 + post_inverse([high_amplitude], periodic=True)[0] / high_amplitude
    log_gain_slope = np.log(high_gain / low_gain) / (high_amplitude - low_amplitude)
    excess_amplitude = np.clip(np.abs(output) - trained_peak, 0, trained_peak)
    return np.asarray((output + post_inverse(output, periodic=periodic)) * np.exp(log_gain_slope * excess_amplitude))
