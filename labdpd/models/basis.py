"""Evaluation of basis functions on a block of the input. `Term` gives their formula."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from labdpd.dsp.arrays import RealArray, Samples
from labdpd.models.terms import Term, compute_memory_span


def slice_with_padding(samples: Samples, start: int, stop: int, *, periodic: bool = False) -> Samples:
    """Return samples[start:stop], extended beyond both ends periodically or with zeros."""
    if start >= 0 and stop <= len(samples):
        return samples[start:stop]
    indices = np.arange(start, stop)
    wrapped = samples.take(indices, mode="wrap")
    if periodic:
        return wrapped
    return np.where((indices >= 0) & (indices < len(samples)), wrapped, 0)


class Basis:
    """The basis functions on one block. Factors are computed once, and shared between terms that differ in delay.

    Args:
        x: The whole input, shape (samples,).
        sample_range: The indices n of the block. They may lie outside `x`.
        memory_span: The history length and the lookahead of the terms that will be evaluated.
        scale: The amplitude by which `x` is divided.
        periodic: Whether `x` is extended periodically. Otherwise it is extended with zeros.
    """

    def __init__(
        self, x: Samples, sample_range: range, memory_span: tuple[int, int], *, scale: float, periodic: bool
    ) -> None:
        history_length, lookahead = memory_span
        block = slice_with_padding(
            x, sample_range.start - history_length, sample_range.stop + lookahead, periodic=periodic
        )
        self._history_length = history_length
        self._sample_count = len(sample_range)
        self._input = block * (1 / scale)
        self._magnitude = np.abs(self._input)
        self._harmonic_cache = {1: self._input}
        self._envelope_cache: dict[tuple[int, float, int], RealArray] = {}

    def compute_carrier(self, term: Term) -> Samples:
        """Return the term's complex factor c(t), shape (block,). The array may be shared: do not modify it."""
        current = self._get_delayed_slice(term.delay)
        carrier = self._get_harmonic(term.harmonic)[current]
        if term.partner == 0:
            return carrier
        partner = self._get_delayed_slice(term.delay + term.partner)
        return carrier * self._clamped_input[current] * self._clamped_input[partner].conj()

    def compute_envelope(self, term: Term) -> RealArray:
        """Return the term's real factor max(e(t - lag) - knot, 0)^order, shape (block,). Do not modify it."""
        envelope = self._get_envelope_function(term.window, term.knot, term.order)
        return envelope[self._get_delayed_slice(term.delay + term.lag)]

    def compute_gain(self, terms: Sequence[Term], coefficients: Samples) -> Samples:
        """Return the sum over `terms` of the coefficient times the real factor, shape (block,)."""
        envelopes = np.array([self.compute_envelope(term) for term in terms])
        # A real matrix product on (real, imaginary) pairs avoids converting the envelopes to complex.
        coefficient_pairs = coefficients.view(np.float64).reshape(-1, 2)
        return (envelopes.T @ coefficient_pairs).view(np.complex128).ravel()

    def compute_regressors(self, terms: Sequence[Term]) -> Samples:
        """Return the value of each term, shape (terms, block)."""
        regressors = np.empty((len(terms), self._sample_count), np.complex128)
        for regressor, term in zip(regressors, terms, strict=True):
            np.multiply(self.compute_carrier(term), self.compute_envelope(term), out=regressor)
        return regressors

    @cached_property
    def _clamped_input(self) -> Samples:
        return self._input * (1 / np.maximum(self._magnitude, 1))

    def _get_delayed_slice(self, delay: int) -> slice:
        start = self._history_length - delay
        return slice(start, start + self._sample_count)

    def _get_harmonic(self, harmonic: int) -> Samples:
        if harmonic not in self._harmonic_cache:
            self._harmonic_cache[harmonic] = self._compute_harmonic(harmonic)
        return self._harmonic_cache[harmonic]

    def _compute_harmonic(self, harmonic: int) -> Samples:
        if harmonic < 0:
            return self._get_harmonic(-harmonic).conj()
        if harmonic == 0:
            return np.ones_like(self._input)
        return self._get_harmonic(harmonic - 1) * self._clamped_input

    def _get_envelope_function(self, window: int, knot: float, order: int) -> RealArray:
        key = (window, knot, order)
        if key not in self._envelope_cache:
            self._envelope_cache[key] = self._compute_envelope_function(window, knot, order)
        return self._envelope_cache[key]

    def _compute_envelope_function(self, window: int, knot: float, order: int) -> RealArray:
        if order == 0:
            return np.ones(len(self._input))
        if order > 1:
            return self._get_envelope_function(window, knot, order - 1) * self._get_envelope_function(window, knot, 1)
        if knot != 0:
            return np.maximum(self._get_envelope_function(window, knot=0.0, order=1) - knot, 0)
        if window > 1:
            energy = np.cumsum(self._get_envelope_function(window=1, knot=0.0, order=2))
            energy[window:] -= energy[:-window].copy()
            return np.sqrt(energy / window)
        # The clamp keeps the gain constant above the trained amplitude, where a polynomial would diverge.
        return np.minimum(self._magnitude, 1)


def build_regressor_matrix(x: Samples, terms: Sequence[Term], *, scale: float = 1.0, periodic: bool = False) -> Samples:
    """Return the regressor matrix X, shape (samples, terms).

    Args:
        x: The input, shape (samples,).
        terms: The basis function of each column.
        scale: The amplitude by which `x` is divided.
        periodic: Whether `x` is extended periodically. Otherwise it is extended with zeros.
    """
    basis = Basis(x, range(len(x)), compute_memory_span(terms), scale=scale, periodic=periodic)
    return basis.compute_regressors(terms).T
