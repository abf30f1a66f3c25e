"""Small least-squares problems that synchronization and the metrics share."""

import numpy as np

from labdpd.core.errors import InputError
from labdpd.dsp.arrays import BoolArray, Samples
from labdpd.dsp.bursts import compute_active_power, correlate_active
from labdpd.dsp.codes import DspCode
from labdpd.dsp.power import compute_energy, compute_peak

# Heuristic. The basis only has to remove most of the static distortion from a residual.
_MEMORYLESS_TERM_COUNT = 5
# Relative to the largest singular value of the Gram matrix; about 450 times the float64 machine epsilon.
_RANK_TOLERANCE = 1e-13


def estimate_complex_gain(reference: Samples, measured: Samples, active_mask: BoolArray | None = None) -> complex:
    """Return the gain g that minimizes ||y - g x||^2, which is x^H y / (x^H x).

    Args:
        reference: The signal x, shape (N,).
        measured: The signal y, aligned to x, shape (N,).
        active_mask: The samples to fit, shape (N,), by default all.

    Raises:
        InputError: If the lengths differ, or `reference` is all zero.
    """
    if len(reference) != len(measured):
        raise InputError(
            f"The reference has {len(reference)} samples and the measured signal has {len(measured)}. Align them with "
            "`labdpd.align` first.",
            code=DspCode.LENGTH_MISMATCH,
        )
    if active_mask is None:
        correlation, reference_power = complex(np.vdot(reference, measured)), compute_energy(reference)
    else:
        correlation = correlate_active(reference, measured, active_mask)
        reference_power = compute_active_power(reference, active_mask)
    if reference_power == 0:
        raise InputError(
            "The reference is silent: all samples are zero. Pass the transmitted signal.", code=DspCode.ZERO_SIGNAL
        )
    return correlation / reference_power


def build_memoryless_basis(samples: Samples) -> Samples:
    """Return the basis functions u |u|^k for k = 0..4, where u = x / max |x|.

    Args:
        samples: The signal x, shape (N,).

    Returns:
        One basis function per row, shape (5, N).
    """
    basis = np.empty((_MEMORYLESS_TERM_COUNT, len(samples)), np.complex128)
    basis[0] = samples / (compute_peak(samples) or 1)
    magnitude = np.abs(basis[0])
    for order in range(1, len(basis)):
        np.multiply(basis[order - 1], magnitude, out=basis[order])
    return basis


def solve_least_squares(basis: Samples, targets: Samples) -> Samples:
    """Return the minimum-norm w that minimizes ||targets - w @ basis||^2, from the normal equations.

    Args:
        basis: One basis function per row, shape (K, N). The rows may be linearly dependent.
        targets: One signal, shape (N,), or one per row, shape (M, N).

    Returns:
        The coefficients, shape (K,) or (M, K).
    """
    conjugate_basis = basis.conj()
    gram = conjugate_basis @ basis.T
    cross_correlation = conjugate_basis @ targets.T
    coefficients = np.linalg.lstsq(gram, cross_correlation, rcond=_RANK_TOLERANCE)[0]
    return np.asarray(coefficients.T, np.complex128)
