"""A small behavioral model of one aligned capture. The detectors examine its terms and its residual."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg.blas import zherk

from labdpd.dsp.arrays import BoolArray, Samples, select_segments
from labdpd.dsp.bursts import detect_active_mask, trim_burst_edges
from labdpd.dsp.power import compute_energy

type Indices = NDArray[np.intp]

DEFAULT_LINEAR_DELAYS = (-8, -4, -2, -1, 1, 2, 4, 8)
MAX_RESIDUAL_LENGTH = 1 << 17  # bounds the work on a long capture

# The nonlinear terms x(n - l) |x(n - m)|^k, as (l, m, k). They are heuristic.
_STATIC_TERMS = tuple((0, 0, order) for order in range(6))
_NONLINEAR_MEMORY_TERMS = (
    *((0, delay, 2) for delay in (-2, -1, 1, 2, 4, 8)),
    *((0, delay, 1) for delay in (-1, 1, 3)),
    *((delay, 0, order) for delay in (-1, 1) for order in (1, 2)),
)
_MAX_FIT_LENGTH = 6144
_MIN_FIT_LENGTH = 128  # about four samples per term; a shorter on-period is fitted together with its gaps
_RESIDUAL_SEGMENT_LENGTH = 512
# A regressor removes the energy of one independent error sample by chance, with an exponential distribution.
_SIGNIFICANCE_FACTOR = 20
_ASSUMED_OVERSAMPLING = 5
# The same for an error that is correlated over many samples, as phase noise on a narrowband signal is. Its chance
# reduction is a mean of 8 estimates, and is exceeded by this factor with a probability of (1 + 12 / 8)^-8 = 0.07 %.
_SLOW_ERROR_SIGNIFICANCE_FACTOR = 12
_CHANCE_BINS = (-4, -3, -2, -1, 1, 2, 3, 4)
# Below this rotation over the capture, a rotating regressor is nearly collinear with the constant one.
_MIN_ROTATION_CYCLES = 0.02
_RIDGE = 1e-10  # of each term's energy; the terms of a two-tone signal are linearly dependent
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@dataclass(frozen=True, kw_only=True)
class Impairments:
    """Error powers relative to the signal power, as linear ratios. A statistically insignificant one is 0.

    Attributes:
        linear_memory: The part that delayed copies of the input explain.
        dc_offset: The part that a constant explains.
        iq_image: The part that conj(x) explains.
        iq_clipping: The part that conj(x)^3 |x| explains. Separate limits on I and Q produce this term, and an RF
            amplifier does not.
        residual: The rest: noise, interference and the distortion that the model lacks.
    """

    linear_memory: float
    dc_offset: float
    iq_image: float
    iq_clipping: float
    residual: float


class Residual(NamedTuple):
    """A model's output and error at the ascending `indices` of a capture."""

    indices: Indices
    prediction: Samples
    error: Samples


class _Term(NamedTuple):
    """The regressor x(n - delay) |x(n - envelope_delay)|^order."""

    delay: int
    envelope_delay: int
    order: int


class CaptureModel:
    """A least-squares fit of the on-period: static distortion, memory, DC offset, I/Q image and I/Q clipping.

    Args:
        x: The input, shape (N,).
        y: The output, aligned to `x` and at its level, shape (N,). Both are in the order of acquisition.
        frequency_offset_cycles: The offset that the alignment removed, in cycles per sample.
        linear_delays: The delays of the linear memory terms. The largest is at least 8.

    Attributes:
        x: The input.
        y: The output.
        frequency_offset_cycles: As given, or 0 if it is negligible.
        active_mask: The on-period of `x`.
        active_indices: The on-period without its switching transients.
        impairments: The error that each group of terms removes when it is added to the previous ones.
        residual: The residual of the on-period, or of evenly spaced segments of a long one.
    """

    def __init__(
        self,
        x: Samples,
        y: Samples,
        *,
        frequency_offset_cycles: float = 0.0,
        linear_delays: Sequence[int] = DEFAULT_LINEAR_DELAYS,
    ) -> None:
        self.x = x
        self.y = y
        is_rotating = abs(frequency_offset_cycles) * len(x) > _MIN_ROTATION_CYCLES
        self.frequency_offset_cycles = frequency_offset_cycles if is_rotating else 0.0
        self._margin = max(linear_delays)
        self._term_groups = [
            [_Term(*term) for term in _STATIC_TERMS],
            [_Term(delay, 0, 0) for delay in linear_delays],
            [_Term(*term) for term in _NONLINEAR_MEMORY_TERMS],
        ]
        self.active_mask = detect_active_mask(x)
        self.active_indices = self._list_interior_indices(trim_burst_edges(self.active_mask))
        if len(self.active_indices) < _MIN_FIT_LENGTH:
            self.active_mask = np.ones(len(x), bool)
            self.active_indices = self._list_interior_indices(self.active_mask)
        fit_indices = _subsample_indices(self.active_indices)
        self._peak = float(np.abs(x[fit_indices]).max()) or 1.0
        self._coefficients, self.impairments = self._fit_terms(fit_indices)
        segment_count = MAX_RESIDUAL_LENGTH // _RESIDUAL_SEGMENT_LENGTH
        segments = select_segments(len(self.active_indices), segment_count, _RESIDUAL_SEGMENT_LENGTH)
        self.residual = self.compute_residual(np.concatenate([self.active_indices[segment] for segment in segments]))

    def compute_residual(self, indices: Indices) -> Residual:
        """Evaluate the model at a nonempty, ascending subset of `active_indices`."""
        # Evaluate runs of samples with their context by slices, which is several times faster than indexing each term.
        margin = self._margin
        runs = np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)
        context = np.concatenate([self.x[run[0] - margin : run[-1] + 1 + margin] for run in runs])
        samples = (context * (1 / self._peak)).astype(np.complex64)
        # Above the largest fitted amplitude, a polynomial diverges.
        amplitude = np.minimum(np.abs(samples), 1)
        length = len(samples) - 2 * margin
        terms = [term for group in self._term_groups for term in group]
        powers = {order: amplitude**order for order in {term.order for term in terms} if order}
        gains: dict[int, NDArray[np.complex64] | np.complex64] = {}
        for term, coefficient in zip(terms, self._coefficients.astype(np.complex64), strict=False):
            envelope = powers[term.order][margin - term.envelope_delay :][:length] if term.order else 1
            gains[term.delay] = gains.get(term.delay, 0) + coefficient * envelope
        output = np.zeros(length, np.complex64)
        for delay, gain in gains.items():
            output += samples[margin - delay :][:length] * gain
        if len(runs) > 1:
            output = output[np.arange(len(indices)) + 2 * margin * np.repeat(range(len(runs)), list(map(len, runs)))]
        prediction = output.astype(np.complex128)
        if len(coefficients := self._coefficients[len(terms) :]):
            regressors = [regressor for group in self._iterate_impairment_groups(indices) for regressor in group]
            prediction += coefficients @ np.array(regressors)
        return Residual(indices, prediction, self.y[indices] - prediction)

    def compute_fit_error(self, indices: Indices, output: Samples) -> Samples:
        """Fit the terms to the `output` at `indices`. Return the error, corrected for the degrees of freedom."""
        rows = np.array([row for group in self._iterate_groups(indices) for row in group])
        coefficients = _solve_leading_terms(_factor_rows(np.vstack([rows, output])), len(rows))
        return np.asarray((output - coefficients @ rows) * math.sqrt(len(indices) / max(len(indices) - len(rows), 1)))

    def _list_interior_indices(self, mask: BoolArray) -> Indices:
        indices = np.flatnonzero(mask[self._margin : -self._margin])
        indices += self._margin
        return indices

    def _fit_terms(self, indices: Indices) -> tuple[Samples, Impairments]:
        groups = list(self._iterate_groups(indices))
        rows = np.array([*(row for group in groups for row in group), self.y[indices]])
        factor = _factor_rows(rows)
        # Element k is the error energy of the first k terms.
        error_energies = np.cumsum(np.abs(factor[-1, ::-1]) ** 2)[::-1]
        term_counts = np.cumsum([len(group) for group in groups])
        group_energies = error_energies[term_counts]
        # Adjacent samples of an oversampled error are not independent.
        correlation_length = max(_ASSUMED_OVERSAMPLING * len(indices) / len(self.active_indices), 1)
        min_reduction = _SIGNIFICANCE_FACTOR * correlation_length * group_energies[-1] / len(indices)
        signal_energy = float(np.vdot(rows[0], rows[0]).real) * self._peak**2 or 1.0
        linear_memory, _, *reductions = (
            float(reduction) if reduction > min_reduction * len(group) else 0.0
            for reduction, group in zip(-np.diff(group_energies), groups[1:], strict=True)
        )
        if any(reductions):
            error = rows[-1] - _solve_leading_terms(factor, len(rows) - 1) @ rows[:-1]
            reductions = [
                reduction
                if reduction > _SLOW_ERROR_SIGNIFICANCE_FACTOR * _estimate_chance_reduction(group, error)
                else 0.0
                for reduction, group in zip(reductions, groups[len(self._term_groups) :], strict=True)
            ]
        dc_offset, iq_image, iq_clipping = (reduction / signal_energy for reduction in reductions)
        group_count = len(groups) if dc_offset or iq_image or iq_clipping else len(self._term_groups)
        return _solve_leading_terms(factor, term_counts[group_count - 1]), Impairments(
            linear_memory=linear_memory / signal_energy,
            dc_offset=dc_offset,
            iq_image=iq_image,
            iq_clipping=iq_clipping,
            residual=float(group_energies[-1]) / signal_energy,
        )

    def _iterate_groups(self, indices: Indices) -> Iterator[list[Samples]]:
        terms = [term for group in self._term_groups for term in group]
        envelope_delays = {term.envelope_delay for term in terms}
        delays = envelope_delays | {term.delay for term in terms}
        delayed = {delay: self.x[indices - delay] * (1 / self._peak) for delay in delays}
        amplitudes = {delay: np.minimum(np.abs(delayed[delay]), 1) for delay in envelope_delays}
        for group in self._term_groups:
            yield [
                delayed[term.delay] * amplitudes[term.envelope_delay] ** term.order
                if term.order
                else delayed[term.delay]
                for term in group
            ]
        yield from self._iterate_impairment_groups(indices)

    def _iterate_impairment_groups(self, indices: Indices) -> Iterator[list[Samples]]:
        """Yield the regressors of the DC offset, the I/Q image and I/Q clipping."""
        conjugate = self.x[indices].conj() * (1 / self._peak)
        regressors = (np.ones_like(conjugate), conjugate, conjugate * conjugate * conjugate * np.abs(conjugate))
        if not self.frequency_offset_cycles:
            yield from ([regressor] for regressor in regressors)
            return
        # Removing a frequency offset rotates the receiver's impairments, but not the transmitter's. Fit both versions.
        rotation = np.exp(-2j * np.pi * self.frequency_offset_cycles * indices)
        for regressor in regressors:
            yield [regressor, regressor * rotation]
            rotation = rotation * rotation


def _subsample_indices(indices: Indices) -> Indices:
    """Select at most `_MAX_FIT_LENGTH` indices. Their spacing is irregular, so that no tone aliases onto a term."""
    if len(indices) <= _MAX_FIT_LENGTH:
        return indices
    steps = np.arange(_MAX_FIT_LENGTH)
    positions = (steps + steps**2 * _GOLDEN_RATIO % 1) * (len(indices) / _MAX_FIT_LENGTH)
    return indices[positions.astype(np.intp)]


def _estimate_chance_reduction(regressors: list[Samples], error: Samples) -> float:
    """Return the mean energy of `error` that `regressors` explain if they are shifted in frequency by a few bins."""
    reduction = 0.0
    for regressor in regressors:
        energy = compute_energy(regressor) or 1.0
        products, overlaps = np.fft.fft(regressor.conj() * [error, regressor]).take(_CHANCE_BINS, axis=1)
        # The fit has removed the part of a shifted regressor that is collinear with the regressor itself.
        free_energies = np.maximum(energy - np.abs(overlaps) ** 2 / energy, _RIDGE * energy)
        reduction += float(np.mean(np.abs(products) ** 2 / free_energies))
    return reduction


def _factor_rows(rows: Samples) -> Samples:
    """Return the Cholesky factor of the Gram matrix of the regressors and, in the last row, the target."""
    gram = zherk(1.0, rows.T, trans=2, lower=True)
    energies = gram.diagonal().real
    return np.asarray(np.linalg.cholesky(gram + np.diag(_RIDGE * np.where(energies > 0, energies, 1))), np.complex128)


def _solve_leading_terms(factor: Samples, term_count: int) -> Samples:
    """Return the least-squares coefficients of the first `term_count` regressors of `_factor_rows`."""
    leading = slice(term_count)
    return np.asarray(np.linalg.solve(factor[leading, leading].T, factor[-1, leading]).conj(), np.complex128)
