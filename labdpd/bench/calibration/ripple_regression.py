"""Bayesian regression of a band-limited curve, with its bandwidth and its amplitude chosen by the evidence."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg

from labdpd.dsp.arrays import RealArray

MIN_HARMONIC_COUNT = 4
BANDWIDTH_CANDIDATE_COUNT = 8
# The prior variance of a coefficient, relative to the noise in the best observed direction.
PRIOR_TO_NOISE_RATIOS = np.logspace(-2, 12, 57)
# The evidence is the best of several hundred candidates. On noise alone it stayed below 6 in 100 trials.
MIN_LOG_EVIDENCE = 12.0


@dataclass(frozen=True, eq=False, kw_only=True)
class RippleFit:
    """The posterior of the coefficients of a Fourier series.

    Attributes:
        coefficients: The mean, shape (M,).
        error_factor: A matrix F, shape (M, M), for which the covariance is F F^T.
        log_evidence: The natural logarithm of the likelihood, relative to that of a curve of zero.
    """

    coefficients: RealArray
    error_factor: RealArray
    log_evidence: float

    @property
    def is_significant(self) -> bool:
        """Whether noise cannot explain the curve."""
        return self.log_evidence > MIN_LOG_EVIDENCE

    def build_basis(self, cycles: RealArray) -> RealArray:
        """Return the matrix, shape (K, M), that maps the coefficients to the curve at `cycles`."""
        return build_fourier_basis(cycles, len(self.coefficients) // 2)

    def constrain_coefficients(self, functional: RealArray, variance: float) -> RippleFit:
        """Return the posterior with the added prior that `functional` @ coefficients is zero, with `variance`."""
        projection = functional @ self.error_factor
        total_variance = projection @ projection + variance + np.finfo(float).tiny
        gain = self.error_factor @ projection / total_variance
        # Potter's square-root form of the Kalman update.
        factor = self.error_factor - np.outer(gain, projection) / (1 + np.sqrt(variance / total_variance))
        return replace(
            self, coefficients=self.coefficients - gain * (functional @ self.coefficients), error_factor=factor
        )


def build_fourier_basis(cycles: RealArray, harmonic_count: int) -> RealArray:
    """Return cos(2 pi m c) and sin(2 pi m c) for m = 1 to `harmonic_count`, interleaved, with one row per c."""
    return np.exp(2j * np.pi * np.outer(cycles, np.arange(1, harmonic_count + 1))).view(np.float64)


def fit_ripple(basis: RealArray, nuisance: RealArray, values: RealArray) -> RippleFit:
    """Fit values = basis w + nuisance v + white noise of unknown variance.

    The coefficients v are free. The first M coefficients of w are independent with one variance, and the others are
    zero. M and that variance maximize the marginal likelihood, so that noise alone shrinks w to zero. Directions of w
    that `nuisance` can imitate keep their prior mean of zero.

    Args:
        basis: The result of `build_fourier_basis`, with each row divided by its standard deviation.
        nuisance: The regressors of v, shape (K, P), with the same weights. They need not be independent.
        values: The observations, shape (K,), with the same weights.
    """
    span = scipy.linalg.orth(nuisance)
    basis, values = basis - span @ (span.T @ basis), values - span @ (span.T @ values)
    gram, correlations, energy = basis.T @ basis, basis.T @ values, float(values @ values)
    freedom_count = len(values) - span.shape[1]
    harmonic_counts = np.geomspace(MIN_HARMONIC_COUNT, len(gram) // 2, BANDWIDTH_CANDIDATE_COUNT).round().astype(int)
    fits = (
        _fit_amplitude(gram[:size, :size], correlations[:size], energy, freedom_count) for size in 2 * harmonic_counts
    )
    return max(fits, key=lambda fit: fit.log_evidence)


def _fit_amplitude(gram: RealArray, correlations: RealArray, energy: float, freedom_count: int) -> RippleFit:
    """Return the ridge solution with the highest evidence, at the noise variance that maximizes it."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues, projections = np.maximum(eigenvalues, 0), eigenvectors.T @ correlations
    ridges = eigenvalues[-1] / PRIOR_TO_NOISE_RATIOS[:, None]
    explained = np.sum(projections**2 / (eigenvalues + ridges), axis=1)
    residual_ratios = np.maximum(1 - explained / max(energy, np.finfo(float).tiny), np.finfo(float).eps)
    log_evidences = -(freedom_count * np.log(residual_ratios) + np.log1p(eigenvalues / ridges).sum(axis=1)) / 2
    best = int(log_evidences.argmax())
    precisions = eigenvalues + ridges[best]
    return RippleFit(
        coefficients=eigenvectors @ (projections / precisions),
        error_factor=eigenvectors * np.sqrt(energy * residual_ratios[best] / freedom_count / precisions),
        log_evidence=float(log_evidences[best]),
    )
