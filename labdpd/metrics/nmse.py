"""Normalized mean squared error (NMSE)."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from labdpd.dsp.arrays import Samples, iterate_blocks
from labdpd.dsp.bursts import iterate_active_blocks, trim_burst_edges
from labdpd.dsp.power import compute_energy, compute_ratio_db
from labdpd.dsp.regression import estimate_complex_gain
from labdpd.metrics.validation import resolve_active_mask, validate_signal_pair


def compute_nmse_db(reference: ArrayLike, measured: ArrayLike, *, active_mask: ArrayLike | None = None) -> float:
    """Compute the NMSE of a measured signal after removing one complex gain.

        g = <x, y> / ||x||^2
        NMSE = 10 log10(||y - g x||^2 / ||g x||^2)

    The error covers the whole sampled band. No delay or frequency response is removed. For a burst signal it covers
    the on-period, without the 32 samples of switching transient next to each gap.

    Args:
        reference: The ideal signal x, shape (N,).
        measured: The signal y, aligned to `reference`, shape (N,), at any scale.
        active_mask: The on-period of a burst signal, shape (N,). By default it is detected in `reference`.

    Returns:
        The NMSE in dB, at least -300.

    Raises:
        InputError: If an argument is not a finite, nonzero vector, the lengths differ, or the signals are orthogonal.
    """
    reference, measured = validate_signal_pair(reference, measured)
    mask = trim_burst_edges(resolve_active_mask(reference, active_mask))
    gain = estimate_complex_gain(reference, measured, mask)
    return _compute_error_ratio_db(iterate_active_blocks(mask, reference, measured), gain)


def compute_model_nmse_db(target: ArrayLike, predicted: ArrayLike) -> float:
    """Compute the NMSE of a model's prediction. A gain error counts as error.

        NMSE = 10 log10(||predicted - target||^2 / ||target||^2)

    Args:
        target: The signal that the model should produce, shape (N,).
        predicted: The model's output, shape (N,).

    Returns:
        The NMSE in dB, at least -300.

    Raises:
        InputError: If an argument is not a finite, nonzero vector, or the lengths differ.
    """
    target, predicted = validate_signal_pair(target, predicted, ("target", "predicted"))
    return _compute_error_ratio_db(((target[block], predicted[block]) for block in iterate_blocks(len(target))), 1)


def _compute_error_ratio_db(block_pairs: Iterable[Sequence[Samples]], gain: complex) -> float:
    # Summing in blocks avoids temporary arrays of the full length.
    error_energy = reference_energy = 0.0
    for reference, measured in block_pairs:
        error_energy += compute_energy(measured - gain * reference)
        reference_energy += compute_energy(reference)
    return compute_ratio_db(error_energy, abs(gain) ** 2 * reference_energy)
